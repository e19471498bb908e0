//! Mixes, speeds, crops and scattered windows. The properties of ranks and of resuming run on these cases too.

use super::*;

#[derive(Clone, Debug, Default)]
pub struct Variation {
    /// The chunks are divided evenly among these.
    amounts: Vec<Amount>,
    temperature: Option<f64>,
    /// A length is multiplied by each of these in turn.
    stretches: Vec<u32>,
    crop: Option<usize>,
    repeat_short: bool,
    max_sequences: Option<usize>,
    scatter: bool,
}

impl Variation {
    pub fn may_repeat(&self) -> bool {
        self.temperature.is_some() || self.amounts[0] != Amount::Once
    }

    pub fn parts(&self, lengths: &Lengths) -> Vec<MixPart> {
        let end = |part: usize| (part * lengths.num_chunks()).div_ceil(self.amounts.len());
        let part = |(number, &amount): (usize, &Amount)| {
            let is_empty = lengths.chunk_start(end(number)) == lengths.chunk_start(end(number + 1));
            let amount =
                if is_empty && matches!(amount, Amount::Weight(_)) { Amount::Weight(0.0) } else { amount };
            MixPart::new(number.to_string(), end(number + 1) - end(number), amount)
        };
        self.amounts.iter().enumerate().map(part).collect()
    }

    pub fn apply(
        &self,
        lengths: &Arc<Lengths>,
        order: &mut Order,
        batching: &mut Batching,
    ) -> Result<Option<Arc<Schedule>>> {
        (order.scatter, order.temperature) = (Some(self.scatter), self.temperature);
        (batching.crop, batching.repeat_short) = (self.crop, self.repeat_short && self.crop.is_some());
        batching.max_sequences = self.max_sequences.filter(|_| batching.mode == Mode::Sequences);
        let mut recipe = Recipe::new(lengths.clone()).parts(self.parts(lengths));
        if !self.stretches.is_empty() {
            let stretched = |by: &u32| lengths.all().iter().map(|len| len * by).collect();
            let salts = (0..lengths.all().len() as u32).collect();
            let name = format!("the stretches {:?}", self.stretches);
            recipe.variety =
                Some(Arc::new(Variety::new(&name, self.stretches.iter().map(stretched).collect(), salts)));
        }
        Ok(Schedule::new(&recipe, order, batching)?.map(Arc::new))
    }
}

prop_compose! {
    pub fn variations()(
        (kind, values) in (0..4, prop::collection::vec(prop::sample::select(vec![0.0, 0.3, 1.0, 2.5]), 0..3)),
        stretches in prop::sample::select(vec![vec![], vec![], vec![2], vec![1, 2, 3]]),
        (crop, repeat_short) in (prop::option::weighted(0.4, 1..7usize), any::<bool>()),
        (max_sequences, scatter) in (prop::option::weighted(0.3, 1..4usize), any::<bool>()),
    ) -> Variation {
        let amount = [|_| Amount::Once, |_| Amount::Once, Amount::Weight, Amount::Repeat][kind as usize];
        let amounts = [1.5].into_iter().chain(values).map(amount).collect();
        let temperature = (kind == 1).then_some(0.5);
        Variation { amounts, temperature, stretches, crop, repeat_short, max_sequences, scatter }
    }
}

fn varied_cases() -> impl Strategy<Value = Case> {
    (dealt_cases(Split::Batches), variations()).prop_map(|(mut case, variation)| {
        (case.batching.mode, case.variation) = (Mode::Sequences, Some(variation));
        case
    })
}

/// Each sequence that a run delivers: its corpus, its pass, its number among all and its length.
fn delivered(case: &Case, batches: &[Seen]) -> Vec<(u32, u64, usize, u32)> {
    let all = batches.iter().flat_map(|batch| batch.items.iter().zip(&batch.passes));
    let number = |item: &Item| case.corpus.lengths.chunk_start(item.1 as usize) + item.2 as usize;
    all.map(|(item, &(part, pass))| (part, pass, number(item), item.4)).collect()
}

/// Every pass over a corpus but its last has all its sequences, and none has one twice.
fn assert_whole_passes(case: &Case, batches: &[Seen]) {
    let mut passes: HashMap<_, HashSet<_>> = HashMap::new();
    let mut counts: HashMap<_, u64> = HashMap::new();
    for (part, pass, sequence, _) in delivered(case, batches) {
        assert!(passes.entry((part, pass)).or_default().insert(sequence));
        *counts.entry(sequence).or_default() += 1;
    }
    for (&(part, pass), sequences) in passes.iter().filter(|((_, pass), _)| *pass > 0) {
        assert!(sequences.is_subset(&passes[&(part, pass - 1)]));
        assert_eq!(passes[&(part, pass - 1)], passes[&(part, 0)]);
    }
    let (lengths, variation) = (&case.corpus.lengths, case.variation.as_ref().unwrap());
    for chunks in Recipe::new(lengths.clone()).parts(variation.parts(lengths)).chunks_of_parts() {
        let own = lengths.chunk_start(chunks.start)..lengths.chunk_start(chunks.end);
        let times: Vec<_> = own.map(|sequence| counts.get(&sequence).copied().unwrap_or(0)).collect();
        assert!(times.iter().max().unwrap_or(&0) - times.iter().min().unwrap_or(&0) <= 1, "{times:?}");
    }
}

fn reweighted(case: &Case, amounts: Vec<Amount>) -> Case {
    Case { variation: Some(Variation { amounts, ..case.variation.clone().unwrap() }), ..case.clone() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_sequence_comes_again_before_all_of_its_corpus(mut case in varied_cases()) {
        assert_whole_passes(&case, &case.run_all().concat());
        (case.batching.bucket, case.batching.lanes, case.world) = (Some(false), None, 1);
        let mut latest = HashMap::new();
        for (part, pass, ..) in delivered(&case, &case.run(0)) {
            prop_assert!(latest.insert(part, pass).unwrap_or(0) <= pass);
        }
    }

    #[test]
    fn lengths_follow_the_speeds_in_turn_and_the_crop(case in varied_cases()) {
        let Variation { stretches, crop, repeat_short, max_sequences, .. } = case.variation.clone().unwrap();
        let batches = case.run_all().concat();
        prop_assert!(batches.iter().all(|batch| batch.items.len() <= max_sequences.unwrap_or(usize::MAX)));
        let mut by_sequence: HashMap<_, Vec<_>> = HashMap::new();
        delivered(&case, &batches).into_iter().for_each(|(_, pass, own, len)| by_sequence.entry(own).or_default().push((pass, len)));
        let stretches = if stretches.is_empty() { vec![1] } else { stretches };
        for (sequence, passes) in by_sequence {
            let expected = |turn: usize| {
                let len = case.corpus.lengths.all()[sequence] * stretches[turn % stretches.len()];
                crop.map_or(len, |crop| if repeat_short { crop as u32 } else { len.min(crop as u32) })
            };
            let fits = |first| passes.iter().all(|&(pass, len)| len == expected(first + pass as usize));
            prop_assert!((0..stretches.len()).any(fits), "{:?}", passes);
        }
    }

    #[test]
    fn new_weights_start_with_a_window_and_keep_each_corpus_in_its_place(
        case in varied_cases(),
        stages in prop::collection::vec((0..6usize, 1..4usize, 1..6u8, 0..6u8), 1..4),
    ) {
        let mut case = reweighted(&case, vec![Amount::Weight(1.0), Amount::Weight(1.0)]);
        (case.variation.as_mut().unwrap().temperature, case.order.sweeps) = (None, Some(4));
        let (mut position, mut all) = (case.plan(0).position().clone(), Vec::new());
        for (steps, world, first, second) in stages.into_iter().chain([(usize::MAX, 2, 1, 3)]) {
            let stage = reweighted(&case, vec![Amount::Weight(first.into()), Amount::Weight(second.into())]).world(world);
            let ranks: Vec<_> = (0..world).map(|rank| stage.resume(rank, &position)).collect();
            for (at, batch) in ranks[0].iter().enumerate().take(4) {
                let saved = serde_json::from_value(serde_json::json!(batch.after)).unwrap();
                prop_assert_eq!(&stage.resume(0, &saved)[..], &ranks[0][at + 1..]);
            }
            position = ranks[0].iter().take(steps).next_back().map_or(position, |batch| batch.after.clone());
            all.extend(ranks.into_iter().flat_map(|rank| rank.into_iter().take(steps)));
        }
        assert_whole_passes(&case, &all);
    }

    #[test]
    fn epochs_of_steps_are_equal_on_all_ranks_and_can_be_sought(mut case in cases(), steps in 1..5u64, epoch in 0..4u64) {
        (case.order.epoch_size, case.order.epoch_steps) = (None, Some(steps));
        let rank = case.order.seed as usize % case.world;
        let all = case.run(rank);
        for (batch, at) in all.iter().zip(0..) {
            prop_assert_eq!((batch.step.epoch, batch.step.end_of_epoch), (at / steps, (at + 1) % steps == 0));
            prop_assert_eq!(&case.resume(rank, &batch.after)[..], &all[at as usize + 1..]);
        }
        let mut plan = case.plan(rank);
        plan.nth(case.order.seed as usize % 7);
        plan.seek_epoch(epoch).unwrap();
        prop_assert_eq!(plan.map(see).collect::<Vec<_>>(), all.into_iter().skip((epoch * steps) as usize).collect::<Vec<_>>());
    }
}

/// Three corpora of 20 chunks. They have 1,000, 200 and 4,000 sequences of 100 samples on average.
fn three(amounts: [Amount; 3], order: Order) -> Case {
    let mut random = Random::new(&[3]);
    let mut chunk = |count| (0..count).map(|_| 50 + random.below(101) as u32).collect();
    let chunks = [50, 10, 200].into_iter().flat_map(|count| [count; 20]).map(&mut chunk).collect();
    let variation = Variation { amounts: amounts.into(), ..Variation::default() };
    Case { variation: Some(variation), ..Case::new(chunks, order.window(6), Batching::sequences(1000)) }
}

fn samples_of_parts(case: &Case, batches: &[Seen]) -> [f64; 3] {
    let mut sums = [0.0; 3];
    delivered(case, batches).into_iter().for_each(|(part, .., len)| sums[part as usize] += f64::from(len));
    sums
}

#[track_caller]
fn assert_shares(sums: [f64; 3], expected: [f64; 3], tolerance: f64) {
    let shares = |values: [f64; 3]| values.map(|own| own / values.iter().sum::<f64>());
    let (found, expected) = (shares(sums), shares(expected));
    assert!(
        found.iter().zip(expected).all(|(own, other)| (own - other).abs() < tolerance),
        "{found:?}, not {expected:?}"
    );
}

#[test]
fn weights_are_shares_of_the_samples_in_every_window() {
    for bucket in [false, true] {
        let mut case = three([3.0, 2.0, 1.0].map(Amount::Weight), Order::default().sweeps(2));
        case.batching.bucket = Some(bucket);
        let batches = case.run(0);
        let all = samples_of_parts(&case, &batches).iter().sum::<f64>();
        assert!((all / case.corpus.lengths.num_samples() as f64 - 2.0).abs() < 1e-3);
        // A sweep has 10 windows.
        for window in batches.chunks_exact(batches.len() / 20) {
            assert_shares(samples_of_parts(&case, window), [3.0, 2.0, 1.0], 0.04);
        }
    }
}

#[test]
fn repeats_and_a_temperature_set_the_shares() {
    let once = three([Amount::Once; 3], Order::default());
    let lengths = &once.corpus.lengths;
    let sizes: [f64; 3] =
        [0, 20, 40].map(|first| (first..first + 20).flat_map(|own| lengths.chunk(own)).sum::<u32>().into());
    let repeated =
        three([Amount::Once, Amount::Repeat(2.5), Amount::Repeat(0.25)], Order::default().sweeps(4));
    let sums = samples_of_parts(&repeated, &repeated.run(0));
    assert_eq!(sums[..2], [4.0 * sizes[0], 10.0 * sizes[1]]);
    assert!((sums[2] - sizes[2]).abs() <= 150.0, "more than a sequence apart");

    let mut cooled = once.clone();
    cooled.variation.as_mut().unwrap().temperature = Some(0.5);
    assert_shares(samples_of_parts(&cooled, &cooled.run(0)), sizes.map(f64::sqrt), 0.001);
}

#[test]
fn new_weights_hold_from_the_next_window() {
    let case = three([1.0, 1.0, 1.0].map(Amount::Weight), Order::default());
    let (before, next) = (case.run(0), reweighted(&case, [0.0, 1.0, 4.0].map(Amount::Weight).into()));
    let (window, after) = (before.len() / 10, next.resume(0, &before[4].after));
    assert_eq!(delivered(&case, &after[..window - 10]), delivered(&case, &before[5..window - 5]));
    assert_shares(samples_of_parts(&case, &after[window..]), [0.0, 1.0, 4.0], 0.01);

    let unmixed = reweighted(&case, vec![Amount::Once; 3]);
    // Only a state tells enough to give or take weights.
    assert!(case.plan(0).restore(&unmixed.run(0)[0].after).unwrap_err().message().contains("another mix"));
    assert!(unmixed.plan(0).restore(&before[0].after).unwrap_err().message().contains("another mix"));
}

#[test]
fn each_pass_has_an_order_of_its_own_and_each_speed_is_equally_likely() {
    let amounts = vec![Amount::Repeat(4.0), Amount::Repeat(4.0)];
    let variation = Variation { amounts, stretches: vec![1, 2, 3], ..Variation::default() };
    let chunks = vec![vec![1, 1], vec![1, 1], vec![1; 1500], vec![1; 1500]];
    let case =
        Case { variation: Some(variation), ..Case::new(chunks, Order::default(), Batching::sequences(99)) };
    let mut speeds = [0; 3];
    let first_pass = delivered(&case, &case.run(0)).into_iter().filter(|own| own.1 == 0);
    first_pass.for_each(|(.., len)| speeds[len as usize - 1] += 1);
    assert!(z_score(&speeds) < 4.0, "{speeds:?}");

    let small = Case {
        order: Order::default().sweeps(1500),
        ..reweighted(&case, vec![Amount::Repeat(4.0), Amount::Repeat(0.0)])
    };
    let mut orders: HashMap<Vec<_>, u32> = HashMap::new();
    for pass in delivered(&small, &small.run(0)).chunks(4) {
        *orders.entry(pass.iter().map(|own| own.2).collect()).or_default() += 1;
    }
    assert_eq!(orders.len(), 24);
    assert!(z_score(&orders.into_values().collect::<Vec<_>>()).abs() < 4.0);
}

#[test]
fn scattering_brings_nearly_all_speakers_into_the_first_batches() {
    // 2,000 speakers of 180 utterances of 8 seconds, listed by speaker.
    let chunks: Vec<_> = vec![800; 360_000].chunks(113).map(<[u32]>::to_vec).collect();
    let speakers = |scatter| {
        let case =
            Case::new(chunks.clone(), Order::default().scatter(scatter), Batching::sequences(128 * 800));
        let first: Vec<_> = case.plan(0).take(100).map(see).collect();
        delivered(&case, &first).into_iter().map(|own| own.2 / 180).collect::<HashSet<_>>().len()
    };
    assert!(speakers(false) < 400);
    assert!(speakers(true) > 1980, "{}", speakers(true));
}

#[test]
fn a_mix_that_makes_no_sense_is_refused_by_name() {
    let lengths = Arc::new(Lengths::from_chunks(vec![vec![5, 5], vec![5]]));
    for (amounts, split, cause) in [
        ([Amount::Weight(1.0), Amount::Once], Split::Batches, "corpus `1`: it needs a `weight`"),
        ([Amount::Weight(0.0); 2], Split::Batches, "every corpus"),
        ([Amount::Weight(f64::NAN); 2], Split::Batches, "from 0 up"),
        ([Amount::Once, Amount::Repeat(-1.0)], Split::Batches, "from 0 up"),
        ([Amount::Once, Amount::Repeat(1e9)], Split::Batches, "the limit"),
        ([Amount::Repeat(0.01); 2], Split::Batches, "may hold no sequence"),
        ([Amount::Repeat(2.0); 2], Split::Chunks, "order.split"),
    ] {
        let variation = Variation { amounts: amounts.into(), ..Variation::default() };
        let error = variation
            .apply(&lengths, &mut Order::default().split(split), &mut Batching::default())
            .unwrap_err();
        assert!(error.kind() == ErrorKind::Config && error.message().contains(cause), "{error}");
    }
}

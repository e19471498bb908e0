//! Weights that follow the steps, and runs that resume with other corpora.

use super::*;

/// One corpus of a config: its number among all that there are, and how much of it a sweep has.
type Entry = (usize, Amount, Vec<(u64, f64)>);
/// A corpus's number, the pass, and the sequence's place in the corpus.
type Heard = (usize, u64, usize);

#[derive(Clone, Debug)]
struct Run {
    /// The chunks of every corpus that there is.
    corpora: Vec<Vec<Vec<u32>>>,
    order: Order,
    batching: Batching,
    has_speeds: bool,
}

struct Config {
    entries: Vec<Entry>,
    recipe: Recipe,
    catalog: Corpus,
    order: Order,
    batching: Batching,
}

fn fingerprint(entries: &[Entry]) -> Fingerprint {
    Fingerprint::new(0, 0, 0, entries.iter().fold(0, |hash, own| 16 * hash + own.0 as u64 + 1))
}

impl Run {
    fn recipe(&self, entries: &[Entry]) -> Recipe {
        let lengths = Lengths::from_chunks(entries.iter().flat_map(|own| self.corpora[own.0].clone()));
        let part = |entry: &Entry| {
            let mut part = MixPart::new(entry.0.to_string(), self.corpora[entry.0].len(), entry.1);
            (part.points, part.fingerprint) = (entry.2.clone(), fingerprint(std::slice::from_ref(entry)));
            part
        };
        let stretched = |by: u32| lengths.all().iter().map(|len| len * by).collect();
        let variety = Variety::new("speeds", vec![stretched(1), stretched(2)], stretched(7));
        let mut recipe = Recipe::new(Arc::new(lengths)).parts(entries.iter().map(part).collect());
        recipe.variety = self.has_speeds.then(|| Arc::new(variety));
        recipe
    }

    /// The options are as a reader settles them.
    fn config(&self, entries: &[Entry]) -> Config {
        let (recipe, mut order, mut batching) =
            (self.recipe(entries), self.order.clone(), self.batching.clone());
        batching.counts_steps = recipe.follows_steps();
        let schedule = Schedule::new(&recipe, &order, &batching).unwrap().map(Arc::new);
        order.scatter = Some(schedule.as_ref().is_some_and(|own| own.is_scattered()));
        let ends = recipe.chunks_of_parts().iter().map(|own| own.end).collect();
        let roster = Some(Arc::new(Roster::new(recipe.clone(), false)));
        let catalog = Corpus { lengths: recipe.lengths.clone(), indexed: true, schedule, ends, roster };
        Config { entries: entries.into(), recipe, catalog, order, batching }
    }
}

impl Config {
    fn plan(&self, rank: usize, world: usize) -> Plan<Corpus> {
        let rank = Rank::new(rank, world).unwrap();
        Plan::new(self.catalog.clone(), self.order.clone(), self.batching.clone(), rank).unwrap()
    }

    fn state(&self, position: &Position) -> State {
        let state = State::new(fingerprint(&self.entries), &self.order, &self.batching, position.clone());
        State::from_json(state.to_json()).unwrap()
    }

    /// `earlier` is the recipe of the run that saved the state.
    fn resume(
        &self,
        rank: usize,
        world: usize,
        state: &State,
        earlier: Option<&Recipe>,
    ) -> Result<Plan<Corpus>> {
        let mut plan = self.plan(rank, world);
        plan.resume(state, &fingerprint(&self.entries), |_| earlier.cloned()).map(|_| plan)
    }

    fn heard(&self, batch: &Seen) -> Vec<Heard> {
        let (chunks, lengths) = (self.recipe.chunks_of_parts(), &self.recipe.lengths);
        let heard = |(item, pass): (&Item, &(u32, u64))| {
            let part = self.catalog.corpus_of(item.1);
            let first = lengths.chunk_start(item.1 as usize) - lengths.chunk_start(chunks[part].start);
            (self.entries[part].0, pass.1, first + item.2 as usize)
        };
        batch.items.iter().zip(&batch.passes).map(heard).collect()
    }

    /// The share of the samples of some batches that are of one corpus.
    fn share(&self, corpus: usize, batches: &[Seen]) -> f64 {
        let all = batches.iter().flat_map(|batch| self.heard(batch).into_iter().zip(&batch.items));
        let (own, all) = all.fold((0, 0), |sums, (heard, item)| {
            (sums.0 + item.4 * u32::from(heard.0 == corpus), sums.1 + item.4)
        });
        f64::from(own) / f64::from(all)
    }
}

fn once(corpora: impl IntoIterator<Item = usize>) -> Vec<Entry> {
    corpora.into_iter().map(|own| (own, Amount::Once, Vec::new())).collect()
}

prop_compose! {
    fn runs()(
        mut corpora in prop::collection::vec(prop::collection::vec(prop::collection::vec(1..9u32, 0..7), 1..5), 4),
        (shuffle, seed, window, scatter, has_speeds) in (prop::bool::weighted(0.8), 0..99u64, 1..6usize, any::<bool>(), any::<bool>()),
        (kind, size, cross, epoch_size) in (0..5, 4..24usize, prop::bool::weighted(0.2), prop::option::weighted(0.2, 9..60u64)),
    ) -> Run {
        corpora.iter_mut().for_each(|corpus| corpus[0].extend([3, 8]));
        let mut order = Order::default().shuffle(shuffle).seed(seed).window(window).scatter(scatter).endless(true);
        (order.cross_sweeps, order.epoch_size) = (cross, epoch_size);
        let mut batching = Batching::sequences(size).bucket(kind % 2 == 1).bucket_group(2).one_corpus(kind == 2);
        batching.stream_bounds.extend((kind == 3).then(|| ("tokens".into(), 7)));
        batching.lanes = (kind == 4).then_some(2);
        Run { corpora, order, batching, has_speeds }
    }
}

prop_compose! {
    /// The first corpus is always among them, though not always listed first.
    fn configs()(
        others in prop::sample::subsequence(vec![1, 2, 3], 0..=3),
        (kind, is_reversed) in (0..5, any::<bool>()),
        values in prop::collection::vec(prop::sample::select(vec![0.0, 0.4, 1.0, 2.5]), 4),
    ) -> Vec<Entry> {
        let mut entries = once([0].into_iter().chain(others));
        for (entry, &value) in entries.iter_mut().zip(&values) {
            let value = if entry.0 == 0 { value + 1.0 } else { value };
            entry.1 = [Amount::Once, Amount::Once, Amount::Repeat(value), Amount::Weight(value), Amount::Weight(value)][kind as usize];
            entry.2.extend([(2, 1.0), (7, value), (11, value), (11, 0.5)].into_iter().filter(|_| kind == 4 && entry.0 % 2 == 0));
        }
        entries.rotate_left(is_reversed.into());
        entries
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn through_any_changes_each_corpus_finishes_every_pass_and_repeats_nothing(
        run in runs(),
        stages in prop::collection::vec((configs(), 0..14usize, 1..4usize), 1..5),
    ) {
        let (mut saved, mut heard) = (None::<(State, Recipe)>, HashSet::new());
        let last = (once(0..4), usize::MAX, 2);
        for (entries, steps, world) in stages.into_iter().chain([last]) {
            let config = run.config(&entries);
            let open = |rank| saved.as_ref().map_or(Ok(config.plan(rank, world)), |(state, earlier)| config.resume(rank, world, state, Some(earlier))).unwrap();
            let (start, plan) = (Plan::position(&open(0)).clone(), open);
            // The last stage ends with a sweep, by which every pass must be whole.
            let is_wanted = |batch: &Seen| steps < usize::MAX || batch.step.sweep <= start.sweep() + 1;
            let ranks: Vec<Vec<_>> = (0..world).map(|rank| plan(rank).map(see).take(steps).take_while(is_wanted).collect()).collect();
            prop_assert!(ranks.iter().all(|rank| rank.iter().map(|own| &own.after).eq(ranks[0].iter().map(|own| &own.after))));
            for own in ranks.iter().flatten().flat_map(|batch| config.heard(batch)) {
                prop_assert!(heard.insert(own), "{:?} came twice", own);
            }
            for at in (run.order.seed as usize % 3..ranks[0].len()).step_by(3).take(4) {
                let (state, rest) = (config.state(&ranks[0][at].after), &ranks[world - 1][at + 1..]);
                let resumed = config.resume(world - 1, world, &state, None).unwrap();
                prop_assert_eq!(&config.state(Plan::position(&resumed)), &state);
                prop_assert_eq!(&resumed.map(see).take(rest.len()).collect::<Vec<_>>()[..], rest);
            }
            saved = Some((config.state(ranks[0].last().map_or(&start, |own| &own.after)), config.recipe));
        }
        for (number, corpus) in run.corpora.iter().enumerate() {
            let passes: std::collections::BTreeSet<_> = heard.iter().filter(|own| own.0 == number).map(|own| own.1).collect();
            let last = passes.last().unwrap() + u64::from(!run.order.cross_sweeps);
            for pass in *passes.first().unwrap()..last {
                prop_assert!((0..corpus.concat().len()).all(|own| heard.contains(&(number, pass, own))), "{}, pass {}", number, pass);
            }
        }
    }

    #[test]
    fn seeking_after_a_change_matches_running(mut run in runs(), first in configs(), second in configs(), steps in 0..9usize) {
        (run.order.cross_sweeps, run.order.epoch_size) = (false, None);
        let (before, after) = (run.config(&first), run.config(&second));
        let state = before.state(&see(before.plan(0, 1).nth(steps).unwrap()).after);
        let open = || after.resume(0, 2, &state, Some(&before.recipe)).unwrap();
        let sweep = Plan::position(&open()).sweep() + 5;
        let items = |batch: Seen| (batch.items, batch.passes, batch.after.sample());
        let expected: Vec<_> = open().map(see).skip_while(|own| own.step.sweep < sweep).take(6).map(items).collect();
        let mut plan = open();
        plan.seek_sweep(sweep).unwrap();
        let start = Plan::position(&plan).sample();
        prop_assert_eq!(&plan.by_ref().take(6).map(see).map(items).collect::<Vec<_>>(), &expected);
        let mut plan = open();
        plan.seek_sample(start).unwrap();
        prop_assert_eq!(&plan.take(6).map(see).map(items).collect::<Vec<_>>(), &expected);
    }

    #[test]
    fn a_damaged_state_of_a_changed_run_never_panics(
        run in runs(), first in configs(), second in configs(), field in any::<prop::sample::Index>(),
        value in prop::sample::select(vec![-1, 0, 1, 7, 1 << 40, i64::MAX]),
    ) {
        fn numbers<'a>(json: &'a mut serde_json::Value, all: &mut Vec<&'a mut serde_json::Value>) {
            match json {
                serde_json::Value::Array(own) => own.iter_mut().for_each(|own| numbers(own, all)),
                serde_json::Value::Object(own) => own.values_mut().for_each(|own| numbers(own, all)),
                own => all.extend(own.is_number().then_some(own)),
            }
        }
        let (before, after) = (run.config(&first), run.config(&second));
        let state = before.state(&see(before.plan(0, 1).nth(2).unwrap()).after);
        let position = see(after.resume(0, 1, &state, Some(&before.recipe)).unwrap().next().unwrap()).after;
        let (mut json, mut all) = (serde_json::json!(after.state(&position)), Vec::new());
        numbers(&mut json, &mut all);
        **field.get_mut(&mut all) = value.into();
        for (state, config) in State::from_json(json.to_string()).iter().flat_map(|own| [(own, &after), (own, &before)]) {
            if let Ok(plan) = config.resume(0, 1, state, Some(&after.recipe)) {
                plan.take(3).flatten().for_each(|batch| _ = config.state(batch.position_after()));
            }
        }
    }
}

/// Three corpora of 2,000 sequences, in batches of about 10.
fn large(window: usize) -> Run {
    let mut random = Random::new(&[4]);
    let mut corpus = || (0..20).map(|_| (0..100).map(|_| 50 + random.below(101) as u32).collect()).collect();
    let order = Order::default().window(window).endless(true);
    Run {
        corpora: vec![corpus(), corpus(), corpus()],
        order,
        batching: Batching::sequences(1000).bucket(true),
        has_speeds: false,
    }
}

fn scheduled(points: &[(u64, f64)]) -> Vec<Entry> {
    let falling = points.iter().map(|&(step, weight)| (step, 1.0 - weight)).collect();
    vec![(0, Amount::Weight(1.0), falling), (1, Amount::Weight(1.0), points.into())]
}

#[test]
fn a_weight_jumps_at_its_very_step_on_any_number_of_ranks() {
    for (window, world, later) in [(128, 1, 4), (128, 3, 1), (4, 8, 2)] {
        let config = large(window).config(&scheduled(&[(150, 0.0), (150, 1.0)]));
        let state = config.state(&see(config.plan(0, world).nth(99).unwrap()).after);
        for (world, rank) in [(world, 0), (world, world - 1), (later, 0), (later, later - 1)] {
            let batches: Vec<_> =
                config.resume(rank, world, &state, None).unwrap().take(100).map(see).collect();
            assert_eq!(
                [config.share(1, &batches[..50]), config.share(1, &batches[50..])],
                [0.0, 1.0],
                "{window}, {world}"
            );
        }
    }
}

#[test]
fn a_weight_follows_a_ramp_in_full_batches() {
    let config = large(128).config(&scheduled(&[(100, 0.0), (500, 1.0)]));
    let batches: Vec<_> = config.plan(1, 2).take(600).map(see).collect();
    for (hundred, expected) in batches.chunks(100).zip([0.0, 0.125, 0.375, 0.625, 0.875, 1.0]) {
        assert!((config.share(1, hundred) - expected).abs() < 0.05, "{}", config.share(1, hundred));
    }
    assert!(batches.iter().map(|batch| size_of(&batch.items)).sum::<u64>() > 600 * 850);

    let mut late = config.plan(0, 2);
    late.seek_sweep(1_000_000_000).unwrap();
    let state = config.state(&see(late.nth(3).unwrap()).after);
    assert_eq!(see(config.resume(0, 2, &state, None).unwrap().next().unwrap()), see(late.next().unwrap()));
}

#[test]
fn a_schedule_that_is_added_later_counts_from_the_start_of_the_run() {
    let run = large(8);
    let (before, after) = (run.config(&once([0])), run.config(&scheduled(&[(300, 0.0), (300, 1.0)])));
    let state = before.state(&see(before.plan(0, 2).nth(199).unwrap()).after);
    let mut plan = after.plan(0, 4);
    let changes = plan.resume(&state, &fingerprint(&after.entries), |_| Some(before.recipe.clone())).unwrap();
    assert!(changes.added == ["1"] && changes.estimated_step.unwrap().abs_diff(200) < 10, "{changes:?}");
    let first = plan.map(see).position(|batch| after.share(1, &[batch]) > 0.0);
    assert_eq!(first.unwrap() as u64, 300 - changes.estimated_step.unwrap());
}

#[test]
fn without_weights_every_sweep_still_has_each_sequence_once() {
    let run = large(8);
    let (before, after) = (run.config(&once([0, 1])), run.config(&once([2, 0])));
    let first: Vec<_> = before.plan(0, 1).take(150).map(see).collect();
    let state = before.state(&first[149].after);
    assert!(state.to_json().len() < 2000, "{}", state.to_json());
    let rest: Vec<_> =
        after.resume(0, 1, &state, None).unwrap().map(see).take_while(|own| own.step.sweep < 2).collect();
    // The new corpus is spread over the rest of the sweep.
    assert!((0.5..0.75).contains(&after.share(2, &rest[..60])));
    for sweep in [0, 1] {
        let earlier = first.iter().filter(|_| sweep == 0).flat_map(|own| before.heard(own));
        let later = rest.iter().filter(|own| own.step.sweep == sweep).flat_map(|own| after.heard(own));
        let all: Vec<_> = earlier.chain(later).filter(|own| own.0 != 1).map(|own| (own.0, own.2)).collect();
        assert_eq!((all.len(), all.iter().collect::<HashSet<_>>().len()), (4000, 4000));
    }
}

#[test]
fn what_cannot_go_on_is_refused_with_the_cause() {
    let run = large(8);
    let refusal = |before: &Config, after: &Config| {
        let state = before.state(&see(before.plan(0, 1).next().unwrap()).after);
        after.resume(0, 1, &state, None).err().unwrap().to_string()
    };
    let (both, mut changed) = (run.config(&once([0, 1])), run.config(&once([0, 2])));
    changed.recipe.parts[1].name = "1".into();
    changed.catalog.roster = Some(Arc::new(Roster::new(changed.recipe.clone(), false)));
    assert!(refusal(&both, &changed).contains("another corpus `1`"));
    assert!(refusal(&both, &run.config(&once([2]))).contains("another corpus"));
    assert!(
        refusal(&run.config(&once([0])), &run.config(&once([1, 2]))).contains("does not list its corpora")
    );
    let reseeded = Run { order: run.order.clone().seed(1), ..run.clone() };
    assert!(refusal(&both, &reseeded.config(&once([0]))).contains("order.seed"));
    let frames = Run { batching: Batching::frames(1000), ..run.clone() };
    assert!(
        refusal(&frames.config(&once([0, 1])), &frames.config(&once([0]))).contains("only between sweeps")
    );

    for (points, cause) in [([(9, 1.0), (3, 1.0)], "rising"), ([(0, 0.0), (3, 2.0)], "from 0 up")] {
        let error = Schedule::new(&run.recipe(&scheduled(&points)), &run.order, &run.batching).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

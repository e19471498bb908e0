//! The plan's guarantees, on lengths alone.

mod bounds;
mod changes;
mod lanes;
mod schedule;
mod speakers;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use framefeed_core::{ErrorKind, Placement, Result, Step};
use framefeed_randomizer::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use schedule::{Variation, variations};

/// Sweep, chunk, sequence, first sample, length.
type Item = (u64, u32, u32, u32, u32);

#[derive(Clone, Debug, PartialEq)]
struct Seen {
    items: Vec<Item>,
    /// For each item, its corpus and how often it has come before.
    passes: Vec<(u32, u64)>,
    placements: Vec<Placement>,
    step: Step,
    after: Position,
}

/// Hides the lengths until a window is opened, as a deserializer without an index does.
#[derive(Clone, Debug)]
struct Corpus {
    lengths: Arc<Lengths>,
    indexed: bool,
    schedule: Option<Arc<Schedule>>,
    /// The chunks up to the end of each corpus.
    ends: Vec<usize>,
    roster: Option<Arc<Roster>>,
}

/// A sequence's tokens for each sample vary threefold.
fn tokens(chunk: u32, sequence: u32, len: u32) -> u32 {
    (f64::from(len) * Random::new(&[chunk.into(), sequence.into()]).between([0.03, 0.09])).ceil() as u32
        + (len < 30) as u32 * ((chunk + sequence) % 4)
}

impl Catalog for Corpus {
    type Data = Vec<u32>;

    fn num_chunks(&self) -> usize {
        self.lengths.num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        self.indexed.then_some(&self.lengths)
    }

    fn schedule(&self) -> Option<&Arc<Schedule>> {
        self.schedule.as_ref()
    }

    fn open(&self, window: &WindowId, _: Option<WindowId>) -> Result<Vec<u32>> {
        Ok(window.chunks.clone())
    }

    fn stream_length(&self, chunks: &Vec<u32>, own: &WindowSequence, _: &str) -> u32 {
        tokens(chunks[own.slot as usize], own.sequence, own.len)
    }

    fn roster(&self) -> Option<&Arc<Roster>> {
        self.roster.as_ref()
    }

    fn corpus_of(&self, chunk: u32) -> usize {
        self.ends.partition_point(|&end| end <= chunk as usize)
    }

    fn chunk_lengths(&self, window: &WindowId, _: &Vec<u32>, slot: usize) -> Result<&[u32]> {
        Ok(self.lengths.chunk(window.chunks[slot] as usize))
    }
}

#[derive(Clone, Debug)]
struct Case {
    corpus: Corpus,
    order: Order,
    batching: Batching,
    world: usize,
    variation: Option<Variation>,
}

fn see(batch: Result<PlannedBatch<Vec<u32>>>) -> Seen {
    let batch = batch.unwrap();
    let windows = batch.windows();
    let item = |piece: &Piece| {
        let id = windows[piece.window as usize].id();
        (id.sweep, id.chunks[piece.slot as usize], piece.sequence, piece.first, piece.len)
    };
    let pass = |piece: &Piece| {
        let id = windows[piece.window as usize].id();
        id.shares
            .as_ref()
            .map(|all| &all[piece.slot as usize])
            .map_or((0, id.sweep), |own| (own.part, own.pass))
    };
    Seen {
        items: batch.pieces().iter().map(item).collect(),
        passes: batch.pieces().iter().map(pass).collect(),
        placements: batch.grid().map_or(Vec::new(), |grid| grid.placements.clone()),
        step: batch.step(),
        after: batch.position_after().clone(),
    }
}

impl Case {
    fn new(chunks: Vec<Vec<u32>>, order: Order, batching: Batching) -> Self {
        Self {
            corpus: Corpus {
                lengths: Arc::new(Lengths::from_chunks(chunks)),
                indexed: true,
                schedule: None,
                ends: Vec::new(),
                roster: None,
            },
            order,
            batching,
            world: 1,
            variation: None,
        }
    }

    fn world(&self, world: usize) -> Self {
        Self { world, ..self.clone() }
    }

    fn plan(&self, rank: usize) -> Plan<Corpus> {
        let (rank, Self { mut corpus, mut order, mut batching, .. }) =
            (Rank::new(rank, self.world).unwrap(), self.clone());
        if let Some(variation) = self.variation() {
            corpus.schedule = variation.apply(&corpus.lengths, &mut order, &mut batching).unwrap();
            let recipe = Recipe::new(corpus.lengths.clone()).parts(variation.parts(&corpus.lengths));
            corpus.ends = recipe.chunks_of_parts().iter().map(|own| own.end).collect();
        }
        Plan::new(corpus, order, batching, rank).unwrap()
    }

    fn variation(&self) -> Option<&Variation> {
        self.variation.as_ref().filter(|_| self.corpus.indexed && self.order.split != Split::Chunks)
    }

    fn run(&self, rank: usize) -> Vec<Seen> {
        self.plan(rank).map(see).collect()
    }

    fn run_all(&self) -> Vec<Vec<Seen>> {
        (0..self.world).map(|rank| self.run(rank)).collect()
    }

    fn resume(&self, rank: usize, position: &Position) -> Vec<Seen> {
        let mut plan = self.plan(rank);
        plan.restore(position).unwrap();
        plan.map(see).collect()
    }

    /// The batches of all ranks, step by step.
    fn interleaved(&self) -> Vec<Vec<Item>> {
        let ranks = self.run_all();
        (0..ranks[0].len()).flat_map(|step| ranks.iter().map(move |rank| rank[step].items.clone())).collect()
    }

    fn every_sample(&self) -> Vec<(u64, u32, u32, u32)> {
        if self.variation().is_some() {
            // The module `schedule` tests what the sweeps hold. Here it counts that no batching changes it.
            let (order, batching) = (self.order.clone().split(Split::Batches), Batching::sequences(1));
            return samples(&Self { order, batching, ..self.world(1) }.run(0));
        }
        let lengths = &self.corpus.lengths;
        let mut all = Vec::new();
        for sweep in 0..self.order.sweeps.unwrap_or(1) {
            for chunk in 0..lengths.num_chunks() {
                for (sequence, &len) in (0..).zip(lengths.chunk(chunk)) {
                    all.extend((0..len).map(|sample| (sweep, chunk as u32, sequence, sample)));
                }
            }
        }
        all
    }
}

fn samples<'a>(batches: impl IntoIterator<Item = &'a Seen>) -> Vec<(u64, u32, u32, u32)> {
    let items = batches.into_iter().flat_map(|batch| &batch.items);
    let mut all: Vec<_> = items
        .flat_map(|&(sweep, chunk, at, first, len)| (first..first + len).map(move |t| (sweep, chunk, at, t)))
        .collect();
    all.sort_unstable();
    all
}

fn size_of(items: &[Item]) -> u64 {
    items.iter().map(|item| u64::from(item.4)).sum()
}

prop_compose! {
    fn cases()(
        mut chunks in prop::collection::vec(prop::collection::vec(1..9u32, 0..6), 1..7),
        (shuffle, seed, window, sweeps, cross) in (any::<bool>(), 0..99u64, 1..5usize, 1..4u64, any::<bool>()),
        split in prop::sample::select(vec![Split::Batches, Split::Slices, Split::Chunks, Split::Sequences]),
        epoch_size in prop::option::weighted(0.3, 1..40u64),
        (kind, size, truncation, group) in (0..5, 1..24usize, 1..6usize, 1..4usize),
        (world, indexed, queue_ahead) in (1..6usize, prop::bool::weighted(0.7), any::<bool>()),
        variation in prop::option::of(variations()),
        bounds in prop::option::weighted(0.5, (prop::option::of(1..12u64), prop::option::of(1..9usize), any::<bool>())),
    ) -> Case {
        chunks[0].push(3);
        let mut order = Order::default().shuffle(shuffle).seed(seed).window(window).sweeps(sweeps);
        (order.cross_sweeps, order.split, order.epoch_size) = (cross, split, epoch_size);
        let mut batching = match kind {
            0 => Batching::frames(size),
            1 => Batching::sequences(size),
            2 => Batching::sequences(size).bucket(split != Split::Sequences).bucket_group(group),
            3 => Batching::sequences(size).bucket(queue_ahead && split != Split::Sequences).lanes(if split == Split::Sequences { 1 } else { group + 1 }),
            _ => Batching::bptt(size % 3 + if split == Split::Slices { 5 } else { 1 }, truncation).queue_ahead(queue_ahead),
        };
        if let Some((most, quadratic, one_corpus)) = bounds.filter(|_| batching.mode == Mode::Sequences && split != Split::Sequences) {
            batching.stream_bounds.extend(most.map(|most| ("tokens".into(), most)));
            (batching.quadratic, batching.one_corpus) = (quadratic, one_corpus);
        }
        let mut case = Case::new(chunks, order, batching).world(world);
        (case.corpus.indexed, case.variation) = (indexed, variation);
        case
    }
}

fn dealt_cases(split: Split) -> impl Strategy<Value = Case> {
    cases().prop_filter("not bptt", |case| case.batching.mode != Mode::Bptt).prop_map(move |mut case| {
        (case.order.split, case.corpus.indexed) = (split, true);
        case
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_sample_is_delivered_once(case in cases()) {
        prop_assert_eq!(samples(case.run_all().iter().flatten()), case.every_sample());
    }

    #[test]
    fn ranks_agree_on_every_step(mut case in cases()) {
        if case.order.split.is_independent() {
            case.order.split = Split::Batches;
        }
        let ranks = case.run_all();
        for rank in &ranks {
            prop_assert_eq!(rank.len(), ranks[0].len());
        }
        for (at, first) in ranks[0].iter().enumerate() {
            prop_assert!(ranks.iter().all(|rank| rank[at].step == first.step && rank[at].after == first.after));
            prop_assert_eq!(first.step.total_samples, Some(ranks.iter().map(|rank| size_of(&rank[at].items)).sum()));
        }
    }

    #[test]
    fn every_rank_sees_each_sweep_end(mut case in cases()) {
        case.order.cross_sweeps = false;
        for rank in case.run_all() {
            prop_assert_eq!(rank.iter().filter(|batch| batch.step.end_of_sweep).count() as u64, case.order.sweeps.unwrap());
            prop_assert!(rank.iter().all(|batch| batch.items.iter().all(|item| item.0 == batch.step.sweep)));
        }
    }

    #[test]
    fn restoring_after_any_batch_gives_the_rest(case in cases()) {
        let rank = case.order.seed as usize % case.world;
        let all = case.run(rank);
        prop_assert_eq!(&case.resume(rank, case.plan(rank).position()), &all);
        for (at, batch) in all.iter().enumerate() {
            prop_assert_eq!(&case.resume(rank, &batch.after)[..], &all[at + 1..]);
        }
    }

    #[test]
    fn a_position_knows_the_sweep_of_the_next_step(case in cases()) {
        let mut plan = case.plan(0);
        while let (before, Some(batch)) = (plan.position().clone(), plan.next()) {
            let mut restored = case.plan(0);
            restored.restore(&before).unwrap();
            let sweep = batch.unwrap().step().sweep;
            prop_assert_eq!((before.current_sweep(), restored.position().current_sweep()), (sweep, sweep));
        }
    }

    #[test]
    fn other_worlds_finish_the_run(mut case in cases(), stages in prop::collection::vec((0..5usize, 1..6usize), 1..4)) {
        prop_assume!(case.batching.mode != Mode::Bptt);
        case.order.split = if case.order.split == Split::Slices { Split::Slices } else { Split::Batches };
        let mut position = case.plan(0).position().clone();
        let mut delivered = Vec::new();
        for (steps, world) in stages.into_iter().chain([(usize::MAX, case.world)]) {
            let ranks: Vec<_> = (0..world).map(|rank| case.world(world).resume(rank, &position)).collect();
            prop_assert!(ranks.iter().all(|rank| rank.len() == ranks[0].len()));
            position = ranks[0].iter().take(steps).next_back().map_or(position, |batch| batch.after.clone());
            delivered.extend(ranks.into_iter().flat_map(|rank| rank.into_iter().take(steps)));
        }
        prop_assert_eq!(samples(&delivered), case.every_sample());
    }

    #[test]
    fn only_the_last_batches_are_split(mut case in dealt_cases(Split::Batches)) {
        (case.order.sweeps, case.order.epoch_size) = (Some(1 + u64::from(case.order.cross_sweeps)), None);
        let (alone, shared) = (case.world(1).interleaved(), case.interleaved());
        prop_assert_eq!(shared.concat(), alone.concat());
        prop_assert_eq!(shared.len(), alone.len().next_multiple_of(case.world));
        if shared.iter().any(Vec::is_empty) {
            prop_assert!(shared.iter().all(|batch| batch.len() <= 1));
        }
        if case.variation.as_ref().is_some_and(Variation::may_repeat) {
            return Ok(());
        }
        // From the first batch that was split on, none that could be is left whole.
        let same = alone.iter().zip(&shared).take_while(|(a, b)| a == b).count();
        prop_assert!(alone[same..].iter().all(|batch| batch.len() == 1 || !shared.contains(batch)));
    }

    #[test]
    fn slices_cut_the_same_global_batches(case in dealt_cases(Split::Slices)) {
        let global = case.world(1).run(0);
        for (rank, batches) in case.run_all().into_iter().enumerate() {
            prop_assert_eq!(batches.len(), global.len());
            for (batch, whole) in batches.iter().zip(&global) {
                let n = whole.items.len();
                prop_assert_eq!(&batch.items[..], &whole.items[n * rank / case.world..n * (rank + 1) / case.world]);
            }
        }
    }

    #[test]
    fn ranks_that_split_chunks_share_none(mut case in cases()) {
        case.order.split = Split::Chunks;
        let mut owners = HashMap::new();
        for (rank, batches) in case.run_all().into_iter().enumerate() {
            for item in batches.iter().flat_map(|batch| &batch.items) {
                prop_assert_eq!(*owners.entry((item.0, item.1)).or_insert(rank), rank);
            }
        }
    }

    #[test]
    fn ranks_take_sequences_in_turn(mut case in dealt_cases(Split::Sequences), limit in prop::option::of(1..90u64)) {
        case.batching = Batching::default().mode(case.batching.mode).size(case.batching.samples() as usize);
        if limit.is_some() {
            (case.order.sweeps, case.order.max_samples) = (None, limit);
        }
        let all = case.world(1).interleaved().concat();
        for (rank, batches) in case.run_all().into_iter().enumerate() {
            prop_assert!(batches.iter().all(|batch| size_of(&batch.items) <= case.batching.samples() || batch.items.len() == 1));
            let own: Vec<_> = batches.into_iter().flat_map(|batch| batch.items).collect();
            prop_assert_eq!(own, all.iter().copied().skip(rank).step_by(case.world).collect::<Vec<_>>());
        }
    }

    #[test]
    fn batches_keep_to_the_budget(case in dealt_cases(Split::Batches)) {
        let batching = &case.batching;
        for Seen { items, passes, .. } in case.run_all().concat().into_iter().filter(|own| own.items.len() > 1) {
            let cost = |item: &Item| f64::from(item.4) + batching.quadratic.map_or(0.0, |at| f64::from(item.4.pow(2)) / at as f64);
            let padded = items.iter().map(cost).fold(0.0, f64::max) * items.len() as f64;
            let cost = if batching.buckets_in(&case.order) { padded } else { items.iter().map(cost).sum() };
            prop_assert!(cost <= batching.samples() as f64 + 1e-9);
            let tokens = items.iter().map(|item| u64::from(tokens(item.1, item.2, item.4))).max().unwrap();
            prop_assert!(batching.stream_bounds.iter().all(|(_, most)| tokens * items.len() as u64 <= *most));
            prop_assert!(!batching.one_corpus || passes.iter().all(|own| own.0 == passes[0].0));
        }
    }

    #[test]
    fn a_sequence_continues_at_the_start_of_its_slot(mut case in cases()) {
        case.batching = Batching::bptt(5, case.batching.samples() as usize % 4 + 1).queue_ahead(case.order.seed % 2 == 0);
        for batches in case.run_all() {
            let mut open: HashMap<u32, Item> = HashMap::new();
            for batch in batches {
                let mut next_step = HashMap::new();
                for (item, at) in batch.items.iter().zip(&batch.placements) {
                    let expected = open.remove(&at.row).map(|last| (last.0, last.1, last.2, last.3 + last.4));
                    prop_assert_eq!(expected, (!at.starts()).then_some((item.0, item.1, item.2, item.3)));
                    prop_assert_eq!(next_step.insert(at.row, at.step + at.len).unwrap_or(0), at.step);
                    if !at.ends() {
                        prop_assert_eq!((at.step + at.len) as usize, case.batching.truncation.unwrap());
                        open.insert(at.row, *item);
                    }
                }
            }
            prop_assert!(open.is_empty());
        }
    }

    #[test]
    fn a_sequence_belongs_to_the_epoch_it_starts_in(mut case in dealt_cases(Split::Batches), size in 1..30u64) {
        case.order.epoch_size = Some(size);
        let mut sample = 0;
        for batch in case.world(1).run(0) {
            for item in &batch.items {
                prop_assert_eq!(sample / size, batch.step.epoch);
                sample += u64::from(item.4);
            }
            prop_assert_eq!(batch.step.end_of_epoch, sample / size > batch.step.epoch);
        }
    }

    #[test]
    fn seeking_an_epoch_matches_running_to_it(mut case in cases(), epoch in 0..4u64) {
        case.corpus.indexed = true;
        case.order.cross_sweeps &= case.order.epoch_size.is_some();
        let rank = case.order.seed as usize % case.world;
        let mut plan = case.plan(rank);
        plan.seek_epoch(epoch).unwrap();
        let filled = |batch: Seen| (!batch.items.is_empty()).then_some(batch.items);
        let expected: Vec<_> = case.run(rank).into_iter().filter(|batch| batch.step.epoch >= epoch).filter_map(filled).collect();
        prop_assert_eq!(plan.map(see).filter_map(filled).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn seeking_goes_to_the_next_sequence_start(case in dealt_cases(Split::Batches), target in 0..90u64) {
        let case = case.world(1);
        let mut sample = 0;
        let mut expected = case.interleaved().concat();
        expected.retain(|item| (sample >= target, sample += u64::from(item.4)).0);
        let mut plan = case.plan(0);
        plan.seek_sample(target).unwrap();
        prop_assert_eq!(plan.flat_map(|batch| see(batch).items).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn batches_are_counted_up_front(mut case in cases()) {
        case.corpus.indexed = true;
        let all = case.run(0);
        let mut plan = case.plan(0);
        for at in 0..all.len().min(12) {
            let left = all[at..].iter().position(|batch| batch.step.end_of_sweep).unwrap() + 1;
            prop_assert_eq!(plan.batches_left_in_sweep(plan.position()).unwrap(), left as u64);
            plan.next();
        }
    }

    #[test]
    fn resizing_loses_nothing_and_restores(case in cases(), changes in prop::collection::vec((0..6usize, 25..40usize), 1..4)) {
        let mut delivered = Vec::new();
        for rank in 0..case.world {
            let mut plan = case.plan(rank);
            for &(steps, size) in &changes {
                delivered.extend(plan.by_ref().take(steps).map(see));
                plan.resize(size).unwrap();
            }
            let position = plan.position().clone();
            let rest: Vec<_> = plan.map(see).collect();
            prop_assert_eq!(&case.resume(rank, &position), &rest);
            delivered.extend(rest);
        }
        prop_assert_eq!(samples(&delivered), case.every_sample());
    }

    #[test]
    fn a_damaged_position_never_panics(case in cases(), field in 0..21usize, value in prop::sample::select(vec![0, 1, 2, 7, 1 << 40, u64::MAX])) {
        let all = case.run(0);
        let mut json = serde_json::json!(all[all.len() / 2].after);
        let fields = ["/next/sweep", "/next/window", "/next/unit", "/next/sample", "/anchor/sweep", "/anchor/window",
            "/anchor/unit", "/anchor/sample", "/steps", "/world", "/size/current", "/size/later",
            "/size/later_from_sweep", "/unfinished/0/0", "/unfinished/0/1", "/unfinished/0/4", "/taken",
            "/mix/windows", "/mix/eras/0/from/0", "/mix/eras/0/from/1", "/mix/eras/0/amounts/0"];
        json.pointer_mut(fields[field]).into_iter().for_each(|slot| *slot = value.into());
        let mut plan = case.plan(0);
        if serde_json::from_value(json).is_ok_and(|position| plan.restore(&position).is_ok()) {
            // Other weights are a state of another mix, whose first window is as long as they say.
            let most = if field < 17 { 2 * case.every_sample().len() + 9 } else { 10_000 };
            prop_assert!(plan.count() <= most);
        }
    }
}

fn q(order: Order, batching: Batching) -> Case {
    Case::new(vec![vec![3, 2, 5, 1, 2]], order.shuffle(false), batching)
}

fn letters(batches: &[Seen]) -> String {
    let word =
        |batch: &Seen| batch.items.iter().map(|item| char::from(b'a' + item.2 as u8)).collect::<String>();
    batches.iter().map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn unshuffled_order_is_cntks() {
    let run = |order: Order| letters(&q(order, Batching::sequences(6)).run(0));
    assert_eq!(run(Order::default().sweeps(2)), "ab cd e ab cd e");
    assert_eq!(run(Order::default().sweeps(2).cross_sweeps(true)), "ab cd ea b cd e");
    assert_eq!(run(Order::default().max_samples(4)), "ab");
    assert_eq!(run(Order::default().max_samples(17)), "ab cd e ab");
    let sliced = q(Order::default().split(Split::Slices), Batching::sequences(6)).world(2);
    assert_eq!([letters(&sliced.run(0)), letters(&sliced.run(1))], ["a c ", "b d e"]);
}

#[test]
fn ranks_take_turns_as_in_cntk() {
    let order = Order::default().sweeps(2).cross_sweeps(true).split(Split::Sequences);
    let case = q(order, Batching::sequences(3)).world(2);
    assert_eq!([letters(&case.run(0)), letters(&case.run(1))], ["a c e bd", "bd a c e"]);
    assert_eq!(letters(&case.resume(1, &case.world(1).run(0)[0].after)), "bd a c e");
    let error = case.plan(1).restore(&case.run(0)[0].after).unwrap_err();
    assert!(error.message().contains("by rank 0 of a world of 2"), "{error}");
}

#[test]
fn without_an_index_turns_start_again_once_all_ranks_have_had_one() {
    let order = Order::default().sweeps(3).cross_sweeps(true).split(Split::Sequences);
    let mut case = q(order, Batching::sequences(99));
    case.corpus.indexed = false;
    assert_eq!(letters(&case.world(2).run(1)), "bdbdbd");
    assert_eq!(letters(&case.world(7).run(6)), "b");
}

#[test]
fn slots_queue_ahead_as_in_cntk() {
    let batching = Batching::bptt(2, 3);
    assert_eq!(letters(&q(Order::default(), batching.clone()).run(0)), "abc dec c");
    assert_eq!(letters(&q(Order::default(), batching.queue_ahead(true)).run(0)), "ac bdc e");
}

#[test]
fn a_state_names_queue_ahead_only_if_it_is_set() {
    let [plain, ahead] = [false, true].map(|ahead| {
        let case = q(Order::default(), Batching::bptt(2, 3).queue_ahead(ahead));
        State::new(Fingerprint::new(1, 5, 13, 0), &case.order, &case.batching, case.run(0)[0].after.clone())
    });
    assert!(!plain.to_json().contains("queue_ahead") && !plain.to_json().contains("turn"));
    assert_eq!(State::from_json(ahead.to_json()).unwrap(), ahead);
    let error = plain.check_matches(&ahead).unwrap_err();
    assert!(error.message().contains("batch.queue_ahead was false and is true"), "{error}");
    assert!(ahead.check_matches(&plain).is_err());
}

#[test]
fn an_endless_run_goes_on() {
    let case = q(Order::default().endless(true).cross_sweeps(true), Batching::sequences(1)).world(2);
    assert_eq!(see(case.plan(1).nth(999).unwrap()).step.sweep, 399);
}

#[test]
fn two_short_utterances_take_two_slots() {
    let batches = Case::new(vec![vec![3, 3]], Order::default(), Batching::bptt(2, 3)).run(0);
    assert_eq!(batches.len(), 1);
    assert_eq!(batches[0].placements, [Placement::whole(0, 0, 3), Placement::whole(1, 0, 3)]);
}

#[test]
fn a_new_size_applies_at_once_or_from_the_next_sweep() {
    let after_resize = |batching| {
        let mut plan = q(Order::default().sweeps(2), batching).plan(0);
        plan.next();
        plan.resize(100).unwrap();
        letters(&plan.map(see).collect::<Vec<_>>())
    };
    assert_eq!(after_resize(Batching::sequences(5)), "cde abcde");
    assert_eq!(after_resize(Batching::sequences(5).bucket(true)), "e a c dbeac");
    assert_eq!(after_resize(Batching::bptt(1, 5)), "c de abcde");
}

#[test]
fn a_finished_run_can_be_extended() {
    for batching in [Batching::sequences(6), Batching::bptt(2, 3)] {
        let end = q(Order::default(), batching.clone()).run(0).pop().unwrap().after;
        let longer = q(Order::default().sweeps(2), batching);
        let all = longer.run(0);
        assert_eq!(longer.resume(0, &end), all[all.len() / 2..]);
    }
}

#[test]
fn slots_and_own_chunks_refuse_another_world_in_mid_sweep() {
    let bptt = q(Order::default(), Batching::bptt(1, 2));
    let chunks = q(Order::default().split(Split::Chunks), Batching::sequences(3));
    for (case, cause) in [(bptt, "bptt"), (chunks, "chunks")] {
        let error = case.world(2).plan(0).restore(&case.run(0)[0].after).unwrap_err();
        assert!(error.kind() == ErrorKind::State && error.message().contains(cause), "{error}");
    }
}

/// Saved states depend on these orders. They must never change.
#[test]
fn the_order_for_a_seed_is_pinned() {
    let digest = |chunk_len: u32, batching: Batching| {
        let chunks =
            (0..7).map(|chunk| (0..chunk_len).map(|at| 1 + (chunk * 31 + at * 17) % 40).collect()).collect();
        let case = Case::new(chunks, Order::default().seed(7).window(3).sweeps(2), batching).world(3);
        let words = case.interleaved().into_iter().flat_map(|batch| {
            let count = batch.len() as u32;
            batch.into_iter().flat_map(|item| [item.1, item.2, item.3, item.4]).chain([count])
        });
        words.fold(0u64, |digest, word| digest.wrapping_mul(1_000_003).wrapping_add(word.into()))
    };
    let digests = [
        digest(50, Batching::sequences(200)),
        digest(50, Batching::sequences(200).bucket(true)),
        digest(50, Batching::bptt(4, 10)),
        digest(50, Batching::frames(200)),
        digest(2000, Batching::frames(200)),
    ];
    assert_eq!(
        digests,
        [
            15502949903419521052,
            13097322868498457600,
            963001732074923101,
            13705651410330523726,
            10089834945747240296
        ]
    );
}

/// How many standard deviations Pearson's statistic lies from its mean, for equally likely cells.
fn z_score(counts: &[u32]) -> f64 {
    let expected = counts.iter().map(|&count| f64::from(count)).sum::<f64>() / counts.len() as f64;
    let chi_square: f64 = counts.iter().map(|&count| (f64::from(count) - expected).powi(2) / expected).sum();
    let freedom = counts.len() as f64 - 1.0;
    (chi_square - freedom) / (2.0 * freedom).sqrt()
}

#[test]
fn all_permutations_of_a_small_window_are_equally_likely() {
    for (chunks, batching) in [
        (vec![vec![1, 1], vec![1, 1, 1]], Batching::sequences(5)),
        (vec![vec![2], vec![3]], Batching::frames(5)),
    ] {
        let mut counts: HashMap<Vec<_>, u32> = HashMap::new();
        for batch in Case::new(chunks, Order::default().sweeps(24_000), batching).run(0) {
            *counts.entry(batch.items.iter().map(|item| (item.1, item.2, item.3)).collect()).or_default() +=
                1;
        }
        assert_eq!(counts.len(), 120);
        assert!(z_score(&counts.into_values().collect::<Vec<_>>()).abs() < 4.0);
    }
}

#[test]
fn a_large_window_of_frames_is_uniform() {
    const FRAMES: usize = 70_400;
    const BINS: usize = 64;
    let case = Case::new(vec![vec![FRAMES as u32]], Order::default().sweeps(12), Batching::frames(FRAMES));
    let mut tables = [(); 4].map(|()| vec![0; BINS * BINS]);
    for batch in case.run(0) {
        let frames: Vec<usize> = batch.items.iter().map(|item| item.3 as usize).collect();
        assert_eq!(frames.iter().collect::<HashSet<_>>().len(), FRAMES);
        let bin = |frame: usize| frame * BINS / FRAMES;
        for (place, &frame) in frames.iter().enumerate() {
            let (next, below) = (frames[(place + 1) % FRAMES], frames[(place + FRAMES.isqrt()) % FRAMES]);
            tables[0][bin(place) * BINS + bin(frame)] += 1;
            tables[1][bin(frame) * BINS + bin(next)] += 1;
            tables[2][bin(frame) * BINS + bin(below)] += 1;
            tables[3][(next + FRAMES - frame) % FRAMES % BINS * BINS + place % BINS] += 1;
        }
    }
    for table in tables {
        // Fixed margins take about 1.4 off the score.
        assert!(z_score(&table).abs() < 5.0, "{}", z_score(&table));
    }
}

#[test]
fn buckets_pad_little_change_each_sweep_and_match_across_ranks() {
    // Log-normal from 100 to 2000 frames, like the benchmark corpus.
    let mut random = Random::new(&[5]);
    let mut length = || {
        let normal = (0..12).map(|_| random.below(1000) as f64 / 1000.0).sum::<f64>() - 6.0;
        (6.1 + 0.6 * normal).exp().clamp(100.0, 2000.0) as u32
    };
    let chunks = (0..80).map(|_| (0..170).map(|_| length()).collect()).collect();
    let case =
        Case::new(chunks, Order::default().sweeps(2), Batching::sequences(16384).bucket(true)).world(4);
    let batches = case.interleaved();
    let longest: Vec<f64> =
        batches.iter().map(|batch| batch.iter().map(|item| item.4).max().unwrap().into()).collect();

    let padded: f64 = batches.iter().zip(&longest).map(|(batch, longest)| batch.len() as f64 * longest).sum();
    assert!(1.0 - size_of(&batches.concat()) as f64 / padded < 0.02);

    let contents = |batch: &Vec<Item>| {
        batch.iter().map(|item| (item.1, item.2)).collect::<std::collections::BTreeSet<_>>()
    };
    let recurring = batches.len() - batches.iter().map(contents).collect::<HashSet<_>>().len();
    assert!(recurring * 100 <= batches.len(), "{recurring} of {}", batches.len() / 2);

    let spread = |step: &[f64]| {
        step.iter().copied().fold(0.0, f64::max) / step.iter().copied().fold(f64::MAX, f64::min)
    };
    assert!(longest.chunks(4).map(spread).sum::<f64>() / (longest.len() as f64 / 4.0) < 1.06);

    let rising = longest.windows(2).filter(|pair| pair[0] < pair[1]).count() as f64 / longest.len() as f64;
    assert!((0.4..0.6).contains(&rising));
}

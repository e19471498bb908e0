//! What lanes add. The properties of ranks and resuming draw them too.

use super::*;

fn case(bucket: bool) -> Case {
    let mut random = Random::new(&[1]);
    let chunks = (0..300)
        .map(|_| (0..500 + random.below(300)).map(|_| 20 + random.below(200) as u32).collect())
        .collect();
    Case::new(chunks, Order::default(), Batching::sequences(2000).bucket(bucket).lanes(8))
}

#[test]
fn each_rank_needs_mostly_its_own_chunks_and_few_at_a_time() {
    for (bucket, world) in [(false, 8), (true, 8), (false, 2)] {
        let ranks = case(bucket).world(world).run_all();
        let chunks_in = |batches: &[Seen]| {
            batches.iter().flat_map(|batch| &batch.items).map(|item| item.1).collect::<HashSet<_>>().len()
        };
        let needed: usize = ranks.iter().map(|rank| chunks_in(rank)).sum();
        assert!((300..=340).contains(&needed), "{needed}");
        assert!(
            ranks.iter().all(|rank| rank.len() == ranks[0].len()
                && rank.chunks(16).all(|near| chunks_in(near) <= 64 / world))
        );
    }
}

#[test]
fn lanes_cost_few_steps() {
    for bucket in [false, true] {
        let with = case(bucket);
        let without = Case { batching: with.batching.clone().lanes(1), ..with.clone() };
        assert!(
            with.run(0).len() * 100 <= without.run(0).len() * 108,
            "{} {}",
            with.run(0).len(),
            without.run(0).len()
        );
    }
}

#[test]
fn a_state_of_other_lanes_is_refused() {
    let state = |case: &Case| {
        State::new(Fingerprint::new(1, 1, 1, 1), &case.order, &case.batching, case.plan(0).position().clone())
    };
    let with = case(false);
    let without = Case { batching: Batching::sequences(2000), ..with.clone() };
    assert!(
        state(&with)
            .check_matches(&state(&without))
            .unwrap_err()
            .message()
            .contains("batch.lanes was 8 and is 1")
    );
}

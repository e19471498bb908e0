//! Batches with equally many sequences of each speaker. Here a chunk is a speaker.

use super::*;

fn by_speaker(items: &[Item]) -> Vec<usize> {
    let groups: Vec<_> = items.chunk_by(|one, other| one.1 == other.1).collect();
    assert_eq!(groups.iter().map(|own| own[0].1).collect::<HashSet<_>>().len(), groups.len());
    groups.iter().map(|own| own.len()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_speaker_has_its_count_on_every_rank_and_after_any_resume(
        mut chunks in prop::collection::vec(prop::collection::vec(1..9u32, 0..12), 1..9),
        (count, speakers, size, seed) in (1..4usize, 1..5usize, 5..90usize, 0..99u64),
        (world, later, stop, slices) in (1..5usize, 1..5usize, 0..9usize, any::<bool>()),
    ) {
        chunks[0].extend([1; 3]);
        chunks.push(vec![2; 3]);
        let order = Order::default().seed(seed).sweeps(2).split(if slices { Split::Slices } else { Split::Batches });
        let case = Case::new(chunks, order, Batching::sequences(size).per_speaker(count).max_sequences(count * speakers));
        let (alone, ranks) = (case.run(0), case.world(world).run_all());
        for (at, batch) in ranks.iter().flat_map(|rank| rank.iter().enumerate()) {
            prop_assert!(by_speaker(&batch.items).iter().all(|&own| own == count) && batch.items.len() <= count * speakers);
            prop_assert!(size_of(&batch.items) <= size as u64 || batch.items.len() == count);
            prop_assert_eq!(batch.step.total_sequences, Some(ranks.iter().map(|rank| rank[at].items.len() as u64).sum()));
        }
        let all = samples(&alone);
        prop_assert!(all.windows(2).all(|pair| pair[0] != pair[1]));
        let (stop, mut delivered) = (stop % ranks[0].len(), Vec::new());
        let position = &ranks[0][stop].after;
        prop_assert_eq!(&case.world(world).resume(0, position)[..], &ranks[0][stop + 1..]);
        delivered.extend(ranks.iter().flat_map(|rank| &rank[..=stop]).cloned());
        delivered.extend((0..later).flat_map(|rank| case.world(later).resume(rank, position)));
        prop_assert_eq!(samples(&delivered), all);
    }
}

#[test]
fn batches_are_full_and_what_a_sweep_leaves_over_comes_in_others() {
    let chunks: Vec<_> = (0..200).map(|speaker| vec![100; 10 + speaker % 50]).collect();
    let batching = Batching::default().per_speaker(4).max_sequences(64);
    let case = Case::new(chunks, Order::default().window(200).sweeps(12), batching);
    let (batches, all) = (case.run(0), case.corpus.lengths.all().len());
    let items: Vec<_> = batches.iter().flat_map(|batch| &batch.items).collect();
    assert!(items.len() > 63 * batches.len() && items.len() > 12 * (all - 200 * 2));
    assert_eq!(items.iter().map(|item| (item.1, item.2)).collect::<HashSet<_>>().len(), all);

    let none = Case::new(vec![vec![1; 3]; 9], Order::default(), case.batching);
    assert!(none.plan(0).next().unwrap().err().unwrap().message().contains("no speaker has so many"));
}

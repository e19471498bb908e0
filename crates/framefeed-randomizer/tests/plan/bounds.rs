//! Buckets by two lengths. The properties of ranks, resuming and the budget draw all the bounds too.

use super::*;

/// Batches of 200 seconds, of so many utterances with 100 frames a second, in chunks of about 15 minutes.
fn case(count: usize, most_tokens: u64, mut seconds: impl FnMut(&mut Random) -> f64) -> Case {
    let mut random = Random::new(&[count as u64]);
    let lengths: Vec<_> = (0..count).map(|_| (100.0 * seconds(&mut random)) as u32).collect();
    let mut batching = Batching::sequences(20_000);
    batching.stream_bounds.push(("tokens".into(), most_tokens));
    Case::new(lengths.chunks(100).map(<[u32]>::to_vec).collect(), Order::default(), batching)
}

fn uniform(random: &mut Random) -> f64 {
    random.between([1.0, 20.0])
}

fn log_normal(random: &mut Random) -> f64 {
    let normal = (0..12).map(|_| random.fraction()).sum::<f64>() - 6.0;
    (1.9 + 0.6 * normal).exp().clamp(1.0, 30.0)
}

/// The padding of the audio and of the tokens as shares of their own samples, and the share of the tighter bound
/// that a batch uses on average.
fn figures(case: &Case) -> [f64; 3] {
    let (mut padded, mut own, mut used) = ([0.0; 2], [0.0; 2], 0.0);
    let (batches, bounds) = (case.interleaved(), [20_000.0, case.batching.stream_bounds[0].1 as f64]);
    for batch in &batches {
        let lengths =
            |stream: usize| batch.iter().map(move |item| [item.4, tokens(item.1, item.2, item.4)][stream]);
        let shares = [0, 1].map(|stream| {
            let cells = f64::from(lengths(stream).max().unwrap()) * batch.len() as f64;
            padded[stream] += cells;
            own[stream] += f64::from(lengths(stream).sum::<u32>());
            cells / bounds[stream]
        });
        assert!(shares[0].max(shares[1]) <= 1.0);
        used += shares[0].max(shares[1]);
    }
    [padded[0] / own[0] - 1.0, padded[1] / own[1] - 1.0, used / batches.len() as f64]
}

#[test]
fn audio_is_padded_by_under_5_percent_and_tokens_by_under_10() {
    for (name, seconds) in [("uniform", uniform as fn(&mut Random) -> f64), ("log-normal", log_normal)] {
        for (count, least_used) in [(2000, 0.6), (3000, 0.9), (25_000, 0.9)] {
            for most_tokens in [1200, 4000].into_iter().take(if count > 3000 { 1 } else { 2 }) {
                let [audio, tokens, used] = figures(&case(count, most_tokens, seconds).world(4));
                println!(
                    "{name}, {count}, {most_tokens}: audio {audio:.3}, tokens {tokens:.3}, used {used:.3}"
                );
                assert!(audio < 0.05 && tokens < 0.1 && used > least_used);
            }
        }
    }
}

#[test]
fn a_corpus_that_is_too_small_for_that_keeps_full_batches() {
    assert!(figures(&case(300, 4000, uniform))[2] > 0.85);
}

#[test]
fn batches_by_two_lengths_change_each_sweep() {
    let mut case = case(3000, 4000, uniform);
    case.order.sweeps = Some(2);
    let contents = |batch: &Vec<Item>| {
        batch.iter().map(|item| (item.1, item.2)).collect::<std::collections::BTreeSet<_>>()
    };
    let batches = case.interleaved();
    let recurring = batches.len() - batches.iter().map(contents).collect::<HashSet<_>>().len();
    assert!(recurring * 50 <= batches.len(), "{recurring} of {}", batches.len() / 2);
}

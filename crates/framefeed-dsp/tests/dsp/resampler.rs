//! The resamplers against their formulas, and what the sharp one promises.

use std::f64::consts::{PI, TAU};

use framefeed_dsp::{Filter, MAX_RATE, Resampler};

use crate::online::bits;
use crate::{noise, on_every_set};

/// The sharp filter takes two stages between these: down and up, for a large ratio and for a long period.
const IN_TWO_STAGES: [(u32, u32); 5] =
    [(96_000, 8000), (8000, 44_100), (16_001, 16_000), (11_127, 16_000), (44_101, 48_000)];

fn bessel_i0(x: f64) -> f64 {
    (1..40).rev().fold(1.0, |sum, k| 1.0 + sum * (x / f64::from(2 * k)).powi(2))
}

fn by_formula(from: u32, to: u32, filter: Filter, input: &[f32], output: usize) -> f64 {
    let (from, to, is_kaldi) = (f64::from(from), f64::from(to), filter == Filter::Kaldi);
    let (band, crossings) = if is_kaldi { (0.99 * from.min(to), 6.0) } else { (0.95 * from.min(to), 64.0) };
    let peak = bessel_i0(10.4);
    let term = |(index, &sample): (usize, &f32)| {
        let u = band * (index as f64 / from - output as f64 / to);
        if u.abs() >= crossings {
            return 0.0;
        }
        let window = match is_kaldi {
            true => (PI * u / 12.0).cos().powi(2),
            false => bessel_i0(10.4 * (1.0 - (u / crossings).powi(2)).sqrt()) / peak,
        };
        f64::from(sample) * band / from * window * if u == 0.0 { 1.0 } else { (PI * u).sin() / (PI * u) }
    };
    input.iter().enumerate().map(term).sum()
}

fn resample(resampler: &Resampler, input: &[f32], len: usize) -> Vec<f32> {
    let mut out = vec![f32::NAN; len];
    resampler.resample(input, &mut out);
    out
}

fn compare(from: u32, to: u32, filter: Filter, input_len: usize, output_len: usize) {
    let input = noise(input_len, 1);
    let results = on_every_set(|set| {
        resample(&Resampler::with_instructions(from, to, filter, set).unwrap(), &input, output_len)
    });
    // Every output near the ends, and a stride that meets every lane in between.
    for output in
        (0..output_len).filter(|&output| output < 20 || output + 20 > output_len || output % 13 == 0)
    {
        let expected = by_formula(from, to, filter, &input, output);
        for got in results.iter().map(|result| f64::from(result[output])) {
            assert!(
                (got - expected).abs() < 1e-6,
                "{from} to {to}, {filter:?}, {output}: {got} for {expected}"
            );
        }
    }
}

#[test]
fn both_filters_follow_their_formulas() {
    let usual =
        [(48_000, 16_000), (44_100, 16_000), (16_000, 22_050), (8000, 16_000), (14_400, 16_000), (2, 3)];
    let coprime = [(44_101, 16_000), (96_001, 16_000), (96_000, 96_001), (MAX_RATE - 1, MAX_RATE)];
    let others = [(17_600, 16_000), (MAX_RATE, 16_000)];
    for (from, to) in usual.into_iter().chain(coprime).chain(others).chain(IN_TWO_STAGES) {
        for filter in [Filter::Kaldi, Filter::Sharp] {
            compare(from, to, filter, 8000, (8000 * to as usize).div_ceil(from as usize));
        }
    }
}

#[test]
fn huge_ratios_need_little_memory() {
    for filter in [Filter::Kaldi, Filter::Sharp] {
        compare(MAX_RATE, 1, filter, 5000, 3);
        compare(MAX_RATE, 100, filter, 40_000, 4);
        compare(1, MAX_RATE, filter, 3, 2000);
    }
}

#[test]
fn any_length_of_output_is_filled() {
    for (from, to) in [(3, 1), (9, 10), (1, 6), (96_001, 16_000)] {
        for (input_len, output_len) in
            [(0, 0), (0, 5), (1, 1), (5, 0), (7, 300), (1000, 1), (1000, 127), (1000, 129)]
        {
            compare(from, to, Filter::Kaldi, input_len, output_len);
            compare(from, to, Filter::Sharp, input_len, output_len);
        }
    }
}

#[test]
fn a_segment_with_its_margins_has_the_bits_of_the_whole() {
    // Each is in lowest terms, so it is also the period. The lengths span several blocks of two stages.
    for (inputs, outputs, len) in [
        (441, 160, 20_000),
        (12, 1, 250_000),
        (80, 441, 20_000),
        (16_001, 16_000, 150_000),
        (11_127, 16_000, 110_000),
        (96_001, 8000, 210_000),
    ] {
        let resampler = Resampler::new(inputs as u32, outputs as u32, Filter::Sharp).unwrap();
        let (input, reach) = (noise(len, 3), resampler.reach());
        let whole = resample(&resampler, &input, len * outputs / inputs);
        for (periods, end) in [(1, len), (len / inputs / 2, len - 999)] {
            let segment = &input[periods * inputs..end];
            let wanted = (reach * outputs).div_ceil(inputs)..(segment.len() - reach) * outputs / inputs;
            let got = resample(&resampler, segment, wanted.end);
            let expected = &whole[periods * outputs..];
            assert!(bits(&got[wanted.clone()]) == bits(&expected[wanted]), "{resampler:?}, {periods}");
        }
    }
}

#[test]
fn no_pair_of_rates_holds_much_more_than_8_mib() {
    for (from, to) in
        [(58_001, 16_000), (48_001, 44_100), (32_001, 48_000), (22_254, 16_000), (MAX_RATE, 101)]
    {
        let bytes = Resampler::new(from, to, Filter::Sharp).unwrap().bytes();
        assert!(bytes < 9 << 20, "{from} to {to}: {bytes}");
    }
}

#[test]
fn equal_rates_copy() {
    let resampler = Resampler::new(8000, 8000, Filter::Sharp).unwrap();
    assert_eq!(resample(&resampler, &[1.0, 2.0], 3), [1.0, 2.0, 0.0]);
    assert_eq!(resample(&resampler, &[1.0, 2.0], 1), [1.0]);
}

#[test]
fn lengths_round_up() {
    let len = |from, to, samples| Resampler::new(from, to, Filter::Kaldi).unwrap().output_len(samples);
    assert_eq!([0, 1, 3, 4].map(|samples| len(48_000, 16_000, samples)), [0, 1, 1, 2]);
    assert_eq!(len(16_000, 22_050, 45_360), 62_512);
    assert_eq!((len(4, 3, u64::MAX), len(1, 2, u64::MAX)), (3 << 62, u64::MAX));
}

#[test]
fn sharp_passes_the_band_and_stops_the_rest_by_100_db() {
    let pairs = [(48_000, 16_000), (44_100, 16_000), (44_101, 16_000), (17_600, 16_000), (8000, 16_000)];
    for (from, to) in pairs.into_iter().chain(IN_TWO_STAGES) {
        let resampler = Resampler::new(from, to, Filter::Sharp).unwrap();
        let (from, to) = (f64::from(from), f64::from(to));
        let nyquist = from.min(to) / 2.0;
        let passed = (1..=9).map(|tenths| (f64::from(tenths) / 10.0 * nyquist, 1.0));
        // The largest side lobes are the first.
        let stopped = (0..40).map(|step| (nyquist + 10.0 * f64::from(step) * 1.1f64.powi(step), 0.0));
        for (hz, gain) in passed.chain(stopped).filter(|&(hz, _)| hz < from / 2.0) {
            let tone = |index: usize, rate: f64| (TAU * hz * index as f64 / rate).cos();
            // The outputs start where the filter no longer reaches the silence before the tone.
            let first = resampler.output_len(resampler.reach() as u64) as usize;
            let input: Vec<_> = (0..4000).map(|index| tone(index, from) as f32).collect();
            for (index, &got) in resample(&resampler, &input, first + 150).iter().enumerate().skip(first) {
                let limit = if gain == 1.0 { 2e-5 } else { 1e-5 };
                let error = (f64::from(got) - gain * tone(index, to)).abs();
                assert!(error < limit, "{from} to {to}, {hz} Hz: {error:e}");
            }
        }
    }
}

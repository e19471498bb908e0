//! The crate against plain implementations of its formulas, on every instruction set of this processor.

mod augment;
mod dither;
mod front_end;
mod imdct;
mod kaldi_conf;
mod level;
mod online;
mod reference;
mod refusals;
mod resampler;
mod tempo;
mod waveform;

use framefeed_dsp::{FrontEnd, FrontEndOptions, InstructionSet};

/// Options from the inside of a TOML table, as a config would have them.
fn options(keys: &str) -> FrontEndOptions {
    let table: toml::Table = format!("features = {{ {keys} }}").parse().unwrap();
    table["features"].clone().try_into().unwrap_or_else(|error| panic!("{keys}: {error}"))
}

/// Noise of up to ±0.5, whose loudness varies, on a small offset.
fn noise(len: usize, seed: u64) -> Vec<f32> {
    let mut state = seed;
    let sample = |index| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let uniform = (state >> 40) as f32 / (1 << 24) as f32 - 0.5;
        0.02 + uniform * (0.55 + 0.4 * (index as f32 / 300.0).cos())
    };
    (0..len).map(sample).collect()
}

fn features(front_end: &FrontEnd, samples: &[f32], seed: u64) -> Vec<f32> {
    let frames = front_end.num_frames(samples.len() as u64).unwrap() as usize;
    let mut out = vec![f32::NAN; frames * front_end.dim()];
    front_end.compute(samples, seed, &mut out).unwrap();
    out
}

/// The result on each instruction set. All but the portable one must give the same bits.
fn on_every_set(compute: impl Fn(InstructionSet) -> Vec<f32>) -> Vec<Vec<f32>> {
    let results: Vec<_> = InstructionSet::available().map(compute).collect();
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    assert!(results[1..].windows(2).all(|pair| bits(&pair[0]) == bits(&pair[1])), "the sets differ");
    results
}

/// The mean and the variance.
fn moments(values: &[f32]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / count;
    (mean, values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / count)
}

#[test]
fn the_fastest_instructions_are_the_default() {
    let name = InstructionSet::default().name();
    #[cfg(target_arch = "x86_64")]
    assert_eq!(name == "AVX-512", is_x86_feature_detected!("avx512vl"));
    #[cfg(target_arch = "aarch64")]
    assert_eq!(name, "NEON");
    assert_eq!(InstructionSet::available().last().unwrap().name(), name);
}

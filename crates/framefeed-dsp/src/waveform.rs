//! Steps on a plain waveform: measuring and normalising it, and reading past its ends.

use crate::InstructionSet;
use crate::simd::{MAX_LANES, Vectors, dispatch, vectorized};

/// Transformers adds this to the variance, so that silence stays silent.
const VARIANCE_GUARD: f64 = 1e-7;

/// Brings `samples` to mean 0 and variance 1, as Transformers does for wav2vec2 under `do_normalize`.
pub fn normalize_waveform(samples: &mut [f32]) {
    dispatch!(InstructionSet::default(), simd => normalize(simd, samples));
}

/// The power of `samples`. It is 0 if there are none.
pub fn mean_square(samples: &[f32]) -> f64 {
    let energy =
        dispatch!(InstructionSet::default(), simd => vectorized!(simd, sum(samples, |own| own * own)));
    energy / samples.len().max(1) as f64
}

/// The lowest and the highest of `samples`. Both are 0 if there are none.
pub fn extremes(samples: &[f32]) -> [f32; 2] {
    // Unlike `min` and `max`, plain comparisons are one instruction each.
    let widen = |[low, high]: [f32; 2], [below, above]: [f32; 2]| {
        [if below < low { below } else { low }, if above > high { above } else { high }]
    };
    let (first, (chunks, rest)) = (samples.first().copied().unwrap_or(0.0), samples.as_chunks::<MAX_LANES>());
    let [lows, highs] = dispatch!(InstructionSet::default(), simd => vectorized!(simd, {
        let [mut lows, mut highs] = [[first; MAX_LANES]; 2];
        for chunk in chunks {
            for lane in 0..MAX_LANES {
                [lows[lane], highs[lane]] = widen([lows[lane], highs[lane]], [chunk[lane]; 2]);
            }
        }
        [lows, highs]
    }));
    lows.iter().chain(&highs).chain(rest).map(|&sample| [sample; 2]).fold([first; 2], widen)
}

/// Multiplies `samples` by `gain`.
pub fn amplify(samples: &mut [f32], gain: f32) {
    dispatch!(InstructionSet::default(), simd => vectorized!(simd, {
        for sample in samples {
            *sample *= gain;
        }
    }));
}

fn normalize<S: Vectors>(simd: S, samples: &mut [f32]) {
    vectorized!(simd, {
        let count = samples.len() as f64;
        let mean = sum(samples, |sample| sample) / count;
        let variance = sum(samples, |sample| (sample - mean) * (sample - mean)) / count;
        let scale = (variance + VARIANCE_GUARD).sqrt().recip();
        for sample in samples {
            *sample = ((f64::from(*sample) - mean) * scale) as f32;
        }
    });
}

/// The sum of `term` over `values`, in an order that suits every width of vector.
#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<MAX_LANES>();
    let mut sums = [0.0; MAX_LANES];
    for chunk in chunks {
        for lane in 0..MAX_LANES {
            sums[lane] += term(chunk[lane].into());
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&value| term(value.into())).sum::<f64>()
}

/// Fills `out` with the samples from `start` on, and with zeros where there are none.
pub(crate) fn copy_padded(samples: &[f32], start: i64, out: &mut [f32]) {
    let (before, out) = out.split_at_mut((-start).clamp(0, out.len() as i64) as usize);
    let samples = &samples[start.clamp(0, samples.len() as i64) as usize..];
    let (inside, after) = out.split_at_mut(samples.len().min(out.len()));
    before.fill(0.0);
    inside.copy_from_slice(&samples[..inside.len()]);
    after.fill(0.0);
}

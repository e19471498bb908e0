//! The last step of a front end, which looks at all the frames of an utterance.

use crate::Finish;
use crate::options::Settings;
use crate::simd::{MAX_LANES, Vectors, vectorized};

/// NeMo adds this to each standard deviation.
const DEVIATION_GUARD: f64 = 1e-5;
/// w2v-BERT's extractor adds this to each variance.
const VARIANCE_GUARD: f64 = 1e-7;

/// Only the first `computed` values are there yet. The frames after them are to repeat the last of those.
pub(super) fn apply<S: Vectors>(
    simd: S,
    settings: &Settings,
    dim: usize,
    computed: usize,
    features: &mut [f32],
) {
    let per_decibel = settings.log_factor().unwrap_or_default() * std::f64::consts::LN_10 / 10.0;
    let range = (settings.clamp_db * per_decibel) as f32;
    let (computed, repeated) = features.split_at_mut(computed);
    // The repeated frames count towards a mean, but cannot change a maximum.
    match settings.finish {
        Finish::Clamp => clamp(simd, range, 0.0, 1.0, computed),
        Finish::Whisper => clamp(simd, range, 4.0, 0.25, computed),
        Finish::Ast => rescale(settings, computed),
        Finish::None | Finish::Mean | Finish::Standardize | Finish::W2vBert => {}
    }
    for frame in repeated.chunks_exact_mut(dim) {
        frame.copy_from_slice(&computed[computed.len() - dim..]);
    }
    if settings.finish == Finish::Mean || settings.finish.standardizes() {
        centre(simd, dim, settings.finish, features);
    }
}

/// Writes the values of the frames that `pad_frames` adds.
pub(super) fn pad(settings: &Settings, padding: &mut [f32]) {
    padding.fill(0.0);
    if settings.finish == Finish::Ast {
        rescale(settings, padding);
    }
}

fn rescale(settings: &Settings, features: &mut [f32]) {
    let (mean, scale) = (settings.mean as f32, (0.5 / settings.std) as f32);
    features.iter_mut().for_each(|value| *value = (*value - mean) * scale);
}

/// Raises values to the largest less `range`, then adds `offset` and multiplies by `factor`.
fn clamp<S: Vectors>(simd: S, range: f32, offset: f32, factor: f32, features: &mut [f32]) {
    vectorized!(simd, {
        let (chunks, rest) = features.as_chunks::<MAX_LANES>();
        let mut peaks = [f32::NEG_INFINITY; MAX_LANES];
        for chunk in chunks {
            for lane in 0..MAX_LANES {
                peaks[lane] = if chunk[lane] > peaks[lane] { chunk[lane] } else { peaks[lane] };
            }
        }
        let floor = peaks.iter().chain(rest).copied().fold(f32::NEG_INFINITY, f32::max) - range;
        for value in features {
            *value = (if *value < floor { floor } else { *value } + offset) * factor;
        }
    });
}

/// Subtracts each column's mean, and divides by its standard deviation if asked.
fn centre<S: Vectors>(simd: S, dim: usize, finish: Finish, features: &mut [f32]) {
    let frames = (features.len() / dim) as f64;
    let (mut sums, mut squares) = (vec![0.0; dim], vec![0.0; dim]);
    vectorized!(simd, {
        // Distances from the first frame keep the variance of a constant column at exactly zero.
        let first = &features[..dim];
        for frame in features.chunks_exact(dim) {
            for (((sum, squares), value), first) in sums.iter_mut().zip(&mut squares).zip(frame).zip(first) {
                let distance = f64::from(*value) - f64::from(*first);
                *sum += distance;
                *squares += distance * distance;
            }
        }
        let (mut means, mut scales) = (sums, squares);
        for ((mean, scale), first) in means.iter_mut().zip(&mut scales).zip(first) {
            let variance = f64::max(*scale - *mean * *mean / frames, 0.0) / (frames - 1.0);
            *scale = match finish {
                Finish::Standardize => (variance.sqrt() + DEVIATION_GUARD).recip(),
                Finish::W2vBert => (variance + VARIANCE_GUARD).sqrt().recip(),
                _ => 1.0,
            };
            *mean = *mean / frames + f64::from(*first);
        }
        for frame in features.chunks_exact_mut(dim) {
            for ((value, mean), scale) in frame.iter_mut().zip(&means).zip(&scales) {
                *value = ((f64::from(*value) - mean) * scale) as f32;
            }
        }
    });
}

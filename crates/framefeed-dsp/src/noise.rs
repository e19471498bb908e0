//! Adds recorded or Gaussian noise to a waveform.

use crate::front::dither;
use crate::simd::{dispatch, vectorized};
use crate::{InstructionSet, mean_square};

/// Adds `noise` to the start of `samples`, `snr_db` below a signal whose [`mean_square`] is `power`.
///
/// As in Lhotse, the noise keeps its own level if it or the signal is silent, and nothing is clipped.
pub fn add_noise(samples: &mut [f32], noise: &[f32], power: f64, snr_db: f64) {
    let noise = &noise[..noise.len().min(samples.len())];
    let ratio = power / mean_square(noise);
    let gain = if ratio.is_normal() { (ratio * 10_f64.powf(-snr_db / 10.0)).sqrt() } else { 1.0 };
    // For the faintest noise that an `f32` holds, the gain does not fit one.
    let gain = (gain as f32).min(f32::MAX);
    dispatch!(InstructionSet::default(), simd => vectorized!(simd, {
        for (sample, noise) in samples.iter_mut().zip(noise) {
            *sample += gain * noise;
        }
    }));
}

/// Adds Gaussian noise with this standard deviation. The same `seed` gives the same noise.
pub fn add_dither(samples: &mut [f32], deviation: f32, seed: u64) {
    dispatch!(InstructionSet::default(), simd => dither::add(simd, deviation, seed, 0, samples));
}

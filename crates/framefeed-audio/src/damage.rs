//! Finds the samples of floating-point audio that no recording has.

use framefeed_core::simd;

/// Audio that has only been amplified past full scale stays below this.
const LOUD: f32 = 16.0;
/// Some writers leave floats at the scale of 32-bit integers. Resampling takes those a little further.
const LOUDEST: f32 = (1_u64 << 33) as f32;
/// A loud sample is a spike if no more than a few others come within this factor of it.
const SPIKE_FACTOR: f32 = 256.0;
const SPIKES: usize = 8;

/// The place of a value that is NaN, infinite, or absurd by itself or among the others.
pub(crate) fn absurd_sample(values: &[f32]) -> Option<usize> {
    let peak = simd::largest_magnitude(values);
    if peak <= LOUD {
        return None;
    }
    let near_peak = values.iter().filter(|value| value.abs() * SPIKE_FACTOR > peak).count();
    let is_signal = peak <= LOUDEST && near_peak > SPIKES.min(values.len() / 100);
    values.iter().position(|value| value.abs().to_bits() == peak.to_bits()).filter(|_| !is_signal)
}

//! Resampling that computes each weight as it needs it, and so takes no memory for any pair of rates.

use std::f32::consts::PI;

use super::filter::LowPass;
use super::filter::WINDOW_TERMS;
use crate::simd::math::{polynomial, sin_turns};
use crate::simd::{MAX_LANES, Vectors, vectorized};
use crate::waveform::copy_padded;

/// The most inputs that are summed as `f32`. At a huge ratio an output has millions.
const RUN: usize = 1024;
/// Too small to change any distance but zero, which it keeps out of a denominator.
const NEARLY_ZERO: f32 = 1e-20;

pub(super) fn resample<S: Vectors>(simd: S, low_pass: &LowPass, input: &[f32], origin: i64, out: &mut [f32]) {
    let window_series = low_pass.window_series.map(|term| term as f32 / PI);
    let (turns_per_sample, per_reach) = (low_pass.density as f32 / 2.0, low_pass.reach.recip() as f32);
    vectorized!(simd, {
        let mut padded = [0.0; MAX_LANES];
        for (output, value) in out.iter_mut().enumerate() {
            let (whole, fraction) = low_pass.position(output);
            let (first, last) = low_pass.support(output);
            let [first, end] =
                [first, last + 1].map(|index| (origin + index).clamp(0, input.len() as i64) as usize);
            let mut total = 0.0;
            for run in (first..end).step_by(RUN) {
                let mut sums = [0.0; MAX_LANES];
                for start in (run..end.min(run + RUN)).step_by(MAX_LANES) {
                    let samples = input[start..].first_chunk().unwrap_or_else(|| {
                        copy_padded(input, start as i64, &mut padded);
                        &padded
                    });
                    let offset = (start as i64 - origin - whole) as i32;
                    for lane in 0..MAX_LANES {
                        let distance = (offset + lane as i32) as f32 - fraction as f32 + NEARLY_ZERO;
                        let inside = 1.0 - (distance * per_reach) * (distance * per_reach);
                        let window = polynomial::<S, WINDOW_TERMS>(&window_series, inside);
                        let weight = window * sin_turns::<S>(distance * turns_per_sample) / distance;
                        sums[lane] += samples[lane] * if inside > 0.0 { weight } else { 0.0 };
                    }
                }
                total += f64::from(sums.iter().sum::<f32>());
            }
            *value = total as f32;
        }
    });
}

//! Resampling that computes each weight as it needs it, and so takes no memory for any pair of rates.

use std::f32::consts::PI;

use super::LowPass;
use super::filter::WINDOW_TERMS;
use crate::simd::math::{polynomial, sin_turns, sum};
use crate::simd::{MAX_LANES, Vectors, vectorized};

/// The inputs that are weighed at a time.
const RUN: usize = 256;
/// Too small to change any distance but zero, which it keeps out of a denominator.
const NEARLY_ZERO: f32 = 1e-20;

pub(super) fn resample<S: Vectors>(simd: S, low_pass: &LowPass, input: &[f32], out: &mut [f32]) {
    let window_series = low_pass.window_series.map(|term| term as f32 / PI);
    let (turns_per_sample, per_reach) = (low_pass.density as f32 / 2.0, low_pass.reach.recip() as f32);
    vectorized!(simd, {
        let mut products = [0.0; RUN];
        for (output, value) in out.iter_mut().enumerate() {
            let (whole, fraction) = low_pass.position(output);
            let (first, last) = low_pass.support(output);
            let [first, end] = [first, last + 1].map(|index| index.clamp(0, input.len() as i64) as usize);
            let mut total = 0.0;
            for start in (first..end).step_by(RUN) {
                // Whole vectors are quicker than a remainder, and the weights beyond the reach are zero.
                let len = (end - start).next_multiple_of(MAX_LANES).min(RUN).min(input.len() - start);
                let (offset, fraction) = ((start as i64 - whole) as i32, fraction as f32);
                for (tap, (product, sample)) in products.iter_mut().zip(&input[start..][..len]).enumerate() {
                    let distance = (offset + tap as i32) as f32 - fraction + NEARLY_ZERO;
                    let inside = 1.0 - (distance * per_reach) * (distance * per_reach);
                    let window = polynomial::<S, WINDOW_TERMS>(&window_series, inside);
                    let weight = window * sin_turns::<S>(distance * turns_per_sample) / distance;
                    *product = if inside > 0.0 { weight * sample } else { 0.0 };
                }
                total += sum(&products[..len], |product| product);
            }
            *value = total as f32;
        }
    });
}

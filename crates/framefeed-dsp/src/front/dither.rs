//! Gaussian noise that is a function of a seed and a position, so that no generator carries state.

use crate::simd::math::{ln, sin_turns};
use crate::simd::{Vectors, vectorized};

/// 2⁶⁴ over the golden ratio: its multiples are spread as evenly as can be.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// Adds noise to `samples`. Each `stream` of a seed is independent of the others.
pub(crate) fn add<S: Vectors>(simd: S, deviation: f32, seed: u64, stream: u64, samples: &mut [f32]) {
    let key = mix_64(mix_64(seed).wrapping_add(stream.wrapping_add(1).wrapping_mul(GOLDEN)));
    let (first, second) = samples.split_at_mut(samples.len() / 2);
    vectorized!(simd, {
        for (index, (first, second)) in first.iter_mut().zip(&mut *second).enumerate() {
            let noise = gaussian_pair::<S>(key, index as u32);
            *first += deviation * noise[0];
            *second += deviation * noise[1];
        }
        if let Some(odd_one) = second.get_mut(first.len()) {
            *odd_one += deviation * gaussian_pair::<S>(key, first.len() as u32)[0];
        }
    });
}

/// The Box-Muller transform of two uniform numbers.
#[inline(always)]
fn gaussian_pair<S: Vectors>(key: u64, index: u32) -> [f32; 2] {
    let step = index.wrapping_mul((GOLDEN >> 32) as u32);
    let (radius, turns) =
        (uniform(step.wrapping_add(key as u32)), uniform(step.wrapping_add((key >> 32) as u32)));
    let radius = (-2.0 * ln::<S>(radius)).sqrt();
    [radius * sin_turns::<S>(turns), radius * sin_turns::<S>(turns + 0.25)]
}

/// A number above 0 and up to 1, by MurmurHash3's last step.
#[inline(always)]
fn uniform(counter: u32) -> f32 {
    let bits = (counter ^ (counter >> 16)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 13)).wrapping_mul(0xc2b2_ae35);
    ((bits >> 8) + 1).cast_signed() as f32 / (1 << 24) as f32
}

/// SplitMix64's output function.
fn mix_64(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

//! Takes bands of frequencies out of a waveform.

use std::f64::consts::{PI, TAU};

use crate::InstructionSet;
use crate::convolution::Convolution;

/// How far the filter reaches to each side. Under Blackman's window, the slope at each edge is then 100 Hz wide.
const REACH_SECONDS: f64 = 0.028;

/// `samples` without some bands, each given by its lower and its upper edge in Hz. They may overlap.
///
/// The filter delays no frequency. An edge is 6 dB down, and from 50 Hz inside it a band is 70 dB down.
pub fn remove_bands(samples: &[f32], rate: u32, bands: &[[f64; 2]]) -> Vec<f32> {
    let rate = f64::from(rate);
    let mut bands: Vec<_> =
        bands.iter().map(|edges| edges.map(|edge| (edge / rate).clamp(0.0, 0.5))).collect();
    bands.retain(|[low, high]| low < high);
    if bands.is_empty() {
        return samples.into();
    }
    bands.sort_by(|one, other| one[0].total_cmp(&other[0]));
    bands.dedup_by(|next, kept| {
        let overlaps = next[0] <= kept[1];
        if overlaps {
            kept[1] = kept[1].max(next[1]);
        }
        overlaps
    });

    let reach = (REACH_SECONDS * rate).ceil() as usize;
    let mut taps = vec![0.0; 2 * reach + 1];
    taps[reach] = (1.0 - 2.0 * bands.iter().map(|[low, high]| high - low).sum::<f64>()) as f32;
    for distance in 1..=reach {
        let (along, cosine) = (distance as f64, (PI * distance as f64 / reach as f64).cos());
        let removed: f64 =
            bands.iter().map(|[low, high]| (TAU * high * along).sin() - (TAU * low * along).sin()).sum();
        let tap = (-removed / (PI * along) * (0.34 + cosine * (0.5 + 0.16 * cosine))) as f32;
        (taps[reach - distance], taps[reach + distance]) = (tap, tap);
    }
    Convolution::new(&taps, 1.0, reach, InstructionSet::default()).apply(samples)
}

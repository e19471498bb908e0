//! The two linear maps of a front end: the mel filters, and the cosine transform that gives cepstra.

use std::f64::consts::{PI, SQRT_2};
use std::ops::Range;

use crate::options::Settings;
use crate::simd::{Vectors, vectorized};
use crate::{MelScale, Triangles};

/// Where Slaney's scale turns from linear to logarithmic.
const KNEE_HZ: f64 = 1000.0;
const KNEE_MEL: f64 = 15.0;

/// A matrix whose every row is zero outside one run of inputs.
#[derive(Clone, Default)]
pub(super) struct Matrix {
    runs: Vec<Range<usize>>,
    /// The weights of the runs, end to end.
    weights: Vec<f32>,
}

impl Matrix {
    /// The triangular filters, for a spectrum that is `gain` times too large.
    pub fn mel_filters(settings: &Settings, gain: f64) -> Self {
        let (scale, (low, high)) = (settings.mel_scale, settings.band_hz());
        let (low, high) = (to_mel(scale, low), to_mel(scale, high));
        let edge_hz = |edge| to_hz(scale, low + (high - low) * edge as f64 / (settings.bins + 1) as f64);
        let on_axis = |hz| if settings.triangles == Triangles::Mel { to_mel(scale, hz) } else { hz };
        let bin_hz = f64::from(settings.rate) / settings.fft_size as f64;
        let bins: Vec<_> = (0..=settings.fft_size / 2).map(|bin| on_axis(bin as f64 * bin_hz)).collect();

        let mut matrix = Self::default();
        for filter in 0..settings.bins {
            let hz = [filter, filter + 1, filter + 2].map(edge_hz);
            let [left, centre, right] = hz.map(on_axis);
            let height = if settings.slaney_norm { 2.0 / (hz[2] - hz[0]) } else { 1.0 } / gain;
            let run = bins.partition_point(|&bin| bin <= left)..bins.partition_point(|&bin| bin < right);
            let weight = |bin: &f64| {
                height * f64::min((bin - left) / (centre - left), (right - bin) / (right - centre))
            };
            matrix.push(run.start, bins[run].iter().map(weight));
        }
        matrix
    }

    /// The liftered cosine transform, in the order of the output, less the row that the energy replaces.
    pub fn cepstra(settings: &Settings) -> Self {
        let Settings { bins, ceps, lifter, energy, htk_compat, .. } = *settings;
        let mut orders: Vec<_> = (1..ceps).collect();
        if !energy {
            orders.insert(if htk_compat { ceps - 1 } else { 0 }, 0);
        }
        let mut matrix = Self::default();
        for order in orders {
            let angle = PI * order as f64;
            // A lifter too small to divide by changes nothing.
            let lift = if lifter > 1e-30 { 1.0 + lifter / 2.0 * (angle / lifter).sin() } else { 1.0 };
            let height = lift * if order > 0 || htk_compat { SQRT_2 } else { 1.0 } / (bins as f64).sqrt();
            matrix.push(0, (0..bins).map(|bin| height * (angle * (bin as f64 + 0.5) / bins as f64).cos()));
        }
        matrix
    }

    pub fn rows(&self) -> usize {
        self.runs.len()
    }

    pub fn apply<S: Vectors>(&self, simd: S, inputs: &[S::f32s], outputs: &mut [S::f32s]) {
        let (runs, mut weights) = (&self.runs[..], &self.weights[..]);
        vectorized!(simd, {
            for (output, run) in outputs.iter_mut().zip(runs) {
                let inputs = &inputs[run.clone()];
                let (row, later_rows) = weights.split_at(inputs.len());
                weights = later_rows;
                let mut sum = simd.splat_f32s(0.0);
                for (&input, &weight) in inputs.iter().zip(row) {
                    sum = simd.add_product(sum, input, simd.splat_f32s(weight));
                }
                *output = sum;
            }
        });
    }

    fn push(&mut self, start: usize, weights: impl ExactSizeIterator<Item = f64>) {
        self.runs.push(start..start + weights.len());
        self.weights.extend(weights.map(|weight| weight as f32));
    }
}

fn to_mel(scale: MelScale, hz: f64) -> f64 {
    match scale {
        MelScale::Htk => 1127.0 * (hz / 700.0).ln_1p(),
        MelScale::Slaney if hz < KNEE_HZ => hz * KNEE_MEL / KNEE_HZ,
        MelScale::Slaney => KNEE_MEL + 27.0 * (hz / KNEE_HZ).log(6.4),
    }
}

fn to_hz(scale: MelScale, mel: f64) -> f64 {
    match scale {
        MelScale::Htk => 700.0 * (mel / 1127.0).exp_m1(),
        MelScale::Slaney if mel < KNEE_MEL => mel * KNEE_HZ / KNEE_MEL,
        MelScale::Slaney => KNEE_HZ * 6.4f64.powf((mel - KNEE_MEL) / 27.0),
    }
}

//! The two linear maps of a front end: the mel filters, and the cosine transform that gives cepstra.

use std::f64::consts::{PI, SQRT_2};

use crate::options::Settings;
use crate::simd::{Vectors, vectorized};
use crate::{MelScale, Triangles};

/// Where Slaney's scale turns from linear to logarithmic.
const KNEE_HZ: f64 = 1000.0;
const KNEE_MEL: f64 = 15.0;

/// The rows that are summed side by side, so that no addition waits for the one before it.
const GROUP: usize = 4;

/// A matrix whose every row is zero outside one run of inputs.
#[derive(Clone)]
pub(super) struct Matrix {
    rows: usize,
    groups: Vec<Group>,
}

/// Neighbouring rows, whose runs are padded with zeros to one length.
#[derive(Clone)]
struct Group {
    starts: [usize; GROUP],
    weights: Vec<[f32; GROUP]>,
}

/// A row's first input, and its weights from there on.
type Row = (usize, Vec<f64>);

impl Matrix {
    /// The triangular filters, for a spectrum that is `gain` times too large.
    pub fn mel_filters(settings: &Settings, gain: f64) -> Self {
        let (scale, (low, high)) = (settings.mel_scale, settings.band_hz());
        let (low, high) = (to_mel(scale, low), to_mel(scale, high));
        let edge_hz = |edge| to_hz(scale, low + (high - low) * edge as f64 / (settings.bins + 1) as f64);
        let on_axis = |hz| if settings.triangles == Triangles::Mel { to_mel(scale, hz) } else { hz };
        let bin_hz = f64::from(settings.rate) / settings.fft_size as f64;
        let bins: Vec<_> = (0..=settings.fft_size / 2).map(|bin| on_axis(bin as f64 * bin_hz)).collect();

        let mut rows = Vec::new();
        for filter in 0..settings.bins {
            let hz = [filter, filter + 1, filter + 2].map(edge_hz);
            let [left, centre, right] = hz.map(on_axis);
            let height = if settings.slaney_norm { 2.0 / (hz[2] - hz[0]) } else { 1.0 } / gain;
            let run = bins.partition_point(|&bin| bin <= left)..bins.partition_point(|&bin| bin < right);
            let weight = |bin: &f64| {
                height * f64::min((bin - left) / (centre - left), (right - bin) / (right - centre))
            };
            rows.push((run.start, bins[run].iter().map(weight).collect()));
        }
        Self::new(&rows, bins.len())
    }

    /// What stands in for the filters if there are none: it only undoes the `gain`.
    pub fn whole_spectrum(settings: &Settings, gain: f64) -> Self {
        let rows: Vec<Row> = (0..=settings.fft_size / 2).map(|bin| (bin, vec![gain.recip()])).collect();
        Self::new(&rows, rows.len())
    }

    /// The liftered cosine transform, in the order of the output, less the row that the energy replaces.
    pub fn cepstra(settings: &Settings) -> Self {
        let Settings { bins, ceps, lifter, energy, htk_compat, .. } = *settings;
        let mut orders: Vec<_> = (1..ceps).collect();
        if !energy {
            orders.insert(if htk_compat { ceps - 1 } else { 0 }, 0);
        }
        let mut rows = Vec::new();
        for order in orders {
            let angle = PI * order as f64;
            // A lifter near zero has no effect, and dividing by it could overflow.
            let lift = if lifter > 1e-30 { 1.0 + lifter / 2.0 * (angle / lifter).sin() } else { 1.0 };
            let height = lift * if order > 0 || htk_compat { SQRT_2 } else { 1.0 } / (bins as f64).sqrt();
            let weight = |bin| height * (angle * (bin as f64 + 0.5) / bins as f64).cos();
            rows.push((0, (0..bins).map(weight).collect()));
        }
        Self::new(&rows, bins)
    }

    fn new(rows: &[Row], inputs: usize) -> Self {
        let group = |rows: &[Row]| {
            let len = rows.iter().map(|(_, weights)| weights.len()).max().unwrap_or(0);
            let mut group = Group { starts: [0; GROUP], weights: vec![[0.0; GROUP]; len] };
            for (row, (start, weights)) in rows.iter().enumerate() {
                group.starts[row] = (inputs - len).min(*start);
                for (padded, &weight) in group.weights[start - group.starts[row]..].iter_mut().zip(weights) {
                    padded[row] = weight as f32;
                }
            }
            group
        };
        Self { rows: rows.len(), groups: rows.chunks(GROUP).map(group).collect() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// `outputs` has a vector for each row.
    pub fn apply<S: Vectors>(&self, simd: S, inputs: &[S::f32s], outputs: &mut [S::f32s]) {
        let (whole, rest) = outputs.as_chunks_mut::<GROUP>();
        vectorized!(simd, {
            for (outputs, group) in whole.iter_mut().zip(&self.groups) {
                *outputs = group.apply(simd, inputs);
            }
            if let Some(group) = self.groups.get(whole.len()) {
                rest.copy_from_slice(&group.apply(simd, inputs)[..rest.len()]);
            }
        });
    }
}

impl Group {
    #[inline(always)]
    fn apply<S: Vectors>(&self, simd: S, inputs: &[S::f32s]) -> [S::f32s; GROUP] {
        let mut runs = [inputs; GROUP];
        for (run, &start) in runs.iter_mut().zip(&self.starts) {
            *run = &inputs[start..][..self.weights.len()];
        }
        let mut sums = [simd.splat_f32s(0.0); GROUP];
        for (index, weights) in self.weights.iter().enumerate() {
            for row in 0..GROUP {
                sums[row] = simd.add_product(sums[row], runs[row][index], simd.splat_f32s(weights[row]));
            }
        }
        sums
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

//! Goes on from the samples before a lost frame, by repeating the last pitch period of what a predictor leaves of them.

use std::ops::Range;

use crate::lapped::vorbis_slope;
use crate::noise::dot;
use crate::opus::SHORTEST;

const ORDER: usize = 24;
/// The samples that the predictor and the period are fitted to.
const FITTED: usize = 1024;
const SMOOTHED: usize = 16;
const PERIODS: Range<usize> = 100..721;

pub(super) struct Repetition {
    period: usize,
    /// The weight of each earlier sample, from the furthest on.
    predictor: [f32; ORDER],
}

/// So many values that end some places `ago`.
fn ending(values: &[f32], len: usize, ago: usize) -> &[f32] {
    &values[values.len() - ago - len..][..len]
}

fn energy(values: &[f32]) -> f32 {
    dot(values, values) + 1e-9
}

fn residual(predictor: &[f32; ORDER], samples: &[f32]) -> Vec<f32> {
    samples.windows(ORDER + 1).map(|window| window[ORDER] - dot(predictor, window)).collect()
}

impl Repetition {
    pub fn fit(samples: &[f32]) -> Self {
        let predictor = predictor_of(ending(samples, FITTED, 0));
        // Without the resonances and the highest frequencies, little but the pitch is left.
        let pulses: Vec<f32> =
            residual(&predictor, samples).windows(SMOOTHED).map(|near| near.iter().sum()).collect();
        let likeness = |period| {
            let earlier = ending(&pulses, FITTED, period);
            dot(ending(&pulses, FITTED, 0), earlier) / energy(earlier).sqrt()
        };
        let best = PERIODS.map(|period| (likeness(period), period)).max_by(|a, b| a.0.total_cmp(&b.0));
        Self { period: best.expect("there are periods").1, predictor }
    }

    /// Adds `len` to the `samples`, at no more than this share of their `level`.
    pub fn extend(&self, samples: &mut Vec<f32>, len: usize, level: f32) {
        let (period, start) = (self.period, samples.len());
        let residual = residual(&self.predictor, ending(samples, 2 * period + ORDER, 0));
        let (earlier, last) = residual.split_at(period);
        let (decay, mut gain) = ((energy(last) / energy(earlier)).min(1.0).sqrt(), level);
        for at in 0..len {
            gain *= if at % period == 0 { decay } else { 1.0 };
            samples.push(gain * last[at % period] + dot(&self.predictor, ending(samples, ORDER, 0)));
        }
        // The predictor's resonances must not make it louder than it was.
        let most = energy(&samples[start - period..start]) * len as f32 / period as f32;
        let share = (most / energy(&samples[start..])).sqrt().min(1.0);
        let weights = vorbis_slope(SHORTEST).iter().chain(std::iter::repeat(&1.0));
        samples[start..]
            .iter_mut()
            .zip(weights)
            .for_each(|(sample, weight)| *sample *= 1.0 - weight * (1.0 - share));
    }
}

/// Its correlations get a floor of noise, and blunted resonances.
fn predictor_of(samples: &[f32]) -> [f32; ORDER] {
    let (mut tapered, slope) = (samples.to_vec(), vorbis_slope(SHORTEST));
    tapered.iter_mut().zip(slope).for_each(|(sample, weight)| *sample *= weight);
    tapered.iter_mut().rev().zip(slope).for_each(|(sample, weight)| *sample *= weight);
    let factor = |lag: usize| if lag == 0 { 1.0001 } else { 1.0 - (0.008 * lag as f64).powi(2) };
    let correlations: [f64; ORDER + 1] =
        std::array::from_fn(|lag| f64::from(dot(&tapered[lag..], &tapered)) * factor(lag));
    framefeed_dsp::linear_predictor(&correlations, 0.001).map(|weight| weight as f32)
}

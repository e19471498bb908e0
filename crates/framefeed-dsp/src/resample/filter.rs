//! The low-pass filters: each is a sinc under a window.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

/// The terms of a window's power series. Those after them are below the precision of an `f32`.
pub(super) const WINDOW_TERMS: usize = 18;
const SHARP_BETA: f64 = 10.4;
/// With these the interpolator's error is that of rounding to `f32`, far below the sharp filter's own.
const INTERPOLATOR_BETA: f64 = 14.4;
const INTERPOLATOR_CROSSINGS: f64 = 9.0;

/// The low-pass filter of a [`Resampler`](crate::Resampler).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Filter {
    /// That of Kaldi, torchaudio and Lhotse. It is short, and lets some aliases through.
    #[default]
    Kaldi,
    /// Flat up to 90% of the lower Nyquist frequency, and at least 100 dB down from that frequency on.
    Sharp,
}

/// A window in powers of `1 - r²`, where `r` runs from -1 to 1 across it.
type WindowSeries = [f64; WINDOW_TERMS];

/// The Hann window `1 + cos πr`: the cosine's series in `r²`, by Horner's rule.
fn hann() -> WindowSeries {
    let mut series = [0.0; WINDOW_TERMS];
    for power in (1..=WINDOW_TERMS).rev() {
        let factor = -PI * PI / (2 * power * (2 * power - 1)) as f64;
        for term in (1..WINDOW_TERMS).rev() {
            series[term] = factor * (series[term] - series[term - 1]);
        }
        series[0] = 1.0 + factor * series[0];
    }
    series[0] += 1.0;
    series
}

/// The Kaiser window `I₀(β √(1 - r²))`.
fn kaiser(beta: f64) -> WindowSeries {
    let mut series = [1.0; WINDOW_TERMS];
    for power in 1..WINDOW_TERMS {
        series[power] = series[power - 1] * (beta / (2 * power) as f64).powi(2);
    }
    series
}

/// A filter fitted to two rates. Distances are in input samples.
#[derive(Clone)]
pub(super) struct LowPass {
    /// The ratio of the rates in lowest terms: so many inputs last as long as so many outputs.
    pub inputs: usize,
    pub outputs: usize,
    /// The sinc's zero crossings for each input sample, which is also its height.
    pub density: f64,
    /// The weights are zero from this distance on.
    pub reach: f64,
    pub window_series: WindowSeries,
    /// The outputs that come before the one at the time of the first input.
    pub delay: usize,
}

impl LowPass {
    pub fn new(from: usize, to: usize, filter: Filter) -> Self {
        let lower = from.min(to) as f64;
        match filter {
            Filter::Kaldi => Self::windowed_sinc(from, to, 0.99 * lower, 6.0, hann()),
            Filter::Sharp => Self::windowed_sinc(from, to, 0.95 * lower, 64.0, kaiser(SHARP_BETA)),
        }
    }

    /// A short filter that is flat up to a quarter of `middle_rate`, and stops all from three quarters on.
    pub fn interpolator(from: usize, to: usize, middle_rate: usize) -> Self {
        Self::windowed_sinc(from, to, middle_rate as f64, INTERPOLATOR_CROSSINGS, kaiser(INTERPOLATOR_BETA))
    }

    /// The gain is one half at half of `band`. The window spans so many of the sinc's zero `crossings` on each side.
    fn windowed_sinc(from: usize, to: usize, band: f64, crossings: f64, window: WindowSeries) -> Self {
        let (common, density) = (greatest_common_divisor(from, to), band / from as f64);
        let peak: f64 = window.iter().sum();
        Self {
            inputs: from / common,
            outputs: to / common,
            density,
            reach: crossings / density,
            window_series: window.map(|term| term / peak),
            delay: 0,
        }
    }

    /// Where an output lies among the inputs: the one at or before it, and the distance from that.
    pub fn position(&self, output: usize) -> (i64, f64) {
        let (scaled, outputs) =
            ((output as i64 - self.delay as i64) * self.inputs as i64, self.outputs as i64);
        (scaled.div_euclid(outputs), scaled.rem_euclid(outputs) as f64 / outputs as f64)
    }

    /// The first and the last input that an output depends on.
    pub fn support(&self, output: usize) -> (i64, i64) {
        let (whole, fraction) = self.position(output);
        (whole + (fraction - self.reach).ceil() as i64, whole + (fraction + self.reach).floor() as i64)
    }

    /// The weight of an input at `distance` from the output.
    pub fn weight(&self, distance: f64) -> f64 {
        let inside = 1.0 - (distance / self.reach).powi(2);
        if inside <= 0.0 {
            return 0.0;
        }
        let window = self.window_series.iter().rfold(0.0, |sum, term| sum * inside + term);
        window
            * if distance == 0.0 {
                self.density
            } else {
                (PI * self.density * distance).sin() / (PI * distance)
            }
    }
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

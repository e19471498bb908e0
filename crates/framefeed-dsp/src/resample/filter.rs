//! The two low-pass filters: each is a sinc under a window.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

/// The terms of a window's power series. Those after them are below the precision of an `f32`.
pub(super) const WINDOW_TERMS: usize = 18;
const KAISER_BETA: f64 = 10.4;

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

impl Filter {
    /// Where the gain is one half, as a share of the lower Nyquist frequency.
    fn cutoff(self) -> f64 {
        match self {
            Self::Kaldi => 0.99,
            Self::Sharp => 0.95,
        }
    }

    /// How many of the sinc's zero crossings the window spans on each side.
    fn crossings(self) -> f64 {
        match self {
            Self::Kaldi => 6.0,
            Self::Sharp => 64.0,
        }
    }

    /// The window in powers of `1 - r²`, where `r` runs from -1 to 1 across it.
    fn window_series(self) -> [f64; WINDOW_TERMS] {
        let mut series = [0.0; WINDOW_TERMS];
        match self {
            // The Hann window `(1 + cos πr) / 2`: the cosine's series in `r²`, by Horner's rule.
            Self::Kaldi => {
                for power in (1..=WINDOW_TERMS).rev() {
                    let factor = -PI * PI / (2 * power * (2 * power - 1)) as f64;
                    for term in (1..WINDOW_TERMS).rev() {
                        series[term] = factor * (series[term] - series[term - 1]);
                    }
                    series[0] = 1.0 + factor * series[0];
                }
                series[0] += 1.0;
            }
            // The Kaiser window `I₀(β √(1 - r²))`.
            Self::Sharp => {
                series[0] = 1.0;
                for power in 1..WINDOW_TERMS {
                    series[power] = series[power - 1] * (KAISER_BETA / (2 * power) as f64).powi(2);
                }
            }
        }
        let peak: f64 = series.iter().sum();
        series.map(|term| term / peak)
    }
}

/// A filter fitted to two rates. Distances are in input samples.
#[derive(Clone)]
pub(super) struct LowPass {
    pub filter: Filter,
    /// The ratio of the rates in lowest terms: so many inputs last as long as so many outputs.
    pub inputs: usize,
    pub outputs: usize,
    /// The sinc's zero crossings for each input sample, which is also its height.
    pub density: f64,
    /// The weights are zero from this distance on.
    pub reach: f64,
    pub window_series: [f64; WINDOW_TERMS],
}

impl LowPass {
    pub fn new(from: u32, to: u32, filter: Filter) -> Self {
        let common = greatest_common_divisor(from, to);
        let density = filter.cutoff() * f64::from(from.min(to)) / f64::from(from);
        Self {
            filter,
            inputs: (from / common) as usize,
            outputs: (to / common) as usize,
            density,
            reach: filter.crossings() / density,
            window_series: filter.window_series(),
        }
    }

    /// Where an output lies among the inputs: the one at or before it, and the distance from that.
    pub fn position(&self, output: usize) -> (i64, f64) {
        let (scaled, outputs) = (output as u64 * self.inputs as u64, self.outputs as u64);
        ((scaled / outputs) as i64, (scaled % outputs) as f64 / outputs as f64)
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

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

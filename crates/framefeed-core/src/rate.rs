//! How many samples a stream has in a second, without rounding.

use std::fmt;

/// HTK's unit of time is 100 ns.
const PERIODS_A_SECOND: u64 = 10_000_000;

/// Samples a second, as a fraction.
///
/// ```
/// # use framefeed_core::Rate;
/// let frames = Rate::new(22_050, 256).unwrap();
/// assert_eq!(frames.seconds(22_050), 256.0);
/// assert_eq!(Rate::from_period(100_000), Rate::new(100, 1));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rate {
    samples: u64,
    seconds: u64,
}

impl Rate {
    /// So many `samples` in so many `seconds`. `None` if either is 0.
    pub fn new(samples: u64, seconds: u64) -> Option<Self> {
        let (mut divisor, mut rest) = (samples, seconds);
        while rest > 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (samples > 0 && seconds > 0).then(|| Self { samples: samples / divisor, seconds: seconds / divisor })
    }

    /// One sample in each `period`, which is in units of 100 ns.
    pub fn from_period(period: u32) -> Option<Self> {
        Self::new(PERIODS_A_SECOND, period.into())
    }

    /// The rate of every `step`-th sample, such as that of frames which start `step` samples apart.
    pub fn every(self, step: u64) -> Option<Self> {
        Self::new(self.samples, self.seconds.checked_mul(step)?)
    }

    /// The rate with each sample `factor` times.
    pub fn times(self, factor: u64) -> Option<Self> {
        Self::new(self.samples.checked_mul(factor)?, self.seconds)
    }

    /// The samples and the seconds, in lowest terms.
    pub fn fraction(self) -> (u64, u64) {
        (self.samples, self.seconds)
    }

    /// The samples in a second.
    pub fn hertz(self) -> f64 {
        self.samples as f64 / self.seconds as f64
    }

    /// The time that so many samples take.
    pub fn seconds(self, samples: u64) -> f64 {
        samples as f64 * self.seconds as f64 / self.samples as f64
    }

    /// The number of samples that is nearest to this time.
    pub fn samples(self, seconds: f64) -> u64 {
        (seconds * self.samples as f64 / self.seconds as f64).round() as u64
    }

    /// The time from one sample to the next, in units of 100 ns.
    pub fn period(self) -> f64 {
        self.seconds(PERIODS_A_SECOND)
    }

    pub(crate) fn rounded_period(self) -> u32 {
        (self.period().round() as u32).max(1)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} Hz", self.hertz() as f32)
    }
}

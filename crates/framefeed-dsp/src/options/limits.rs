//! The range of each number among the options, taken by itself.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use super::FrontEndOptions;
use crate::error::refuse;
use crate::{MAX_RATE, Result};

/// The most samples in a window, a shift or an FFT: enough for 40 ms at the highest rate.
pub(super) const MAX_FRAME: usize = 1 << 16;
const MAX_BINS: usize = 1024;
const MAX_PAD_FRAMES: usize = 1 << 17;
const MAX_STACK: usize = 64;

impl FrontEndOptions {
    pub(super) fn check_limits(&self) -> Result<()> {
        let highest_hz = f64::from(MAX_RATE / 2);
        within("sample_rate", self.sample_rate, 1..=MAX_RATE)?;
        within("min_seconds", self.min_seconds, 0.0..=1e6)?;
        within("pad_seconds", self.pad_seconds, 0.0..=1e6)?;
        within("pad_frames", self.pad_frames, 0..=MAX_PAD_FRAMES)?;
        within("scale", self.scale, 1e-6..=1e10)?;
        within("window_ms", self.window_ms, 1e-4..=1e8)?;
        within("window_samples", self.window_samples, 2..=MAX_FRAME)?;
        within("shift_ms", self.shift_ms, 1e-4..=1e8)?;
        within("shift_samples", self.shift_samples, 1..=MAX_FRAME)?;
        within("fft_size", self.fft_size, 2..=MAX_FRAME)?;
        within("dither", self.dither, 0.0..=1e6)?;
        within("preemphasis", self.preemphasis, 0.0..=1.0)?;
        within("blackman_coeff", self.blackman_coeff, 0.0..=1.0)?;
        within("magnitude_epsilon", self.magnitude_epsilon, 0.0..=1e30)?;
        within("bins", self.bins, 1..=MAX_BINS)?;
        within("low_hz", self.low_hz, 0.0..=highest_hz)?;
        within("high_hz", self.high_hz, -highest_hz..=highest_hz)?;
        within("log_epsilon", self.log_epsilon, 1e-37..=1e30)?;
        within("ceps", self.ceps, 0..=MAX_BINS)?;
        within("lifter", self.lifter, 0.0..=1e6)?;
        within("energy_floor", self.energy_floor, 0.0..=1e30)?;
        within("mean", self.mean, -1e6..=1e6)?;
        within("std", self.std, 1e-6..=1e6)?;
        within("stack", self.stack, 1..=MAX_STACK)?;
        within("clamp_db", self.clamp_db, 0.0..=1000.0)
    }
}

fn within<T: PartialOrd + Debug>(key: &str, value: Option<T>, range: RangeInclusive<T>) -> Result<()> {
    if let Some(value) = value.filter(|value| !range.contains(value)) {
        refuse!("`{key}` is {value:?}; expected {:?} to {:?}", range.start(), range.end());
    }
    Ok(())
}

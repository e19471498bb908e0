//! Measures the power of some audio, on which a gain depends, without decoding it twice or holding all of a long one.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use framefeed_core::Result;
use framefeed_dsp::mean_square;

use super::open_clip::{Access, OpenClip, channel_of};

/// The values that are decoded at once, of audio that is too long to hold: about a minute at 16 kHz.
const BLOCK_VALUES: u64 = 1 << 20;

/// Whether `all` is decoded whole, and anew each time, when `wanted` depends on it.
pub(super) fn is_held(all: &Range<u64>, channels: usize, wanted: &Range<u64>) -> bool {
    all.end - all.start <= block_len(channels).max(2 * (wanted.end - wanted.start))
}

fn block_len(channels: usize) -> u64 {
    BLOCK_VALUES / channels as u64
}

/// `all` in the blocks in which long audio is gone through.
pub(super) fn blocks(all: Range<u64>, channels: usize) -> impl Iterator<Item = Range<u64>> {
    let len = block_len(channels);
    all.clone().step_by(len as usize).map(move |start| start..all.end.min(start + len))
}

/// The power of each channel in a stretch of audio, once it has been asked for.
pub(super) struct Meter {
    pub(super) range: Range<u64>,
    channels: usize,
    /// The powers, and the samples if they are held.
    measured: OnceLock<(Vec<f64>, Option<Vec<f32>>)>,
}

impl Meter {
    pub(super) fn new(range: Range<u64>, channels: usize) -> Self {
        Self { range, channels, measured: OnceLock::new() }
    }

    pub(super) fn holds_for(&self, wanted: &Range<u64>) -> bool {
        is_held(&self.range, self.channels, wanted)
    }

    /// The mean squares of what `read` gives, of which `wanted` will then be heard. Those of long audio are
    /// remembered as `what` of `clip`.
    pub(super) fn powers(
        &self,
        access: &Access,
        (what, clip): (&str, &OpenClip),
        wanted: &Range<u64>,
        read: impl Fn(Range<u64>) -> Result<Vec<f32>>,
    ) -> Result<&[f64]> {
        if let Some((powers, _)) = self.measured.get() {
            return Ok(powers);
        }
        let mut powers = vec![0.0; self.channels];
        let measured = if self.holds_for(wanted) {
            let samples = read(self.range.clone())?;
            // The blocks are those of long audio, so that the power is the same either way.
            let blocks = samples.chunks(block_len(self.channels) as usize * self.channels);
            blocks.for_each(|block| self.add(block, &mut powers));
            (powers, Some(samples))
        } else {
            let found = access.remembered(what, (clip, &self.range), || {
                for block in blocks(self.range.clone(), self.channels) {
                    self.add(&read(block)?, &mut powers);
                }
                Ok(powers)
            });
            (found?.0.clone(), None)
        };
        Ok(&self.measured.get_or_init(|| measured).0)
    }

    fn add(&self, block: &[f32], powers: &mut [f64]) {
        let share = (block.len() / self.channels) as f64 / (self.range.end - self.range.start) as f64;
        for (channel, power) in powers.iter_mut().enumerate() {
            *power += share
                * match self.channels {
                    1 => mean_square(block),
                    channels => mean_square(&channel_of(block, channels, channel)),
                };
        }
    }

    /// Some samples of the stretch: from those that were measured if they are held, or else from `read`.
    pub(super) fn samples(
        &self,
        wanted: Range<u64>,
        read: impl FnOnce(Range<u64>) -> Result<Vec<f32>>,
    ) -> Result<Cow<'_, [f32]>> {
        let Some((_, Some(held))) = self.measured.get() else { return read(wanted).map(Cow::Owned) };
        let place = |sample: u64| (sample - self.range.start) as usize * self.channels;
        Ok(Cow::Borrowed(&held[place(wanted.start)..place(wanted.end)]))
    }
}

//! SpecAugment's masks.

use derive_setters::Setters;
use framefeed_core::ndarray::{ArrayViewMut2, Axis, Slice};
use framefeed_core::{Error, Result};
use framefeed_randomizer::Random;
use serde::{Deserialize, Serialize};

use super::prepared::Prepared;

const MAX_MASKS: usize = 1024;

/// What masked values become.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MaskFill {
    /// 0.
    #[default]
    Zero,
    /// The mean of all the sequence's values, once they are normalised. Deltas still become 0.
    Mean,
}

/// SpecAugment: warps time, and then hides random runs of frames and random bands of columns.
///
/// Each mask's width is uniform from 0 to its maximum, and its place is uniform where it fits. A
/// band covers the same columns of the deltas too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Masks {
    /// The time masks in each sequence. Default: 0.
    pub time: usize,
    /// The most frames that a time mask covers. Default: 40.
    pub time_width: usize,
    /// The largest share of a sequence that a time mask covers. Default: 1.
    pub time_share: f64,
    /// The frequency masks in each sequence. Default: 0.
    pub frequency: usize,
    /// The most columns that a frequency mask covers. Default: 15.
    pub frequency_width: usize,
    /// The most frames by which a random point of the sequence is moved in time. Default: 0. Like `fill`, it
    /// needs the whole sequence, and so works only as a stream's [`masks`](field@crate::StreamOptions::masks).
    pub warp: usize,
    /// What masked values become. Default: 0.
    pub fill: MaskFill,
}

impl Default for Masks {
    fn default() -> Self {
        Self {
            time: 0,
            time_width: 40,
            time_share: 1.0,
            frequency: 0,
            frequency_width: 15,
            warp: 0,
            fill: MaskFill::Zero,
        }
    }
}

impl Masks {
    pub(crate) fn draws_any(&self) -> bool {
        self.time > 0 || self.frequency > 0
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.time.max(self.frequency) > MAX_MASKS {
            return Err(Error::config(format!("the number of masks is above the limit of {MAX_MASKS}")));
        }
        if !(0.0..=1.0).contains(&self.time_share) {
            return Err(Error::config(format!(
                "masks.time_share is {}; it must be from 0 to 1",
                self.time_share
            )));
        }
        Ok(())
    }
}

/// The masks of one stream of a corpus, which differ from those of its other streams.
#[derive(Clone, Copy)]
pub(crate) struct StreamMasks {
    pub(crate) masks: Masks,
    /// The streams before this one that have masks.
    pub(crate) masked_before: u64,
}

impl StreamMasks {
    /// Masks some of a sequence's frames, from `first` on. Every run of them gets the same masks.
    pub(super) fn apply(&self, mut frames: ArrayViewMut2<'_, f32>, first: usize, sequence: &Prepared) {
        let extras = sequence.extras.as_deref().and_then(|own| Some((own.random.as_ref()?, own.mean)));
        let (random, mean) = extras.expect("prepared for masks");
        if !random.augments {
            return;
        }
        let (masks, mut random) = (&self.masks, random.for_transform(0));
        let (sequence_len, static_dim) =
            (sequence.dense().len().min(sequence.len as usize), sequence.dense().dim());
        let speech = sequence_len.saturating_sub(first).min(frames.nrows());
        frames.slice_axis_inplace(Axis(0), Slice::from(..speech));
        if self.masked_before > 0 {
            random = Random::new(&[random.bits(), self.masked_before]);
        }
        let mut draw = |widest: usize, within: usize| {
            let width = random.below(widest.min(within) + 1);
            let start = random.below(within - width + 1);
            [start, start + width]
        };
        let longest = masks.time_width.min((masks.time_share * sequence_len as f64) as usize);
        let fill_of = |block: usize| {
            if block == 0 && masks.fill == MaskFill::Mean { mean } else { 0.0 }
        };
        for _ in 0..masks.time {
            let [start, end] =
                draw(longest, sequence_len).map(|at| at.saturating_sub(first).min(frames.nrows()));
            let mut hidden = frames.slice_axis_mut(Axis(0), Slice::from(start..end));
            hidden.fill(0.0);
            hidden.slice_axis_mut(Axis(1), Slice::from(..static_dim)).fill(fill_of(0));
        }
        for _ in 0..masks.frequency {
            let [start, end] = draw(masks.frequency_width, static_dim);
            for block in (0..frames.ncols()).step_by(static_dim) {
                frames.slice_axis_mut(Axis(1), Slice::from(block + start..block + end)).fill(fill_of(block));
            }
        }
    }
}

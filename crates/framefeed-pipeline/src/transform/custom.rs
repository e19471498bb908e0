//! The trait for a transform of frames, which users implement and the masks do too.

use framefeed_core::Result;
use framefeed_core::bstr::BStr;
use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_randomizer::Random;

use crate::random_context::RandomContext;

/// Changes frames in place, after normalisation, deltas and masks, and before context is added.
///
/// It is given all the frames of a sequence, in every mode, unless it [takes pieces](Self::takes_pieces).
///
/// ```
/// use framefeed_core::{Result, ndarray::ArrayViewMut2};
/// use framefeed_pipeline::{FrameContext, Transform};
///
/// /// Adds one random gain to all the frames of an utterance.
/// struct Gain;
///
/// impl Transform for Gain {
///     fn apply(&self, mut frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
///         frames += context.random().below(100) as f32 / 100.0;
///         Ok(())
///     }
///
///     fn takes_pieces(&self) -> bool {
///         true
///     }
/// }
/// ```
pub trait Transform: Send + Sync {
    /// Transforms `frames`, which has one frame a row.
    fn apply(&self, frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()>;

    /// Whether what it does to a frame depends only on that frame and on the [`FrameContext`]. It may then be given
    /// any run of a sequence's frames, and a frame more than once, so frames and bptt mode need not keep its results.
    fn takes_pieces(&self) -> bool {
        false
    }
}

/// Which frames a [`Transform`] has been given.
pub struct FrameContext<'a> {
    /// The number of the first frame in its sequence.
    pub first: usize,
    /// The frames in the whole sequence, less any padding of its features.
    pub sequence_len: usize,
    /// The values of a frame before deltas were appended.
    pub static_dim: usize,
    pub(crate) random: &'a RandomContext<'a>,
    /// The mean of the sequence's normalised values, if masks are filled with that.
    pub(crate) mean: f32,
    /// The transform's place among the stream's, so that each draws its own numbers.
    pub(crate) place: usize,
}

impl FrameContext<'_> {
    /// The key of the sequence.
    pub fn key(&self) -> &BStr {
        &self.random.key
    }

    /// The sweep.
    pub fn sweep(&self) -> u64 {
        self.random.sweep
    }

    /// A generator that depends on the seed, the key and how often it has come, and on no thread or rank. It
    /// gives the same numbers for every run of frames of a sequence. Of keys that are absolute paths,
    /// the folders that all share are left out, so moving a corpus changes nothing.
    pub fn random(&self) -> Random {
        self.random.for_transform(self.place)
    }
}

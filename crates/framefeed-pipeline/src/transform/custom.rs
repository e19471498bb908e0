//! A user's transform of frames, which is a sequence step that runs late and works in place.

use std::sync::Arc;

use framefeed_core::bstr::BStr;
use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_core::{DenseSamples, Result};
use framefeed_randomizer::Random;

use crate::step::{SequenceContext, SequenceStep};

/// Changes frames in place, after normalisation, deltas and masks, and before context is added.
///
/// It is given all the frames of a sequence, in every mode.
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
/// }
/// ```
pub trait Transform: Send + Sync {
    /// Transforms `frames`, which has one frame a row.
    fn apply(&self, frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()>;
}

/// Which frames a [`Transform`] has been given.
pub struct FrameContext<'a> {
    /// The number of the first frame in its sequence, which is 0.
    pub first: usize,
    /// The frames in the whole sequence, less any padding of its features.
    pub sequence_len: usize,
    /// The values of a frame before deltas were appended.
    pub static_dim: usize,
    sequence: &'a SequenceContext<'a>,
}

impl FrameContext<'_> {
    /// The key of the sequence.
    pub fn key(&self) -> &BStr {
        self.sequence.key()
    }

    /// The sweep.
    pub fn sweep(&self) -> u64 {
        self.sequence.sweep()
    }

    /// A generator that depends on the seed, the key and how often it has come, and on no thread or rank.
    /// If keys are absolute paths, the folders that all share are left out, so moving a corpus changes nothing.
    pub fn random(&self) -> Random {
        self.sequence.random.for_transform(self.sequence.place)
    }
}

/// A [`Transform`] as the renderer runs it.
pub(crate) struct TransformStep {
    pub(crate) transform: Arc<dyn Transform>,
    /// The values of a frame before deltas were appended.
    pub(crate) static_dim: usize,
}

impl SequenceStep for TransformStep {
    fn apply(&self, samples: DenseSamples, sequence: &SequenceContext<'_>) -> Result<DenseSamples> {
        let (mut values, shape) = (samples.to_vec(), (samples.len(), samples.dim()));
        let frames = ArrayViewMut2::from_shape(shape, &mut values).expect("the values have that shape");
        let context = FrameContext {
            first: 0,
            sequence_len: sequence.unpadded.unwrap_or(shape.0),
            static_dim: self.static_dim,
            sequence,
        };
        self.transform.apply(frames, &context)?;
        DenseSamples::from_f32(values, shape.1)
    }
}

//! One stream of one sequence, as the renderer hands it to the fill.

use framefeed_core::{DenseSamples, Samples};

use super::normalize::Normalizer;
use crate::corpus::rendition::Rendition;
use crate::random_context::RandomContext;

/// All the streams of one sequence.
pub(crate) struct PreparedSequence {
    pub(crate) streams: Vec<Prepared>,
    /// The second of its recording at which it starts.
    pub(crate) start: f64,
    /// Its key, if it has been composed and so is not in the index.
    pub(crate) key: Option<Vec<u8>>,
    /// How it came about, if rendering it takes more work than noting that.
    pub(crate) rendition: Option<Rendition>,
}

/// One stream of one sequence, ready to be cut.
pub(crate) struct Prepared {
    pub(crate) samples: Samples,
    /// The samples that it delivers, which for a broadcast stream are more than it stores, and with padding fewer.
    pub(crate) len: u32,
    /// The time that it lasts, in samples as the deserializer gives them.
    pub(crate) read_len: u32,
    /// It is boxed to keep this type small, since frame mode reads one at random for every frame.
    pub(crate) extras: Option<Box<Extras>>,
}

/// What only some transforms need to know of the whole sequence.
pub(crate) struct Extras {
    pub(crate) normalizer: Option<Normalizer>,
    pub(crate) random: Option<RandomContext<'static>>,
    /// The mean of its normalised values, if masks are filled with that.
    pub(crate) mean: f32,
}

impl Prepared {
    /// The sequence's own normaliser, or its speaker's.
    #[inline]
    pub(crate) fn normalizer(&self) -> Option<&Normalizer> {
        self.extras.as_ref()?.normalizer.as_ref()
    }

    /// The samples of a dense stream.
    #[inline]
    pub(crate) fn dense(&self) -> &DenseSamples {
        let Samples::Dense(samples) = &self.samples else { unreachable!("checked when it was read") };
        samples
    }
}

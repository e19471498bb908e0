//! What the plan has decided for one time that a sequence comes.

use framefeed_randomizer::Batching;
use serde::{Deserialize, Serialize};

use super::stream::CorpusStream;

/// One time that a sequence comes. The default is the first, with a seed of 0, at a speed of 1 and uncropped.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub(crate) seed: u64,
    pub(crate) sweep: u64,
    /// How often it has come before. Only in a mix is that not the sweep.
    pub(crate) number: u64,
    /// The speed that the plan has chosen, if it has a choice.
    pub(crate) speed: Option<f64>,
    pub(crate) crop: Option<Crop>,
    /// Whether it is rendered as in validation, even by a corpus that augments.
    pub(crate) is_plain: bool,
    /// Whether the renderer also gives the audio that features are computed from.
    pub(crate) keeps_sounds: bool,
}

/// The size of a crop. Where it starts is drawn when the sequence is rendered.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Crop {
    /// Its length, in the samples that count towards a batch's size.
    len: u32,
    /// Whether a shorter sequence is repeated to that length.
    repeats: bool,
}

impl Crop {
    pub(crate) fn of(batching: &Batching) -> Option<Self> {
        batching.crop.map(|len| Self { len: len as u32, repeats: batching.repeat_short })
    }

    /// The samples of a stream that a whole crop has. `None` if a crop leaves that stream whole.
    pub(crate) fn wanted(self, stream: &CorpusStream) -> Option<u32> {
        stream.pace.map(|pace| (f64::from(self.len) * pace).round().max(1.0) as u32)
    }

    /// What is left of `len` samples of a stream.
    pub(crate) fn length(self, stream: &CorpusStream, len: u32) -> u32 {
        let wanted =
            self.wanted(stream).map(|wanted| wanted + stream.exact_crop.map_or(0, |exact| exact.extra));
        wanted.map_or(len, |wanted| if self.repeats && len > 0 { wanted } else { len.min(wanted) })
    }

    /// Whether a shorter sequence is repeated to its length.
    pub(crate) fn repeats(self) -> bool {
        self.repeats
    }

    /// What is left of a sequence's own length.
    pub(crate) fn measured(self, len: u32) -> u32 {
        if self.repeats { self.len } else { len.min(self.len) }
    }
}

//! What the plan has decided for one time that a sequence comes.

use framefeed_randomizer::Batching;
use serde::{Deserialize, Serialize};

use super::stream::{CorpusStream, StreamCrop};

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
    /// Its length, in the samples that count towards a batch's size. It has none if only some streams are cropped.
    len: Option<u32>,
    /// Whether a shorter sequence is repeated to that length.
    repeats: bool,
    /// One that is quieter than so many LUFS is drawn again.
    pub(crate) min_loudness: Option<f64>,
}

impl Crop {
    /// `None` if nothing is cropped.
    pub(crate) fn of(batching: &Batching, streams: &[CorpusStream]) -> Option<Self> {
        let &Batching { crop, repeat_short: repeats, crop_min_loudness: min_loudness, .. } = batching;
        let crops = crop.is_some() || streams.iter().any(|stream| stream.is_cropped(false));
        crops.then_some(Self { len: crop.map(|len| len as u32), repeats, min_loudness })
    }

    /// Whether the streams that keep the example's time are cropped.
    pub(crate) fn cuts_example(self) -> bool {
        self.len.is_some()
    }

    /// The samples of a stream that a whole crop has. `None` if a crop leaves that stream whole.
    pub(crate) fn wanted(self, stream: &CorpusStream) -> Option<u32> {
        match stream.crop {
            StreamCrop::OfBatch => Some((f64::from(self.len?) * stream.pace?).round().max(1.0) as u32),
            StreamCrop::Own(len) => Some(len),
            StreamCrop::None => None,
        }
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
        self.len.map_or(len, |most| if self.repeats { most } else { len.min(most) })
    }
}

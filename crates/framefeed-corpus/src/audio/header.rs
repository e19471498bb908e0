//! What the header of an audio file tells. A shard's index keeps it for each member.

use framefeed_audio::{AudioInfo, AudioInput, Padded, Recording};
use framefeed_core::Result;
use serde::{Deserialize, Serialize};

/// The form of some audio.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct AudioShape {
    pub(super) rate: u32,
    pub(super) channels: usize,
    pub(super) len: u64,
}

/// What a file's header tells. With it, a [`ClipReader`](super::ClipReader) knows a length without reading.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HeaderFacts {
    pub(super) shape: AudioShape,
    pub(super) in_sox: Option<Padded>,
    #[serde(default = "untold")]
    pub(super) opus_rate: Option<u32>,
}

/// The index in a shard need not tell which of its members are Opus.
const UNTOLD: Option<u32> = Some(0);

fn untold() -> Option<u32> {
    UNTOLD
}

impl HeaderFacts {
    /// Reads the header.
    pub fn of(input: &dyn AudioInput) -> Result<Self> {
        Recording::open(input).map(|recording| Self::from(&recording))
    }

    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.shape.len as f64 / f64::from(self.shape.rate)
    }

    /// The number of channels.
    pub fn channels(&self) -> usize {
        self.shape.channels
    }

    /// Whether it was saved without the rate that an Opus file has, and may be of one.
    pub fn may_lack_opus_rate(&self) -> bool {
        self.opus_rate == UNTOLD && self.shape.rate == 48_000
    }

    /// Whether a file can have it, for one that was read from outside.
    pub fn is_possible(&self) -> bool {
        let shape = self.shape;
        framefeed_audio::check_signal(shape.rate.into(), shape.channels as u64).is_ok()
            && shape.len < 1 << 48
            && self.opus_rate <= Some(shape.rate)
    }

    /// The file's rate as other programs and manifests know it. Opus has none but the one that is `declared` for it.
    pub(super) fn own_rate(self, declared: Option<u32>) -> u32 {
        self.opus_rate
            .filter(|_| self.opus_rate != UNTOLD)
            .map_or(self.shape.rate, |own| declared.unwrap_or(own))
    }
}

impl From<&Recording> for HeaderFacts {
    fn from(recording: &Recording) -> Self {
        let &AudioInfo { rate, channels, len, .. } = recording.info();
        Self {
            shape: AudioShape { rate, channels, len },
            in_sox: recording.in_sox(),
            opus_rate: recording.opus_rate(),
        }
    }
}

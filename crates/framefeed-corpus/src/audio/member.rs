//! An audio file within a shard.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Bytes, Result};
use framefeed_io::Hints;
use framefeed_io::files::StampedFile;
use serde::{Deserialize, Serialize};

use super::route::{FileFacts, UNTOLD};
use framefeed_audio::{AudioInput, Recording};

/// A file that holds many audio files. Some lie in *pieces*, which must be unpacked whole.
pub trait Archive: Send + Sync {
    /// The file, as it was when its members were found.
    fn file(&self) -> &StampedFile;

    /// The contents of a piece.
    fn unpacked(&self, piece: u32) -> Result<Bytes>;

    /// A hint that so many bytes of a piece will soon be read.
    fn unpack_ahead(self: Arc<Self>, piece: u32, bytes: u64, hints: &mut Hints);
}

/// What a file's header tells. With it, a [`ClipReader`](super::ClipReader) knows a length without reading.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HeaderFacts(pub(super) FileFacts);

impl HeaderFacts {
    /// Reads the header.
    pub fn of(input: &dyn AudioInput) -> Result<Self> {
        Recording::open(input).map(|recording| Self(FileFacts::from(&recording)))
    }

    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.0.shape.len as f64 / f64::from(self.0.shape.rate)
    }

    /// Whether it was saved without the rate that an Opus file has, and may be of one.
    pub fn may_lack_opus_rate(&self) -> bool {
        self.0.opus_rate == UNTOLD && self.0.shape.rate == 48_000
    }

    /// Whether a file can have it, for one that was read from outside.
    pub fn is_possible(&self) -> bool {
        let shape = self.0.shape;
        framefeed_audio::check_signal(shape.rate.into(), shape.channels as u64).is_ok()
            && shape.len < 1 << 48
            && self.0.opus_rate <= Some(shape.rate)
    }
}

/// Where an audio file lies in an [`Archive`].
#[derive(Clone)]
pub struct ShardMember {
    /// The archive.
    pub archive: Arc<dyn Archive>,
    /// The piece that it is in, if it does not stand in the archive as it is.
    pub piece: Option<u32>,
    /// Its bytes in that piece, or else in the archive.
    pub bytes: Range<u64>,
    /// `None` if its header cannot be read.
    pub form: Option<HeaderFacts>,
}

impl PartialEq for ShardMember {
    fn eq(&self, other: &Self) -> bool {
        (self.archive.file(), self.piece, &self.bytes) == (other.archive.file(), other.piece, &other.bytes)
    }
}

impl std::fmt::Debug for ShardMember {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ShardMember").field(&self.piece).field(&self.bytes).finish()
    }
}

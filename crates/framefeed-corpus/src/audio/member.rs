//! An audio file within a shard.

use std::ops::Range;
use std::sync::Arc;

use framefeed_audio::BareSamples;
use framefeed_core::{Bytes, Result};
use framefeed_io::Hints;
use framefeed_io::files::StampedFile;

use super::header::HeaderFacts;

/// A file that holds many audio files. Some lie in *pieces*, which must be unpacked whole.
pub trait Archive: Send + Sync {
    /// The file, as it was when its members were found.
    fn file(&self) -> &StampedFile;

    /// The contents of a piece.
    fn unpacked(&self, piece: u32) -> Result<Bytes>;

    /// A hint that so many bytes of a piece will soon be read.
    fn unpack_ahead(self: Arc<Self>, piece: u32, bytes: u64, hints: &mut Hints);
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
    /// What those bytes are, if they are only samples and no audio file.
    pub bare: Option<BareSamples>,
    /// `None` if its header cannot be read.
    pub form: Option<HeaderFacts>,
    /// The bytes of the archive that hold its [seek table](framefeed_audio::Recording::seek_table), if any do.
    pub seek_table: Option<Range<u64>>,
}

impl std::fmt::Debug for ShardMember {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("ShardMember").field(&self.piece).field(&self.bytes).finish()
    }
}

//! What the walk through a file finds, in the form in which a shard keeps it beside that file.
//!
//! It is stored data. A change to these types, or to what a walk puts into them, needs another [`FORMAT`].

use framefeed_core::Error;
use serde::{Deserialize, Serialize};

const FORMAT: &[u8] = b"framefeed-seek-table 1\n";
/// No offset or position is larger, so that sums of them cannot overflow.
const MOST: u64 = 1 << 48;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct SeekTable {
    /// The parts of the recording, in their order.
    pub streams: Vec<SavedStream>,
    /// For each packet of MPEG-4, the bytes since the one before, and its size.
    pub packets: Vec<(i64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedStream {
    pub len: u64,
    /// The decoded samples before the audio.
    pub delay: u64,
    pub may_be_cut: bool,
    pub layout: SavedLayout,
}

/// Each has the fields of its format's own stream.
#[derive(Serialize, Deserialize)]
pub(crate) enum SavedLayout {
    Mp3 {
        first: [u8; 4],
        spacing: u32,
        offsets: Vec<u64>,
        end: u64,
        reach: u16,
        lead_in: u64,
        changes_channels: bool,
        is_summary: bool,
        in_sox: Option<(u32, u64)>,
    },
    /// A point is a page, a segment and a position.
    Ogg { start: u64, others: Vec<u32>, end: u64, points: Vec<(u64, u8, u64)> },
    /// A point is a cursor and a position.
    Packets { longest: u32, points: Vec<(u64, u64)> },
}

pub(crate) fn misfit() -> Error {
    Error::malformed("the seek table does not fit its audio")
}

impl SeekTable {
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        let mut bytes = postcard::to_extend(self, FORMAT.to_vec()).ok()?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Some(bytes)
    }

    /// `None` if it is damaged, or of another version.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (bytes, checksum) = bytes.split_last_chunk()?;
        let body =
            bytes.strip_prefix(FORMAT).filter(|_| crc32fast::hash(bytes).to_le_bytes() == *checksum)?;
        postcard::from_bytes(body)
            .ok()
            .filter(|table: &Self| table.streams.iter().all(SavedStream::is_possible))
    }
}

impl SavedStream {
    fn is_possible(&self) -> bool {
        let largest = match &self.layout {
            SavedLayout::Mp3 { offsets, end, in_sox, .. } => {
                offsets.iter().copied().chain([*end]).chain(in_sox.map(|(_, len)| len)).max()
            }
            SavedLayout::Ogg { start, end, points, .. } => {
                points.iter().map(|&(page, _, position)| page.max(position)).chain([*start, *end]).max()
            }
            SavedLayout::Packets { points, .. } => {
                points.iter().map(|&(cursor, position)| cursor.max(position)).max()
            }
        };
        largest.unwrap_or(0).max(self.len).max(self.delay) < MOST
    }
}

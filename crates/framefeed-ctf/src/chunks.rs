//! Divides an index into chunks, the same way for text and binary files.

use framefeed_core::{CHUNK_SAMPLES, Index, Storage, StreamInfo};

/// Wide samples, such as images, close a chunk early: a window's values may be held in memory.
const CHUNK_VALUES: u64 = 8 << 20;

/// Appends sequences to an index, and closes its chunks. They depend on the lengths and the
/// dimensions alone, so the shuffled order does not change with the way numbers are written.
pub(crate) struct Chunker {
    pub(crate) index: Index,
    widths: Vec<u64>,
    samples: u64,
    values: u64,
}

impl Chunker {
    pub(crate) fn new(streams: &[StreamInfo]) -> Self {
        let width =
            |stream: &StreamInfo| if stream.storage == Storage::Dense { stream.dim() as u64 } else { 1 };
        Self {
            index: Index::new(streams.len()),
            widths: streams.iter().map(width).collect(),
            samples: 0,
            values: 0,
        }
    }

    /// Appends a sequence. Without an id, its key is its number.
    pub(crate) fn push(&mut self, id: Option<&[u8]>, lengths: &[u32]) {
        if self.samples > CHUNK_SAMPLES || self.values > CHUNK_VALUES {
            self.index.end_chunk();
            (self.samples, self.values) = (0, 0);
        }
        let mut digits = itoa::Buffer::new();
        let key = id.unwrap_or_else(|| digits.format(self.index.len()).as_bytes());
        self.index.push(key, lengths);
        self.samples += u64::from(lengths.iter().copied().max().unwrap_or(0));
        self.values +=
            lengths.iter().zip(&self.widths).map(|(&len, width)| u64::from(len) * width).sum::<u64>();
    }

    pub(crate) fn finish(mut self) -> Index {
        if !self.index.is_empty() {
            self.index.end_chunk();
        }
        self.index
    }
}

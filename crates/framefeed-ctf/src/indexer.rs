//! Builds an index, the same way for text and binary files.

use framefeed_core::StreamInfo;
use framefeed_io::{Chunker, Index};

/// Chunks are closed as sequences come, so one that proves faulty still counts towards its chunk.
pub(crate) struct Indexer {
    pub(crate) index: Index,
    chunker: Chunker,
    is_chunk_open: bool,
}

impl Indexer {
    pub(crate) fn new(streams: &[StreamInfo]) -> Self {
        let chunker = Chunker::default().counting_values(streams);
        Self { index: Index::new(streams.len()), chunker, is_chunk_open: false }
    }

    /// Appends a sequence. Without an id, its key is its number.
    pub(crate) fn push(&mut self, id: Option<&[u8]>, lengths: &[u32]) {
        let mut digits = itoa::Buffer::new();
        let key = id.unwrap_or_else(|| digits.format(self.index.len()).as_bytes());
        self.index.push(key, lengths);
        self.is_chunk_open = !self.chunker.closes_after(lengths);
        if !self.is_chunk_open {
            self.index.end_chunk();
        }
    }

    pub(crate) fn finish(mut self) -> Index {
        if self.is_chunk_open {
            self.index.end_chunk();
        }
        self.index
    }
}

//! Sequences that a program already holds.

use std::sync::{Arc, OnceLock};

use framefeed_core::{Error, Result, Samples, StreamInfo};
use framefeed_io::{Chunk, Deserializer, Index, chunk_on_demand};

/// A deserializer of sequences that are already in memory. It has an index, so it can be joined.
pub struct InMemory {
    streams: Vec<StreamInfo>,
    sequences: Vec<Vec<Samples>>,
    index: Index,
    has_own_chunks: bool,
    /// `index` with every sequence in a chunk, made when it is first asked for.
    complete: OnceLock<Index>,
}

impl InMemory {
    /// No sequences yet.
    pub fn new(streams: Vec<StreamInfo>) -> Self {
        let index = Index::new(streams.len());
        Self { streams, sequences: Vec::new(), index, has_own_chunks: false, complete: OnceLock::new() }
    }

    /// Adds a sequence, with one entry for each stream.
    pub fn push(&mut self, key: &[u8], samples: Vec<Samples>) -> Result<()> {
        if samples.len() != self.streams.len() {
            let message =
                format!("the sequence has {} streams, expected {}", samples.len(), self.streams.len());
            return Err(Error::malformed(message).for_key(key));
        }
        let checked =
            samples.iter().zip(&self.streams).try_for_each(|(samples, stream)| samples.check(stream));
        checked.map_err(|error| error.for_key(key))?;
        self.index.push(key, &samples.iter().map(|samples| samples.len() as u32).collect::<Vec<_>>());
        self.sequences.push(samples);
        self.complete.take();
        Ok(())
    }

    /// Closes a chunk. If this is never called, chunks are cut at the usual size.
    pub fn end_chunk(&mut self) {
        self.index.end_chunk();
        self.has_own_chunks = true;
        self.complete.take();
    }

    fn complete(&self) -> &Index {
        self.complete.get_or_init(|| {
            let mut index = self.index.clone();
            if !self.has_own_chunks {
                index.cut_chunks();
            } else if index.chunk(index.num_chunks() - 1).end < index.len() {
                index.end_chunk();
            }
            index
        })
    }
}

impl Deserializer for InMemory {
    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn num_chunks(&self) -> usize {
        self.complete().num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(
            self.complete().chunk(chunk),
            move |sequence| Ok(self.sequences[sequence].clone()),
        ))
    }

    fn index(&self) -> Option<&Index> {
        Some(self.complete())
    }
}

//! The lengths that a plan is made from.

use framefeed_io::MappedVec;
use serde::{Deserialize, Serialize};

/// The length of every sequence of a corpus, by chunk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lengths {
    lengths: MappedVec<u32>,
    chunk_ends: MappedVec<usize>,
    chunk_samples: MappedVec<u64>,
    samples: u64,
}

impl Lengths {
    /// The lengths of these chunks.
    pub fn from_chunks(chunks: impl IntoIterator<Item = impl IntoIterator<Item = u32>>) -> Self {
        let mut lengths = Self::default();
        chunks.into_iter().for_each(|chunk| lengths.push_chunk(chunk));
        lengths
    }

    /// Appends a chunk, which may be empty. Panics if a length is 0.
    pub fn push_chunk(&mut self, lengths: impl IntoIterator<Item = u32>) {
        let first = self.lengths.len();
        self.lengths.extend(lengths);
        assert!(!self.lengths[first..].contains(&0), "a sequence has at least one sample");
        let samples = self.lengths[first..].iter().map(|&len| u64::from(len)).sum();
        self.chunk_ends.push(self.lengths.len());
        self.chunk_samples.push(samples);
        self.samples += samples;
    }

    /// The number of chunks.
    pub fn num_chunks(&self) -> usize {
        self.chunk_ends.len()
    }

    /// The samples in a sweep.
    pub fn num_samples(&self) -> u64 {
        self.samples
    }

    /// The lengths of all the sequences.
    pub fn all(&self) -> &[u32] {
        &self.lengths
    }

    /// The number of sequences before a chunk.
    pub fn chunk_start(&self, chunk: usize) -> usize {
        chunk.checked_sub(1).map_or(0, |before| self.chunk_ends[before])
    }

    /// The chunk of a sequence, which is counted from the first of all.
    pub fn chunk_of(&self, sequence: usize) -> usize {
        self.chunk_ends.partition_point(|&end| end <= sequence)
    }

    /// The lengths of a chunk's sequences.
    pub fn chunk(&self, chunk: usize) -> &[u32] {
        &self.lengths[self.chunk_start(chunk)..self.chunk_ends[chunk]]
    }

    /// The samples of the largest chunk.
    pub fn largest_chunk(&self) -> u64 {
        self.chunk_samples.iter().copied().max().unwrap_or(0)
    }

    pub(crate) fn samples_in(&self, chunks: &[u32]) -> u64 {
        chunks.iter().map(|&chunk| self.chunk_samples[chunk as usize]).sum()
    }
}

use std::sync::Arc;

use framefeed_core::Result;
use framefeed_io::MappedVec;
use serde::{Deserialize, Serialize};

use crate::{Schedule, Share};

/// The length of every sequence of a corpus, by chunk.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// Names a window of the plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WindowId {
    /// The sweep.
    pub sweep: u64,
    /// The window's number in the sweep.
    pub index: usize,
    /// The window's chunks. With `shares`, a chunk can stand more than once.
    pub chunks: Vec<u32>,
    /// Under a [`Schedule`], what the window has of each of those. Otherwise it has all their sequences.
    pub shares: Option<Arc<[Share]>>,
}

/// What a [`Plan`](crate::Plan) needs to know of a corpus. `Arc<Lengths>` is the simplest one.
///
/// A catalog that learns lengths only by loading chunks returns no [`lengths`](Self::lengths), and
/// is planned window by window. It cannot seek to a sample or count its batches.
pub trait Catalog {
    /// What the catalog attaches to each window, such as its loaded chunks. It lives for as long as
    /// the plan or a planned batch needs the window.
    type Data;

    /// The number of chunks.
    fn num_chunks(&self) -> usize;

    /// All the lengths, if they are known up front.
    fn lengths(&self) -> Option<&Arc<Lengths>>;

    /// What the sweeps hold, if they are not just the corpus's own sequences. It must have been made for the
    /// plan's options.
    fn schedule(&self) -> Option<&Arc<Schedule>> {
        None
    }

    /// Called when the plan reaches a window, with the one that follows it, if any. The plan also
    /// passes through windows while it restores a position, so this should load only what it must.
    fn open(&self, window: &WindowId, next: Option<WindowId>) -> Result<Self::Data>;

    /// The lengths, none of them 0, of the sequences of `window.chunks[slot]`.
    fn chunk_lengths<'a>(&'a self, window: &WindowId, data: &'a Self::Data, slot: usize)
    -> Result<&'a [u32]>;
}

impl Catalog for Arc<Lengths> {
    type Data = ();

    fn num_chunks(&self) -> usize {
        Lengths::num_chunks(self)
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        Some(self)
    }

    fn open(&self, _: &WindowId, _: Option<WindowId>) -> Result<()> {
        Ok(())
    }

    fn chunk_lengths(&self, window: &WindowId, (): &(), slot: usize) -> Result<&[u32]> {
        Ok(self.chunk(window.chunks[slot] as usize))
    }
}

impl Catalog for Arc<Schedule> {
    type Data = ();

    fn num_chunks(&self) -> usize {
        self.own_lengths().num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        Some(self.own_lengths())
    }

    fn schedule(&self) -> Option<&Arc<Schedule>> {
        Some(self)
    }

    fn open(&self, _: &WindowId, _: Option<WindowId>) -> Result<()> {
        Ok(())
    }

    fn chunk_lengths(&self, window: &WindowId, (): &(), slot: usize) -> Result<&[u32]> {
        Ok(self.own_lengths().chunk(window.chunks[slot] as usize))
    }
}

//! Which window of the plan is meant, and what it has of each chunk.

use std::sync::Arc;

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
    /// Under a [`Schedule`](crate::Schedule), what the window has of each chunk. Otherwise it has all their sequences.
    pub shares: Option<Arc<[ChunkShare]>>,
}

/// What a window has of one chunk, in one pass over its corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChunkShare {
    /// The number of the corpus in a mix, and otherwise 0.
    pub part: u32,
    /// How often the sequences have come before in the run.
    pub pass: u64,
    /// Their places in the chunk, rising.
    pub sequences: Vec<u32>,
}

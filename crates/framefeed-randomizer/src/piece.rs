//! The sequences of a window, and the pieces of them that a batch holds.

/// A sequence of a window.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct WindowSequence {
    /// The chunk, among the window's [`chunks`](crate::WindowId::chunks).
    pub slot: u32,
    /// The sequence, among the chunk's.
    pub sequence: u32,
    /// The samples that it takes in a batch.
    pub len: u32,
    /// The samples by which it moves the run on. They differ from `len` only if it is [composed](crate::Catalog::compose).
    pub progress: u32,
}

impl WindowSequence {
    pub(crate) fn new(slot: usize, sequence: u32, len: u32) -> Self {
        Self { slot: slot as u32, sequence, len, progress: len }
    }
}

/// Consecutive samples of one sequence: all of it, one frame, or a bptt piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece {
    /// The window, among the batch's [`windows`](crate::PlannedBatch::windows).
    pub window: u32,
    /// The chunk, among the window's [`chunks`](crate::WindowId::chunks).
    pub slot: u32,
    /// The sequence, among the chunk's.
    pub sequence: u32,
    /// The first sample.
    pub first: u32,
    /// The number of samples.
    pub len: u32,
}

impl Piece {
    #[inline]
    pub(crate) fn of(member: &WindowSequence, window: u32, first: u32, len: u32) -> Self {
        Self { window, slot: member.slot, sequence: member.sequence, first, len }
    }
}

//! What a plan asks of a corpus.

use std::sync::Arc;

use framefeed_core::{Error, Result};

use crate::{Lengths, Roster, Schedule, WindowId, WindowSequence};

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

    /// Its corpora by name, if a run may change them. It must have been made for the plan's options.
    fn roster(&self) -> Option<&Arc<Roster>> {
        None
    }

    /// Called when the plan reaches a window, with the one that follows it, if any. The plan also
    /// passes through windows while it restores a position or counts batches, so this should load only what it must.
    fn open(&self, window: &WindowId, next: Option<WindowId>) -> Result<Self::Data>;

    /// Lets some of a window's sequences stand for examples of several. It may change their lengths and take others
    /// out, but must keep the sum of their [`progress`](WindowSequence::progress), by which any sweep is reached at
    /// once. The result must follow from the window alone.
    fn compose(&self, _data: &Self::Data, _sequences: &mut Vec<WindowSequence>) {}

    /// Appends the slot and the place of each sequence that a composed one stands for.
    fn parts_of(&self, _data: &Self::Data, sequence: &WindowSequence, parts: &mut Vec<(u32, u32)>) {
        parts.push((sequence.slot, sequence.sequence));
    }

    /// A number that only the sequences of one speaker share, for [`Batching::per_speaker`](field@crate::Batching::per_speaker).
    fn speaker_of(&self, chunk: u32, _sequence: u32) -> u64 {
        chunk.into()
    }

    /// The samples that a sequence of a window has in one of [`Batching::stream_bounds`](crate::Batching::stream_bounds).
    /// Default: its own length.
    fn stream_length(&self, _data: &Self::Data, sequence: &WindowSequence, _stream: &str) -> u32 {
        sequence.len
    }

    /// The number of the corpus that a chunk is of.
    fn corpus_of(&self, _chunk: u32) -> usize {
        0
    }

    /// The lengths, none of them 0, of the sequences of `window.chunks[slot]`. A catalog without
    /// [`lengths`](Self::lengths) must override this.
    fn chunk_lengths<'a>(&'a self, window: &WindowId, _: &'a Self::Data, slot: usize) -> Result<&'a [u32]> {
        let lengths = self.lengths().ok_or_else(|| needs_index("planning a window"))?;
        Ok(lengths.chunk(window.chunks[slot] as usize))
    }
}

impl<C: Catalog> Catalog for &C {
    type Data = C::Data;

    fn num_chunks(&self) -> usize {
        C::num_chunks(self)
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        C::lengths(self)
    }

    fn schedule(&self) -> Option<&Arc<Schedule>> {
        C::schedule(self)
    }

    fn open(&self, window: &WindowId, next: Option<WindowId>) -> Result<C::Data> {
        C::open(self, window, next)
    }

    fn compose(&self, data: &C::Data, sequences: &mut Vec<WindowSequence>) {
        C::compose(self, data, sequences);
    }

    fn stream_length(&self, data: &C::Data, sequence: &WindowSequence, stream: &str) -> u32 {
        C::stream_length(self, data, sequence, stream)
    }

    fn roster(&self) -> Option<&Arc<Roster>> {
        C::roster(self)
    }

    fn parts_of(&self, data: &C::Data, sequence: &WindowSequence, parts: &mut Vec<(u32, u32)>) {
        C::parts_of(self, data, sequence, parts);
    }

    fn speaker_of(&self, chunk: u32, sequence: u32) -> u64 {
        C::speaker_of(self, chunk, sequence)
    }

    fn corpus_of(&self, chunk: u32) -> usize {
        C::corpus_of(self, chunk)
    }

    fn chunk_lengths<'a>(&'a self, window: &WindowId, data: &'a C::Data, slot: usize) -> Result<&'a [u32]> {
        C::chunk_lengths(self, window, data, slot)
    }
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
}

/// The error for a `purpose` that a catalog without [`lengths`](Catalog::lengths) cannot serve.
pub fn needs_index(purpose: &str) -> Error {
    Error::config(format!("{purpose} needs the sequences' lengths, but the deserializer has no index"))
}

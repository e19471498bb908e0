//! Writes each computed sequence into its batch at once, while it is still in the cache.
//!
//! Holding a whole batch of waveforms first costs a third more time, most of it for fresh pages.

use framefeed_core::{Arrays, Buffer, DenseSamples, Layout, Pool, Result, StreamInfo, with_element};

use super::dense::{DenseFill, FillScratch};
use super::sequences::PreparedPiece;
use crate::corpus::stream::CorpusStream;
use crate::transform::prepared::Prepared;

/// The array of a computed stream, laid out by the lengths in the index.
///
/// Sequences are written for as long as the batch goes as planned. Once one is lost or has another length, the
/// rest are held, and [`finish`](Self::finish) moves those that were written to their true places.
pub(super) struct EarlyArray<'a> {
    pub(super) number: usize,
    stream: &'a CorpusStream,
    dense: &'a DenseFill,
    pool: &'a Pool,
    layout: Layout,
    /// It is taken for the first sequence, so that none is wasted if the index's lengths are mostly rounded.
    values: Option<Buffer>,
    /// How many of the batch's first sequences are in `values`.
    written: usize,
}

impl<'a> EarlyArray<'a> {
    pub(super) fn new(
        number: usize,
        stream: &'a CorpusStream,
        dense: &'a DenseFill,
        pool: &'a Pool,
        layout: Layout,
    ) -> Self {
        Self { number, stream, dense, pool, layout, values: None, written: 0 }
    }

    /// Writes the sequence that the plan has at the place `at` and frees its samples, unless it must be held.
    pub(super) fn offer(
        &mut self,
        at: usize,
        prepared: &mut Prepared,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let Self { stream, dense, pool, layout, .. } = self;
        if at != self.written || stream.padded.unwrap_or(prepared.len) != layout.lengths()[at] {
            return Ok(());
        }
        with_element!(stream.output.dtype, T => {
            let values = match &mut self.values {
                Some(values) => values,
                none => none.insert(dense.with_gaps::<T>(layout, pool, scratch)?),
            };
            dense.fill_sequences::<T>(layout, at, &[PreparedPiece::whole(prepared)], values, scratch)?;
        });
        prepared.samples = DenseSamples::from_f32(Vec::new(), 1)?.into();
        self.written += 1;
        Ok(())
    }

    /// How many of the batch's first sequences have been written, and so no longer have their samples.
    pub(super) fn written(&self) -> usize {
        self.written
    }

    /// The array of all the `pieces` in their true `layout`. `None` if none has been written.
    pub(super) fn finish(
        self,
        layout: &Layout,
        pieces: &[PreparedPiece<'_>],
        scratch: &mut FillScratch,
    ) -> Result<Option<Arrays>> {
        let Some(early) = self.values else { return Ok(None) };
        if self.written == self.layout.lengths().len() {
            return Ok(Some(Arrays::Dense { values: early }));
        }
        with_element!(self.stream.output.dtype, T => {
            let mut values = self.dense.with_gaps::<T>(layout, self.pool, scratch)?;
            for sequence in 0..self.written {
                move_sequence(&self.stream.output, sequence, (&self.layout, &early), (layout, &mut values));
            }
            self.dense.fill_sequences::<T>(layout, self.written, &pieces[self.written..], &mut values, scratch)?;
            Ok(Some(Arrays::Dense { values }))
        })
    }
}

/// Copies a sequence from one array to another, in whose layout it is as long.
fn move_sequence(
    stream: &StreamInfo,
    sequence: usize,
    (from, source): (&Layout, &Buffer),
    (to, target): (&Layout, &mut Buffer),
) {
    let (source, target) = (source.as_slice::<u8>(), target.as_mut_slice::<u8>());
    let is_one_run = from.stride() == 1 && to.stride() == 1;
    let (len, size) = (to.lengths()[sequence] as usize, stream.dim() * stream.dtype.size());
    let (runs, bytes) = if is_one_run { (1, len * size) } else { (len, size) };
    for (from, to) in from.cells(sequence).zip(to.cells(sequence)).take(runs) {
        target[to * size..][..bytes].copy_from_slice(&source[from * size..][..bytes]);
    }
}

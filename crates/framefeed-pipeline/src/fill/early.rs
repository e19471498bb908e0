//! Writes each computed sequence into its batch at once, while it is still in the cache.
//!
//! Holding a whole batch of waveforms first costs a third more time, most of it for fresh pages. A waveform that
//! nothing is done to is even decoded in its place.

use std::ops::Range;

use framefeed_core::{
    Arrays, Buffer, Decoder, DenseSamples, Element, Layout, Pool, RawSamples, Result, StreamInfo,
    with_element,
};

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
    /// Whether the sequence after those has been decoded into `values`, and is being rendered.
    is_decoded: bool,
}

/// Stands for samples that are in the array already. The renderer needs only their number.
struct InArray;

impl Decoder for InArray {
    fn decode(&self, _: Range<usize>, _: &mut [f32]) {
        unreachable!("nothing reads a stream that is delivered as it is decoded")
    }
}

impl<'a> EarlyArray<'a> {
    pub(super) fn new(
        number: usize,
        stream: &'a CorpusStream,
        dense: &'a DenseFill,
        pool: &'a Pool,
        layout: Layout,
    ) -> Self {
        Self { number, stream, dense, pool, layout, values: None, written: 0, is_decoded: false }
    }

    fn values<T: Element>(&mut self, scratch: &mut FillScratch) -> Result<&mut Buffer> {
        match &mut self.values {
            Some(values) => Ok(values),
            none => Ok(none.insert(self.dense.with_gaps::<T>(&self.layout, self.pool, scratch)?)),
        }
    }

    /// The values of the first `len` samples of the sequence at the place `at`, which must lie in one run.
    fn run_of(&self, at: usize, len: u32) -> Range<usize> {
        let (first, dim) = (self.layout.offsets()[at] as usize, self.stream.output.dim());
        first * dim..(first + len as usize) * dim
    }

    /// Decodes the sequence that the plan has at the place `at` into the array, if it can. `raw` then only stands for it.
    pub(super) fn decode(&mut self, at: usize, raw: &mut RawSamples, scratch: &mut FillScratch) {
        self.is_decoded = false;
        let (len, dim) = (raw.len(), self.stream.read.dim());
        let is_as_planned = at == self.written && len > 0 && len == self.layout.lengths()[at];
        if !is_as_planned || self.layout.stride() != 1 || !self.stream.is_delivered_as_decoded() {
            return;
        }
        let run = self.run_of(at, len);
        // Each error is left for its usual time: that of the array to `offer`, and that of the audio to the renderer.
        let Ok(values) = self.values::<f32>(scratch) else { return };
        let Some(outcome) = raw.decode_into(&mut values.as_mut_slice()[run]) else { return };
        let stand_in =
            move |_| outcome.clone().and_then(|()| DenseSamples::from_decoder(InArray, len as usize, dim));
        *raw = RawSamples::audio(len, stand_in).starting_at(raw.start());
        self.is_decoded = true;
    }

    /// Writes the sequence that the plan has at the place `at` and frees its samples, unless it must be held.
    pub(super) fn offer(
        &mut self,
        at: usize,
        prepared: &mut Prepared,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let (stream, is_decoded) = (self.stream, std::mem::take(&mut self.is_decoded));
        if at != self.written || stream.padded.unwrap_or(prepared.len) != self.layout.lengths()[at] {
            // It has been cut to fit another stream, and must be held like any that has another length.
            if let Some(values) = self.values.as_ref().filter(|_| is_decoded) {
                let kept = values.as_slice::<f32>()[self.run_of(at, prepared.len)].to_vec();
                prepared.samples = DenseSamples::from_f32(kept, stream.read.dim())?.into();
            }
            return Ok(());
        }
        if !is_decoded {
            with_element!(stream.output.dtype, T => {
                self.values::<T>(scratch)?;
                let (parts, values) = ([PreparedPiece::whole(prepared)], self.values.as_mut().expect("it was just taken"));
                self.dense.fill_sequences::<T>(&self.layout, at, &parts, values, scratch)?;
            });
        }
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

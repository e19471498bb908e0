//! Writes each computed sequence into its batch at once, while it is still in the cache.
//!
//! Holding a whole batch of waveforms first costs a third more time, most of it for fresh pages.

use std::sync::atomic::Ordering;

use framefeed_core::{
    Arrays, Buffer, DenseSamples, ErrorKind, Layout, Minibatch, Result, StreamBatch, with_element,
};
use framefeed_randomizer::{Piece, PlannedBatch};

use super::dense::DenseFill;
use super::parts::{Part, Sequences, Usable};
use super::{Filler, Kind, Scratch, arrange, windows_of};
use crate::load::store::OpenWindow;

/// The array of a computed stream, laid out by the lengths in the index.
struct Early<'a> {
    number: usize,
    dense: &'a DenseFill,
    layout: Layout,
    values: Buffer,
}

impl Filler {
    /// For whole sequences. `None` if they turn out otherwise than the index says, as when one is left out.
    pub(super) fn fill_early(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut Scratch,
    ) -> Result<Option<Minibatch>> {
        let (pieces, windows, mut arrays) = (planned.pieces(), windows_of(planned), Vec::new());
        for (number, (stream, (kind, pool))) in self.corpus.streams.iter().zip(&self.streams).enumerate() {
            let (Kind::Dense(dense), true) = (kind, stream.is_computed && !stream.options.broadcast) else {
                continue;
            };
            let length = |piece: &Piece| {
                stream.padded.or_else(|| windows[piece.window as usize].planned_length(piece.into(), number))
            };
            let Some(lengths) = pieces.iter().map(length).collect() else { return Ok(None) };
            let layout = arrange::layout(self.layout, lengths, None)?;
            let values =
                with_element!(stream.output.dtype, T => dense.with_gaps::<T>(&layout, pool, scratch))?;
            arrays.push(Early { number, dense, layout, values });
        }

        let mut own = Vec::with_capacity(pieces.len());
        for (at, piece) in pieces.iter().enumerate() {
            let mut streams = match windows[piece.window as usize].prepare(piece.into()) {
                Err(error) if error.is_skippable() => return Ok(None),
                streams => streams?,
            };
            for Early { number, dense, layout, values } in &mut arrays {
                let stream = &mut streams[*number];
                if self.corpus.streams[*number].padded.unwrap_or(stream.len) != layout.lengths()[at] {
                    // A manifest with one rounded duration has many, and each would waste part of a batch's work.
                    self.lengths_hold.store(false, Ordering::Relaxed);
                    return Ok(None);
                }
                let (part, dtype) = (Part { stream, first: 0 }, self.corpus.streams[*number].output.dtype);
                match with_element!(dtype, T => dense.fill_sequence::<T>(layout, at, part, values, scratch)) {
                    // The usual fill finds it again, and names it.
                    Err(error) if error.kind() == ErrorKind::NotFinite => return Ok(None),
                    filled => filled?,
                }
                stream.samples = DenseSamples::from_f32(Vec::new(), 1)?.into();
            }
            own.push(streams);
        }

        let usable = Usable { pieces, grid: None };
        let batch = self.arrange(planned, &usable, &Sequences::Own(own), |stream| {
            match arrays.extract_if(.., |early| early.number == stream.number).next() {
                Some(Early { values, .. }) => Ok(StreamBatch::new(
                    stream.info.clone(),
                    stream.delivered.clone(),
                    Arrays::Dense { values },
                )),
                None => self.fill_on_host(stream, scratch),
            }
        });
        batch.map(Some)
    }
}

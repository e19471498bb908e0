//! Finds the prepared sequences that a batch's pieces are of.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use framefeed_core::{Layout, Minibatch, RawSamples, Result, Samples, StreamInfo, Supervision, simd};
use framefeed_randomizer::{Grid, Piece};

use crate::corpus::losses::LeftOut;
use crate::corpus::stream::CorpusStream;
use crate::load::windows::WindowData;
use crate::transform::prepared::{Prepared, PreparedSequence};

/// In frame mode each look-up misses the cache, so it is started this many pieces early.
pub(super) const LOOK_AHEAD: usize = 48;

/// One sequence of a minibatch, in one stream.
#[derive(Clone, Copy)]
pub(super) struct PreparedPiece<'a> {
    pub(super) stream: &'a Prepared,
    pub(super) first: u32,
}

impl<'a> PreparedPiece<'a> {
    pub(super) fn whole(stream: &'a Prepared) -> Self {
        Self { stream, first: 0 }
    }

    /// The text of a whole sequence of a stream of strings.
    pub(super) fn string(&self) -> String {
        let Samples::Text(text) = &self.stream.samples else { unreachable!("checked when it was read") };
        text.to_string()
    }

    /// The supervisions of a whole sequence of a stream of spans.
    pub(super) fn spans(&self) -> Vec<Supervision> {
        let Samples::Spans(spans) = &self.stream.samples else { unreachable!("checked when it was read") };
        spans.to_vec()
    }
}

pub(super) enum Sequences<'a> {
    /// Whole sequences, which no other batch needs.
    Own(Vec<PreparedSequence>),
    /// Single samples, each a row of one of these tables.
    Rows { pieces: &'a [Piece], tables: Vec<&'a [Prepared]> },
    /// Frames or bptt pieces, of sequences that their windows keep.
    Kept { pieces: &'a [Piece], windows: &'a [&'a WindowData], kept: Vec<&'a [OnceLock<Prepared>]> },
}

/// The pieces of a batch that can be read.
pub(super) struct Usable<'a> {
    pub(super) pieces: Cow<'a, [Piece]>,
    /// Where the pieces lie, in bptt mode.
    pub(super) grid: Option<Cow<'a, Grid>>,
}

impl Usable<'_> {
    /// Computes the batch's sequences, and moves those that cannot be to `left_out`. Whole sequences,
    /// which no window keeps, are returned; `opened` and then `rendered` see each of them at once, with its place in the plan.
    pub(super) fn compute(
        &mut self,
        windows: &[&WindowData],
        whole: bool,
        left_out: &mut LeftOut,
        mut opened: impl FnMut(usize, &mut [RawSamples]),
        mut rendered: impl FnMut(usize, &Piece, &mut [Prepared]) -> Result<()>,
    ) -> Result<Option<Sequences<'static>>> {
        let (mut own, mut is_usable) = (Vec::new(), Vec::with_capacity(self.pieces.len()));
        for (at, piece) in self.pieces.iter().enumerate() {
            let window = windows[piece.window as usize];
            if whole {
                let prepared =
                    window.prepare_usable(piece.into(), left_out, &mut |streams| opened(at, streams))?;
                is_usable.push(prepared.is_some());
                prepared
                    .map_or(Ok(()), |sequence| rendered(at, piece, &mut own.push_mut(sequence).streams))?;
                continue;
            }
            let outcome = window.compute_once(piece.into());
            is_usable.push(outcome.is_ok());
            match outcome {
                Err(error) if error.is_skippable() => {
                    left_out.insert((window.id.chunks[piece.slot as usize], piece.sequence), error);
                }
                outcome => outcome?,
            }
        }
        if !left_out.is_empty() {
            retain(self.pieces.to_mut(), &is_usable);
            self.grid.iter_mut().for_each(|grid| retain(&mut grid.to_mut().placements, &is_usable));
        }
        Ok(whole.then_some(Sequences::Own(own)))
    }
}

fn retain<T>(items: &mut Vec<T>, is_kept: &[bool]) {
    let mut is_kept = is_kept.iter();
    items.retain(|_| is_kept.next() == Some(&true));
}

impl<'a> Sequences<'a> {
    pub(super) fn find(pieces: &'a [Piece], windows: &'a [&'a WindowData], whole: bool) -> Result<Self> {
        let window = |piece: &Piece| windows[piece.window as usize];
        if let Some(tables) = pieces.iter().map(|piece| window(piece).rows(piece.slot as usize)).collect() {
            return Ok(Self::Rows { pieces, tables });
        }
        if whole {
            return pieces
                .iter()
                .map(|piece| window(piece).prepare(piece.into()))
                .collect::<Result<_>>()
                .map(Self::Own);
        }
        let mut kept = Vec::with_capacity(pieces.len());
        for piece in pieces {
            kept.push(window(piece).kept(piece.into())?);
        }
        Ok(Self::Kept { pieces, windows, kept })
    }

    /// Gives a batch of whole sequences their starts, and the keys of those that have been composed.
    pub(super) fn describe(&self, batch: &mut Minibatch) {
        let Self::Own(own) = self else { return batch.set_starts(vec![0.0; batch.num_sequences()].into()) };
        batch.set_starts(own.iter().map(|own| own.start).collect());
        if let Some(keys) = own.iter().map(|own| own.key.clone().map(Into::into)).collect() {
            batch.set_keys(keys);
        }
        if let Some(renditions) = own.iter().map(|own| own.rendition.clone()).collect::<Option<Vec<_>>>() {
            batch.attach(renditions);
        }
    }

    /// The samples of each sequence in this batch.
    pub(super) fn lengths(&self, stream: usize) -> Vec<u32> {
        match self {
            Self::Own(own) => own.iter().map(|own| own.streams[stream].len).collect(),
            Self::Rows { pieces, .. } | Self::Kept { pieces, .. } => {
                pieces.iter().map(|piece| piece.len).collect()
            }
        }
    }

    /// The time that a stream takes in this batch. That of whole sequences is the audio's own, whatever
    /// a front end makes of its edges.
    pub(super) fn seconds(&self, number: usize, stream: &CorpusStream, samples: usize) -> Option<f64> {
        let Self::Own(own) = self else { return Some(stream.stored.rate()?.seconds(samples as u64)) };
        let total =
            |len: fn(&Prepared) -> u32| own.iter().map(|own| u64::from(len(&own.streams[number]))).sum();
        match stream.read.rate().filter(|_| stream.is_computed) {
            Some(rate) => Some(rate.seconds(total(|prepared| prepared.read_len))),
            None => Some(stream.stored.rate()?.seconds(total(|prepared| prepared.len))),
        }
    }

    pub(super) fn parts(&self, stream: usize) -> Result<Vec<PreparedPiece<'_>>> {
        let (pieces, windows, kept) = match self {
            Self::Own(own) => {
                return Ok(own.iter().map(|own| PreparedPiece::whole(&own.streams[stream])).collect());
            }
            Self::Rows { pieces, tables } => {
                let rows = tables.iter().zip(*pieces);
                return Ok(rows
                    .map(|(table, piece)| PreparedPiece { stream: &table[stream], first: piece.sequence })
                    .collect());
            }
            Self::Kept { pieces, windows, kept } => (pieces, windows, kept),
        };
        let mut parts = Vec::with_capacity(pieces.len());
        for (at, piece) in pieces.iter().enumerate() {
            if let Some(later) = kept.get(at + LOOK_AHEAD) {
                simd::prefetch_value(&later[stream]);
            }
            let stream = kept[at][stream]
                .get()
                .map_or_else(|| windows[piece.window as usize].keep(piece.into(), stream), Ok)?;
            stream.extras.as_deref().into_iter().for_each(simd::prefetch_value);
            parts.push(PreparedPiece { stream, first: piece.first });
        }
        Ok(parts)
    }
}

/// One stream of a batch, whose sequences have their places.
pub(crate) struct Arranged<'a> {
    pub(crate) number: usize,
    pub(crate) pieces: &'a [Piece],
    pub(super) info: &'a Arc<StreamInfo>,
    /// What is written: the sequences with any padding of their own.
    pub(super) layout: &'a Arc<Layout>,
    /// The same cells, with the lengths of the speech alone.
    pub(super) delivered: &'a Arc<Layout>,
    pub(super) sequences: &'a Sequences<'a>,
}

impl Arranged<'_> {
    pub(super) fn parts(&self) -> Result<Vec<PreparedPiece<'_>>> {
        self.sequences.parts(self.number)
    }
}

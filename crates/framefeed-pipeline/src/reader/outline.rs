//! What a reader's batches will be like, as far as lengths alone tell.

use framefeed_core::{LayoutKind, Result};
use framefeed_randomizer::{Mode, Plan, Rank};

use super::Reader;
use crate::corpus::activity_frames::frames_in;
use crate::corpus::shared_time::example_clock;
use crate::corpus::stream::CorpusStream;
use crate::fill::arrange;

/// One corpus's part in a sweep. Its samples are those that count towards a batch's size, at a speed of 1.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CorpusShare {
    /// Its name.
    pub name: String,
    /// The samples that it has. In a mix, only what a crop leaves of each sequence counts.
    pub samples: u64,
    /// The samples that it gives to each sweep.
    pub samples_in_sweep: u64,
}

/// The first sweep of a run of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SweepOutline {
    /// Its minibatches.
    pub batches: u64,
    /// Their cells: their samples and their gaps.
    pub cells: u64,
    /// Their gaps.
    pub gaps: u64,
    /// Whether its windows are drawn from the whole corpus, rather than from runs of it.
    pub is_scattered: bool,
}

impl<B: Send + 'static> Reader<B> {
    /// Each of the corpora, if they have names.
    pub fn corpus_shares(&self) -> Vec<CorpusShare> {
        let Some(recipe) = self.corpus.recipe() else { return Vec::new() };
        let mixed = self.windows.settings.schedule.as_ref().and_then(|schedule| schedule.amounts());
        let once = |chunks: std::ops::Range<usize>| {
            [chunks.flat_map(|chunk| recipe.lengths.chunk(chunk)).map(|&len| u64::from(len)).sum(); 2]
        };
        let amounts = mixed.unwrap_or_else(|| recipe.chunks_of_parts().into_iter().map(once).collect());
        let parts = recipe.parts.iter().zip(amounts);
        parts
            .map(|(part, [samples, samples_in_sweep])| CorpusShare {
                name: part.name.clone(),
                samples,
                samples_in_sweep,
            })
            .collect()
    }

    /// Plans the first sweep as one rank would read it. With an index, it reads no data.
    pub fn outline_of_sweep(&self) -> Result<SweepOutline> {
        let mut order = self.options.order.clone();
        (order.sweeps, order.max_samples, order.endless) = (Some(1), None, false);
        let (batch, mut outline) = (&self.options.batch, SweepOutline::default());
        outline.is_scattered = self.windows.settings.schedule.as_ref().is_some_and(|own| own.is_scattered());
        for planned in Plan::new(self.windows.clone(), order, batch.clone(), Rank::ONLY)? {
            let planned = planned?;
            let samples = planned.step().total_samples.unwrap_or(0);
            let cells = match batch.mode == Mode::Frames || batch.layout == LayoutKind::Packed {
                _ if let Some(padded) = batch.padded => padded * planned.pieces().len() as u64,
                true => samples,
                false => {
                    let lengths = planned.pieces().iter().map(|piece| piece.len).collect();
                    arrange::layout(batch.layout, lengths, planned.grid())?.num_cells() as u64
                }
            };
            (outline.batches, outline.cells) = (outline.batches + 1, outline.cells + cells);
            outline.gaps += cells.saturating_sub(samples);
        }
        Ok(outline)
    }

    /// For each stream, the samples of a sequence that can stand in for a rank's empty share: one crop, or else about
    /// a second. A stream that does not run in time has 1.
    pub fn placeholder_lengths(&self) -> Vec<u32> {
        const WITHOUT_A_RATE: u32 = 100;
        let (streams, settings) = (&self.corpus.streams, &self.windows.settings);
        let own = |stream: &CorpusStream| {
            let of_a_second =
                || stream.length_after_steps(stream.read.rate()?.samples(1.0).max(1) as u32, 1.0).ok();
            let crop = settings.crop.filter(|crop| crop.wanted(stream).is_some());
            let in_time = || {
                stream
                    .padded
                    .or_else(|| Some(crop?.length(stream, u32::MAX)))
                    .or_else(of_a_second)
                    .unwrap_or(WITHOUT_A_RATE)
            };
            if settings.mode == Mode::Frames || stream.pace.is_none() { 1 } else { in_time() }
        };
        let frames = streams
            .iter()
            .find(|stream| stream.is_aligned())
            .or_else(|| streams.iter().find(|stream| stream.pace.is_some()));
        let length = |stream| {
            own(frames
                .filter(|_| CorpusStream::is_aligned(stream) || stream.options.broadcast)
                .unwrap_or(stream))
        };
        let of_activity = |stream: &CorpusStream| {
            let ((clock, hertz), rate) =
                (example_clock(streams)?, stream.options.activity.and(stream.stored.rate())?);
            let by_time = || frames_in(f64::from(length(&streams[clock])) / hertz, rate.hertz());
            Some(stream.frames_of.map_or_else(by_time, |other| length(&streams[other])))
        };
        streams.iter().map(|stream| of_activity(stream).unwrap_or_else(|| length(stream))).collect()
    }
}

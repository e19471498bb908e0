//! The number of minibatches in a sweep, and how much of them is padding.

use std::sync::Arc;

use framefeed::plan::Lengths;
use framefeed::{
    Chunk, ClassSamples, Corpus, Deserializer, Index, LayoutKind, Mode, Reader, ReaderOptions, Result,
    Segment, Source, StreamInfo, chunk_on_demand,
};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Batches {
    pub(super) count: u64,
    /// The share of their cells that are gaps.
    pub(super) padding: f64,
}

impl Batches {
    /// For the first sweep of a run of one rank, with the reader's order and batching.
    pub(super) fn of_one_sweep(reader: &Reader) -> Result<Self> {
        let ReaderOptions { mut order, batch, .. } = reader.options().clone();
        (order.sweeps, order.max_samples, order.endless) = (Some(1), None, false);
        let can_pad = batch.mode != Mode::Frames && batch.layout != LayoutKind::Packed;
        let lengths = reader.corpus().lengths().cloned().unwrap_or_default();
        let corpus = Corpus::survey(vec![Source::new(OnlyLengths::new(&lengths))])?;
        let stand_in = Reader::new(corpus, ReaderOptions::default().order(order).batch(batch))?;

        let count = stand_in.batches_left_in_sweep()?;
        let (mut cells, mut samples) = (0, 0);
        for batch in stand_in.take(if can_pad { usize::MAX } else { 0 }) {
            let batch = batch?;
            let layout = batch.streams()[0].layout();
            (cells, samples) = (cells + layout.num_cells(), samples + layout.num_samples());
        }
        Ok(Self { count, padding: (cells - samples) as f64 / cells.max(1) as f64 })
    }
}

/// A corpus's lengths without its data: it is planned and laid out alike, and reads no file.
struct OnlyLengths(Index);

impl OnlyLengths {
    fn new(lengths: &Lengths) -> Self {
        let mut index = Index::new(1);
        for chunk in 0..lengths.num_chunks() {
            lengths.chunk(chunk).iter().for_each(|&len| index.push(b"", &[len]));
            index.end_chunk();
        }
        Self(index)
    }
}

impl Deserializer for OnlyLengths {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![StreamInfo::classes("lengths", 1)]
    }

    fn num_chunks(&self) -> usize {
        self.0.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.0.chunk(chunk), move |sequence| {
            let whole = Segment { end: self.0.lengths(sequence)[0], class: 0 };
            Ok(vec![ClassSamples::from_segments(vec![whole], false)?.into()])
        }))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.0)
    }
}

//! The fill: one planned batch becomes arrays, each value written once into a recycled buffer.

mod arrange;
mod classes;
mod dense;
mod frames;
mod parts;
mod sparse;

use std::sync::Arc;

use framefeed_core::{
    Allocator, Arrays, Error, Layout, LayoutKind, Minibatch, Origin, Pool, Result, Storage, StreamBatch,
    with_element,
};
use framefeed_randomizer::{Mode, PlannedBatch};

use self::dense::DenseFill;
pub(crate) use self::frames::Scratch;
use self::parts::{Part, Sequences};
use crate::store::OpenWindow;
use crate::{Corpus, ReaderOptions};

enum Kind {
    Dense(DenseFill),
    Sparse { offsets: Pool, indices: Pool },
    Classes { ids: Pool },
}

pub(crate) struct Filler {
    corpus: Arc<Corpus>,
    mode: Mode,
    layout: LayoutKind,
    /// For each stream, how it is filled, and the pool of its values.
    streams: Vec<(Kind, Pool)>,
    /// Shares out a large batch, when there are more threads than batches in flight.
    helpers: Option<rayon::ThreadPool>,
}

impl Filler {
    pub(crate) fn new(
        corpus: Arc<Corpus>,
        options: &ReaderOptions,
        allocator: &Arc<dyn Allocator>,
        threads: usize,
        depth: usize,
    ) -> Result<Self> {
        // The caller holds a batch, and often the one before it, besides those in flight.
        let pool = || Pool::new(allocator.clone(), depth + 2);
        let streams = corpus.streams.iter().map(|stream| {
            let kind = match stream.stored.storage {
                Storage::Dense => Kind::Dense(DenseFill::new(stream, options.order.seed)),
                Storage::Sparse => Kind::Sparse { offsets: pool(), indices: pool() },
                Storage::Classes => Kind::Classes { ids: pool() },
            };
            (kind, pool())
        });
        let streams = streams.collect();
        let helpers =
            rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "framefeed-help".into());
        let helpers = (threads > depth).then(|| helpers.build()).transpose().map_err(Error::external)?;
        Ok(Self { corpus, mode: options.batch.mode, layout: options.batch.layout, streams, helpers })
    }

    /// About how many bytes one sample takes, over all streams.
    pub(crate) fn sample_bytes(corpus: &Corpus) -> u64 {
        let values = |storage, dim| if storage == Storage::Dense { dim } else { 2 };
        corpus
            .streams()
            .map(|stream| (values(stream.storage, stream.dim()) * stream.dtype.size()) as u64)
            .sum()
    }

    pub(crate) fn fill(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut Scratch,
    ) -> Result<Minibatch> {
        let (pieces, windows) = (planned.pieces(), planned.windows());
        let windows: Vec<_> = windows.iter().map(|window| &*window.data().data).collect();
        let whole = self.mode == Mode::Sequences;
        let sequences = Sequences::find(&pieces, &windows, whole)?;

        let mut streams: Vec<StreamBatch> = Vec::with_capacity(self.streams.len());
        let mut layout: Option<Arc<Layout>> = None;
        for (number, stream) in self.corpus.streams.iter().enumerate() {
            let parts = sequences.parts(number)?;
            let lengths = || {
                parts
                    .iter()
                    .zip(&*pieces)
                    .map(|(part, piece)| if whole { part.stream.len } else { piece.len })
            };
            let shared =
                layout.take().filter(|layout| !whole || lengths().eq(layout.lengths().iter().copied()));
            let arranged = match shared {
                Some(shared) => shared,
                None => Arc::new(arrange::layout(self.layout, lengths().collect(), planned.grid())?),
            };
            let arrays = self.fill_stream(number, &arranged, &parts, scratch)?;
            streams.push(StreamBatch::new(stream.output.clone(), layout.insert(arranged).clone(), arrays));
        }

        let origins = pieces.iter().map(|piece| Origin {
            chunk: windows[piece.window as usize].id.chunks[piece.slot as usize],
            sequence: piece.sequence,
            first: piece.first,
        });
        let samples = pieces.iter().map(|piece| piece.len as usize).sum();
        Ok(Minibatch::new(streams, origins.collect(), self.corpus.clone(), samples, planned.step()))
    }

    fn fill_stream(
        &self,
        number: usize,
        layout: &Layout,
        parts: &[Part<'_>],
        scratch: &mut Scratch,
    ) -> Result<Arrays> {
        let (kind, values) = &self.streams[number];
        with_element!(self.corpus.streams[number].output.dtype, T => match kind {
            Kind::Dense(dense) => dense.fill::<T>(layout, parts, values, self.helpers.as_ref(), scratch),
            Kind::Sparse { offsets, indices } => sparse::fill::<T>(layout, parts, [offsets, indices, values]),
            Kind::Classes { ids } => classes::fill::<T>(layout, parts, [ids, values]),
        })
    }
}

/// Each gap of `layout`, as its first cell and its length. Cells lie a stride apart.
fn gaps(layout: &Layout) -> impl Iterator<Item = (usize, usize)> {
    layout.gaps().into_iter().map(|(row, steps)| match layout.kind() {
        LayoutKind::TimeMajor => (steps.start * layout.rows() + row, steps.len()),
        _ => (row * layout.steps() + steps.start, steps.len()),
    })
}

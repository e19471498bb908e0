//! The fill: one planned batch becomes arrays, each value written once into a recycled buffer.

pub(crate) mod arrange;
mod classes;
mod compact;
mod dense;
mod early;
mod frames;
mod parts;
mod sparse;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use framefeed_core::destination::{CompactStream, Outgoing};
use framefeed_core::{
    Arrays, Error, ErrorKind, Layout, LayoutKind, Minibatch, Origin, Pool, Result, Storage, StreamBatch,
    StreamInfo, with_element,
};
use framefeed_randomizer::{Mode, Piece, PlannedBatch};

pub(crate) use self::compact::{CompactFill, CompactSource};
use self::dense::DenseFill;
pub(crate) use self::frames::Scratch;
use self::parts::{Part, Sequences, Usable};
use crate::corpus::losses::LeftOut;
use crate::load::store::{Member, OpenWindow, WindowData};
use crate::{Corpus, ReaderOptions};

enum Kind {
    Dense(DenseFill),
    Sparse {
        offsets: Pool,
        indices: Pool,
        allows_non_finite: bool,
    },
    Classes {
        ids: Pool,
        pad: i32,
    },
    /// Strings and spans, which have no arrays.
    List,
}

pub(crate) struct Filler {
    corpus: Arc<Corpus>,
    mode: Mode,
    layout: LayoutKind,
    /// For each stream, how it is filled, and the pool of its values.
    streams: Vec<(Kind, Pool)>,
    /// Shares out a large batch, when there are more threads than batches in flight.
    helpers: Option<rayon::ThreadPool>,
    /// Whether every sequence so far was as long as the index says. It changes no minibatch.
    lengths_hold: AtomicBool,
}

impl Filler {
    pub(crate) fn new(
        corpus: Arc<Corpus>,
        options: &ReaderOptions,
        pool: impl Fn() -> Pool,
        threads: usize,
        depth: usize,
    ) -> Result<Self> {
        let streams = corpus.streams.iter().map(|stream| {
            let kind = match stream.stored.storage {
                Storage::Dense => Kind::Dense(DenseFill::new(stream, options.order.seed)),
                Storage::Sparse => Kind::Sparse {
                    offsets: pool(),
                    indices: pool(),
                    allows_non_finite: stream.options.allow_non_finite,
                },
                Storage::Classes => Kind::Classes { ids: pool(), pad: stream.options.pad },
                Storage::Text | Storage::Spans => Kind::List,
            };
            (kind, pool())
        });
        let streams = streams.collect();
        let helpers =
            rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "framefeed-help".into());
        let helpers = (threads > depth).then(|| helpers.build()).transpose().map_err(Error::external)?;
        let (mode, layout) = (options.batch.mode, options.batch.layout);
        Ok(Self { corpus, mode, layout, streams, helpers, lengths_hold: AtomicBool::new(true) })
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
    ) -> Result<(Minibatch, LeftOut)> {
        if self.mode == Mode::Sequences
            && self.corpus.computes()
            && self.lengths_hold.load(Ordering::Relaxed)
            && let Some(batch) = self.fill_early(planned, scratch)?
        {
            return Ok((batch, LeftOut::new()));
        }
        self.assemble(planned, |stream| self.fill_on_host(stream, scratch))
    }

    /// Fills a batch for a device. A stream that `compact` declines is finished here.
    pub(crate) fn fill_outgoing(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut Scratch,
        compact: impl Fn(&Arranged<'_>, &mut Scratch) -> Result<Option<CompactStream>>,
    ) -> Result<(Minibatch<Outgoing>, LeftOut)> {
        self.assemble(planned, |stream| match compact(stream, scratch)? {
            Some(compact) => Ok(Outgoing::Compact(compact)),
            None => self.fill_on_host(stream, scratch).map(Outgoing::Filled),
        })
    }

    fn assemble<S>(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        fill: impl FnMut(&Arranged<'_>) -> Result<S>,
    ) -> Result<(Minibatch<S>, LeftOut)> {
        let (windows, whole, mut left_out) =
            (windows_of(planned), self.mode == Mode::Sequences, LeftOut::new());
        let mut usable = Usable { pieces: planned.pieces(), grid: planned.grid().map(Cow::Borrowed) };
        let computed =
            if self.corpus.computes() { usable.compute(&windows, whole, &mut left_out)? } else { None };
        let sequences = match computed {
            Some(own) => own,
            None => Sequences::find(&usable.pieces, &windows, whole)?,
        };
        Ok((self.arrange(planned, &usable, &sequences, fill)?, left_out))
    }

    /// Gives each stream its layout, and has `fill` write it.
    fn arrange<S>(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        Usable { pieces, grid }: &Usable<'_>,
        sequences: &Sequences<'_>,
        mut fill: impl FnMut(&Arranged<'_>) -> Result<S>,
    ) -> Result<Minibatch<S>> {
        let (windows, whole) = (windows_of(planned), self.mode == Mode::Sequences);
        let mut streams = Vec::with_capacity(self.streams.len());
        let mut shared: Option<Arc<Layout>> = None;
        for (number, stream) in self.corpus.streams.iter().enumerate() {
            let padded = stream.padded.filter(|_| whole);
            let lengths = || padded.map_or_else(|| sequences.lengths(number), |len| vec![len; pieces.len()]);
            let kind = if stream.stored.storage.is_list() { LayoutKind::Packed } else { self.layout };
            let fits =
                |layout: &Arc<Layout>| !whole || (layout.kind() == kind && lengths() == layout.lengths());
            let layout = match shared.take().filter(fits) {
                Some(layout) => layout,
                None => Arc::new(arrange::layout(kind, lengths(), grid.as_deref())?),
            };
            let layout = shared.insert(layout);
            let of_speech =
                padded.map(|len| Arc::new(Layout::clone(layout).padded(len, sequences.lengths(number))));
            let delivered = of_speech.as_ref().unwrap_or(layout);
            let arranged = Arranged { number, info: &stream.output, layout, delivered, pieces, sequences };
            streams.push(fill(&arranged).map_err(|error| self.name_sequence(error, &arranged, &windows))?);
        }

        let origins = pieces.iter().map(|piece| Origin {
            chunk: windows[piece.window as usize].id.chunks[piece.slot as usize],
            sequence: piece.sequence,
            first: piece.first,
        });
        let samples = pieces.iter().map(|piece| piece.len as usize).sum();
        let mut outline =
            Minibatch::new(Vec::new(), origins.collect(), self.corpus.clone(), samples, planned.step());
        for (number, stream) in self.corpus.streams.iter().enumerate() {
            let (name, parts) = (stream.name(), || sequences.parts(number));
            match stream.stored.storage {
                Storage::Text => outline.set_strings(name, parts()?.iter().map(Part::string).collect()),
                Storage::Spans => outline.set_spans(name, parts()?.iter().map(Part::spans).collect()),
                _ => {}
            }
            if let Some(total) = stream.options.count_total.then(|| self.total_of(number, planned)).flatten()
            {
                outline.set_total_samples(stream.name(), total);
            }
        }
        let seconds = self
            .corpus
            .clock()
            .and_then(|clock| sequences.seconds(clock, &self.corpus.streams[clock], samples));
        Ok(outline.lasting(seconds).with_streams(streams))
    }

    /// A stream's samples in the step of `planned`, over all ranks.
    fn total_of(&self, stream: usize, planned: &PlannedBatch<OpenWindow>) -> Option<u64> {
        match self.mode {
            Mode::Sequences => planned
                .sequences_of_all_ranks()?
                .map(|(window, slot, sequence)| {
                    let member = Member { slot: slot as usize, sequence: sequence as usize };
                    window.data().data.planned_length(member, stream).map(u64::from)
                })
                .sum(),
            _ => planned.step().total_samples,
        }
    }

    /// Finds the sequence with a value that is not finite, by filling each alone. The fill itself keeps no keys at hand.
    #[cold]
    fn name_sequence(&self, error: Error, stream: &Arranged<'_>, windows: &[&WindowData]) -> Error {
        if error.kind() != ErrorKind::NotFinite || error.key().is_some() {
            return error;
        }
        let fails_alone = |(&part, &len): (&Part<'_>, &u32)| {
            let fill = |layout| self.fill_arrays(stream.number, &layout, &[part], &mut Scratch::default());
            Layout::packed(vec![len]).and_then(fill).is_err()
        };
        let found = stream
            .parts()
            .ok()
            .and_then(|parts| parts.iter().zip(stream.layout.lengths()).position(fails_alone));
        let error = error.context(format_args!("stream `{}`", stream.info.name));
        let Some(piece) = found.map(|at| &stream.pieces[at]) else { return error };
        let (chunk, sequence) =
            (windows[piece.window as usize].id.chunks[piece.slot as usize] as usize, piece.sequence as usize);
        error
            .note("verify = \"open\" skips sequences that are stored so, and allow_non_finite delivers them")
            .for_key(&self.corpus.key(chunk, sequence))
            .at(self.corpus.locate(chunk, sequence, stream.number))
    }

    fn fill_on_host(&self, stream: &Arranged<'_>, scratch: &mut Scratch) -> Result<StreamBatch> {
        let arrays = self.fill_arrays(stream.number, stream.layout, &stream.parts()?, scratch)?;
        Ok(StreamBatch::new(stream.info.clone(), stream.delivered.clone(), arrays))
    }

    fn fill_arrays(
        &self,
        stream: usize,
        layout: &Layout,
        parts: &[Part<'_>],
        scratch: &mut Scratch,
    ) -> Result<Arrays> {
        let (kind, values) = &self.streams[stream];
        with_element!(self.corpus.streams[stream].output.dtype, T => match kind {
            Kind::Dense(dense) => dense.fill::<T>(layout, parts, values, self.helpers.as_ref(), scratch),
            Kind::Sparse { offsets, indices, allows_non_finite } => {
                sparse::fill::<T>(layout, parts, *allows_non_finite, [offsets, indices, values])
            }
            Kind::Classes { ids, pad } => classes::fill::<T>(layout, parts, *pad, [ids, values]),
            Kind::List => Ok(Arrays::None),
        })
    }
}

/// One stream of a batch, whose sequences have their places.
pub(crate) struct Arranged<'a> {
    pub(crate) number: usize,
    pub(crate) pieces: &'a [Piece],
    info: &'a Arc<StreamInfo>,
    /// What is written: the sequences with any padding of their own.
    layout: &'a Arc<Layout>,
    /// The same cells, with the lengths of the speech alone.
    delivered: &'a Arc<Layout>,
    sequences: &'a Sequences<'a>,
}

impl Arranged<'_> {
    fn parts(&self) -> Result<Vec<Part<'_>>> {
        self.sequences.parts(self.number)
    }
}

fn windows_of(planned: &PlannedBatch<OpenWindow>) -> Vec<&WindowData> {
    planned.windows().into_iter().map(|window| &*window.data().data).collect()
}

/// Each gap of `layout`, as its first cell and its length. Cells lie a stride apart.
fn gaps(layout: &Layout) -> impl Iterator<Item = (usize, usize)> {
    layout.gaps().into_iter().map(|(row, steps)| match layout.kind() {
        LayoutKind::TimeMajor => (steps.start * layout.rows() + row, steps.len()),
        _ => (row * layout.steps() + steps.start, steps.len()),
    })
}

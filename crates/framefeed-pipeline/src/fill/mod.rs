//! The fill: one planned batch becomes arrays, each value written once into a recycled buffer.

pub(crate) mod alone;
pub(crate) mod arrange;
mod classes;
pub(crate) mod compact;
pub(crate) mod dense;
mod early;
mod sequences;
mod sparse;

use std::borrow::Cow;
use std::cell::RefCell;
use std::sync::Arc;

use framefeed_core::destination::{CompactStream, Outgoing};
use framefeed_core::{
    Arrays, Error, ErrorKind, Layout, LayoutKind, Minibatch, Origin, Pool, RawSamples, Result, Storage,
    StreamBatch, with_element,
};
use framefeed_randomizer::{Batching, Mode, Piece, PlannedBatch};

use self::dense::{DenseFill, FillScratch};
use self::early::EarlyArray;
use self::sequences::{Arranged, PreparedPiece, Sequences, Usable};
use crate::corpus::Corpus;
use crate::corpus::losses::LeftOut;
use crate::corpus::stream::CorpusStream;
use crate::load::windows::{OpenWindow, SequenceInWindow, WindowData};
use crate::transform::prepared::Prepared;

/// How one stream is filled.
enum StreamFill {
    Dense(DenseFill),
    /// It has the pools of the offsets and of the indices.
    Sparse(Pool, Pool),
    /// It has the pool of the ids.
    Classes(Pool),
    /// Strings and spans, which have no arrays.
    List,
}

pub(crate) struct Filler {
    corpus: Arc<Corpus>,
    mode: Mode,
    layout: LayoutKind,
    /// For each stream, how it is filled, and the pool of its values.
    streams: Vec<(StreamFill, Pool)>,
    /// Shares out a large batch, when there are more threads than batches in flight.
    helpers: Option<rayon::ThreadPool>,
}

impl Filler {
    pub(crate) fn new(
        corpus: Arc<Corpus>,
        &Batching { mode, layout, .. }: &Batching,
        pool: impl Fn() -> Pool,
        threads: usize,
        depth: usize,
    ) -> Result<Self> {
        if corpus.computes() {
            keep_freed_memory();
        }
        let streams = corpus.streams.iter().map(|stream| {
            let kind = match stream.stored.storage {
                Storage::Dense => StreamFill::Dense(DenseFill::new(stream)),
                Storage::Sparse => StreamFill::Sparse(pool(), pool()),
                Storage::Classes => StreamFill::Classes(pool()),
                Storage::Text | Storage::Spans => StreamFill::List,
            };
            (kind, pool())
        });
        let streams = streams.collect();
        let helpers =
            rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "framefeed-help".into());
        let helpers = (threads > depth).then(|| helpers.build()).transpose().map_err(Error::external)?;
        Ok(Self { corpus, mode, layout, streams, helpers })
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
        scratch: &mut FillScratch,
    ) -> Result<(Minibatch, LeftOut)> {
        self.assemble(planned, scratch, self.early_arrays(planned), |_, _| Ok(None), |stream| stream)
    }

    /// Fills a batch for a device. A stream that `compact` declines is finished here.
    pub(crate) fn fill_outgoing(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut FillScratch,
        compact: impl Fn(&Arranged<'_>, &mut FillScratch) -> Result<Option<CompactStream>>,
    ) -> Result<(Minibatch<Outgoing>, LeftOut)> {
        let compact = |stream: &Arranged<'_>, scratch: &mut FillScratch| {
            Ok(compact(stream, scratch)?.map(Outgoing::Compact))
        };
        self.assemble(planned, scratch, Vec::new(), compact, Outgoing::Filled)
    }

    /// The arrays that whole sequences can be written into as they are computed, if the index tells their lengths.
    fn early_arrays(&self, planned: &PlannedBatch<OpenWindow>) -> Vec<EarlyArray<'_>> {
        if self.mode != Mode::Sequences || !self.corpus.computes() {
            return Vec::new();
        }
        let (pieces, windows) = (planned.pieces(), windows_of(planned));
        let array = |number: usize| {
            let stream =
                Some(&self.corpus.streams[number]).filter(|own| own.is_computed && !own.options.broadcast)?;
            let (StreamFill::Dense(dense), pool) = &self.streams[number] else { return None };
            let length = |piece: &Piece| {
                stream.padded.or_else(|| windows[piece.window as usize].planned_length(piece.into(), number))
            };
            let layout =
                arrange::layout(self.layout, pieces.iter().map(length).collect::<Option<_>>()?, None);
            Some(EarlyArray::new(number, stream, dense, pool, layout.ok()?))
        };
        (0..self.streams.len()).filter_map(array).collect()
    }

    /// Renders each sequence of a batch once. A stream is then what `elsewhere` makes of it, or else `filled` here.
    fn assemble<S>(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        scratch: &mut FillScratch,
        mut early: Vec<EarlyArray<'_>>,
        elsewhere: impl Fn(&Arranged<'_>, &mut FillScratch) -> Result<Option<S>>,
        filled: impl Fn(StreamBatch) -> S,
    ) -> Result<(Minibatch<S>, LeftOut)> {
        let (windows, whole, mut left_out) =
            (windows_of(planned), self.mode == Mode::Sequences, LeftOut::new());
        let mut usable = Usable { pieces: planned.pieces(), grid: planned.grid().map(Cow::Borrowed) };
        // The two closures take turns with these.
        let writers = RefCell::new((&mut early, &mut *scratch));
        let decode_early = |at, streams: &mut [RawSamples]| {
            let (early, scratch) = &mut *writers.borrow_mut();
            early.iter_mut().for_each(|array| array.decode(at, &mut streams[array.number], scratch));
        };
        let write_early = |at, piece: &Piece, streams: &mut [Prepared]| {
            let (early, scratch) = &mut *writers.borrow_mut();
            early.iter_mut().try_for_each(|array| {
                let written = array.offer(at, &mut streams[array.number], scratch);
                written.map_err(|error| self.name_sequence(error, array.number, &windows, || Some(piece)))
            })
        };
        let computed = match self.corpus.computes() {
            true => usable.compute(&windows, whole, &mut left_out, decode_early, write_early)?,
            false => None,
        };
        let sequences = computed.map_or_else(|| Sequences::find(&usable.pieces, &windows, whole), Ok)?;

        let batch = self.arrange(planned, &usable, &sequences, |stream| {
            let early = early.extract_if(.., |array| array.number == stream.number).next();
            let written = early.as_ref().map_or(0, EarlyArray::written);
            let made = elsewhere(stream, scratch).and_then(|made| match made {
                Some(made) => Ok(made),
                None => self.fill_on_host(stream, early, scratch).map(&filled),
            });
            made.map_err(|error| {
                self.name_sequence(error, stream.number, &windows, || self.failing(stream, written))
            })
        });
        Ok((batch?, left_out))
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
            streams.push(fill(&arranged)?);
        }

        let origins = pieces.iter().map(|piece| Origin {
            chunk: windows[piece.window as usize].id.chunks[piece.slot as usize],
            sequence: piece.sequence,
            first: piece.first,
        });
        let samples = pieces.iter().map(|piece| piece.len as usize).sum();
        let mut outline =
            Minibatch::new(Vec::new(), origins.collect(), self.corpus.clone(), samples, planned.step());
        if whole {
            sequences.describe(&mut outline);
        }
        for (number, stream) in self.corpus.streams.iter().enumerate() {
            let (name, parts) = (stream.name(), || sequences.parts(number));
            match stream.stored.storage {
                Storage::Text => {
                    outline.set_strings(name, parts()?.iter().map(PreparedPiece::string).collect())
                }
                Storage::Spans => {
                    outline.set_spans(name, parts()?.iter().map(PreparedPiece::spans).collect())
                }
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
                    let member = SequenceInWindow { slot: slot as usize, sequence: sequence as usize };
                    window.data().data.planned_length(member, stream).map(u64::from)
                })
                .sum(),
            _ => planned.step().total_samples,
        }
    }

    /// Tells of a value that is not finite which stream and which sequence has it. `find` is only called then.
    #[cold]
    fn name_sequence<'a>(
        &self,
        error: Error,
        stream: usize,
        windows: &[&WindowData],
        find: impl FnOnce() -> Option<&'a Piece>,
    ) -> Error {
        if error.kind() != ErrorKind::NotFinite || error.key().is_some() {
            return error;
        }
        let error = error.context(format_args!("stream `{}`", self.corpus.streams[stream].name()));
        let Some(piece) = find() else { return error };
        let (chunk, sequence) =
            (windows[piece.window as usize].id.chunks[piece.slot as usize] as usize, piece.sequence as usize);
        error
            .note("verify = \"open\" skips sequences that are stored so, and allow_non_finite delivers them")
            .for_key(&self.corpus.key(chunk, sequence))
            .at(self.corpus.locate(chunk, sequence, stream))
    }

    /// The first piece from `first` on that cannot be filled alone. The fill itself keeps no keys at hand.
    fn failing<'a>(&self, stream: &Arranged<'a>, first: usize) -> Option<&'a Piece> {
        let parts = stream.parts().ok()?;
        let fails_alone = |&at: &usize| {
            let fill =
                |layout| self.fill_arrays(stream.number, &layout, &[parts[at]], &mut FillScratch::default());
            Layout::packed(vec![stream.layout.lengths()[at]]).and_then(fill).is_err()
        };
        (first..parts.len()).find(fails_alone).map(|at| &stream.pieces[at])
    }

    fn fill_on_host(
        &self,
        stream: &Arranged<'_>,
        early: Option<EarlyArray<'_>>,
        scratch: &mut FillScratch,
    ) -> Result<StreamBatch> {
        let parts = stream.parts()?;
        let arrays = match early.map_or(Ok(None), |array| array.finish(stream.layout, &parts, scratch))? {
            Some(arrays) => arrays,
            None => self.fill_arrays(stream.number, stream.layout, &parts, scratch)?,
        };
        Ok(StreamBatch::new(stream.info.clone(), stream.delivered.clone(), arrays))
    }

    fn fill_arrays(
        &self,
        stream: usize,
        layout: &Layout,
        parts: &[PreparedPiece<'_>],
        scratch: &mut FillScratch,
    ) -> Result<Arrays> {
        let (kind, values) = &self.streams[stream];
        let CorpusStream { output, options, .. } = &self.corpus.streams[stream];
        with_element!(output.dtype, T => match kind {
            StreamFill::Dense(dense) => dense.fill::<T>(layout, parts, values, self.helpers.as_ref(), scratch),
            StreamFill::Sparse(offsets, indices) => {
                sparse::fill::<T>(layout, parts, options.allow_non_finite, [offsets, indices, values])
            }
            StreamFill::Classes(ids) => classes::fill::<T>(layout, parts, options.pad, [ids, values]),
            StreamFill::List => Ok(Arrays::None),
        })
    }
}

/// glibc gives memory back to the system once twice its largest freed block is free. An example of several waveforms
/// passes that, and would get fresh pages each time. Freeing one large block, never touched, raises the mark.
fn keep_freed_memory() {
    const BYTES: usize = 8 << 20;
    std::hint::black_box(Vec::<u8>::with_capacity(BYTES));
}

fn windows_of(planned: &PlannedBatch<OpenWindow>) -> Vec<&WindowData> {
    planned.windows().into_iter().map(|window| &*window.data().data).collect()
}

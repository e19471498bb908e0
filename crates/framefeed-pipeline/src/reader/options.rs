//! The options of a reader.

use std::sync::Arc;
use std::time::Duration;

use derive_setters::Setters;
use framefeed_core::{Allocator, Error, ErrorKind, Result, Storage, limits};
use framefeed_randomizer::{Batching, Mode, Order, Rank, Schedule, Split};
use serde::{Deserialize, Serialize};

use super::cores;
use crate::Corpus;
use crate::corpus::own_crops::example_crop;
use crate::corpus::stream::CorpusStream;

const MAX_THREADS: usize = 1024;
const MAX_DEPTH: usize = 4096;
/// Two windows of 128 chunks with 80 values a frame fit in it.
const WINDOW_BUDGET_MB: u64 = 8192;
const AHEAD_MB: u64 = 128;
/// A shuffle window that has room for every chunk.
const WHOLE_CORPUS: usize = u32::MAX as usize;
/// The speech in a batch of audio that is given no size.
const AUDIO_BATCH: Duration = Duration::from_secs(200);

/// How far a reader works ahead: the config's `[prefetch]`. It never changes what is delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Prefetch {
    /// The threads that fill batches. Default: this rank's share of the node's cores, up to 8, or up
    /// to 32 if audio is decoded.
    pub threads: Option<usize>,
    /// The batches that are ready or being filled, which bounds the buffers. Default: as many as
    /// fit in 16 MiB, from 4 to 32; with audio at least two more than the threads.
    pub depth: Option<usize>,
    /// The MiB that frames and bptt mode may take to hold decoded or computed samples, for the current
    /// window and the next. Default: 8,192.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window_budget_mb: Option<u64>,
    /// The MiB that are asked of object stores ahead of the batches being filled. Default: 128.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead_mb: Option<u64>,
    /// The MiB of the temporary folder that unpacked pieces of shards may take. Default: 16,384. It takes effect
    /// through the [`Io`](framefeed_io::Io) that the corpus is opened with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpacked_mb: Option<u64>,
}

impl Prefetch {
    /// Refuses values that are out of range.
    pub fn validate(&self) -> Result<()> {
        for (name, value, limit) in [("threads", self.threads, MAX_THREADS), ("depth", self.depth, MAX_DEPTH)]
        {
            if let Some(value) = value.filter(|value| !(1..=limit).contains(value)) {
                return Err(Error::config(format!(
                    "prefetch.{name} is {value}; it must be from 1 to the limit of {limit}"
                )));
            }
        }
        Ok(())
    }

    /// The bytes to ask for ahead. With plain local files there is no need.
    pub(crate) fn ahead(&self, corpus: &Corpus) -> u64 {
        let is_needed = corpus.lengths().is_some()
            && (corpus.sources.iter().any(|source| source.uses_store) || corpus.has_pieces());
        if is_needed { self.ahead_mb.unwrap_or(AHEAD_MB).saturating_mul(1 << 20) } else { 0 }
    }

    /// The threads and the depth.
    pub(crate) fn resolve(&self, batch_bytes: u64, computes: bool, rank: Rank) -> (usize, usize) {
        // A few threads that only copy use up the memory's bandwidth.
        let threads =
            self.threads.unwrap_or_else(|| cores::share_of(rank).min(if computes { 32 } else { 8 }));
        // Small batches need a longer queue, to ride out the waking of threads.
        let fitting = ((16 << 20) / batch_bytes.max(1)).clamp(4, 32) as usize;
        // A thread computes a whole batch, so each needs one, and some must be able to wait.
        (threads, self.depth.unwrap_or(if computes { fitting.max(threads + 2) } else { fitting }))
    }
}

/// How a [`Reader`](crate::Reader) goes through its corpus.
#[derive(Clone, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct ReaderOptions {
    /// The order of the samples and the length of the run.
    pub order: Order,
    /// The size and the shape of minibatches.
    pub batch: Batching,
    /// How far the reader works ahead.
    pub prefetch: Prefetch,
    /// Which of the training processes this is.
    pub rank: Rank,
    /// Where the memory of minibatches comes from. Default: the heap.
    pub allocator: Option<Arc<dyn Allocator>>,
}

impl ReaderOptions {
    /// These options as a reader of `corpus` takes them: with a size that suits audio, and less all that only
    /// training wants if the corpus is for validation or evaluation.
    pub fn for_corpus(mut self, corpus: &Corpus) -> Self {
        let Self { order, batch, .. } = &mut self;
        if !corpus.augments {
            order.temperature = None;
        }
        if let Some(seconds) = example_crop(&corpus.streams) {
            batch.crop_seconds = Some(Duration::from_secs_f64(seconds));
        }
        batch.stream_bounds = corpus.stream_bounds();
        batch.counts_steps =
            corpus.augments && corpus.sources[0].parts.iter().any(|part| !part.points.is_empty());
        // An evaluation counts the padding if training does, so that it needs no more memory.
        batch.bucket = Some(batch.buckets_in(order));
        if corpus.evaluates() {
            *order = Order::default().shuffle(false).seed(order.seed);
            (batch.keeps_order, batch.lanes, batch.per_speaker) = (true, None, None);
        }
        // In a part of the corpus, a speaker would seldom have enough utterances.
        if batch.per_speaker.is_some() && order.window == Order::default().window && !corpus.has_pieces() {
            order.window = WHOLE_CORPUS;
        }
        let is_sized = batch.size.is_some() || batch.seconds.is_some() || batch.max_sequences.is_some();
        let has_audio = corpus.streams.iter().any(|stream| stream.read.is_waveform());
        if !is_sized && has_audio && batch.mode == Mode::Sequences && corpus.rate().is_some() {
            batch.seconds = Some(AUDIO_BATCH);
        }
        let padded = corpus
            .streams
            .iter()
            .filter(|stream| !stream.is_beside)
            .filter_map(|stream| Some(f64::from(stream.padded?) / stream.pace?));
        batch.padded = padded.map(|len| len.round() as u64).max().filter(|_| batch.mode == Mode::Sequences);
        self
    }
}

/// About the samples that a minibatch with room for `size` has, if `max_sequences` keeps it from filling up.
pub(crate) fn usual_samples(corpus: &Corpus, batch: &Batching, size: u64) -> u64 {
    let mean_length =
        corpus.lengths().map(|lengths| lengths.num_samples().div_ceil(lengths.all().len().max(1) as u64));
    let of_sequences = |(most, mean): (usize, u64)| mean.saturating_mul(most as u64);
    batch.max_sequences.zip(mean_length).map_or(size, of_sequences).min(size)
}

/// The samples that minibatches with room for `size` can get, as far as the index tells.
fn samples_in_batch(corpus: &Corpus, order: &Order, size: u64) -> u64 {
    let sweep = corpus.lengths().map_or(0, |lengths| lengths.num_samples());
    let run = sweep.saturating_mul(if order.cross_sweeps { order.sweep_limit() } else { 1 });
    [order.max_samples, order.epoch_size].into_iter().flatten().fold(run.min(size), u64::min)
}

/// Refuses at once a batch size at which the fill is sure to find an array too large.
pub(crate) fn check_array_sizes(corpus: &Corpus, options: &ReaderOptions) -> Result<()> {
    let ReaderOptions { order, batch, rank, .. } = options;
    let samples =
        samples_in_batch(corpus, order, usual_samples(corpus, batch, batch.samples())) / rank.world() as u64;
    corpus.streams().filter(|stream| stream.storage == Storage::Dense).try_for_each(|stream| {
        let what = format!("at this batch.size, the array of `{}` in bytes", stream.name);
        let bytes = samples * (stream.dim() * stream.dtype.size()) as u64;
        limits::check(&what, bytes, limits::MAX_BUFFER).map_err(|error| error.with_kind(ErrorKind::Config))
    })
}

/// Warns of a `size` that was probably meant to count utterances. A size of 1 plainly asks for one at a time.
pub(crate) fn warn_of_small_size(corpus: &Corpus, batch: &Batching) {
    let counts_utterances = batch.max_sequences.is_some() || batch.seconds.is_some();
    let crops = batch.crop.is_some() || batch.crop_seconds.is_some();
    if batch.mode != Mode::Sequences || counts_utterances || crops || !corpus.computes() {
        return;
    }
    let first = corpus.lengths().filter(|lengths| lengths.num_chunks() > 0).map(|lengths| lengths.chunk(0));
    let (size, shortest) = (batch.samples(), first.and_then(|lengths| lengths.iter().min()));
    if let Some(shortest) = shortest.filter(|&&shortest| (2..u64::from(shortest) / 2).contains(&size)) {
        log::warn!(
            "batch.size counts samples, not utterances: at {size}, each batch holds one utterance, since the first \
             ones have {shortest} samples or more (set batch.seconds or batch.max_sequences instead)"
        );
    }
}

/// Refuses windows whose computed samples would not fit in the budget. A smaller window is another order,
/// so it is for the user to choose.
pub(crate) fn check_window_budget(
    corpus: &Corpus,
    options: &ReaderOptions,
    schedule: Option<&Schedule>,
) -> Result<()> {
    let ReaderOptions { order, batch, prefetch, .. } = options;
    let values_kept = |stream: &CorpusStream| match &stream.late_steps {
        Some(late) => late.before.width,
        None => stream.stored.dim() * usize::from(stream.is_computed),
    };
    let kept = corpus.streams.iter().filter(|stream| !stream.options.broadcast).map(values_kept);
    let sample_bytes = (kept.sum::<usize>() * size_of::<f32>()) as u64;
    let Some(lengths) = corpus.lengths().filter(|_| batch.mode != Mode::Sequences && sample_bytes > 0) else {
        return Ok(());
    };
    let window = if order.shuffle { order.window as u64 } else { 1 };
    let bytes_of_two = |chunks: u64| {
        let whole = || 2 * chunks.saturating_mul(lengths.largest_chunk()).min(lengths.num_samples());
        let share =
            chunks.min(lengths.num_chunks() as u64) as f64 / window.min(lengths.num_chunks() as u64) as f64;
        schedule.map_or_else(whole, |own| own.samples_in_windows(2.0 * share)).saturating_mul(sample_bytes)
    };
    let needed = bytes_of_two(window);
    let budget = prefetch.window_budget_mb.unwrap_or(WINDOW_BUDGET_MB);
    if needed > budget.saturating_mul(1 << 20) {
        let (needed, fitting) = (needed.div_ceil(1 << 20), (budget << 20) / bytes_of_two(1).max(1));
        let error = Error::config(format!(
            "in frames and bptt mode two windows of computed samples are held, which take up to {needed} MiB, \
             but prefetch.window_budget_mb is {budget}"
        ));
        return Err(match fitting {
            0 => error.note("raise it"),
            _ => error.note(format_args!("raise it, or set order.window to {fitting} or less")),
        });
    }
    limits::check_memory("holding two windows of computed samples", needed)
}

/// Refuses a batch `size` whose lists of sequences would not fit in memory, with `batches` under way.
/// An array that cannot be had is an error when it is asked for, but one of these would abort.
pub(crate) fn check_lists(corpus: &Corpus, options: &ReaderOptions, size: u64, batches: usize) -> Result<()> {
    const BYTES_A_FRAME: u64 = 100;
    const BYTES_A_SEQUENCE_AND_STREAM: u64 = 300;
    let ReaderOptions { order, batch, rank, .. } = options;
    let Some(lengths) = corpus.lengths() else { return Ok(()) };
    let sharing = if order.split == Split::Slices { rank.world() as u64 } else { 1 };
    let samples = samples_in_batch(corpus, order, size.saturating_mul(batches as u64)) / sharing;
    let mean_length = (lengths.num_samples() / lengths.all().len().max(1) as u64).max(1);
    let bytes = if batch.mode == Mode::Frames || mean_length == 1 {
        samples * BYTES_A_FRAME
    } else {
        samples / mean_length * BYTES_A_SEQUENCE_AND_STREAM * corpus.streams.len() as u64
    };
    limits::check_memory("keeping track of minibatches of this batch.size", bytes)
}

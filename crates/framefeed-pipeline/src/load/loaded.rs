//! Reads sequences from the deserializers' chunks, and checks that they are what was promised.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::sync::lock;
use framefeed_core::{Alignment, DenseSamples, Error, ErrorKind, Indexed, Result, Samples, simd};
use framefeed_io::Chunk;
use smallvec::SmallVec;

use super::crop::Excerpt;
use super::padding;
use crate::corpus::measure::Measure;
use crate::corpus::stream::Stream;
use crate::corpus::timing::check_durations;
use crate::step::Pass;
use crate::{Corpus, SequenceContext};

type Wholes = SmallVec<[(usize, u32); 1]>;
type Loading = Arc<OnceLock<Result<Arc<dyn Chunk>>>>;

/// The chunks of joined sources that have been needed so far, by source and number.
#[derive(Default)]
pub(crate) struct JoinedChunks(Mutex<HashMap<(usize, usize), Loading>>);

impl JoinedChunks {
    pub(crate) fn get(&self, corpus: &Corpus, source: usize, chunk: usize) -> Result<Arc<dyn Chunk>> {
        let loading = lock(&self.0).entry((source, chunk)).or_default().clone();
        loading.get_or_init(|| load(corpus, source, chunk)).clone()
    }
}

/// Loads a chunk. A panic becomes an error, so that each thread that waits for the chunk gets it.
pub(crate) fn load(corpus: &Corpus, source: usize, number: usize) -> Result<Arc<dyn Chunk>> {
    let deserializer = &corpus.sources[source].deserializer;
    let chunk = catch_unwind(AssertUnwindSafe(|| deserializer.clone().load_chunk(number)))
        .unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
        .map_err(|error| error.context(format_args!("chunk {number}")))?;
    let found = chunk.num_sequences();
    match deserializer.index().map(|index| index.chunk(number).len()) {
        Some(expected) if expected != found => {
            let message =
                format!("chunk {number} has {found} sequences, expected {expected} as in its index");
            Err(Error::new(ErrorKind::LengthMismatch, message))
        }
        _ => Ok(chunk.into()),
    }
}

/// A sequence of a corpus, and the loaded chunks that hold it.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) corpus: &'a Corpus,
    pub(crate) first: &'a dyn Chunk,
    pub(crate) joined: &'a JoinedChunks,
    pub(crate) chunk: usize,
    pub(crate) sequence: usize,
    pub(crate) pass: Pass,
}

/// A sequence after its steps.
pub(crate) struct Sequence {
    /// Of every stream, repeated or cut to fit the others, and with labels brought to the sequence's length.
    pub(crate) samples: Vec<Samples>,
    /// The time that each lasts, in samples as the deserializer gives them.
    pub(crate) read_lengths: SmallVec<[u32; 4]>,
    pub(crate) measure: Measure,
    /// The padding that has been taken off some streams, each with the stream's number.
    pub(crate) paddings: Vec<(usize, DenseSamples)>,
}

impl Address<'_> {
    /// With `aligned`, streams of different lengths are an error.
    pub(crate) fn read(self, aligned: bool) -> Result<Sequence> {
        self.read_checked(aligned).map_err(|error| error.for_key(&self.corpus.key(self.chunk, self.sequence)))
    }

    pub(super) fn speed_of(self, stream: usize) -> f64 {
        self.corpus.speed_of(self.chunk, self.sequence, stream, self.pass)
    }

    pub(super) fn key_hash(self) -> u64 {
        self.corpus.key_hash(self.chunk, self.sequence)
    }

    fn read_checked(self, aligned: bool) -> Result<Sequence> {
        let streams = &self.corpus.streams;
        let excerpt = Excerpt::of(self);
        let (mut samples, wholes) = self.fetch(excerpt.as_ref())?;
        if samples.len() != streams.len() {
            let message = format!("the sequence has {} streams, expected {}", samples.len(), streams.len());
            return Err(Error::malformed(message));
        }
        streams.iter().zip(&samples).try_for_each(|(stream, samples)| samples.check(&stream.read))?;
        let lengths_of =
            |all: &[Samples]| all.iter().map(|samples| samples.len() as u32).collect::<SmallVec<_>>();
        let mut read_lengths = lengths_of(&samples);
        let (tolerance, mut paddings) = (self.corpus.length_tolerance, Vec::new());
        let located = |error: Error, number| error.at(self.corpus.locate(self.chunk, self.sequence, number));
        let whole_length = |number| {
            Some(wholes.iter().find(|&&(own, _)| own == number).map_or(read_lengths[number], |&(_, len)| len))
        };
        check_durations(streams, whole_length, tolerance)
            .map_err(|(number, error)| self.of_length(located(error, number)))?;
        for (number, samples) in samples.iter_mut().enumerate() {
            let padding = self.take_steps(number, samples).map_err(|error| located(error, number))?;
            paddings.extend(padding.map(|padding| (number, padding)));
        }

        let mut lengths = lengths_of(&samples);
        for &(number, whole) in &wholes {
            let len = streams[number].length_after_steps(whole, self.speed_of(number));
            lengths[number] = len.map_err(|error| self.of_length(error))?;
        }
        let measure =
            Measure::new(streams, &mut lengths, tolerance).map_err(|misfit| self.of_length(misfit.error))?;
        if let Some(error) = aligned.then(|| measure.raggedness(streams, &lengths)).flatten() {
            return Err(error);
        }
        // An index with one length for all streams cannot have told that some would be cut.
        let may_be_cut = tolerance > 0
            && !self.corpus.has_declared_lengths()
            && (0..streams.len()).all(|number| self.speed_of(number) == 1.0);
        let planned =
            self.corpus.lengths().filter(|_| may_be_cut).map(|all| all.chunk(self.chunk)[self.sequence]);
        if let Some(planned) = planned.filter(|&planned| planned != measure.len) {
            let message =
                format!("cut to fit, the sequence has {} samples, but {planned} in the index", measure.len);
            return Err(Error::new(ErrorKind::LengthMismatch, message));
        }
        let mut cropped = measure;
        for (number, (stream, samples)) in streams.iter().zip(&mut samples).enumerate() {
            let is_cut = wholes.iter().any(|&(own, _)| own == number);
            if !is_cut {
                fit(stream, samples, lengths[number], measure)?;
            } else if samples.len() as u32 > lengths[number] {
                *samples = samples.clone().stretched(1, lengths[number])?;
            }
            if !stream.options.speeds.is_empty() {
                read_lengths[number] =
                    (f64::from(read_lengths[number]) / self.speed_of(number)).round() as u32;
            }
            let Some(excerpt) = excerpt.as_ref().filter(|_| stream.pace.is_some()) else { continue };
            let before = samples.len();
            *samples = excerpt.apply(number, samples.clone(), is_cut, |own| {
                measure.delivered(&streams[own], lengths[own])
            })?;
            if let Some(hop) = stream.hop(1.0).filter(|_| is_cut || samples.len() != before) {
                read_lengths[number] = (samples.len() as f64 * hop).round() as u32;
            }
            cropped.len = excerpt.crop.measured(measure.len);
            if measure.delivered(stream, lengths[number]) == measure.frames {
                cropped.frames = samples.len() as u32;
            }
        }
        Ok(Sequence { samples, read_lengths, measure: cropped, paddings })
    }

    /// A length that was only declared may prove unusable now. Had it been known, that would have been a skip.
    fn of_length(self, error: Error) -> Error {
        if self.corpus.has_declared_lengths() { error.skippable() } else { error }
    }

    /// Leaves only the speech in `samples`, and gives the padding if a step has added some.
    fn take_steps(self, number: usize, samples: &mut Samples) -> Result<Option<DenseSamples>> {
        let (stream, speed) = (&self.corpus.streams[number], self.speed_of(number));
        if let (Samples::Classes(labels), true) = (&mut *samples, stream.follows_speed) {
            *labels = labels.clone().rescaled(stream.length_after_steps(labels.len() as u32, speed)?);
        }
        let (Samples::Dense(dense), [_, ..]) = (&mut *samples, &stream.options.steps[..]) else {
            return Ok(None);
        };
        let speech =
            stream.length_after_steps(dense.len() as u32, speed).map_err(|error| self.of_length(error))?;
        stream.check_fits(speech).map_err(Error::skippable)?;
        let key = self.corpus.key(self.chunk, self.sequence);
        let portable_key = self.corpus.portable_key(&key);
        for (place, step) in stream.options.steps.iter().enumerate() {
            let (pass, augments, name) = (self.pass, self.corpus.augments, stream.name());
            let context =
                SequenceContext { key: &key, portable_key, stream: name, pass, speed, place, augments };
            let promised =
                step.padded_length().map_or_else(|| step.length_at(dense.len() as u32, speed), Ok)?;
            *dense = step.apply(dense.clone(), &context)?;
            if dense.len() != promised as usize {
                let len = dense.len();
                let message = format!(
                    "a step of `{name}` gave {len} samples, expected {promised} as its `length` says"
                );
                return Err(Error::new(ErrorKind::LengthMismatch, message));
            }
        }
        let parts = stream.padded.map(|_| padding::split(dense, speech)).transpose()?;
        let padding = parts.map(|[speech, padding]| {
            *dense = speech;
            padding
        });
        samples.check(&stream.stored).map(|()| padding)
    }

    /// The samples of each stream; and for those that were read only in part, their number and their whole length.
    fn fetch(self, excerpt: Option<&Excerpt<'_>>) -> Result<(Vec<Samples>, Wholes)> {
        let Some(table) = &self.corpus.table else {
            return Ok((self.first.sequence(self.sequence)?, Wholes::new()));
        };
        let (mut all, wholes) = (Vec::new(), RefCell::new(Wholes::new()));
        for (source, &number) in table.row(self.chunk, self.sequence).iter().enumerate() {
            let (index, number, before) = (self.corpus.index(source), number as usize, all.len());
            let read = |chunk: &dyn Chunk, sequence| match excerpt {
                None => chunk.sequence(sequence),
                Some(excerpt) => chunk.excerpt(sequence, &|stream, len| {
                    let wanted = excerpt.to_read(before + stream, len);
                    wholes.borrow_mut().extend((wanted != (0..len)).then_some((before + stream, len)));
                    wanted
                }),
            };
            let samples = if source == 0 {
                read(self.first, number - index.chunk(self.chunk).start)?
            } else {
                let chunk = index.chunk_of(number);
                read(&*self.joined.get(self.corpus, source, chunk)?, number - index.chunk(chunk).start)?
            };
            let whole_length = |(samples, stream): (&Samples, usize)| {
                wholes
                    .borrow()
                    .iter()
                    .find(|&&(own, _)| own == stream)
                    .map_or(samples.len() as u32, |&(_, len)| len)
            };
            let (found, expected) = (samples.iter().zip(before..).map(whole_length), index.lengths(number));
            let own = self.corpus.streams.iter().filter(|stream| stream.source == source);
            let mut compared = own.zip(found.clone().zip(expected));
            let agrees = (samples.len() == expected.len()
                && compared
                    .all(|(stream, (len, &own))| len == own || stream.read.indexed != Indexed::Exactly))
                || (!index.has_stream_lengths()
                    && self.own_length(source, &samples) == expected.iter().copied().max());
            if !agrees {
                let found: Vec<_> = found.collect();
                let message =
                    format!("the streams have {found:?} samples, expected {expected:?} as in the index");
                let location = self.corpus.sources[source].deserializer.locate(number);
                return Err(Error::new(ErrorKind::LengthMismatch, message).at(location));
            }
            if all.is_empty() { all = samples } else { all.extend(samples) }
        }
        Ok((all, wholes.into_inner()))
    }

    /// The length of a sequence by the streams of one source.
    fn own_length(self, source: usize, samples: &[Samples]) -> Option<u32> {
        let own = || self.corpus.streams.iter().filter(|stream| stream.source == source).zip(samples);
        let defining = own().find(|(stream, _)| stream.output.defines_mb_size);
        defining
            .or_else(|| own().max_by_key(|(_, samples)| samples.len()))
            .map(|(_, samples)| samples.len() as u32)
    }
}

/// Brings a stream's samples to the length `len` that [`Measure`] gave it, and labels to the sequence's.
fn fit(stream: &Stream, samples: &mut Samples, len: u32, measure: Measure) -> Result<()> {
    let (factor, stored) = (stream.options.factor(), samples.len() as u32);
    if factor > 1 || len < stored {
        *samples = samples.clone().stretched(factor, len.min(stored * factor))?;
    }
    let delivered = measure.delivered(stream, len);
    if let Samples::Classes(labels) = samples
        && labels.len() != delivered as usize
    {
        *labels = match stream.stored.alignment {
            Alignment::Filled(class) => labels.clone().extended(delivered, class),
            _ => labels.clone().ending_at(delivered),
        };
    }
    Ok(())
}

/// A chunk of a [`Corpus`], for reading its sequences one by one and untransformed.
pub struct LoadedChunk<'a> {
    corpus: &'a Corpus,
    chunk: usize,
    first: Arc<dyn Chunk>,
    joined: JoinedChunks,
}

impl<'a> LoadedChunk<'a> {
    pub(crate) fn new(corpus: &'a Corpus, chunk: usize) -> Result<Self> {
        Ok(Self { corpus, chunk, first: load(corpus, 0, chunk)?, joined: JoinedChunks::default() })
    }

    /// The number of usable sequences.
    pub fn num_sequences(&self) -> usize {
        self.corpus
            .lengths()
            .map_or_else(|| self.first.num_sequences(), |lengths| lengths.chunk(self.chunk).len())
    }

    /// The samples of a sequence: one entry for each of [`Corpus::stored_streams`]. Steps draw their
    /// random numbers as in the first sweep with a seed of 0, and the speed is 1.
    pub fn read(&self, sequence: usize) -> Result<Vec<Samples>> {
        Ok(self.corpus.unless_changed(self.address(sequence).read(false))?.samples)
    }

    /// Reads a sequence for its faults, values that are not finite among them.
    pub(crate) fn verify(&self, sequence: usize) -> Result<()> {
        let is_finite = |(samples, stream): (&Samples, &Stream)| match samples {
            Samples::Dense(dense) if !stream.options.allow_non_finite => simd::all_finite(&dense.values()),
            _ => true,
        };
        let Some(stream) =
            self.read(sequence)?.iter().zip(&self.corpus.streams).position(|own| !is_finite(own))
        else {
            return Ok(());
        };
        let message = format!("`{}` has a value that is NaN or infinite", self.corpus.streams[stream].name());
        Err(Error::new(ErrorKind::NotFinite, message).at(self.corpus.locate(self.chunk, sequence, stream)))
    }

    /// The samples of a sequence before any step: one entry for each of [`Corpus::untouched_streams`].
    pub fn read_untouched(&self, sequence: usize) -> Result<Vec<Samples>> {
        let read = self.corpus.unless_changed(self.address(sequence).fetch(None));
        read.map(|(samples, _)| samples)
            .map_err(|error| error.for_key(&self.corpus.key(self.chunk, sequence)))
    }

    fn address(&self, sequence: usize) -> Address<'_> {
        let Self { corpus, chunk, first, joined } = self;
        Address { corpus, first: &**first, joined, chunk: *chunk, sequence, pass: Pass::default() }
    }
}

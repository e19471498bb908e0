//! Takes one stretch of a sequence, the same in all its streams that run in the example's time.

use std::cell::RefCell;
use std::ops::Range;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Indexed, Rate, Result, Samples, Storage};
use framefeed_randomizer::{Batching, Random};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::loaded::Address;
use crate::Corpus;
use crate::corpus::stream::Stream;

/// Keeps a crop's random numbers apart from those of steps and transforms.
const PURPOSE: u64 = u64::MAX;
/// The sequences whose lengths show whether a stream holds more than one label or vector for each.
const SAMPLE: usize = 1000;
/// Keeps a product of paces that is all but whole from being rounded down.
const NUDGE: f64 = 1e-6;

type Lengths = SmallVec<[u32; 4]>;

#[derive(Clone, Copy)]
pub(crate) struct Crop {
    /// In the samples that count towards a batch's size.
    len: u32,
    repeats: bool,
}

impl Crop {
    pub(crate) fn of(batching: &Batching) -> Option<Self> {
        batching.crop.map(|len| Self { len: len as u32, repeats: batching.repeat_short })
    }

    /// Refuses a stream that would no longer go with the cropped ones, or that cannot hold the crop.
    pub(crate) fn check(self, corpus: &Corpus) -> Result<()> {
        for (number, stream) in corpus.streams.iter().enumerate() {
            let name = stream.name();
            if let Some((wanted, room)) =
                self.wanted(stream).zip(stream.padded).filter(|(wanted, room)| wanted > room)
            {
                return Err(Error::config(format!(
                    "the crop has {wanted} frames, but `{name}` holds only {room}"
                )));
            }
            if stream.pace.is_some()
                || stream.stored.storage == Storage::Spans
                || stream.options.broadcast
                || stream.options.aligned == Some(false)
            {
                continue;
            }
            let is_sequence =
                !stream.stored.is_strings() && corpus.lengths_of(number).take(SAMPLE).any(|len| len > 1);
            let remedy = match stream.options.is_transcript || holds_sentences(corpus, number) {
                true => "it is a transcript of the whole utterance; leave the stream out",
                false if is_sequence => "it has no rate; give it a `frame_period`, or aligned = true",
                false => continue,
            };
            return Err(Error::config(format!("`{name}` cannot be cropped with the other streams"))
                .note(format_args!("{remedy}, or keep it whole with aligned = false")));
        }
        Ok(())
    }

    /// The samples of a stream that a whole crop has.
    pub(crate) fn wanted(self, stream: &Stream) -> Option<u32> {
        stream.pace.map(|pace| (f64::from(self.len) * pace).round().max(1.0) as u32)
    }

    /// What is left of `len` samples of a stream.
    pub(crate) fn length(self, stream: &Stream, len: u32) -> u32 {
        self.wanted(stream)
            .map_or(len, |wanted| if self.repeats && len > 0 { wanted } else { len.min(wanted) })
    }

    /// What is left of a sequence's own length.
    pub(crate) fn measured(self, len: u32) -> u32 {
        if self.repeats { self.len } else { len.min(self.len) }
    }
}

/// Whether most of a stream's first strings have several words, as the name of a speaker or a class seldom does.
fn holds_sentences(corpus: &Corpus, stream: usize) -> bool {
    const STRINGS: usize = 16;
    const WORDS: usize = 4;
    let is_strings = corpus.streams[stream].stored.is_strings();
    let Some(lengths) = corpus.lengths().filter(|all| is_strings && all.num_chunks() > 0) else {
        return false;
    };
    let count = lengths.chunk(0).len().min(STRINGS);
    let texts = (0..count).filter_map(|sequence| corpus.original(0, sequence, stream)?.ok());
    2 * texts.filter(|text| text.to_str_lossy().split_whitespace().nth(WORDS - 1).is_some()).count() > count
}

/// The streams that are cropped together with `stream`, each with its samples for one of the coarsest's.
fn together(streams: &[Stream], stream: usize) -> impl Iterator<Item = (usize, f64)> {
    let is_with = move |&other: &usize| {
        other == stream || !(streams[stream].has_own_time || streams[other].has_own_time)
    };
    let paces = (0..streams.len()).filter(is_with).filter_map(|other| Some((other, streams[other].pace?)));
    let coarsest = paces.clone().map(|(_, pace)| pace).fold(f64::INFINITY, f64::min);
    paces.map(move |(other, pace)| (other, pace / coarsest))
}

/// A crop, and where it lies in one sequence.
pub(super) struct Excerpt<'a> {
    pub(super) crop: Crop,
    address: Address<'a>,
    /// For each stream, the first of its samples after its steps. It is fixed once a stream of its time is read.
    firsts: RefCell<SmallVec<[Option<u32>; 4]>>,
}

impl<'a> Excerpt<'a> {
    pub(super) fn of(address: Address<'a>) -> Option<Self> {
        let firsts = SmallVec::from_elem(None, address.corpus.streams.len()).into();
        Some(Self { crop: address.pass.crop?, address, firsts })
    }

    /// The last place on the grid of the coarsest at which the crop of `stream` can start.
    fn room(&self, stream: usize, read_lengths: &[u32]) -> Option<u32> {
        let (Self { crop, address, .. }, corpus) = (self, self.address.corpus);
        let (measure, lengths) =
            corpus.measure_of(read_lengths.iter().copied(), |own| address.speed_of(own))?;
        let room = |(number, step): (usize, f64)| {
            let stream = &corpus.streams[number];
            // A front end may have more frames than its audio is long, and the crop must lie in the audio.
            let heard = stream
                .hop(address.speed_of(number))
                .map(|hop| (f64::from(read_lengths[number]) / hop).round());
            let len =
                measure.delivered(stream, lengths[number]).min(heard.map_or(u32::MAX, |heard| heard as u32));
            Some((f64::from(len.saturating_sub(crop.wanted(stream)?)) / step + NUDGE) as u32)
        };
        together(&corpus.streams, stream).filter_map(room).min()
    }

    /// It goes by the index, so that audio can be cut before it is decoded. `found` is the stream's true length.
    fn draw(&self, stream: usize, found: Option<u32>) -> Option<u32> {
        let Address { corpus, chunk, sequence, pass, .. } = self.address;
        let mut lengths: Lengths = corpus.read_lengths(chunk, sequence)?.collect();
        let (room, own) = (self.room(stream, &lengths)?, &corpus.streams[stream]);
        let mut words =
            SmallVec::<[u64; 5]>::from_slice(&[self.address.key_hash(), pass.seed, pass.number, PURPOSE]);
        words.extend(own.has_own_time.then(|| xxh3_64(own.name().as_bytes())));
        let start =
            if corpus.augments { Random::new(&words).below(room as usize + 1) as u32 } else { room / 2 };

        let Some(found) = found.filter(|&found| found < lengths[stream]) else { return Some(start) };
        let seconds = own.read.rate()?.seconds(found.into());
        for (number, _) in together(&corpus.streams, stream) {
            let read = Some(&corpus.streams[number].read).filter(|read| read.indexed == Indexed::AsDeclared);
            lengths[number] = read
                .and_then(|read| read.rate())
                .map_or(lengths[number], |rate| rate.samples(seconds) as u32);
        }
        Some(start.min(self.room(stream, &lengths)?))
    }

    fn first_of(&self, stream: usize, found: Option<u32>) -> u32 {
        let mut firsts = self.firsts.borrow_mut();
        if firsts[stream].is_none() {
            let start = f64::from(self.draw(stream, found).unwrap_or(0));
            together(&self.address.corpus.streams, stream)
                .for_each(|(number, step)| firsts[number] = Some((start * step).round() as u32));
        }
        firsts[stream].unwrap_or(0)
    }

    /// Of the `len` samples that the deserializer has, those that the stream's steps turn into the crop.
    pub(super) fn to_read(&self, number: usize, len: u32) -> Range<u32> {
        let (stream, speed) = (&self.address.corpus.streams[number], self.address.speed_of(number));
        let Some((wanted, hop)) = self.crop.wanted(stream).zip(stream.hop(speed)) else { return 0..len };
        let is_enough = |count: u32| stream.length_after_steps(count, speed).is_ok_and(|made| made >= wanted);
        let (mut too_few, mut enough) = (0, len);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            *(if is_enough(middle) { &mut enough } else { &mut too_few }) = middle;
        }
        // At another speed the start lies between samples, and all the audio must round it to the same instant.
        let streams = &self.address.corpus.streams;
        let hertz = |number: usize| {
            streams[number].read.rate().filter(|_| streams[number].read.is_waveform()).map(Rate::hertz)
        };
        let lowest = together(streams, number).filter_map(|(other, _)| hertz(other)).reduce(f64::min);
        let unit =
            hertz(number).zip(lowest).filter(|_| speed != 1.0).map_or(1.0, |(own, lowest)| own / lowest);
        let start = f64::from(self.first_of(number, Some(len))) * hop;
        let first = (((start / unit + NUDGE).round() * unit).round() as u32).min(len - enough);
        first..len.min(first.saturating_add(enough.max((f64::from(wanted) * hop).round() as u32)))
    }

    /// Cuts or repeats a stream's samples. With `is_cut`, they already start where the crop does. `whole` tells the
    /// samples of each stream without the crop.
    pub(super) fn apply(
        &self,
        number: usize,
        mut samples: Samples,
        is_cut: bool,
        whole: impl Fn(usize) -> u32,
    ) -> Result<Samples> {
        let (streams, own) = (&self.address.corpus.streams, samples.len() as u32);
        let len = self.crop.length(&streams[number], own);
        if len > own {
            // All must come round after the same time, or they would drift apart with each repeat.
            let periods = together(streams, number)
                .map(|(other, step)| (f64::from(whole(other)) / step + NUDGE).floor());
            let step =
                together(streams, number).find(|&(other, _)| other == number).map_or(1.0, |(_, step)| step);
            let period = (periods.fold(f64::INFINITY, f64::min) * step).round() as u32;
            samples = samples.stretched(1, if period == 0 { own } else { period.min(own) })?;
        }
        let first = if is_cut || len >= own { 0 } else { self.first_of(number, None).min(own - len) };
        samples.excerpt(first, len)
    }
}

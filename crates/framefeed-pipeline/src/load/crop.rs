//! Takes one stretch of a sequence, the same in all its streams that run in time.

use std::ops::Range;

use framefeed_core::{Result, Samples};
use framefeed_randomizer::{Batching, Random};
use xxhash_rust::xxh3::xxh3_64;

use super::loaded::Address;
use crate::corpus::stream::Stream;

/// Keeps a crop's random numbers apart from those of steps and transforms.
const PURPOSE: u64 = u64::MAX;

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

/// A crop, and where it lies in one sequence.
#[derive(Clone, Copy)]
pub(super) struct Excerpt {
    pub(super) crop: Crop,
    start: u32,
    speed: f64,
}

impl Excerpt {
    /// It goes by the index alone, so that audio can be cut before it is decoded.
    pub(super) fn draw(address: Address<'_>) -> Option<Self> {
        let Address { corpus, chunk, sequence, pass, .. } = address;
        let (crop, (measure, _)) = (pass.crop?, corpus.measure(chunk, sequence, pass.speed)?);
        // A front end may pad its features, and the crop must lie in the audio.
        let heard =
            corpus.streams.iter().zip(corpus.read_lengths(chunk, sequence)?).filter_map(|(stream, len)| {
                Some((f64::from(len) / stream.hop(pass.speed)? / stream.pace?).round() as u32)
            });
        let room = heard.fold(measure.len, u32::min).saturating_sub(crop.len);
        let key = xxh3_64(corpus.portable_key(&corpus.key(chunk, sequence)));
        let drawn = || Random::new(&[key, pass.seed, pass.number, PURPOSE]).below(room as usize + 1) as u32;
        Some(Self { crop, start: if corpus.augments { drawn() } else { room / 2 }, speed: pass.speed })
    }

    fn first_of(self, stream: &Stream) -> u32 {
        (f64::from(self.start) * stream.pace.unwrap_or(0.0)).round() as u32
    }

    /// Of the `len` samples that the deserializer has, those that the stream's steps turn into the crop.
    pub(super) fn to_read(self, stream: &Stream, len: u32) -> Range<u32> {
        let Some((wanted, hop)) = self.crop.wanted(stream).zip(stream.hop(self.speed)) else { return 0..len };
        let is_enough =
            |count: u32| stream.length_after_steps(count, self.speed).is_ok_and(|made| made >= wanted);
        let (mut too_few, mut enough) = (0, len);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            *(if is_enough(middle) { &mut enough } else { &mut too_few }) = middle;
        }
        let first = ((f64::from(self.first_of(stream)) * hop).round() as u32).min(len - enough);
        first..len.min(first.saturating_add(enough.max((f64::from(wanted) * hop).round() as u32)))
    }

    /// Cuts or repeats a stream's samples. With `is_cut`, they already start where the crop does.
    pub(super) fn apply(self, stream: &Stream, samples: Samples, is_cut: bool) -> Result<Samples> {
        let own = samples.len() as u32;
        let len = self.crop.length(stream, own);
        samples.excerpt(if is_cut { 0 } else { self.first_of(stream).min(own.saturating_sub(len)) }, len)
    }
}

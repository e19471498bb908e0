//! How the lengths of a sequence's streams must relate, and what its own length is.

use std::cmp::Reverse;

use framefeed_core::{Alignment, Error, ErrorKind, limits};

use super::misfit::Misfit;
use super::placeholders::with_placeholders;
use super::stream::CorpusStream;

#[derive(Clone, Copy)]
pub(crate) struct Measure {
    /// The length that counts towards a batch's size.
    pub(crate) len: u32,
    /// The length to which broadcast and filled streams are stretched.
    pub(crate) frames: u32,
}

/// Labels are timed on the audio, and a front end has a few frames more or fewer than that is long.
/// Labels that end further off are of other audio, or in another unit.
const LABEL_SLACK_SECONDS: f64 = 0.5;

/// Repeats the samples of the streams that ask for it.
fn upsample(streams: &[CorpusStream], lengths: &mut [u32]) -> Result<(), Misfit> {
    for (number, (stream, len)) in streams.iter().zip(lengths).enumerate() {
        *len = limits::sequence_length(u64::from(*len) * u64::from(stream.options.factor()))
            .map_err(|error| Misfit::other(number, error))?;
    }
    Ok(())
}

fn repeat_placeholders(streams: &[CorpusStream], lengths: &mut [u32]) -> Result<(), Misfit> {
    for number in (0..lengths.len()).filter(|&number| streams[number].placeholder_of.is_some()) {
        let len = with_placeholders(streams, lengths, number, lengths[number]).unwrap_or_default();
        lengths[number] =
            limits::sequence_length(len.into()).map_err(|error| Misfit::other(number, error))?;
    }
    Ok(())
}

/// Gives labels with times the length of the computed stream that they are of.
fn end_labels(streams: &[CorpusStream], lengths: &mut [u32]) -> Result<(), Misfit> {
    for (number, stream) in streams.iter().enumerate() {
        let Some((other, rate)) = stream.ends_with.zip(stream.stored.rate()) else { continue };
        let (len, frames) = (lengths[number], lengths[other]);
        if len <= frames && matches!(stream.stored.alignment, Alignment::Filled(_)) {
            continue;
        }
        if len == 0 || rate.seconds(len.abs_diff(frames).into()) > LABEL_SLACK_SECONDS {
            return Err(Misfit::of_other_audio(streams, lengths, number, other));
        }
        lengths[number] = frames;
    }
    Ok(())
}

/// Cuts the aligned streams to the shortest, and gives that length. `None` if no stream has one.
fn cut_to_shortest(
    streams: &[CorpusStream],
    lengths: &mut [u32],
    tolerance: u32,
) -> Result<Option<u32>, Misfit> {
    let aligned = || (0..streams.len()).filter(|&number| streams[number].is_aligned());
    let whole = aligned().filter(|&number| streams[number].stored.alignment == Alignment::Frames);
    let Some(shortest) = whole.min_by_key(|&number| lengths[number]) else { return Ok(None) };
    // The last sample of an upsampled stream needs only one frame.
    let needs = |number: usize| lengths[number].saturating_sub(streams[number].options.factor() - 1);
    let longest = aligned().min_by_key(|&number| Reverse(needs(number))).unwrap_or(shortest);
    let frames = lengths[shortest];
    let excess = needs(longest).saturating_sub(frames);
    if excess > tolerance || (excess > 0 && frames == 0) {
        return Err(Misfit::between(streams, lengths, [shortest, longest], excess));
    }
    aligned().for_each(|number| lengths[number] = lengths[number].min(frames));
    Ok(Some(frames))
}

impl Measure {
    /// `lengths` are the streams' after their steps. They become those to which the streams are repeated,
    /// cut or drawn out, before any is broadcast or filled.
    pub(crate) fn new(streams: &[CorpusStream], lengths: &mut [u32], tolerance: u32) -> Result<Self, Misfit> {
        upsample(streams, lengths)?;
        end_labels(streams, lengths)?;
        let aligned = cut_to_shortest(streams, lengths, tolerance)?;
        repeat_placeholders(streams, lengths)?;
        let all = || streams.iter().zip(lengths.iter().copied());
        if let Some(number) = all().position(|(stream, len)| stream.options.broadcast && len != 1) {
            return Err(Misfit::not_single(streams, lengths, number));
        }
        let own =
            all().filter(|(stream, _)| stream.is_measured && !stream.options.broadcast).map(|(_, len)| len);
        let mut measure = Self { len: 0, frames: aligned.or_else(|| own.max()).unwrap_or(0) };

        let delivered = || all().map(|(stream, len)| (stream, measure.delivered(stream, len)));
        let defined = delivered().find(|(stream, _)| stream.output.defines_mb_size);
        let longest = || delivered().filter(|(stream, _)| stream.is_measured).max_by_key(|&(_, len)| len);
        measure.len = defined.or_else(longest).map_or(0, |(_, len)| len);
        if measure.len == 0 || measure.frames == 0 {
            return Err(Misfit::other(0, Error::new(ErrorKind::Empty, "the sequence has no samples")));
        }
        Ok(measure)
    }

    /// The samples that `stream` delivers, given the number that it stores.
    pub(crate) fn delivered(self, stream: &CorpusStream, stored: u32) -> u32 {
        let stretched = stream.options.broadcast || matches!(stream.stored.alignment, Alignment::Filled(_));
        if stretched { self.frames } else { stored }
    }

    /// Why the sequence cannot be cut into frames or pieces, if its streams differ in length.
    pub(crate) fn raggedness(self, streams: &[CorpusStream], lengths: &[u32]) -> Option<Error> {
        if let Some(list) = streams.iter().find(|stream| stream.read.storage.is_list()) {
            return Some(list.needs_whole_sequences());
        }
        let (stream, len) =
            streams.iter().zip(lengths).find(|&(stream, &len)| self.delivered(stream, len) != self.len)?;
        let message = format!(
            "`{}` has {len} samples in a sequence of {}, but in frames and bptt mode all streams must be \
             equally long",
            stream.name(),
            self.len
        );
        let remedy = match len {
            1 => {
                "labels without times need mode = \"sequences\", or broadcast = true for one label a sequence"
            }
            _ => "labels without times need mode = \"sequences\"",
        };
        Some(Error::new(ErrorKind::LengthMismatch, message).note(remedy))
    }
}

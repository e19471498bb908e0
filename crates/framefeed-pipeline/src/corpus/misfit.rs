//! Says how a sequence's lengths fail to go together, and which key would explain that.

use framefeed_core::{Alignment, Error, ErrorKind};

use super::stream::CorpusStream;

/// Streams that are more frames apart than this are hardly of the same speech, so no tolerance is offered.
const NEAR_FRAMES: u32 = 50;

pub(crate) struct Misfit {
    /// The number of the stream at fault.
    pub(crate) stream: usize,
    /// Whether its length is off by a factor of two or more.
    pub(crate) is_far_off: bool,
    /// The `length_tolerance` that would keep the sequence, if its streams nearly agree.
    pub(crate) tolerance: Option<u32>,
    pub(crate) error: Error,
}

impl Misfit {
    /// A fault that does not come from comparing two lengths.
    pub(super) fn other(stream: usize, error: Error) -> Self {
        Self { stream, is_far_off: false, tolerance: None, error }
    }

    fn new(streams: &[CorpusStream], lengths: &[u32], stream: usize, frames: u32, expected: &str) -> Self {
        let (name, len) = (streams[stream].name(), lengths[stream]);
        let repeated = if streams[stream].options.factor() > 1 { " after upsample" } else { "" };
        let message = format!("`{name}` has {len} frames{repeated}, expected {expected}");
        let error = Error::new(ErrorKind::LengthMismatch, message);
        Self { is_far_off: len / 2 >= frames || frames / 2 >= len, ..Self::other(stream, error) }
    }

    pub(super) fn not_single(streams: &[CorpusStream], lengths: &[u32], stream: usize) -> Self {
        Self { is_far_off: false, ..Self::new(streams, lengths, stream, 1, "1, since it is broadcast") }
    }

    /// The timed labels `stream` end far from the computed stream `other`.
    pub(super) fn of_other_audio(
        streams: &[CorpusStream],
        lengths: &[u32],
        stream: usize,
        other: usize,
    ) -> Self {
        let expected =
            format!("{} as in `{}`, give or take half a second", lengths[other], streams[other].name());
        Self::new(streams, lengths, stream, lengths[other], &expected)
    }

    /// Of two aligned streams, the `long` one has `excess` frames too many.
    pub(super) fn between(
        streams: &[CorpusStream],
        lengths: &[u32],
        [short, long]: [usize; 2],
        excess: u32,
    ) -> Self {
        let is_filled = matches!(streams[long].stored.alignment, Alignment::Filled(_));
        let (at_fault, other) = if is_filled || long > short { (long, short) } else { (short, long) };
        let bound = if is_filled { "at most " } else { "" };
        let expected = format!("{bound}{} as in `{}`", lengths[other], streams[other].name());
        let mut misfit = Self::new(streams, lengths, at_fault, lengths[other], &expected);

        let is_near = 2 * excess < lengths[short] && excess <= NEAR_FRAMES;
        misfit.tolerance = is_near.then_some(excess);
        let remedy = match misfit.tolerance {
            Some(excess) => Some(format!("length_tolerance = {excess} would cut them to fit")),
            // Timed labels that run far too long have their times in another unit.
            None if is_filled || streams[long].has_times() => None,
            None => other_lengths(&streams[short], lengths[short], lengths[long]),
        };
        misfit.error = remedy.into_iter().fold(misfit.error, Error::note);
        misfit
    }
}

/// The keys under which a stream of `len` samples would go with a far longer one of `frames`.
fn other_lengths(stream: &CorpusStream, len: u32, frames: u32) -> Option<String> {
    // Labels with times that end early are neither subsampled nor a transcript.
    if len == 0 || stream.options.factor() > 1 || stream.is_computed || stream.has_times() {
        return None;
    }
    let mut remedies = Vec::new();
    if len == 1 {
        remedies.push("broadcast = true if its one sample holds for every frame".to_owned());
    } else {
        let (least, most) = (frames.div_ceil(len), (frames - 1) / (len - 1));
        if least == most {
            remedies.push(format!("upsample = {least} if it has a sample for every {least} frames"));
        } else if least < most {
            remedies.push(format!("upsample, from {least} to {most}, if it has a sample for so many frames"));
        }
    }
    remedies.push("aligned = false if it has a length of its own, as a transcript does".to_owned());
    Some(format!("give `{}` {}", stream.name(), remedies.join(", or ")))
}

//! How the lengths of a sequence's streams must relate, and what its own length is.

use framefeed_core::{Alignment, Error, ErrorKind};

use super::stream::Stream;

#[derive(Clone, Copy)]
pub(crate) struct Measure {
    /// The length that counts towards a batch's size.
    pub(crate) len: u32,
    /// The length to which broadcast and filled streams are stretched.
    pub(crate) frames: u32,
}

/// Why a sequence's lengths do not go together.
pub(crate) struct Misfit {
    /// The number of the stream at fault.
    pub(crate) stream: usize,
    /// Whether its length is off by a factor of two or more.
    pub(crate) is_far_off: bool,
    pub(crate) error: Error,
}

/// Labels are timed on the audio, and a front end has a few frames more or fewer than that is long.
/// Labels that end further off are of other audio, or in another unit.
const LABEL_SLACK_SECONDS: f64 = 0.5;

/// Gives labels with times the length of the computed stream that they are of.
fn end_labels(streams: &[Stream], lengths: &mut [u32]) -> Result<(), Misfit> {
    for (number, stream) in streams.iter().enumerate() {
        let Some((other, rate)) = stream.ends_with.zip(stream.stored.rate()) else { continue };
        let (len, frames) = (lengths[number], lengths[other]);
        if len <= frames && matches!(stream.stored.alignment, Alignment::Filled(_)) {
            continue;
        }
        if len == 0 || rate.seconds(len.abs_diff(frames).into()) > LABEL_SLACK_SECONDS {
            let expected = format!("{frames} as in `{}`, give or take half a second", streams[other].name());
            return Err(Misfit::new(streams, number, len, frames, &expected));
        }
        lengths[number] = frames;
    }
    Ok(())
}

impl Misfit {
    fn new(streams: &[Stream], stream: usize, len: u32, frames: u32, expected: &str) -> Self {
        let message = format!("`{}` has {len} frames, expected {expected}", streams[stream].name());
        let is_far_off = len / 2 >= frames || frames / 2 >= len;
        Self { stream, is_far_off, error: Error::new(ErrorKind::LengthMismatch, message) }
    }
}

impl Measure {
    /// From each stream's length after its steps. Labels that end with another stream get its length.
    pub(crate) fn new(streams: &[Stream], lengths: &mut [u32]) -> Result<Self, Misfit> {
        end_labels(streams, lengths)?;
        let lengths = &*lengths;
        let own = || streams.iter().zip(lengths).filter(|(stream, _)| !stream.options.broadcast);
        let (reference, &frames) = own()
            .find(|(stream, _)| stream.stored.alignment == Alignment::Frames)
            .or_else(|| own().max_by_key(|&(_, len)| len))
            .expect("the first stream is not broadcast");

        for (number, (stream, &len)) in streams.iter().zip(lengths).enumerate() {
            let expected = match stream.stored.alignment {
                _ if stream.options.broadcast => (len != 1).then(|| "1, since it is broadcast".to_owned()),
                Alignment::Frames if len != frames => Some(format!("{frames} as in `{}`", reference.name())),
                Alignment::Filled(_) if len > frames => {
                    Some(format!("at most {frames} as in `{}`", reference.name()))
                }
                _ => None,
            };
            if let Some(expected) = expected {
                return Err(Misfit::new(streams, number, len, frames, &expected));
            }
        }

        let mut measure = Self { len: 0, frames };
        let delivered =
            || streams.iter().zip(lengths).map(|(stream, &len)| (stream, measure.delivered(stream, len)));
        let defined = delivered().find(|(stream, _)| stream.output.defines_mb_size);
        measure.len = defined.or_else(|| delivered().max_by_key(|&(_, len)| len)).map_or(0, |(_, len)| len);
        if measure.len == 0 || frames == 0 {
            return Err(Misfit {
                stream: 0,
                is_far_off: false,
                error: Error::new(ErrorKind::Empty, "the sequence has no samples"),
            });
        }
        Ok(measure)
    }

    /// The samples that `stream` delivers, given the number that it stores.
    pub(crate) fn delivered(self, stream: &Stream, stored: u32) -> u32 {
        let stretched = stream.options.broadcast || matches!(stream.stored.alignment, Alignment::Filled(_));
        if stretched { self.frames } else { stored }
    }

    /// Why the sequence cannot be cut into frames or pieces, if its streams differ in length.
    pub(crate) fn raggedness(self, streams: &[Stream], lengths: &[u32]) -> Option<Error> {
        let (stream, len) =
            streams.iter().zip(lengths).find(|&(stream, &len)| self.delivered(stream, len) != self.len)?;
        let message = format!(
            "`{}` has {len} samples in a sequence of {}, but in frames and bptt mode all streams must be \
             equally long",
            stream.name(),
            self.len
        );
        Some(
            Error::new(ErrorKind::LengthMismatch, message)
                .note("labels without times need mode = \"sequences\""),
        )
    }
}

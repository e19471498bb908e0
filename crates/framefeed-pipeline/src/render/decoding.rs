//! Decodes what a crop needs of a sequence's audio, and draws again a crop that proves too quiet.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, RawSamples, Result, Samples};
use framefeed_dsp::loudness;

use super::address::Address;
use super::timing::Timing;
use crate::corpus::stream::CorpusStream;

/// The crops that are tried before the loudest of them is taken.
const TRIES: usize = 8;

pub(super) fn is_audio(samples: &RawSamples) -> bool {
    matches!(samples, RawSamples::Audio(_))
}

/// Tells what will be decoded of some streams, so that those which share their audio decode it once.
pub(super) fn announce(timing: &Timing<'_>, opened: &[RawSamples], streams: impl Iterator<Item = usize>) {
    for own in streams.filter(|&own| is_audio(&opened[own])) {
        opened[own].announce(timing.to_decode(own).unwrap_or(0..opened[own].len()));
    }
}

/// Decodes `range`, or else all of the audio, and holds the decoder to its word.
pub(super) fn decode(
    stream: &CorpusStream,
    audio: &RawSamples,
    range: Option<Range<u32>>,
) -> Result<Samples> {
    let range = range.unwrap_or(0..audio.len());
    let samples = audio.decode(range.clone())?;
    if samples.len() != range.len() {
        let message = format!("`{}` decoded {} samples of {range:?}", stream.name(), samples.len());
        return Err(Error::new(ErrorKind::LengthMismatch, message));
    }
    samples.check(&stream.read).map(|()| samples)
}

/// Moves each crop that is quieter than `least` LUFS. Of the streams that are cropped together, the first that is of
/// audio is listened to. The middle that validation takes stays.
pub(super) fn avoid_quiet_crops(
    address: Address<'_>,
    timing: &mut Timing<'_>,
    opened: &[RawSamples],
    least: f64,
) -> Result<()> {
    if !address.random_context().augments {
        return Ok(());
    }
    let streams = &address.corpus.streams;
    for (number, stream) in streams.iter().enumerate() {
        let in_step = || (0..streams.len()).filter(|&own| streams[own].timeline() == stream.timeline());
        let first = in_step().find(|&own| is_audio(&opened[own]) && timing.to_decode(own).is_some());
        let Some(rate) = stream.read.rate().filter(|_| first == Some(number)) else { continue };
        let (mut loudest, mut its_loudness) = (0, f64::NEG_INFINITY);
        for attempt in 0..TRIES {
            timing.draw_crop(address, number, true, attempt);
            announce(timing, opened, in_step());
            let decoded = decode(stream, &opened[number], timing.to_decode(number));
            let Samples::Dense(heard) = decoded.map_err(|error| address.located(error, number))? else {
                break;
            };
            let own = loudness(&heard.values(), rate.hertz().round() as u32, heard.dim());
            if own > its_loudness {
                (loudest, its_loudness) = (attempt, own);
            }
            if own >= least {
                break;
            }
        }
        timing.draw_crop(address, number, true, loudest);
    }
    Ok(())
}

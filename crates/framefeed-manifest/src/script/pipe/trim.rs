//! The times at which the commands of a pipe cut their audio.

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, quoted};
use framefeed_corpus::{Effect, TrimPoint};
use framefeed_io::files::parse_word;

fn no_time(word: &[u8]) -> Error {
    Error::config(format!("expected a time such as 1.5 or 0:01.5, found {}", quoted(word)))
}

/// The seconds of `[[hours:]minutes:]seconds`.
pub(super) fn seconds(word: &[u8]) -> Result<f64> {
    let is_plain = word.iter().all(|byte| b"0123456789.:".contains(byte));
    let add = |sum: f64, part| Some(60.0 * sum + parse_word::<f64>(part)?);
    word.splitn_str(3, ":").try_fold(0.0, add).filter(|_| is_plain).ok_or_else(|| no_time(word))
}

pub(super) fn samples(word: &[u8]) -> Result<u64> {
    parse_word(word)
        .ok_or_else(|| Error::config(format!("expected a number of samples, found {}", quoted(word))))
}

/// The same distance, counted back from the end.
pub(super) fn before_end(point: TrimPoint) -> TrimPoint {
    match point {
        TrimPoint::Seconds(seconds) => TrimPoint::SecondsLeft(seconds),
        TrimPoint::Samples(samples) => TrimPoint::SamplesLeft(samples),
        from_end => from_end,
    }
}

/// What one command keeps of its audio.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Trim {
    pub(super) start: Option<TrimPoint>,
    /// It counts in the audio as it was before the trim.
    pub(super) end: Option<TrimPoint>,
    /// It counts from `start`.
    pub(super) length: Option<TrimPoint>,
}

impl Trim {
    pub(super) fn effects(self) -> Result<impl Iterator<Item = Effect>> {
        if matches!(self.start, Some(TrimPoint::SecondsLeft(_) | TrimPoint::SamplesLeft(_)))
            && self.end.is_some()
        {
            return Err(Error::config("a trim that starts by the audio's end can only have a length"));
        }
        // As in FFmpeg, a length overrules an end.
        let end = self.end.filter(|_| self.length.is_none());
        Ok([end.map(Effect::EndAt), self.start.map(Effect::StartAt), self.length.map(Effect::EndAt)]
            .into_iter()
            .flatten())
    }
}

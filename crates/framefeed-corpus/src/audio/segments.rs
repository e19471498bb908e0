//! Kaldi's `segments`: lines of `utterance recording start end [channel]`, with times in seconds.

use std::ops::Range;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};

use super::route::Shape;
use super::{Clip, Declared, SLACK_SECONDS, Span};

/// A file that has been cut to a segment lasts as long as that, to within the smaller of this time and this share.
const CUT_WITHIN_SECONDS: f64 = 0.1;
const CUT_WITHIN_SHARE: f64 = 0.05;

/// A stretch of a recording.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    start: f64,
    /// `None` for the recording's end.
    end: Option<f64>,
    pub(super) channel: Option<usize>,
}

impl Segment {
    pub(super) const WHOLE: Self = Self { start: 0.0, end: None, channel: None };

    /// The recording's key and the stretch, from the words after the utterance's key.
    pub(super) fn parse<'a>(words: &[&'a [u8]]) -> Result<(&'a [u8], Self)> {
        let (&[recording, start, end] | &[recording, start, end, _]) = words else {
            let found = words.len() + 1;
            return Err(Error::malformed(format!(
                "found {found} words, expected `utterance recording start end [channel]`"
            )));
        };
        let channel = |word: &&[u8]| {
            let channel = word.to_str().ok().and_then(|text| text.parse().ok());
            channel.ok_or_else(|| {
                Error::malformed(format!("expected a channel, counted from 0, found {}", quoted(word)))
            })
        };
        let (start, end) = (seconds(start)?, Some(seconds(end)?).filter(|&end| end != -1.0));
        Ok((recording, Self::new(start, end, words.get(3).map(channel).transpose()?)?))
    }

    pub(super) fn new(start: f64, end: Option<f64>, channel: Option<usize>) -> Result<Self> {
        if start < 0.0 || end.is_some_and(|end| end <= start) {
            let message = format!(
                "the segment runs from {start} to {} s, expected 0 ≤ start < end",
                end.unwrap_or(-1.0)
            );
            return Err(Error::new(ErrorKind::Range, message));
        }
        Ok(Self { start, end, channel })
    }

    /// Its samples, each time rounded to the nearest as Kaldi does.
    pub(super) fn samples(self, audio: Shape) -> Result<Range<u64>> {
        let rate = f64::from(audio.rate);
        let (sample, duration) = (|seconds: f64| (seconds * rate + 0.5) as u64, audio.len as f64 / rate);
        if self.is_all_of(duration) {
            return Ok(0..audio.len);
        }
        let range = sample(self.start)..self.end.map_or(audio.len, sample).min(audio.len);
        if (self.start > 0.0 && range.start >= audio.len) || self.end > Some(duration + SLACK_SECONDS) {
            let (start, end) = (self.start, self.end.unwrap_or(-1.0));
            let message = format!(
                "the segment runs from {start} to {end} s, but the recording has only {duration:.3} s"
            );
            return Err(Error::new(ErrorKind::Range, message));
        }
        if range.is_empty() {
            return Err(Error::new(ErrorKind::Empty, "the utterance has no samples"));
        }
        Ok(range)
    }

    /// Whether a file of so many seconds is this segment already, and the times are those in its source.
    fn is_all_of(self, seconds: f64) -> bool {
        self.end.is_some_and(|end| {
            let apart = (end - self.start - seconds).abs();
            apart <= CUT_WITHIN_SECONDS.min(seconds * CUT_WITHIN_SHARE) && apart < end - seconds
        })
    }
}

impl Clip {
    /// The clip of a line of Kaldi's `segments`, given what follows its key. `recording` gives the whole of the
    /// recording with a key.
    pub fn of_segment(line: &[u8], recording: impl FnOnce(&[u8]) -> Result<Self>) -> Result<Self> {
        let words: Vec<_> = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
        let (key, Segment { start, end, channel }) = Segment::parse(&words)?;
        let whole = recording(key)?;
        let whole_end =
            if let Some(Declared::Seconds(seconds)) = whole.declared { Some(seconds) } else { None };
        let declared = end.or(whole_end).map(|end| Declared::Seconds(end - start));
        Ok(Self { span: Span::Between(start, end), channel, declared, ..whole })
    }
}

fn seconds(word: &[u8]) -> Result<f64> {
    let seconds =
        word.to_str().ok().and_then(|text| text.parse().ok()).filter(|seconds: &f64| seconds.is_finite());
    seconds.ok_or_else(|| {
        Error::malformed(format!(
            "expected seconds with a decimal point, such as 1.25, found {}",
            quoted(word)
        ))
    })
}

//! Which samples of a recording a manifest's times mean.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Result};

use super::header::AudioShape;

/// Times and durations are often rounded. As in Kaldi, they may be this far off.
pub(super) const SLACK_SECONDS: f64 = 0.5;
/// A file that has been cut to a segment lasts as long as that, to within the smaller of this time and this share.
const CUT_WITHIN_SECONDS: f64 = 0.1;
const CUT_WITHIN_SHARE: f64 = 0.05;
/// Rounding a length at each of a few changes of rate moves it by less than this.
const ROUNDING_SECONDS: f64 = 1e-3;

/// A stretch of a recording, after any change of its speed. Each tool turns seconds into samples by a rule of
/// its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ClipSpan {
    /// All of it.
    #[default]
    Whole,
    /// All of it, but for what rounding has added beyond this many seconds.
    WholeRounded(f64),
    /// All of it, unless it is over half a second longer than this many seconds. Then those are meant.
    WholeOrFirst(f64),
    /// From a start to an end in seconds, each rounded to the nearest sample, as in Kaldi.
    Between(f64, Option<f64>),
    /// A start and a duration in seconds, each rounded to the nearest sample, as in Lhotse.
    Rounded(f64, f64),
    /// A start and a duration in seconds, each rounded down, as in NeMo.
    Truncated(f64, f64),
    /// From a first sample to the one after the last, at the file's own rate.
    Samples(u64, Option<u64>),
}

impl ClipSpan {
    /// From a start to an end in seconds, or to the recording's end. It is an error unless they are in order.
    pub fn between(start: f64, end: Option<f64>) -> Result<Self> {
        if start < 0.0 || end.is_some_and(|end| end <= start) {
            let end = end.unwrap_or(-1.0);
            let message = format!("the segment runs from {start} to {end} s, expected 0 ≤ start < end");
            return Err(Error::new(ErrorKind::Range, message));
        }
        Ok(Self::Between(start, end))
    }

    /// All of the recording from its start on.
    pub(crate) fn without_end(self) -> Self {
        match self {
            Self::Whole | Self::WholeRounded(_) | Self::WholeOrFirst(_) => Self::Whole,
            Self::Between(start, _) | Self::Rounded(start, _) | Self::Truncated(start, _) => {
                Self::Between(start, None)
            }
            Self::Samples(first, _) => Self::Samples(first, None),
        }
    }

    /// Its samples in `audio`, whose file has `own_rate`.
    pub(super) fn samples(self, audio: AudioShape, own_rate: u32) -> Result<Range<u64>> {
        let rate = f64::from(audio.rate);
        let lasting = |start: f64, duration: f64, sample: &dyn Fn(f64) -> f64| {
            (sample(start) / rate, Some((sample(start) + sample(duration)) / rate))
        };
        let seconds = |sample: u64| sample as f64 / f64::from(own_rate);
        let beyond = |duration: f64| audio.len as f64 / rate - duration;
        let (start, end) = match self {
            Self::WholeRounded(duration) if beyond(duration).abs() <= ROUNDING_SECONDS => {
                return Self::Rounded(0.0, duration).samples(audio, own_rate);
            }
            Self::WholeOrFirst(duration) if beyond(duration) > SLACK_SECONDS => {
                return Self::Truncated(0.0, duration).samples(audio, own_rate);
            }
            Self::Whole | Self::WholeRounded(_) | Self::WholeOrFirst(_) => (0.0, None),
            Self::Between(start, end) => (start, end),
            Self::Rounded(start, duration) => {
                lasting(start, duration, &|time| nearest_sample(time, audio.rate))
            }
            Self::Truncated(start, duration) => lasting(start, duration, &|time| (time * rate).trunc()),
            Self::Samples(first, end) => (seconds(first), end.map(seconds)),
        };
        Self::between(start, end).and_then(|_| samples_between(start, end, audio))
    }
}

/// It makes a half that is stored as a little less a half again.
fn to_eight_decimals(value: f64) -> f64 {
    (value * 1e8).round() / 1e8
}

/// The sample at a time, as in Lhotse.
pub(super) fn nearest_sample(seconds: f64, rate: u32) -> f64 {
    to_eight_decimals(seconds * f64::from(rate)).round()
}

/// What becomes of so many samples in Lhotse when they are played `factor` times as fast.
pub(super) fn perturbed(samples: u64, factor: f64) -> u64 {
    let exact = to_eight_decimals(samples as f64 / factor);
    (if factor >= 1.0 { exact.round() } else { (exact - 0.5).ceil() }) as u64
}

/// Each time is rounded to the nearest sample, as in Kaldi.
fn samples_between(start: f64, end: Option<f64>, audio: AudioShape) -> Result<Range<u64>> {
    let rate = f64::from(audio.rate);
    let (sample, duration) = (|seconds: f64| (seconds * rate + 0.5) as u64, audio.len as f64 / rate);
    if end.is_some_and(|end| is_cut_already(start, end, duration)) {
        return Ok(0..audio.len);
    }
    let range = sample(start)..end.map_or(audio.len, sample).min(audio.len);
    if (start > 0.0 && range.start >= audio.len) || end > Some(duration + SLACK_SECONDS) {
        let end = end.unwrap_or(-1.0);
        let message =
            format!("the segment runs from {start} to {end} s, but the recording has only {duration:.3} s");
        return Err(Error::new(ErrorKind::Range, message));
    }
    if range.is_empty() {
        return Err(Error::new(ErrorKind::Empty, "the utterance has no samples"));
    }
    Ok(range)
}

/// Whether a file of so many seconds is this segment already, and the times are those in its source.
fn is_cut_already(start: f64, end: f64, seconds: f64) -> bool {
    let apart = (end - start - seconds).abs();
    apart <= CUT_WITHIN_SECONDS.min(seconds * CUT_WITHIN_SHARE) && apart < end - seconds
}

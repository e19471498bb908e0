//! From times to frames.

use framefeed_core::{Error, ErrorKind, Result, Segment, limits};
use serde::{Deserialize, Serialize};

use crate::structure::at_line;

/// What the numbers in front of a label count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TimeUnit {
    /// For each utterance: frames if, read as 100 ns, every segment would be under half a frame;
    /// otherwise 100 ns.
    #[default]
    Auto,
    /// HTK's units of 100 ns.
    #[serde(rename = "100ns")]
    HundredNanoseconds,
    /// Frames.
    Frames,
    /// Seconds.
    Seconds,
    /// Samples of the audio, as in TIMIT. It needs a [`sample_rate`](crate::MlfOptions::sample_rate).
    Samples,
}

/// Why an utterance's length in frames may be far off.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum LengthDoubt {
    GuessedFrames,
    GuessedHundredNanoseconds,
    MostDropped,
    NoDuration,
}

impl LengthDoubt {
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::GuessedFrames => {
                "its times were guessed to count frames: set time_unit, to \"seconds\" if they count those, or to \
                 \"samples\" with a sample_rate, which is 1000 for milliseconds"
            }
            Self::GuessedHundredNanoseconds => {
                "its times were guessed to count 100 ns: set time_unit, to \"100ns\" if they do, or to \"samples\" \
                 with a sample_rate, which is 1000 for milliseconds"
            }
            Self::NoDuration => "every label ends where it starts: `ignore_times` reads them as a transcript",
            Self::MostDropped => {
                "most of its labels are shorter than a frame in this time_unit, and were dropped: times in samples \
                 or milliseconds need time_unit = \"samples\" with a sample_rate"
            }
        }
    }
}

/// Stands for a name that has no class. It matters only if the label covers a frame.
pub(crate) const UNKNOWN: u32 = u32::MAX;

/// A label with times, as written.
#[derive(Clone, Copy)]
pub(crate) struct Timed {
    pub(crate) start: f64,
    pub(crate) end: f64,
    pub(crate) class: u32,
    pub(crate) line: u32,
}

impl TimeUnit {
    /// The unit of one utterance: never `Auto`. `None` if it has no length in any.
    pub(crate) fn of(self, labels: &[Timed], period: f64) -> Result<Option<Self>> {
        if self != Self::Auto {
            return Ok(Some(self));
        }
        if labels.iter().any(|label| label.end - label.start >= period / 2.0) {
            return Ok(Some(Self::HundredNanoseconds));
        }
        if let Some(label) = labels.iter().find(|label| (label.end - label.end.round()).abs() > 0.01) {
            let message = format!(
                "the time {} is too small for units of 100 ns and no whole number of frames",
                label.end
            );
            let error =
                Error::new(ErrorKind::Ambiguous, message).note("set time_unit, perhaps to \"seconds\"");
            return Err(at_line(error, label.line.into()));
        }
        Ok(labels.iter().any(|label| label.end > label.start).then_some(Self::Frames))
    }

    /// The length of a frame of `period` in this unit.
    pub(crate) fn frame_length(self, period: f64, sample_rate: u32) -> f64 {
        match self {
            Self::Frames => 1.0,
            Self::Seconds => period / 1e7,
            Self::Samples => period * f64::from(sample_rate) / 1e7,
            Self::HundredNanoseconds | Self::Auto => period,
        }
    }
}

/// Rounds `labels` to the nearest frames, and appends those that keep a frame to `segments`.
///
/// Returns how many have a duration but keep no frame. A gap gets the class `fill`. `unknown` gives the error for the label on a line that has no class.
pub(crate) fn to_segments(
    labels: &[Timed],
    frame_length: f64,
    fill: Option<u32>,
    unknown: impl Fn(u32) -> Error,
    segments: &mut Vec<Segment>,
) -> Result<usize> {
    let frame = |time: f64| (time / frame_length + 0.5) as u32;
    let (mut covered, mut covered_time, mut dropped) = (0, 0.0, 0);
    for label in labels {
        let fault = |error: Error| Err(at_line(error, label.line.into()));
        let end = frame(label.end);
        if !(0.0 <= label.start && label.start <= label.end) {
            let (start, end) = (label.start, label.end);
            return fault(Error::malformed(format!(
                "the label runs from {start} to {end}, expected 0 ≤ start ≤ end"
            )));
        }
        if end as usize > limits::MAX_SEQUENCE {
            let message = format!(
                "the label ends at {:e}, past the limit of {} frames",
                label.end,
                limits::MAX_SEQUENCE
            );
            return fault(Error::new(ErrorKind::Limit, message));
        }
        let start = if label.start == covered_time { covered } else { frame(label.start) };
        if start == end {
            dropped += usize::from(label.start < label.end);
            continue;
        }
        if start < covered {
            let message = format!(
                "the label starts at frame {start}, expected {covered}, where the one before it ends"
            );
            return fault(Error::malformed(message));
        }
        if start > covered {
            let Some(class) = fill else {
                let message = format!("no label covers frames {covered} to {}, before this one", start - 1);
                return fault(
                    Error::new(ErrorKind::LengthMismatch, message).note("`fill` names a label for gaps"),
                );
            };
            segments.push(Segment { end: start, class });
        }
        if label.class == UNKNOWN {
            return fault(unknown(label.line));
        }
        segments.push(Segment { end, class: label.class });
        (covered, covered_time) = (end, label.end);
    }
    Ok(dropped)
}

//! A stretch of time with what is known of it, such as who speaks and what they say.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, quoted};

/// A stretch of an example or of a recording, with named fields. Supervisions may overlap.
///
/// ```
/// # use framefeed_core::Supervision;
/// let turn = Supervision::new(0.5, 2.0).with("speaker", "ann").with("text", "hello");
/// assert_eq!((turn.speaker(), turn.text(), turn.field("language")), (Some("ann"), Some("hello"), None));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Supervision {
    /// The second at which it starts.
    pub start: f64,
    /// The second at which it ends.
    pub end: f64,
    /// The name and the value of each field.
    pub fields: Vec<(String, String)>,
    /// Its parts by their kind, such as `word`. Each has its symbol as its `text`, and counts the same seconds.
    pub alignment: Vec<(String, Vec<Supervision>)>,
}

impl Supervision {
    /// Times are often rounded. As in Kaldi, a supervision may reach this far past its recording.
    pub const SLACK_SECONDS: f64 = 0.5;

    /// One that stands out of an utterance by more than this is a neighbour's, whose words the audio may lack.
    pub const OVERHANG_SECONDS: f64 = 0.1;

    /// A stretch without fields.
    pub fn new(start: f64, end: f64) -> Self {
        Self { start, end, ..Self::default() }
    }

    /// Sets a field, in place of any of that name.
    pub fn with(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.fields.retain(|(other, _)| *other != name);
        self.fields.push((name, value.into()));
        self
    }

    /// The value of the field called `name`.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    /// The field `text`.
    pub fn text(&self) -> Option<&str> {
        self.field("text")
    }

    /// The field `speaker`.
    pub fn speaker(&self) -> Option<&str> {
        self.field("speaker")
    }

    /// The words of its alignment. There are none unless its corpus tells their times.
    pub fn words(&self) -> &[Self] {
        self.alignment.iter().find(|(kind, _)| kind == "word").map_or(&[], |(_, words)| words)
    }

    /// It and its alignment, so many seconds later.
    pub fn shifted(self, seconds: f64) -> Self {
        self.retimed(&|second| second + seconds)
    }

    pub(crate) fn retimed(mut self, new_time: &impl Fn(f64) -> f64) -> Self {
        (self.start, self.end) = (new_time(self.start), new_time(self.end));
        for part in self.alignment.iter_mut().flat_map(|(_, parts)| parts) {
            *part = std::mem::take(part).retimed(new_time);
        }
        self
    }

    /// Whether some of it lies in a stretch of time. One that only touches the stretch does not.
    pub fn is_heard_in(&self, stretch: Range<f64>) -> bool {
        // Rounding must not leave a sliver.
        const SLIVER: f64 = 1e-9;
        self.start < stretch.end - SLIVER
            && (self.end > stretch.start + SLIVER || self.start > stretch.start - SLIVER)
    }

    /// Whether it stands out of an utterance of so many seconds by more than [the overhang](Self::OVERHANG_SECONDS).
    pub fn stands_out_of(&self, seconds: f64) -> bool {
        let overhang = Self::OVERHANG_SECONDS;
        self.end.is_finite() && (self.start < -overhang || self.end > seconds + overhang)
    }

    /// Its speaker and its times, for messages.
    pub fn described(&self) -> String {
        let speaker = self.speaker().map(|own| format!(" of {}", quoted(own.as_bytes()))).unwrap_or_default();
        let [start, end] = [self.start, self.end].map(|second| (second * 1e6).round() / 1e6);
        format!("the supervision{speaker} from {start} to {end} s")
    }

    /// Fails if it lies outside its `recording`, or stands out of that by more than [the slack](Self::SLACK_SECONDS).
    pub fn check_within(&self, recording: Range<f64>) -> Result<()> {
        let (Range { start, end }, slack) = (recording, Self::SLACK_SECONDS);
        if self.start >= start - slack && self.end <= end + slack && self.is_heard_in(start..end) {
            return Ok(());
        }
        let length = if end.is_finite() { format!(" of {:.3} s", end - start) } else { String::new() };
        Err(Error::new(ErrorKind::Range, format!("{} is outside its recording{length}", self.described())))
    }

    /// Refuses times that are not finite, and an end before the start.
    pub fn validate(&self) -> Result<()> {
        let &Self { start, end, .. } = self;
        if start.is_finite() && end.is_finite() && start <= end {
            return Ok(());
        }
        let message = format!("a supervision runs from {start} s to {end} s, expected finite times in order");
        Err(Error::new(ErrorKind::Range, message))
    }
}

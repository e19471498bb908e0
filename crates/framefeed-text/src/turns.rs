//! What a file of timed text tells of a recording.

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Result, Supervision};

/// One supervision, as its file has it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Turn {
    /// Its times and its fields.
    pub supervision: Supervision,
    /// Its channel as written, or nothing.
    pub channel: String,
    /// Whether it is no speech, but a stretch that does not count.
    pub is_excluded: bool,
    /// The line on which it is written, for messages.
    pub line: u64,
}

impl Turn {
    pub(crate) fn new(supervision: Supervision, line: u64) -> Self {
        Self { supervision, channel: String::new(), is_excluded: false, line }
    }

    pub(crate) fn on_channel(self, channel: &[u8]) -> Self {
        Self { channel: String::from_utf8_lossy(channel).into(), ..self }
    }
}

/// All that one file has for one recording.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TimedRecording {
    /// What the file calls it, or nothing.
    pub name: Vec<u8>,
    /// The line that first names it, or 0.
    pub line: u64,
    /// Its turns, in the file's order.
    pub turns: Vec<Turn>,
    /// The first of its lines that cannot be read. The turns are then incomplete.
    pub fault: Option<Error>,
}

/// A supervision without fields. It is an error if it ends before it starts.
pub(crate) fn stretch(start: f64, end: f64) -> Result<Supervision> {
    if end < start || !end.is_finite() {
        let message = format!("the stretch starts at {start} s and ends at {end} s, expected a later end");
        return Err(Error::new(ErrorKind::Range, message));
    }
    Ok(Supervision::new(start, end))
}

/// The end of what starts at `start`, without the error that adding two decimals leaves.
pub(crate) fn end_of(start: f64, duration: f64) -> f64 {
    ((start + duration) * 1e9).round() / 1e9
}

/// A text with one space between its words. It is an error unless it is UTF-8.
pub(crate) fn spaced(text: &[u8]) -> Result<String> {
    Ok(Value::string(text).text()?.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Whether this is what an aligner writes where no one speaks.
pub(crate) fn is_silence(label: &[u8]) -> bool {
    const MARKS: [&str; 10] = ["", "<eps>", "<sil>", "<SIL>", "sil", "SIL", "!SIL", "sp", "<b>", "<p:>"];
    MARKS.iter().any(|mark| mark.as_bytes() == label)
}

//! What the formats of timed text have in common.

use std::borrow::Cow;

use framefeed_core::{Error, Result, quoted};
use framefeed_io::files::parse_word;

/// A stretch of an utterance, and its label.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Interval<'a> {
    /// Its start, in seconds.
    pub start: f64,
    /// Its end, in seconds.
    pub end: f64,
    /// Empty if the stretch has no label.
    pub name: Cow<'a, [u8]>,
    /// The line on which it is written, for messages.
    pub line: u64,
}

impl<'a> Interval<'a> {
    /// A stretch from `start` to `end`.
    pub fn new(start: f64, end: f64, name: impl Into<Cow<'a, [u8]>>, line: u64) -> Self {
        Self { start, end, name: name.into(), line }
    }
}

pub(crate) fn seconds(word: &[u8]) -> Result<f64> {
    parse_word::<f64>(word).filter(|seconds| seconds.is_finite()).ok_or_else(|| {
        let error = Error::malformed(format!("found {}, expected a time in seconds", quoted(word)));
        if word.contains(&b',') { error.note("write a decimal point, not a comma") } else { error }
    })
}

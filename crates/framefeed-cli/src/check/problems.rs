//! Groups problems by their cause.

use std::collections::{BTreeMap, HashSet};

use framefeed::{Error, ErrorKind, Place};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct ProblemGroup {
    pub(super) cause: ErrorKind,
    pub(super) count: usize,
    pub(super) examples: Vec<ProblemExample>,
}

#[derive(Serialize)]
pub(super) struct ProblemExample {
    key: Option<String>,
    file: Option<String>,
    line: Option<u64>,
    offset: Option<u64>,
    message: String,
    /// All of the above in one line.
    #[serde(skip)]
    pub(super) text: String,
}

impl ProblemExample {
    fn new(error: &Error) -> Self {
        let place = error.location().map(|location| location.place);
        Self {
            key: error.key().map(ToString::to_string),
            file: error.location().map(|location| location.path.display().to_string()),
            line: if let Some(Place::Line(line)) = place { Some(line) } else { None },
            offset: if let Some(Place::Offset(offset)) = place { Some(offset) } else { None },
            message: error.message().into(),
            text: error.to_string(),
        }
    }
}

/// Whether a warning of the reader's means that data is lost, rather than only that it looks odd.
pub(super) fn is_problem(warning: &Error) -> bool {
    use ErrorKind::*;
    matches!(warning.kind(), RepeatedKey | Truncated | Empty | LengthMismatch | Malformed)
}

pub(super) fn grouped(errors: &[Error], examples: usize) -> Vec<ProblemGroup> {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    errors.iter().for_each(|error| by_cause.entry(error.kind()).or_default().push(error));
    let group = |(cause, errors): (ErrorKind, Vec<&Error>)| {
        // Unlike messages come first, so that one common fault does not hide a rare one.
        let mut seen = HashSet::new();
        let (unlike, alike): (Vec<&Error>, Vec<_>) =
            errors.iter().partition(|error| seen.insert(error.message()));
        let examples = unlike.into_iter().chain(alike).take(examples).map(ProblemExample::new).collect();
        ProblemGroup { cause, count: errors.len(), examples }
    };
    by_cause.into_iter().map(group).collect()
}

pub(super) fn heading(cause: ErrorKind) -> &'static str {
    match cause {
        ErrorKind::Io => "Files that cannot be read",
        ErrorKind::Truncated => "Cut files",
        ErrorKind::Malformed => "Malformed data",
        ErrorKind::WrongKind => "Data of the wrong kind",
        ErrorKind::Checksum => "Bad checksums",
        ErrorKind::Range => "Bad ranges",
        ErrorKind::Dimension => "Wrong dimensions",
        ErrorKind::UnknownLabel => "Unknown states",
        ErrorKind::LengthMismatch => "Length mismatches",
        ErrorKind::MissingKey => "Missing keys",
        ErrorKind::RepeatedKey => "Repeated keys",
        ErrorKind::Empty => "Empty data",
        ErrorKind::NotFinite => "NaN or infinite values",
        ErrorKind::Ambiguous => "Ambiguous data",
        ErrorKind::Limit => "Data past a limit",
        ErrorKind::Unavailable => "Stores that did not answer",
        _ => "Other causes",
    }
}

//! The one error type, which names the file, the place and the key.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::BStr;
use serde::{Deserialize, Serialize};

use crate::shown::{as_message, quoted};

/// The result of anything in framefeed that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The cause of an [`Error`], for grouping problems and choosing what to do about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, or a call, that makes no sense.
    Config,
    /// A file cannot be opened, read or written.
    Io,
    /// A file ends before its contents do.
    Truncated,
    /// A file breaks the rules of its format.
    Malformed,
    /// A file holds something else than was asked for, such as audio in place of features.
    WrongKind,
    /// A checksum does not match.
    Checksum,
    /// A range of frames is malformed or lies outside its file.
    Range,
    /// A dimension is not the stream's, or an index lies beyond it.
    Dimension,
    /// A label is not in the state list.
    UnknownLabel,
    /// Streams that must be equally long are not.
    LengthMismatch,
    /// A key is missing from a joined stream.
    MissingKey,
    /// A key occurs more than once.
    RepeatedKey,
    /// A sequence, or a whole corpus, has no samples.
    Empty,
    /// A value is NaN or infinite.
    NotFinite,
    /// Input can be read in more than one way.
    Ambiguous,
    /// Input is past one of the [`limits`](crate::limits), or memory has run out.
    Limit,
    /// A saved state does not belong to this corpus and these options.
    State,
    /// A worker thread panicked.
    Panic,
    /// A user's own deserializer or transform failed; see [`std::error::Error::source`].
    External,
    /// A GPU or its driver is missing, is out of memory, or has failed.
    Device,
    /// An object store does not answer, or refuses. It says nothing about the data, so it never costs a sequence.
    Unavailable,
}

/// Where in a file something stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Place {
    /// The file as a whole.
    File,
    /// A line, counted from 1.
    Line(u64),
    /// A byte offset.
    Offset(u64),
}

/// A file and a place in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// The file; empty if the error comes from bytes in memory.
    #[serde(with = "crate::saving::path_as_bytes")]
    pub path: PathBuf,
    /// The place in it.
    pub place: Place,
}

impl Location {
    /// A place in the file at `path`.
    pub fn new(path: impl AsRef<Path>, place: Place) -> Self {
        Self { path: crate::urls::shown(path.as_ref()), place }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&as_message(&self.path.to_string_lossy().replace('\n', "\\n")))?;
        let comma = if self.path.as_os_str().is_empty() { "" } else { ", " };
        match self.place {
            Place::File => Ok(()),
            Place::Line(line) => write!(f, "{comma}line {line}"),
            Place::Offset(offset) => write!(f, "{comma}offset {offset}"),
        }
    }
}

/// What went wrong, where, and for which key.
///
/// Context is added on the way up, and the innermost wins: `in_file` on an error that already
/// names a file changes nothing. A message is always short and [printable](crate::printable).
#[derive(Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Serialize, Deserialize)]
struct Details {
    #[serde(serialize_with = "lasting_kind")]
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    key: Option<Vec<u8>>,
    shortfall: Option<(usize, usize)>,
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    #[serde(skip)]
    is_skippable: bool,
    #[serde(skip)]
    is_fatal: bool,
}

/// An outage passes, so a scan that met one must not be cached.
fn lasting_kind<S: serde::Serializer>(kind: &ErrorKind, serializer: S) -> Result<S::Ok, S::Error> {
    if *kind == ErrorKind::Unavailable {
        crate::saving::note_outage();
    }
    kind.serialize(serializer)
}

impl Error {
    /// An error whose message says what was found and what was expected.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = as_message(&message.into());
        Self(Box::new(Details {
            kind,
            message,
            location: None,
            key: None,
            shortfall: None,
            source: None,
            is_skippable: false,
            is_fatal: kind == ErrorKind::Unavailable,
        }))
    }

    /// An [`ErrorKind::Config`] error.
    pub fn config(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// An [`ErrorKind::Malformed`] error.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    /// Wraps an error from a user's own code, which stays available as the `source`.
    pub fn external(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let source = source.into();
        let mut error = Self::new(ErrorKind::External, source.to_string());
        error.0.source = Some(source.into());
        error
    }

    /// Runs `work`, and turns a panic of it into an error.
    pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
            Err(Self::new(ErrorKind::Panic, format!("a worker panicked: {text}")))
        })
    }

    /// Names the file and the place in it.
    pub fn at(mut self, location: impl Into<Option<Location>>) -> Self {
        match (&mut self.0.location, location.into()) {
            (Some(known), Some(outer)) if known.path.as_os_str().is_empty() => known.path = outer.path,
            (Some(_), _) => {}
            (unknown, outer) => *unknown = outer,
        }
        self
    }

    /// Names the place, for a parser that sees only bytes. Its caller names the file.
    pub fn at_place(self, place: Place) -> Self {
        self.at(Location::new("", place))
    }

    /// Counts `lines` more before the error's line, for a text that was parsed in parts.
    pub fn shift_line(mut self, lines: u64) -> Self {
        if let Some(Location { place: Place::Line(line), .. }) = &mut self.0.location {
            *line += lines;
        }
        self
    }

    /// Names the file.
    pub fn in_file(self, path: impl AsRef<Path>) -> Self {
        self.at(Location::new(path, Place::File))
    }

    /// Names the file and the line, counted from 1.
    pub fn at_line(self, path: impl AsRef<Path>, line: u64) -> Self {
        self.at(Location::new(path, Place::Line(line)))
    }

    /// Names the file and the byte offset.
    pub fn at_offset(self, path: impl AsRef<Path>, offset: u64) -> Self {
        self.at(Location::new(path, Place::Offset(offset)))
    }

    /// Names the sequence.
    pub fn for_key(mut self, key: &[u8]) -> Self {
        self.0.key.get_or_insert_with(|| key.to_owned());
        self
    }

    /// Names the sequence, in place of any key that the error has.
    pub fn with_key(mut self, key: &[u8]) -> Self {
        self.0.key = Some(key.to_owned());
        self
    }

    /// Puts `context` before the message, such as the name of a stream.
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.message = as_message(&format!("{context}: {}", self.0.message));
        self
    }

    /// Adds a remark after the message, such as how to mend the fault.
    pub fn note(mut self, note: impl fmt::Display) -> Self {
        self.0.message = as_message(&format!("{} ({note})", self.0.message));
        self
    }

    /// Changes the cause, as when a value past a limit came from the config. An outage stays one.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        if self.0.kind != ErrorKind::Unavailable {
            self.0.kind = kind;
        }
        self
    }

    /// Marks a fault in one sequence's own data, such as audio that cannot be decoded. If it comes from a
    /// step, or from a deserializer that decodes, a reader leaves the
    /// sequence out of its batch and goes on.
    pub fn skippable(mut self) -> Self {
        self.0.is_skippable = !self.0.is_fatal;
        self
    }

    /// Marks a fault that is not one sequence's own, such as an archive that has changed. It can no longer become
    /// [`skippable`](Self::skippable).
    pub fn fatal(mut self) -> Self {
        (self.0.is_fatal, self.0.is_skippable) = (true, false);
        self
    }

    /// Marks a warning of `missing` sequences, out of the `all` of their corpus, that the index cannot list.
    /// They count towards the share that a corpus may lose.
    pub fn with_shortfall(mut self, missing: usize, all: usize) -> Self {
        self.0.shortfall = Some((missing, all));
        self
    }

    /// The two numbers of [`with_shortfall`](Self::with_shortfall).
    pub fn shortfall(&self) -> Option<(usize, usize)> {
        self.0.shortfall
    }

    /// Whether the error was marked as [`skippable`](Self::skippable).
    pub fn is_skippable(&self) -> bool {
        self.0.is_skippable
    }

    /// Whether the error was marked as [`fatal`](Self::fatal), or is of a store that is unavailable.
    pub fn is_fatal(&self) -> bool {
        self.0.is_fatal
    }

    /// The cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message, without the location and the key.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The file and the place in it, if the error has one.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The key of the sequence, if the error concerns one.
    pub fn key(&self) -> Option<&BStr> {
        self.0.key.as_deref().map(BStr::new)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{location}: ")?;
        }
        if let Some(key) = self.key() {
            write!(f, "key {}: ", quoted(key))?;
        }
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(ErrorKind::Io, error.to_string()))
    }
}

//! The errors that every format reports in the same words.

use std::fmt::Display;

use framefeed_core::{Error, ErrorKind, Place};

pub(crate) fn malformed(offset: u64, message: impl Into<String>) -> Error {
    Error::malformed(message).at_place(Place::Offset(offset))
}

/// The file ends at `place`, such as "inside a FLAC frame".
pub(crate) fn cut(offset: u64, place: impl Display) -> Error {
    Error::new(ErrorKind::Truncated, format!("the file ends {place}")).at_place(Place::Offset(offset))
}

pub(crate) fn wrong_checksum(offset: u64, part: &str) -> Error {
    Error::new(ErrorKind::Checksum, format!("the {part} is damaged: its checksum does not match"))
        .at_place(Place::Offset(offset))
}

/// A header's count of `things` is not what the file holds.
pub(crate) fn false_length(offset: u64, things: &str, declared: u64, found: u64) -> Error {
    if found < declared {
        return cut(offset, format_args!("after {found} of the {declared} {things} that it declares"));
    }
    malformed(offset, format!("the file declares {declared} {things}, but holds more"))
}

pub(crate) fn unsupported(what: impl Display) -> Error {
    Error::new(ErrorKind::WrongKind, format!("{what} is not supported"))
        .note("convert the file to FLAC or WAV")
}

pub(crate) fn no_samples() -> Error {
    Error::new(ErrorKind::Empty, "the recording has no samples")
}

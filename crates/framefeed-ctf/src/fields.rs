//! Messages about fields, the names that streams have in a file.

use framefeed_core::{Error, ErrorKind, quoted};

/// The file has no field called `wanted`, but those in `present`.
pub(crate) fn unknown<'a>(wanted: &str, present: impl Iterator<Item = &'a [u8]>) -> Error {
    const SHOWN: usize = 20;
    let present: Vec<_> = present.take(SHOWN).map(quoted).collect();
    Error::config(format!("the file has no field {wanted:?}; it has {}", present.join(", ")))
        .note("`field` gives a stream's name in the file")
}

/// A sequence has no sample of a field that is read.
pub(crate) fn absent(field: &str) -> Error {
    Error::new(
        ErrorKind::Empty,
        format!("the sequence has no sample of the field {field:?}, expected at least 1"),
    )
}

/// An index of a sparse sample is too large.
pub(crate) fn beyond(index: impl std::fmt::Display, dim: usize) -> Error {
    Error::new(
        ErrorKind::Dimension,
        format!("found the index {index}, expected one from 0 and below dim = {dim}"),
    )
}

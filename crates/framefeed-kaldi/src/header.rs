//! What an object is and how far it reaches.

use std::fmt;

use framefeed_core::{Error, ErrorKind, Result, limits};
use serde::{Deserialize, Serialize};

/// What starts a binary object.
pub(crate) const BINARY: &[u8] = b"\0B";
/// An integer is its size, 4, and then its bytes.
pub(crate) const INTEGER_SIZE: usize = 5;
/// No binary header is longer.
pub(crate) const MAX_HEADER: usize = 32;

/// The shape of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// Rows of floats, such as features.
    Matrix,
    /// One row of floats, such as an i-vector.
    Vector,
    /// One integer a frame, such as an alignment.
    Integers,
}

/// How an object's values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Encoding {
    /// The values are written as decimals.
    Text,
    /// `FM` or `FV`.
    F32,
    /// `DM` or `DV`.
    F64,
    /// Five bytes for each integer.
    I32,
    /// `CM`: one byte a value, placed between its column's percentiles.
    Percentiles,
    /// `CM2`: two bytes a value, spread evenly over the matrix's range.
    TwoBytes,
    /// `CM3`: one byte a value, spread evenly over the matrix's range.
    OneByte,
}

/// The form and the size of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// Its shape.
    pub kind: Kind,
    /// How its values are stored.
    pub encoding: Encoding,
    /// Its rows: 1 for a vector, and one for each integer.
    pub rows: u32,
    /// The values in a row.
    pub columns: u32,
    /// The bytes that it takes.
    pub size: u64,
    /// Where its values start; in a compressed matrix, the minimum and the range lie before that.
    pub(crate) values: u64,
}

impl Header {
    /// A header with no size yet, unless its shape is past the limits.
    pub(crate) fn new(kind: Kind, encoding: Encoding, rows: u64, columns: u64) -> Result<Self> {
        limits::check("the number of columns", columns, limits::MAX_DENSE_DIM as u64)?;
        let rows = limits::sequence_length(rows)?;
        Ok(Self { kind, encoding, rows, columns: columns as u32, size: 0, values: 0 })
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.rows == 0 || self.columns == 0
    }

    /// The error for an object that is not what the caller needs.
    pub(crate) fn wrong_kind(&self, expected: &str) -> Error {
        Error::new(ErrorKind::WrongKind, format!("found {self}, expected {expected}"))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, columns, .. } = self;
        let encoding = match self.encoding {
            Encoding::Text => "text",
            Encoding::I32 => "binary",
            Encoding::F32 => "float",
            Encoding::F64 => "double",
            Encoding::Percentiles => "compressed (CM)",
            Encoding::TwoBytes => "compressed (CM2)",
            Encoding::OneByte => "compressed (CM3)",
        };
        match self.kind {
            Kind::Matrix => write!(f, "a {encoding} matrix of {rows} × {columns}"),
            Kind::Vector => write!(f, "a {encoding} vector of {columns} values"),
            Kind::Integers => write!(f, "a {encoding} list of {rows} integers"),
        }
    }
}

pub(crate) fn posteriors() -> Error {
    Error::new(ErrorKind::WrongKind, "found posteriors, expected a matrix, a vector or an alignment")
        .note("Kaldi's post-to-feats turns them into matrices")
}

pub(crate) fn pairs() -> Error {
    Error::new(
        ErrorKind::WrongKind,
        "found pairs of integers, such as phones with their lengths, expected one id a frame",
    )
    .note("run Kaldi's ali-to-phones with --per-frame in place of --write-lengths")
}

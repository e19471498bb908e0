//! Why a packet or a header cannot be decoded.

use std::fmt;

/// What is wrong with a packet or a header. The container adds the file and the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It breaks the codec's rules in this way.
    Damaged(&'static str),
    /// It uses this feature, which is not read.
    Unsupported(&'static str),
    /// It asks for too much memory.
    TooLarge {
        /// What it has too many of.
        what: &'static str,
        /// How many it has.
        count: u64,
        /// How many it may have.
        limit: u64,
    },
}

/// Fails with this damage unless the condition `holds`.
#[inline]
pub(crate) fn require(holds: bool, damage: &'static str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::Damaged(damage)) }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damaged(text) | Self::Unsupported(text) => formatter.write_str(text),
            Self::TooLarge { what, count, limit } => write!(formatter, "{what} is {count}, above {limit}"),
        }
    }
}

impl std::error::Error for Fault {}

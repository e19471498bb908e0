//! Why a packet or a header cannot be decoded.

use std::fmt;

/// What is wrong with a packet or a header. The container adds the file and the offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It breaks the codec's rules in this way.
    Damaged(&'static str),
    /// It uses this feature, which is not read.
    Unsupported(&'static str),
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Damaged(text) | Self::Unsupported(text)) = self;
        formatter.write_str(text)
    }
}

impl std::error::Error for Fault {}

//! What a model may not have.

use std::fmt::Display;

use framefeed_core::{Error, ErrorKind};

/// Protocol buffers, which both formats use, end at 2 GiB.
pub const MAX_FILE: u64 = i32::MAX as u64;
/// Operations in a CNTK model. Its blocks are expanded, so a small file could otherwise ask for millions.
pub const MAX_OPERATIONS: u64 = 4096;
/// Values in all the tensors that a model computes from its constants.
pub const MAX_COMPUTED: u64 = 1 << 28;

/// The error for a sound model that uses something which is missing here.
pub fn unsupported(what: impl Display) -> Error {
    Error::new(ErrorKind::WrongKind, format!("{what} is not supported"))
}

//! The crate's error.

use std::fmt;

use crate::MAX_RATE;

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Options that make no sense, or audio that is too short for them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    message: String,
    line: Option<u64>,
}

impl Error {
    pub(crate) fn new(message: String) -> Self {
        Self { message, line: None }
    }

    pub(crate) fn at_line(self, line: u64) -> Self {
        Self { line: Some(line), ..self }
    }

    /// The line of a Kaldi conf that is at fault, counted from 1. The message does not repeat it.
    pub fn line(&self) -> Option<u64> {
        self.line
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Returns an error with this message.
macro_rules! refuse {
    ($($message:tt)+) => {
        return Err($crate::Error::new(format!($($message)+)))
    };
}
pub(crate) use refuse;

pub(crate) fn check_rate(rate: u32) -> Result<()> {
    if !(1..=MAX_RATE).contains(&rate) {
        refuse!("the sample rate is {rate} Hz; expected 1 to {MAX_RATE}");
    }
    Ok(())
}

//! From exceptions to errors, so that a user's can pass through the pipeline.

use std::fmt;

use framefeed::{Error, Result};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::interpreter::Held;

/// An exception on its way through Rust.
pub struct WrappedException {
    pub exception: Held<PyBaseException>,
    text: String,
}

impl fmt::Display for WrappedException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for WrappedException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for WrappedException {}

pub trait WrapException<T> {
    /// Turns an exception into an error that `Raise::raise` turns back.
    fn wrap_exception(self, py: Python<'_>) -> Result<T>;
}

impl<T> WrapException<T> for PyResult<T> {
    fn wrap_exception(self, py: Python<'_>) -> Result<T> {
        self.map_err(|exception| {
            let text = exception.to_string();
            Error::external(WrappedException {
                exception: Held::new(exception.into_value(py).into_bound(py)),
                text,
            })
        })
    }
}

pub fn closed() -> Error {
    Error::config("the reader is closed")
}

/// The name of an object's class, for a message.
pub fn class_of(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "an object".into(), |name| name.to_string())
}

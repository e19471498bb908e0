//! From errors to exceptions, and a user's exception through the pipeline and back.

use std::fmt;

use framefeed::{Error, ErrorKind, Place, Result};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use crate::batch::key_text;
use crate::callback::Raised;
use crate::interpreter::Held;

/// An exception on its way through Rust.
struct WrappedException {
    exception: Held<PyBaseException>,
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
    /// Turns an exception into an error that [`Raise::raise`] turns back.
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

pub trait Raise<T> {
    /// Gives the exception that caused the error, or else one of framefeed's.
    fn raise(self, py: Python<'_>) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    fn raise(self, py: Python<'_>) -> PyResult<T> {
        self.map_err(|error| {
            let cause = std::error::Error::source(&error).and_then(|source| {
                match source.downcast_ref::<WrappedException>() {
                    Some(wrapped) => Some(wrapped.exception.bind(py).clone().into_any()),
                    None => source.downcast_ref::<Raised>()?.exception(py),
                }
            });
            cause.map_or_else(|| exception(py, &error), Ok).map_or_else(|failure| failure, PyErr::from_value)
        })
    }
}

pub fn closed() -> Error {
    Error::config("the reader is closed")
}

/// The instance of `framefeed.Error` that stands for `error`.
pub fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class = match error.kind() {
        ErrorKind::Config => "ConfigError",
        ErrorKind::Io => "FileError",
        ErrorKind::Device => "DeviceError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::State => "StateError",
        ErrorKind::Panic | ErrorKind::External => "Error",
        _ => "DataError",
    };
    let exception = py.import("framefeed._errors")?.call_method1(class, (error.to_string(),))?;
    exception.setattr("kind", serde_json::json!(error.kind()).as_str())?;
    exception.setattr("key", error.key().map(|key| key_text(py, key)).transpose()?)?;
    if let Some(location) = error.location() {
        exception.setattr("path", Some(location.path.as_os_str()).filter(|path| !path.is_empty()))?;
        match location.place {
            Place::Line(line) => exception.setattr("line", line)?,
            Place::Offset(offset) => exception.setattr("offset", offset)?,
            _ => {}
        }
    }
    Ok(exception)
}

/// The name of an object's class, for a message.
pub fn class_of(object: &Bound<'_, PyAny>) -> String {
    object.get_type().name().map_or_else(|_| "an object".into(), |name| name.to_string())
}

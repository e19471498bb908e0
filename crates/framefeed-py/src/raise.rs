//! From errors to exceptions: a user's own, or else one of framefeed's.

use framefeed::{Error, ErrorKind, Place, Result};
use pyo3::prelude::*;

use crate::callback::Raised;
use crate::errors::WrappedException;
use crate::keys::key_text;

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

/// The instance of `framefeed.Error` that stands for `error`.
pub fn exception<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class = match error.kind() {
        ErrorKind::Config => "ConfigError",
        ErrorKind::Io => "FileError",
        ErrorKind::Unavailable => "StoreError",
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

//! A function of the user's, which workers call.
//!
//! Python's side owns the function, and the function owns the exceptions that it has raised and that
//! wait for their batch. So the collector sees the whole of any cycle through either.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use framefeed::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyWeakrefReference};

use crate::errors::{WrapException, closed};
use crate::interpreter::{self, Held};

/// It refers to an object that takes attributes, such as a `functools.partial`.
#[derive(Clone)]
pub struct Callback(Arc<Held<PyWeakrefReference>>);

/// An exception that a callback keeps in one of its attributes, for as long as this lives.
pub struct Raised {
    callback: Callback,
    attribute: String,
    text: String,
}

impl Callback {
    pub fn new(function: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(Arc::new(Held::new(PyWeakrefReference::new(function)?))))
    }

    /// An exception gets the `note`, and becomes the source of the error.
    pub fn call<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        note: impl FnOnce() -> String,
    ) -> Result<Bound<'py, PyAny>> {
        static RAISED: AtomicU64 = AtomicU64::new(0);

        let py = arguments.py();
        let function = self.function(py)?;
        let result = interpreter::call(&function, arguments);
        if interpreter::is_exiting() {
            // Even releasing these could run more Python.
            std::mem::forget((result, function));
            return Err(interpreter::exiting());
        }
        result.or_else(|exception| {
            let (text, exception) = (exception.to_string(), exception.into_value(py));
            // Python 3.10 has no notes.
            _ = exception.call_method1(py, "add_note", (note(),));
            let attribute = format!("raised_{}", RAISED.fetch_add(1, Ordering::Relaxed));
            function.setattr(&attribute, exception).wrap_exception(py)?;
            Err(Error::external(Raised { callback: self.clone(), attribute, text }))
        })
    }

    fn function<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.0.bind(py).upgrade().ok_or_else(closed)
    }
}

impl Raised {
    pub fn exception<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        self.callback.function(py).ok()?.getattr(&self.attribute).ok()
    }
}

impl Drop for Raised {
    fn drop(&mut self) {
        _ = interpreter::attach(|py| Ok(self.callback.function(py)?.delattr(&self.attribute).is_ok()));
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Raised {}

//! Keys, which are bytes, as Python's strings.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

/// Bytes that are not UTF-8 are escaped as Python escapes those of a file's name.
pub fn key_text<'py>(py: Python<'py>, key: &[u8]) -> PyResult<Bound<'py, PyString>> {
    match str::from_utf8(key) {
        Ok(text) => Ok(PyString::new(py, text)),
        Err(_) => {
            PyString::from_encoded_object(&PyBytes::new(py, key), Some(c"utf-8"), Some(c"surrogateescape"))
        }
    }
}

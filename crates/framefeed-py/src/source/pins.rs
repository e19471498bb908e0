//! What a chunk holds of Python's objects.

use std::sync::Arc;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyMemoryView, PyWeakrefReference};

use super::ndarray::{Array, base};
use crate::interpreter::Held;

/// One list holds them all, so one visit releases them.
#[derive(Clone)]
pub struct Pins(Arc<Held<PyList>>);

impl Pins {
    pub fn new(py: Python<'_>) -> Self {
        Self(Arc::new(Held::new(PyList::empty(py))))
    }

    pub fn keep(&self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        self.0.bind(object.py()).append(object)
    }

    /// The manual promises that the memory of a chunk's values cannot be resized while the chunk is held.
    pub fn fix_size_of(&self, array: &Array<'_>) -> PyResult<()> {
        match base(array).map(Bound::cast_into::<PyUntypedArray>) {
            Some(Ok(base)) => self.fix_size_of(&base),
            // numpy refuses to resize an array that has a weak reference, even with `refcheck=False`.
            None => self.keep(PyWeakrefReference::new(array)?.as_any()),
            // An `mmap` or a `bytearray` refuses to close or grow while it has a view.
            Some(Err(other)) => match other.into_inner() {
                // It never changes its size, and a view would keep it in memory beside its copy.
                other if other.is_instance_of::<PyBytes>() => Ok(()),
                other => PyMemoryView::from(&other).map_or(Ok(()), |view| self.keep(&view)),
            },
        }
    }
}

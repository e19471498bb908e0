//! A numpy array of any type, and the owner of its memory.
#![allow(unsafe_code)]

use numpy::PyUntypedArray;
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::prelude::*;
use pyo3::prelude::*;

pub type Array<'py> = Bound<'py, PyUntypedArray>;

/// The object whose memory an array views.
pub fn base<'py>(array: &Array<'py>) -> Option<Bound<'py, PyAny>> {
    // SAFETY: `array` is a live numpy array, which holds a reference to its base, if any.
    unsafe {
        Bound::from_borrowed_ptr_or_opt(array.py(), (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).base)
    }
}

//! Takes the values of numpy arrays, in such a way that nothing in Python can change them afterwards.
//!
//! An array that nothing else refers to is taken over as it is. Any other is copied.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Pod;
use framefeed::{ByteOrder, Error, ErrorKind, Result, Shared};
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_OWNDATA};
use numpy::prelude::*;
use numpy::{Element, PyArrayDyn, PyUntypedArray};
use pyo3::ffi;
use pyo3::prelude::*;

use super::ndarray::{Array, base};
use super::pins::Pins;
use crate::errors::WrapException;

/// Floats as they lie in an array.
pub enum Floats {
    F32(Shared<f32>),
    F64(Shared<f64>),
}

/// Proof that Python can reach an object in no way but through what `get_chunk` returned. It stays
/// true, since whoever wanted a new reference would need an old one.
#[derive(Clone, Copy)]
pub struct Unshared(());

impl Unshared {
    /// The proof for an object that nothing but `object` itself refers to.
    pub fn of(object: &Bound<'_, PyAny>) -> Option<Self> {
        (references(object) == 1).then_some(Self(()))
    }

    /// The proof for an item of a plain `dict`, `list` or `tuple` that is unshared, which has one reference more.
    pub fn item(self, item: &Bound<'_, PyAny>) -> Option<Self> {
        (references(item) == 2).then_some(self)
    }

    /// Whether the same holds for the memory of such an array, which may be a view of another.
    fn covers_memory_of(self, array: &Array<'_>) -> bool {
        // SAFETY: `array` is a live numpy array.
        let (flags, is_weakly_held) = unsafe {
            let fields = _PyArray_GET_ITEM_DATA(array.as_array_ptr());
            ((*fields).flags, !(*fields).weakreflist.is_null())
        };
        let is_sole_view_of = |base: Bound<'_, PyAny>| {
            self.item(&base).is_some() && base.cast().is_ok_and(|base| self.covers_memory_of(base))
        };
        array.is_exact_instance_of::<PyUntypedArray>()
            && !is_weakly_held
            && base(array).map_or(flags & NPY_ARRAY_OWNDATA != 0, is_sole_view_of)
    }
}

fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is alive, and the thread is attached.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}

enum Place<T> {
    InArray(*const [T]),
    Copied(Vec<T>),
}

struct Taken<T> {
    place: Place<T>,
    _pins: Pins,
}

// SAFETY: the values are only read, and the pins can be released from any thread.
unsafe impl<T: Send + Sync> Send for Taken<T> {}

impl<T> AsRef<[T]> for Taken<T> {
    fn as_ref(&self) -> &[T] {
        match &self.place {
            // SAFETY: the array is contiguous and aligned. The pins keep it, and Python cannot reach it.
            Place::InArray(values) => unsafe { &**values },
            Place::Copied(values) => values,
        }
    }
}

/// Row-major values, and the order of their bytes.
pub fn floats_as_stored(
    array: &Array<'_>,
    unshared: Option<Unshared>,
    pins: &Pins,
) -> Result<(Floats, ByteOrder)> {
    let dtype = array.dtype();
    let order = match dtype.byteorder() {
        b'>' => ByteOrder::Big,
        b'<' => ByteOrder::Little,
        _ => ByteOrder::NATIVE,
    };
    let size = float_size(array)?;
    let rearranged = (!is_plain(array)).then(|| rearranged(array, dtype.as_any())).transpose()?;
    let (array, unshared) = rearranged.as_ref().map_or((array, unshared), |copy| (copy, Unshared::of(copy)));
    let floats = match size {
        4 => Floats::F32(take(array, unshared, pins)?),
        _ => Floats::F64(take(array, unshared, pins)?),
    };
    Ok((floats, order))
}

/// A copy of the values, row-major and in the machine's order.
pub fn floats(array: &Array<'_>, pins: &Pins) -> Result<Floats> {
    Ok(match float_size(array)? {
        4 => Floats::F32(take(typed::<f32>(array)?.as_untyped(), None, pins)?),
        _ => Floats::F64(take(typed::<f64>(array)?.as_untyped(), None, pins)?),
    })
}

fn take<T: Pod + Send + Sync>(
    array: &Array<'_>,
    unshared: Option<Unshared>,
    pins: &Pins,
) -> Result<Shared<T>> {
    let place = if !array.is_empty() && unshared.is_some_and(|unshared| unshared.covers_memory_of(array)) {
        pins.keep(array).wrap_exception(array.py())?;
        Place::InArray(memory_of(array))
    } else {
        let values = copy(array)?;
        pins.fix_size_of(array).wrap_exception(array.py())?;
        Place::Copied(values)
    };
    Ok(Shared::from_owner(Taken { place, _pins: pins.clone() }))
}

fn memory_of<T>(array: &Array<'_>) -> *const [T] {
    assert!(is_plain(array) && array.dtype().itemsize() == size_of::<T>());
    // SAFETY: `array` is a live numpy array.
    let start = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data };
    std::ptr::slice_from_raw_parts(start.cast::<T>(), array.len())
}

/// It makes no reference to the array's memory, which numpy may be writing on a thread without the GIL.
fn copy<T: Pod>(array: &Array<'_>) -> Result<Vec<T>> {
    let (source, mut values) = (memory_of::<T>(array), Vec::<T>::new());
    values.try_reserve_exact(source.len()).map_err(|_| {
        Error::new(ErrorKind::Limit, format!("no memory for a copy of {} values", source.len()))
    })?;
    if !source.is_empty() {
        // SAFETY: both have room for that many values, any bytes are a valid `T`, and the array cannot
        // be resized while this thread has the GIL.
        unsafe {
            values.as_mut_ptr().copy_from_nonoverlapping(source.cast(), source.len());
            values.set_len(source.len());
        }
    }
    Ok(values)
}

/// A row-major copy of the values.
pub fn copy_of<T: Element + Pod>(array: &Array<'_>) -> Result<Vec<T>> {
    copy(typed::<T>(array)?.as_untyped())
}

/// A copy of integers, each of which must be in `range`; `what` names one.
pub fn integers(array: &Array<'_>, what: &str, range: Range<i64>) -> Result<Vec<u32>> {
    fn narrow<T: Element + Pod + Into<i64>>(
        array: &Array<'_>,
        range: &Range<i64>,
    ) -> Result<Result<Vec<u32>, i64>> {
        let values = copy_of::<T>(array)?;
        let wide = || values.iter().map(|&value| value.into());
        let stray = wide().find(|value| !range.contains(value));
        Ok(stray.map_or_else(|| Ok(wide().map(|value| value as u32).collect()), Err))
    }

    let dtype = array.dtype();
    let narrowed = match (dtype.kind(), dtype.itemsize()) {
        // numpy makes floats of an empty list.
        _ if array.is_empty() => Ok(Vec::new()),
        (b'i', 4) => narrow::<i32>(array, &range)?,
        (b'i' | b'u', _) => narrow::<i64>(array, &range)?,
        _ => {
            return Err(Error::new(
                ErrorKind::WrongKind,
                format!("each {what} must be an integer, not {dtype}"),
            ));
        }
    };
    narrowed.map_err(|stray| {
        let message =
            format!("{what} {stray} is out of range; expected {} to {}", range.start, range.end - 1);
        Error::new(ErrorKind::Dimension, message)
    })
}

pub fn float_size(array: &Array<'_>) -> Result<usize> {
    let dtype = array.dtype();
    match (dtype.kind(), dtype.itemsize()) {
        (b'f', size @ (4 | 8)) => Ok(size),
        _ => Err(Error::new(
            ErrorKind::WrongKind,
            format!("the values are {dtype}, expected float32 or float64"),
        )),
    }
}

fn is_plain(array: &Array<'_>) -> bool {
    array.is_c_contiguous() && array.is_aligned()
}

/// The array if it is plain and of `T`, or else such a copy.
fn typed<'py, T: Element>(array: &Array<'py>) -> Result<Bound<'py, PyArrayDyn<T>>> {
    if let Some(typed) = array.cast::<PyArrayDyn<T>>().ok().filter(|_| is_plain(array)) {
        return Ok(typed.clone());
    }
    let py = array.py();
    rearranged(array, numpy::dtype::<T>(py).as_any())?
        .into_any()
        .cast_into()
        .map_err(PyErr::from)
        .wrap_exception(py)
}

fn rearranged<'py>(array: &Array<'py>, dtype: &Bound<'py, PyAny>) -> Result<Array<'py>> {
    let py = array.py();
    let copy = || Ok(py.import("numpy")?.call_method1("require", (array, dtype, "CAE"))?.cast_into()?);
    copy().wrap_exception(py)
}

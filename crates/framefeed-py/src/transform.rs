//! A transform written in Python.

use framefeed::ndarray::{ArrayView2, ArrayViewMut2};
use framefeed::{Error, ErrorKind, FrameContext, Result, Transform};
use numpy::{PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::callback::Callback;
use crate::errors::WrapException;
use crate::interpreter::attach;
use crate::keys::key_text;
use crate::source::values::copy_of;

pub struct PythonTransform(pub Callback);

impl Transform for PythonTransform {
    fn apply(&self, mut frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
        attach(|py| {
            // A copy, since the function may keep its argument for longer than the frames live.
            let copy = PyArray2::from_array(py, &frames);
            let FrameContext { first, sequence_len, static_dim, .. } = *context;
            let key = key_text(py, context.key()).wrap_exception(py)?;
            let fields = (key, context.sweep(), first, sequence_len, static_dim, context.random().bits());
            let note = || format!("raised by a transform, for the key {:?}", context.key());
            self.0.call(&(&copy, fields).into_pyobject(py).wrap_exception(py)?, note)?;

            let reshaped = || Error::new(ErrorKind::Dimension, "a transform changed the form of its array");
            let result = copy.as_any().cast::<PyArray2<f32>>().map_err(|_| reshaped())?;
            if result.shape() != frames.shape() {
                return Err(reshaped());
            }
            let values = copy_of::<f32>(result.as_untyped())?;
            let changed = ArrayView2::from_shape(frames.dim(), &values).map_err(|_| reshaped())?;
            frames.assign(&changed);
            Ok(())
        })
    }
}

//! A step or a transform that is written in Python. Either is given a whole sequence.

use framefeed::ndarray::ArrayViewMut2;
use framefeed::{
    DenseSamples, Dtype, Error, ErrorKind, FrameContext, Result, SequenceContext, SequenceStep, Transform,
};
use framefeed_core::bstr::BStr;
use numpy::{Element, PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::callback::Callback;
use crate::errors::WrapException;
use crate::interpreter::attach;
use crate::keys::key_text;
use crate::source::values::copy_of;

pub struct PythonStep(pub Callback);

impl PythonStep {
    /// Calls the function with a copy of the values, since it may keep its argument. `context` has the fields of
    /// its context that follow the key.
    fn changed<T: Element + bytemuck::Pod>(
        &self,
        noun: &str,
        (values, dim): (Vec<T>, usize),
        key: &BStr,
        context: impl for<'py> IntoPyObject<'py>,
    ) -> Result<Vec<T>> {
        attach(|py| {
            let shape = [values.len() / dim, dim];
            let array = PyArray1::from_vec(py, values).reshape(shape).wrap_exception(py)?;
            let arguments = (&array, key_text(py, key).wrap_exception(py)?, context);
            let note = || format!("raised by {noun}, for the key {key:?}");
            self.0.call(&arguments.into_pyobject(py).wrap_exception(py)?, note)?;
            match array.as_any().cast::<PyArray2<T>>() {
                Ok(result) if result.shape() == shape => copy_of::<T>(result.as_untyped()),
                _ => Err(Error::new(ErrorKind::Dimension, format!("{noun} changed the form of its array"))),
            }
        })
    }
}

impl SequenceStep for PythonStep {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        let (dim, key) = (samples.dim(), context.key());
        let fields = (context.sweep(), context.random().bits(), context.augments());
        match samples.precision() {
            Dtype::F64 => {
                DenseSamples::from_f64(self.changed("a step", (samples.to_vec_f64(), dim), key, fields)?, dim)
            }
            _ => DenseSamples::from_f32(self.changed("a step", (samples.to_vec(), dim), key, fields)?, dim),
        }
    }
}

impl Transform for PythonStep {
    fn apply(&self, mut frames: ArrayViewMut2<'_, f32>, context: &FrameContext<'_>) -> Result<()> {
        let FrameContext { first, sequence_len, static_dim, .. } = *context;
        let fields = (context.sweep(), first, sequence_len, static_dim, context.random().bits());
        let dim = frames.ncols();
        let values = frames.as_slice_mut().expect("a reader's frames lie in a row");
        let changed = self.changed("a transform", (values.to_vec(), dim), context.key(), fields)?;
        values.copy_from_slice(&changed);
        Ok(())
    }
}

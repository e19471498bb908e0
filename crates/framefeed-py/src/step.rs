//! A step written in Python.

use framefeed::{DenseSamples, Dtype, Error, ErrorKind, Result, SequenceContext, SequenceStep};
use numpy::{Element, PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::callback::Callback;
use crate::errors::WrapException;
use crate::interpreter::attach;
use crate::keys::key_text;
use crate::source::values::copy_of;

pub struct PythonStep(pub Callback);

impl PythonStep {
    fn changed<T: Element + bytemuck::Pod>(
        &self,
        values: Vec<T>,
        dim: usize,
        context: &SequenceContext<'_>,
    ) -> Result<Vec<T>> {
        attach(|py| {
            let shape = [values.len() / dim, dim];
            let array = PyArray1::from_vec(py, values).reshape(shape).wrap_exception(py)?;
            let key = key_text(py, context.key()).wrap_exception(py)?;
            let fields = (key, context.sweep(), context.random().bits(), context.augments());
            let note = || format!("raised by a step, for the key {:?}", context.key());
            self.0.call(&(&array, fields).into_pyobject(py).wrap_exception(py)?, note)?;
            match array.as_any().cast::<PyArray2<T>>() {
                Ok(result) if result.shape() == shape => copy_of::<T>(result.as_untyped()),
                _ => Err(Error::new(ErrorKind::Dimension, "a step changed the form of its array")),
            }
        })
    }
}

impl SequenceStep for PythonStep {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        let dim = samples.dim();
        match samples.precision() {
            Dtype::F64 => DenseSamples::from_f64(self.changed(samples.to_vec_f64(), dim, context)?, dim),
            _ => DenseSamples::from_f32(self.changed(samples.to_vec(), dim, context)?, dim),
        }
    }
}

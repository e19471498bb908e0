//! A loaded model. `framefeed.Evaluator` checks the shapes of the arrays, which are flat here.

use std::path::PathBuf;
use std::sync::Mutex;

use framefeed::{Error, Result};
use framefeed_core::sync::lock;
use framefeed_eval::{self as eval, Options, Parameters, Variable};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::process::Local;
use crate::raise::Raise;
use crate::waiting::in_background;

/// A variable's name and shape, whether it is a sequence, and its subsampling.
type Fields = (String, Vec<usize>, bool, Option<usize>);
type Inputs<'py> = Vec<(String, PyReadonlyArray1<'py, f32>)>;
type Outputs<'py> = Vec<Bound<'py, PyArray1<f32>>>;

#[pyclass(frozen, module = "framefeed._native")]
pub struct Evaluator(Local<Mutex<eval::Evaluator>>);

#[pymethods]
impl Evaluator {
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        device: &str,
        threads: usize,
        batch_axis: Option<usize>,
    ) -> PyResult<Self> {
        let mut options = Options::default().device(device.parse().raise(py)?).threads(threads);
        options.batch_axis = batch_axis;
        in_background(py, move || options.load(framefeed::Config::default().io().stamp(path))).map(Self::of)
    }

    /// The arguments, the outputs, and whether a sequence may come in pieces.
    fn describe(&self, py: Python<'_>) -> PyResult<(Vec<Fields>, Vec<Fields>, bool)> {
        let fields = |one: &Variable| (one.name.clone(), one.shape.clone(), one.is_sequence, one.subsampling);
        let list = |all: &[Variable]| all.iter().map(fields).collect();
        self.with(py, |model| Ok((list(model.arguments()), list(model.outputs()), model.is_streamable())))
    }

    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        inputs: Inputs<'py>,
        reset: bool,
        outputs: Vec<String>,
    ) -> PyResult<Outputs<'py>> {
        let inputs = copied(inputs);
        let values = self.with(py, |model| model.evaluate(&borrowed(&inputs), reset, &names(&outputs)))?;
        Ok(arrays(py, values))
    }

    fn evaluate_batch<'py>(
        &self,
        py: Python<'py>,
        sequences: Vec<Inputs<'py>>,
        outputs: Vec<String>,
    ) -> PyResult<Vec<Outputs<'py>>> {
        let sequences = Vec::from_iter(sequences.into_iter().map(copied));
        let sequences = Vec::from_iter(sequences.iter().map(|inputs| borrowed(inputs)));
        let sequences = Vec::from_iter(sequences.iter().map(Vec::as_slice));
        let results = self.with(py, |model| model.evaluate_batch(&sequences, &names(&outputs)))?;
        Ok(results.into_iter().map(|values| arrays(py, values)).collect())
    }

    fn pads_batches(&self, py: Python<'_>, outputs: Vec<String>) -> PyResult<bool> {
        self.with(py, |model| Ok(model.pads_batches(&names(&outputs))))
    }

    #[pyo3(name = "clone")]
    fn share(&self, py: Python<'_>) -> PyResult<Self> {
        self.with(py, |model| model.clone_with(Parameters::Shared, false)).map(Self::of)
    }
}

impl Evaluator {
    fn of(model: eval::Evaluator) -> Self {
        Self(Local::new(Mutex::new(model)))
    }

    fn with<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut eval::Evaluator) -> Result<R> + Send,
    ) -> PyResult<R> {
        if self.0.is_inherited() {
            return Err(Error::config(
                "this model was loaded before a fork; load it in the process that uses it",
            ))
            .raise(py);
        }
        py.detach(|| work(&mut lock(&self.0))).raise(py)
    }
}

/// Once the GIL is released, another thread could write to the arrays.
fn copied(inputs: Inputs<'_>) -> Vec<(String, Vec<f32>)> {
    inputs.into_iter().map(|(name, values)| (name, values.as_array().to_vec())).collect()
}

fn borrowed(inputs: &[(String, Vec<f32>)]) -> Vec<(&str, &[f32])> {
    inputs.iter().map(|(name, values)| (&**name, &**values)).collect()
}

fn names(outputs: &[String]) -> Vec<&str> {
    outputs.iter().map(String::as_str).collect()
}

fn arrays(py: Python<'_>, values: Vec<Vec<f32>>) -> Outputs<'_> {
    values.into_iter().map(|values| PyArray1::from_vec(py, values)).collect()
}

#[pyfunction]
pub fn suggest_onnx_runtime(package: PathBuf) {
    eval::suggest_onnx_runtime(package.join("capi"));
}

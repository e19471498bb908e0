//! A minibatch for Python. Each array has an owner of its own, so keeping the labels frees the features.

use std::sync::Arc;

use framefeed::{Arrays, BatchStream, Buffer, Layout, Minibatch, Rendition, Storage, StreamInfo};
use framefeed_view::Limits;
use numpy::{IntoPyArray, PyArray1, PyArrayDyn};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::array::Array;
use crate::dlpack::{Kind, Tensor};
use crate::keys::key_text;
use crate::process::Local;
use crate::supervision;

/// One stream of a minibatch, wherever its buffers are.
pub struct StreamData {
    layout: Arc<Layout>,
    /// The buffers, by the names that `StreamBatch.arrays` gives them.
    tensors: Vec<(&'static str, Tensor)>,
}

impl StreamData {
    /// `tensor` is given each array with its kind, and its shape unless it is flat.
    pub fn new<S: BatchStream, A>(
        stream: S,
        into_arrays: impl FnOnce(S) -> Arrays<A>,
        tensor: impl Fn(A, Kind, Option<Vec<usize>>) -> Tensor,
    ) -> Self {
        let (info, layout) = stream.shared();
        let (roles, layout) = (roles(info, layout), layout.clone());
        let arrays = match into_arrays(stream) {
            Arrays::Dense { values } => vec![values],
            Arrays::Classes { ids, values } => vec![ids, values],
            Arrays::Sparse { offsets, indices, values } => vec![offsets, indices, values],
            Arrays::None => Vec::new(),
        };
        let named = |(array, (name, kind, shape))| (name, tensor(array, kind, shape));
        Self { layout, tensors: arrays.into_iter().zip(roles).map(named).collect() }
    }
}

#[pyclass(frozen, module = "framefeed._native")]
#[derive(Clone)]
pub struct Batch {
    /// The minibatch without its streams.
    head: Arc<Local<Minibatch>>,
    streams: Vec<Arc<StreamData>>,
}

impl From<Minibatch> for Batch {
    fn from(mut batch: Minibatch) -> Self {
        let tensor = |buffer: Buffer, kind: Kind, shape: Option<_>| {
            let shape = shape.unwrap_or_else(|| vec![buffer.as_slice::<u8>().len() / kind.size()]);
            Tensor::of_buffer(buffer, shape, kind)
        };
        let data = |stream| StreamData::new(stream, framefeed::StreamBatch::into_arrays, tensor);
        let streams = batch.take_streams().into_iter().map(data);
        Self::new(batch, streams)
    }
}

impl Batch {
    pub fn new(head: Minibatch, streams: impl Iterator<Item = StreamData>) -> Self {
        Self { head: Arc::new(Local::new(head)), streams: streams.map(Arc::new).collect() }
    }
}

/// An array's name, its kind, and its shape unless it is flat.
type Role = (&'static str, Kind, Option<Vec<usize>>);

/// The role of each of a stream's arrays, in their order.
fn roles(info: &StreamInfo, layout: &Layout) -> Vec<Role> {
    let (grid, value) = (layout.shape(), Kind::Float(info.dtype));
    // Ids, indices and offsets are `u32` below 2³¹, so they read the same as `i32`.
    match info.storage {
        Storage::Dense => vec![("values", value, Some([&grid[..], &info.shape].concat()))],
        Storage::Classes => vec![("ids", Kind::I32, Some(grid.clone())), ("values", value, Some(grid))],
        Storage::Sparse => {
            vec![("indptr", Kind::I32, None), ("indices", Kind::I32, None), ("values", value, None)]
        }
        Storage::Text | Storage::Spans => Vec::new(),
    }
}

#[pymethods]
impl Batch {
    #[getter]
    fn num_sequences(&self) -> usize {
        self.head.num_sequences()
    }

    #[getter]
    fn num_samples(&self) -> usize {
        self.head.num_samples()
    }

    #[getter]
    fn seconds(&self) -> Option<f64> {
        self.head.seconds()
    }

    #[getter]
    fn total_samples(&self) -> Option<u64> {
        self.head.step().total_samples
    }

    #[getter]
    fn total_sequences(&self) -> Option<u64> {
        self.head.step().total_sequences
    }

    fn total_samples_of(&self, stream: &str) -> Option<u64> {
        self.head.total_samples_of(stream)
    }

    /// The strings or the spans of a stream. `None` if it has arrays.
    fn entries<'py>(&self, py: Python<'py>, stream: &str) -> PyResult<Bound<'py, PyAny>> {
        match self.head.spans(stream) {
            Ok(spans) => supervision::to_python(py, spans)?.into_bound_py_any(py),
            Err(_) => self.head.strings(stream).ok().into_bound_py_any(py),
        }
    }

    #[getter]
    fn sweep(&self) -> u64 {
        self.head.step().sweep
    }

    #[getter]
    fn epoch(&self) -> u64 {
        self.head.step().epoch
    }

    #[getter]
    fn end_of_sweep(&self) -> bool {
        self.head.end_of_sweep()
    }

    #[getter]
    fn end_of_epoch(&self) -> bool {
        self.head.end_of_epoch()
    }

    fn streams(&self) -> Vec<StreamBatch> {
        self.streams.iter().cloned().map(StreamBatch).collect()
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.head.keys().map(|key| key_text(py, &key)).collect()
    }

    fn corpora(&self) -> Vec<&str> {
        self.head.corpora().collect()
    }

    fn starts<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.head.starts())
    }

    /// What was drawn for the examples that a notebook shows, as JSON.
    fn renditions(&self) -> String {
        let all = Rendition::all_of(&self.head);
        serde_json::to_string(&all[..all.len().min(Limits::NOTEBOOK.examples)]).expect("they are plain data")
    }

    fn origins<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let fields =
            self.head.origins().iter().flat_map(|origin| [origin.chunk, origin.sequence, origin.first]);
        PyArray1::from_iter(py, fields.map(i64::from))
    }
}

#[pyclass(frozen, module = "framefeed._native")]
pub struct StreamBatch(Arc<StreamData>);

#[pymethods]
impl StreamBatch {
    #[getter]
    fn layout(&self) -> Option<String> {
        serde_json::json!(self.0.layout.kind()).as_str().map(String::from)
    }

    #[getter]
    fn grid(&self) -> Vec<usize> {
        self.0.layout.shape()
    }

    #[getter]
    fn num_samples(&self) -> usize {
        self.0.layout.num_samples()
    }

    #[getter]
    fn stride(&self) -> usize {
        self.0.layout.stride()
    }

    fn arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.tensors.iter().map(|(name, tensor)| (name, Array(tensor.clone()))).into_py_dict(py)
    }

    fn lengths<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        widened(py, self.0.layout.lengths())
    }

    fn offsets<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        widened(py, self.0.layout.offsets())
    }

    fn mask<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDyn<bool>> {
        self.0.layout.mask().into_pyarray(py)
    }

    fn resets<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDyn<bool>> {
        self.0.layout.resets().into_pyarray(py)
    }

    fn placements<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        let layout = &self.0.layout;
        let fields = (0..layout.lengths().len()).map(|sequence| layout.placement(sequence)).flat_map(|at| {
            let after = at.after.map_or(-1, |after| after as i64);
            [at.row.into(), at.step.into(), at.before as i64, at.len.into(), after]
        });
        PyArray1::from_iter(py, fields)
    }
}

/// Gives counts as `int64`, which is what numpy indexes with and PyTorch wants of lengths.
pub fn widened<'py>(py: Python<'py>, counts: &[u32]) -> Bound<'py, PyArray1<i64>> {
    PyArray1::from_iter(py, counts.iter().map(|&count| count.into()))
}

//! One buffer of a batch, as numpy and DLPack's consumers see it.

use framefeed::Dtype;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::dlpack::{Device, Kind, Request, Tensor};

/// One buffer of a batch, for `numpy.asarray` or any library's `from_dlpack`, with no copy.
#[pyclass(frozen, module = "framefeed")]
pub struct Array(pub Tensor);

#[pymethods]
impl Array {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// `"f32"`, `"f64"`, `"f16"`, `"bf16"` or `"i32"`.
    #[getter]
    fn dtype(&self) -> String {
        match self.0.kind() {
            Kind::Float(dtype) => dtype.to_string(),
            Kind::I32 => "i32".into(),
        }
    }

    /// `"cpu"`, or a GPU such as `"cuda:0"`.
    #[getter]
    fn device(&self) -> String {
        match self.0.device() {
            Device::Cpu => "cpu".into(),
            Device::Cuda(ordinal) => format!("cuda:{ordinal}"),
        }
    }

    /// Whether numpy can view it: it is on the CPU, and not bf16.
    #[getter]
    fn fits_numpy(&self) -> bool {
        self.0.device() == Device::Cpu && self.0.kind() != Kind::Float(Dtype::Bf16)
    }

    /// numpy keeps this object as the base of its view.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if !self.fits_numpy() {
            let (dtype, device) = (self.dtype(), self.device());
            let message =
                format!("numpy cannot view {dtype} on {device}; use DLPack, as in torch.from_dlpack");
            return Err(PyTypeError::new_err(message));
        }
        let (kind, interface) = (self.0.kind(), PyDict::new(py));
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface
            .set_item("typestr", format!("={}{}", if kind == Kind::I32 { 'i' } else { 'f' }, kind.size()))?;
        // numpy takes a null address to mean something else; an aligned one serves for no values.
        interface.set_item("data", (self.0.address().unwrap_or(64), false))?;
        Ok(interface)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.0.export(py, Request { stream, max_version, dl_device, copy })
    }

    fn _copy_for_numpy(&self, py: Python<'_>) -> PyResult<Self> {
        self.0.copy_for_numpy(py).map(Self)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        self.0.device().code()
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        Ok(format!("<framefeed.Array {} of {} on {}>", self.shape(py)?, self.dtype(), self.device()))
    }
}

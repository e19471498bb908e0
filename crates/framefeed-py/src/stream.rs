//! Converts `framefeed.StreamInfo` to and from Rust's.

use framefeed::{Alignment, Error, Result, Storage, StreamInfo};
use framefeed_core::limits;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::errors::{WrapException, class_of};
use crate::raise::Raise;

const STORAGES: [(&str, Storage); 5] = [
    ("dense", Storage::Dense),
    ("sparse", Storage::Sparse),
    ("classes", Storage::Classes),
    ("strings", Storage::Text),
    ("spans", Storage::Spans),
];

#[derive(FromPyObject)]
struct Fields {
    name: String,
    shape: Vec<usize>,
    storage: String,
    dtype: String,
    defines_mb_size: bool,
    per_frame: bool,
}

pub fn from_python(infos: &Bound<'_, PyAny>) -> Result<Vec<StreamInfo>> {
    let refusal = |found: &Bound<'_, PyAny>| {
        Error::config(format!(
            "stream_infos() must give a list of framefeed.StreamInfo, not {}",
            class_of(found)
        ))
    };
    let convert = |info: PyResult<Bound<'_, PyAny>>| {
        let info = info.wrap_exception(infos.py())?;
        let fields: Fields = info.extract().map_err(|_: PyErr| refusal(&info))?;
        let storage =
            STORAGES.iter().find(|(name, _)| *name == fields.storage).ok_or_else(|| refusal(&info))?;
        let mut stream = StreamInfo::dense(fields.name, fields.shape)
            .dtype(serde_json::from_value(fields.dtype.into()).map_err(|_| refusal(&info))?)
            .defines_mb_size(fields.defines_mb_size)
            .alignment(if fields.per_frame { Alignment::Frames } else { Alignment::Free });
        (stream.storage, stream.is_annotation) = (storage.1, storage.1.is_list());
        stream.validate().map(|()| stream)
    };
    infos.try_iter().map_err(|_| refusal(infos))?.map(convert).collect()
}

pub fn to_python<'py>(py: Python<'py>, info: &StreamInfo) -> PyResult<Bound<'py, PyAny>> {
    let storage = STORAGES.iter().find(|(_, storage)| *storage == info.storage).map(|(name, _)| name);
    let flags = [("defines_mb_size", info.defines_mb_size), ("per_frame", info.alignment != Alignment::Free)];
    let arguments = (&info.name, &info.shape, storage, info.dtype.to_string());
    let converted = py.import("framefeed._stream")?.call_method(
        "StreamInfo",
        arguments,
        Some(&flags.into_py_dict(py)?),
    )?;
    if info.class_names().is_some() {
        converted.call_method1("_name_classes", (ClassNames(info.clone()),))?;
    }
    Ok(converted)
}

/// The names of a stream's classes.
#[pyclass(frozen, module = "framefeed._native")]
pub struct ClassNames(StreamInfo);

#[pymethods]
impl ClassNames {
    fn names(&self, py: Python<'_>) -> PyResult<Vec<Option<String>>> {
        const MOST: u64 = 1 << 24;
        limits::check("the number of classes to list", self.0.dim() as u64, MOST).raise(py)?;
        Ok((0..self.0.dim() as u32).map(|class| self.0.class_names()?.name(class)).collect())
    }

    fn decode(&self, py: Python<'_>, ids: Vec<u32>) -> PyResult<String> {
        self.0.decode(&ids).raise(py)
    }
}

//! Converts `framefeed.Supervision` to and from Rust's.

use framefeed::Supervision;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

pub fn to_python<'py>(py: Python<'py>, lists: &[Vec<Supervision>]) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
    let class = py.import("framefeed._supervision")?.getattr("Supervision")?;
    let convert = |own: &Supervision| {
        let fields = own.fields.iter().map(|(name, value)| (name, value)).into_py_dict(py)?;
        class.call((own.start, own.end), Some(&fields))
    };
    lists.iter().map(|list| list.iter().map(convert).collect()).collect()
}

pub fn from_python(list: &Bound<'_, PyAny>) -> PyResult<Vec<Supervision>> {
    let convert = |own: PyResult<Bound<'_, PyAny>>| {
        let own = own?;
        let fields = own.getattr("fields")?.cast::<PyDict>()?.items().extract()?;
        Ok(Supervision {
            start: own.getattr("start")?.extract()?,
            end: own.getattr("end")?.extract()?,
            fields,
        })
    };
    list.try_iter()?.map(convert).collect()
}

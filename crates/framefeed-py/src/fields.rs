//! Converts an utterance's fields to Python's values.

use framefeed::Value;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::keys::key_text;

pub fn to_python<'py>(py: Python<'py>, fields: &[(String, Value<'_>)]) -> PyResult<Bound<'py, PyDict>> {
    let all = PyDict::new(py);
    for (name, value) in fields {
        let text = value.text().unwrap_or_default();
        let value = match (value.count_of_numbers(), value.numbers()) {
            (Some(_), Ok(numbers)) if text.starts_with('[') => numbers.into_bound_py_any(py)?,
            (Some(_), _) if let Ok(whole) = text.parse::<i64>() => whole.into_bound_py_any(py)?,
            (Some(_), Ok(numbers)) => numbers[0].into_bound_py_any(py)?,
            _ => key_text(py, value.bytes.trim_ascii())?.into_any(),
        };
        all.set_item(name, value)?;
    }
    Ok(all)
}

//! Converts an utterance's fields to Python's values, and back.

use framefeed::{Error, Fields, Result};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple};
use serde_json::Value as Json;

use crate::errors::class_of;

/// Deeper than any field, so that a list that holds itself is an error.
const MAX_DEPTH: usize = 64;

pub fn to_dict<'py>(py: Python<'py>, fields: &Fields) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    fields.iter().try_for_each(|(name, value)| dict.set_item(name, to_python(py, value)?))?;
    Ok(dict)
}

fn to_python<'py>(py: Python<'py>, value: &Json) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Json::Null => Ok(py.None().into_bound(py)),
        Json::Bool(flag) => flag.into_bound_py_any(py),
        Json::Number(number) if let Some(whole) = number.as_i128() => whole.into_bound_py_any(py),
        Json::Number(number) => number.as_f64().into_bound_py_any(py),
        Json::String(text) => text.into_bound_py_any(py),
        Json::Array(items) => {
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Json::Object(members) => to_dict(py, members).map(Bound::into_any),
    }
}

fn refusal(error: PyErr) -> Error {
    Error::config(error.to_string())
}

pub fn from_mapping(mapping: &Bound<'_, PyMapping>, depth: usize) -> Result<Fields> {
    let member = |(name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>)| {
        let name: String =
            name.extract().map_err(|_| Error::config(format!("the name {name:?} is no string")))?;
        match from_python(&value, depth + 1) {
            Err(error) if depth == 0 => Err(error.context(format_args!("`{name}`"))),
            value => Ok((name, value?)),
        }
    };
    match mapping.cast::<PyDict>() {
        // Converting a value may run code that changes the dict, which its iterator would not survive.
        Ok(dict) => Vec::from_iter(dict.iter()).into_iter().map(member).collect(),
        Err(_) => mapping
            .items()
            .and_then(|all| all.extract::<Vec<_>>())
            .map_err(refusal)?
            .into_iter()
            .map(member)
            .collect(),
    }
}

fn from_python(value: &Bound<'_, PyAny>, depth: usize) -> Result<Json> {
    let converted = |other: PyResult<Bound<'_, PyAny>>| from_python(&other.map_err(refusal)?, depth + 1);
    match value {
        _ if depth > MAX_DEPTH => Err(Error::config(format!("it is nested more than {MAX_DEPTH} deep"))),
        _ if value.is_none() => Ok(Json::Null),
        _ if let Ok(text) = value.cast::<PyString>() => Ok(text.to_cow().map_err(refusal)?.into()),
        _ if let Ok(flag) = value.cast::<PyBool>() => Ok(flag.is_true().into()),
        _ if value.is_instance_of::<PyInt>() => {
            let whole =
                value.extract::<i64>().map(Json::from).or_else(|_| value.extract::<u64>().map(Json::from));
            Ok(whole.unwrap_or_else(|_| value.to_string().into()))
        }
        _ if let Ok(real) = value.cast::<PyFloat>() => Ok(match real.value() {
            // JSON has no infinity, but `where` reads its name. NaN becomes null.
            real if real.is_infinite() => real.to_string().into(),
            real => real.into(),
        }),
        _ if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() => {
            value.try_iter().map_err(refusal)?.map(converted).collect()
        }
        _ if let Ok(mapping) = value.cast::<PyMapping>() => from_mapping(mapping, depth).map(Json::Object),
        _ if let Ok(path) = value.getattr("__fspath__") => converted(path.call0()),
        // The numbers and arrays of numpy and PyTorch have this.
        _ if let Ok(listed) = value.getattr("tolist") => converted(listed.call0()),
        _ => Err(Error::config(format!(
            "found {}, expected a text, a number, a list, a dict or None",
            class_of(value)
        ))),
    }
}

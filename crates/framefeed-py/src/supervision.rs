//! Converts `framefeed.Supervision` to and from Rust's.

use framefeed::Supervision;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

pub fn to_python<'py>(py: Python<'py>, lists: &[Vec<Supervision>]) -> PyResult<Vec<Vec<Bound<'py, PyAny>>>> {
    let class = py.import("framefeed._supervision")?.getattr("Supervision")?;
    lists.iter().map(|list| instances(&class, list)).collect()
}

fn instances<'py>(class: &Bound<'py, PyAny>, list: &[Supervision]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let convert = |own: &Supervision| {
        let fields = own.fields.iter().map(|(name, value)| (name, value)).into_py_dict(class.py())?;
        let alignment = PyDict::new(class.py());
        for (kind, parts) in &own.alignment {
            alignment.set_item(kind, instances(class, parts)?)?;
        }
        class.call((own.start, own.end, alignment), Some(&fields))
    };
    list.iter().map(convert).collect()
}

pub fn from_python(list: &Bound<'_, PyAny>) -> PyResult<Vec<Supervision>> {
    let convert = |own: PyResult<Bound<'_, PyAny>>| {
        let own = own?;
        let mut supervision = without_alignment(&own)?;
        for (kind, parts) in own.getattr("alignment")?.cast::<PyDict>()? {
            let parts = parts.try_iter()?.map(|part| without_alignment(&part?));
            supervision.alignment.push((kind.extract()?, parts.collect::<PyResult<_>>()?));
        }
        Ok(supervision)
    };
    list.try_iter()?.map(convert).collect()
}

fn without_alignment(own: &Bound<'_, PyAny>) -> PyResult<Supervision> {
    let fields = own.getattr("fields")?.cast::<PyDict>()?.items().extract()?;
    let (start, end) = (own.getattr("start")?.extract()?, own.getattr("end")?.extract()?);
    Ok(Supervision { fields, ..Supervision::new(start, end) })
}

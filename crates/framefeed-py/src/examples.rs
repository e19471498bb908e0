//! A corpus's examples, one by one.

use std::sync::{Arc, Mutex};

use framefeed::LoadedExample;
use framefeed_core::sync::lock;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::batch::Batch;
use crate::process::Local;
use crate::waiting::on_one_thread;
use crate::{fields, supervision};

/// It keeps the chunk that it has last read from.
#[pyclass(frozen, module = "framefeed._native")]
pub struct Examples(Local<Arc<Mutex<framefeed::Examples>>>);

impl From<framefeed::Examples> for Examples {
    fn from(examples: framefeed::Examples) -> Self {
        Self(Local::new(Arc::new(Mutex::new(examples))))
    }
}

#[derive(FromPyObject)]
enum Wanted {
    Number(usize),
    Key(Vec<u8>),
}

#[pymethods]
impl Examples {
    /// An example's streams, its fields and its supervisions.
    fn get<'py>(
        &self,
        py: Python<'py>,
        wanted: Wanted,
    ) -> PyResult<(Batch, Bound<'py, PyDict>, Vec<Bound<'py, PyAny>>)> {
        let examples = Arc::clone(&self.0);
        let LoadedExample { batch, facts, .. } = on_one_thread(py, move || match wanted {
            Wanted::Number(number) => lock(&examples).get(number),
            Wanted::Key(key) => lock(&examples).get_by_key(key),
        })?;
        let supervisions = supervision::to_python(py, &[facts.supervisions])?.swap_remove(0);
        Ok((batch.into(), fields::to_dict(py, &facts.fields)?, supervisions))
    }
}

//! The HTML of a batch or an example, from the arrays that Python holds of it.

use std::sync::Arc;

use framefeed::{ClassSamples, DenseSamples, Error, Samples, Storage, StreamInfo};
use framefeed_view::{BatchView, Limits};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::corpus::Corpus;
use crate::raise::Raise;
use crate::supervision;
use crate::waiting::on_one_thread;

/// The keys, the corpora, the starts and the seconds of a batch, and whether it is of frames.
type Outline = (Vec<PyBackedBytes>, Vec<String>, Vec<f64>, Option<f64>, bool);

/// `rows` has the streams of each of the first examples, and `renditions` is what their batch gave.
#[pyfunction]
pub fn html(
    py: Python<'_>,
    corpus: &Corpus,
    title: Option<String>,
    outline: Outline,
    renditions: &str,
    rows: Vec<Vec<Bound<'_, PyAny>>>,
) -> PyResult<String> {
    let (corpus, (keys, corpora, starts, seconds, has_frames)) = (Arc::clone(&corpus.corpus), outline);
    let of_row = |row: &Vec<_>| corpus.streams().zip(row).map(|(info, data)| samples(info, data)).collect();
    let view = BatchView {
        keys: keys.iter().map(|key| key[..].into()).collect(),
        corpora,
        starts,
        renditions: serde_json::from_str(renditions).map_err(Error::external).raise(py)?,
        seconds,
        has_frames,
        samples: rows.iter().map(of_row).collect::<PyResult<_>>()?,
    };
    on_one_thread(py, move || Ok(view.html(&corpus, title.as_deref(), &Limits::NOTEBOOK)))
}

fn samples(info: &StreamInfo, data: &Bound<'_, PyAny>) -> PyResult<Option<Samples>> {
    Ok(Some(match info.storage {
        Storage::Dense => DenseSamples::from_f32(data.cast::<PyArray1<f32>>()?.to_vec()?, info.dim())
            .raise(data.py())?
            .into(),
        Storage::Classes => {
            let ids = data.cast::<PyArray1<i32>>()?.to_vec()?.into_iter().map(i32::cast_unsigned);
            ClassSamples::from_ids(Vec::from_iter(ids)).raise(data.py())?.into()
        }
        Storage::Text => data.extract::<String>()?.as_str().into(),
        Storage::Spans => supervision::from_python(data)?.into(),
        Storage::Sparse => return Ok(None),
    }))
}

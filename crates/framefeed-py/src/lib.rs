//! The extension module of the Python package `framefeed`, whose public classes are in `python/`.
//!
//! Three rules keep it from hanging or crashing:
//!
//! - No thread waits for another while it holds the GIL, since the other may need it (`waiting`).
//! - Threads of Rust's reach Python only through `interpreter`, which turns them away at exit.
//! - What a forked process inherits, it neither locks nor drops (`process`).

mod array;
mod arrow;
mod batch;
mod callback;
mod corpus;
mod cuda;
mod dlpack;
mod engine;
mod errors;
mod evaluator;
mod examples;
mod fields;
mod given_audio;
mod interpreter;
mod jobs;
mod keys;
mod logging;
mod memory_files;
mod offer;
mod prepare;
mod process;
mod raise;
mod reader;
mod run;
mod serving;
mod settings;
mod source;
mod steps;
mod stream;
mod supervision;
mod view;
mod waiting;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use framefeed::Statistics;
use framefeed::synthetic::Synthetic;
use framefeed_ctf::CbfHeader;
use pyo3::prelude::*;

use crate::waiting::in_background;

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        array::Array,
        arrow::CorpusTable,
        batch::{Batch, StreamBatch},
        cbf_fields, clean,
        corpus::Corpus,
        evaluator::{Evaluator, suggest_onnx_runtime},
        examples::Examples,
        jobs::{FinishedJob, merge_job, plan_job, ray_address, run_job_part},
        load_statistics,
        memory_files::is_audio,
        offer::Offer,
        reader::Reader,
        run_command, save_statistics,
        serving::{Features, Loader, OnlineFeatures, Preprocessor},
        source::measure,
        stream::ClassNames,
        view::html,
        write_synthetic,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))?;
        module.add("RATE_NAMES", framefeed_manifest::RATE_NAMES)?;
        module.add("WAVEFORM_NAMES", framefeed_manifest::WAVEFORM_NAMES)?;
        module.add("TABLE_NOTES", framefeed_manifest::TABLE_NOTES)?;
        module.add("SHOWN_EXAMPLES", framefeed_view::Limits::NOTEBOOK.examples)?;
        crate::interpreter::watch(module)
    }
}

#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| framefeed_cli::run(arguments));
    // Only a program written in Rust flushes this when it ends.
    _ = std::io::stdout().flush();
    status
}

/// The text as a stream with these steps in its `clean` delivers it, such as a hypothesis that is to be scored.
#[pyfunction]
fn clean(py: Python<'_>, text: &str, steps: Vec<String>) -> PyResult<String> {
    let steps: Result<Vec<framefeed::Clean>, _> = steps.iter().map(|step| step.parse()).collect();
    match steps {
        Ok(steps) => Ok(framefeed::clean(&steps, text).into_owned()),
        Err(fault) => {
            Err(PyErr::from_value(raise::exception(py, &framefeed::Error::config(fault.to_string()))?))
        }
    }
}

#[pyfunction]
fn load_statistics(py: Python<'_>, path: PathBuf) -> PyResult<String> {
    in_background(py, || Ok(Statistics::load(framefeed::Config::default().io().stamp(path))?.to_json()))
}

#[pyfunction]
fn save_statistics(py: Python<'_>, text: String, path: PathBuf) -> PyResult<()> {
    in_background(py, || Statistics::from_json(text)?.save(path))
}

#[pyfunction]
fn cbf_fields(py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
    in_background(py, || {
        Ok(CbfHeader::open(framefeed::Config::default().io().stamp(path))?
            .fields()
            .iter()
            .map(|field| field.name.clone())
            .collect())
    })
}

/// Writes a made-up corpus that a classifier can learn from: `train.scp`, `train.mlf` and `states.list`.
#[pyfunction]
#[pyo3(signature = (folder, *, archives = 2, archive_frames = 30000, dim = 40, states = 45, seed = 0))]
fn write_synthetic(
    py: Python<'_>,
    folder: PathBuf,
    archives: usize,
    archive_frames: usize,
    dim: usize,
    states: usize,
    seed: u64,
) -> PyResult<()> {
    let corpus = Synthetic::small().archives(archives).archive_frames(archive_frames);
    in_background(py, move || corpus.dim(dim).states(states).seed(seed).write(folder))
}

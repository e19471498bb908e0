//! The steps of a job in parts, which `framefeed.jobs` hands to Ray or to an executor.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed::{Builder, JobPart, Result};
use framefeed_cli::JobCommand;
use framefeed_jobs::{Functions, JobResult, Merged};
use pyo3::prelude::*;

use crate::callback::Callback;
use crate::corpus::{GivenHook, with_hooks};
use crate::waiting::in_parallel_with;
use crate::{logging, prepare};

/// A job as it travels to a worker.
#[derive(FromPyObject)]
pub struct GivenJob<'py> {
    arguments: Vec<OsString>,
    hooks: Vec<GivenHook<'py>>,
    prepare: Option<Bound<'py, PyAny>>,
    function_digest: String,
}

impl GivenJob<'_> {
    fn with_command<R: Send + 'static>(
        self,
        py: Python<'_>,
        work: impl FnOnce(&JobCommand) -> Result<R> + Send + 'static,
    ) -> PyResult<R> {
        logging::install();
        let hook = |(kind, stream, function): GivenHook<'_>| Ok((kind, stream, Callback::new(&function)?));
        let hooks: Vec<_> = self.hooks.into_iter().map(hook).collect::<PyResult<_>>()?;
        let (client, server) = prepare::connect();
        let prepare = self.prepare.as_ref().map(|_| client.function());
        let add = move |builder: Builder| {
            let mut config = builder.config().clone();
            config.prepare = config.prepare.or_else(|| prepare.clone());
            with_hooks(config.into(), hooks.clone())
        };
        let (arguments, functions) =
            (self.arguments, Functions { digest: self.function_digest, add: Some(Arc::new(add)) });
        let run = move || {
            let _until_done = client;
            work(&JobCommand::parse(&arguments, functions)?)
        };
        in_parallel_with(py, run, || self.prepare.map_or(Ok(()), |function| server.serve(&function)))
    }
}

#[pyfunction]
pub fn ray_address(arguments: Vec<OsString>) -> Option<String> {
    JobCommand::ray_address(&arguments)
}

/// Gives the count of the parts, and the numbers of those that are to be done.
#[pyfunction]
pub fn plan_job(py: Python<'_>, job: GivenJob<'_>) -> PyResult<(usize, Vec<usize>)> {
    job.with_command(py, |command| command.parts()?.plan(command.count()))
}

#[pyfunction]
pub fn run_job_part(py: Python<'_>, job: GivenJob<'_>, number: usize, count: usize) -> PyResult<()> {
    job.with_command(py, move |command| command.parts()?.run(JobPart::new(number, count)?, &()).map(drop))
}

/// What a job has made.
#[pyclass(frozen, module = "framefeed._native")]
pub struct FinishedJob(JobResult);

#[pymethods]
impl FinishedJob {
    /// The files of an extraction, the pattern of the shards, or the folder of the index.
    fn paths(&self) -> Vec<OsString> {
        let paths = match &self.0 {
            JobResult::Files(paths) => paths.clone(),
            JobResult::Shards(packed) => vec![packed.pattern.clone()],
            JobResult::Index(folder, _) => vec![folder.clone()],
            JobResult::Statistics(_) | JobResult::Report(..) => Vec::new(),
        };
        paths.into_iter().map(PathBuf::into_os_string).collect()
    }

    /// A report, or the statistics as JSON.
    fn text(&self) -> String {
        match &self.0 {
            JobResult::Report(text, _) => text.clone(),
            JobResult::Statistics(statistics) => statistics.to_json(),
            _ => String::new(),
        }
    }

    /// Prints it as its command does, and gives the exit status.
    fn show(&self, py: Python<'_>) -> u8 {
        py.detach(|| framefeed_cli::show_result(self.0.clone()))
    }
}

/// Gives the job's result, or else the parts that must be done again first.
#[pyfunction]
pub fn merge_job(
    py: Python<'_>,
    job: GivenJob<'_>,
    count: usize,
) -> PyResult<(Option<FinishedJob>, Vec<usize>)> {
    Ok(match job.with_command(py, move |command| command.parts()?.merge_after_run(count))? {
        Merged::Done(result) => (Some(FinishedJob(result)), Vec::new()),
        Merged::Again(numbers) => (None, numbers),
    })
}

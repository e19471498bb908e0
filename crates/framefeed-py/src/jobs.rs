//! The steps of a job in parts, which `framefeed.jobs` hands to Ray or to an executor.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed::{Builder, JobPart, Result};
use framefeed_cli::JobCommand;
use framefeed_jobs::{Functions, JobResult};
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
    function_names: String,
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
            (self.arguments, Functions { names: self.function_names, add: Some(Arc::new(add)) });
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

/// Gives the count of the parts, and the numbers of those that are missing.
#[pyfunction]
pub fn plan_job(py: Python<'_>, job: GivenJob<'_>) -> PyResult<(usize, Vec<usize>)> {
    job.with_command(py, JobCommand::plan)
}

#[pyfunction]
pub fn run_job_part(py: Python<'_>, job: GivenJob<'_>, number: usize, count: usize) -> PyResult<()> {
    job.with_command(py, move |command| command.run_part(JobPart::new(number, count)?, &()))
}

/// Gives the files that an extraction has written, or the pattern of the shards.
#[pyfunction]
pub fn complete_job(py: Python<'_>, job: GivenJob<'_>, count: usize) -> PyResult<Vec<PathBuf>> {
    Ok(match job.with_command(py, move |command| command.complete(count, &()))? {
        JobResult::Files(paths) => paths,
        JobResult::Shards(packed) => vec![packed.pattern],
        JobResult::Statistics(_) => Vec::new(),
    })
}

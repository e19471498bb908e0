//! `framefeed merge`: finishes a job that has run in parts.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use framefeed::{Error, Result};
use framefeed_jobs::{Functions, JobResult, WaitingParts};

use crate::jobs::{JobCommand, show};
use crate::output::{JobBar, Outcome};

/// Finish a job whose parts have all been run with --part
///
/// It gives the parts' files their names, and copies none of them. A part whose inputs have changed is done again.
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed merge fbank.ark")]
pub(crate) struct Merge {
    /// What the parts had as --output; for `index`, the folder of the index cache
    output: PathBuf,
}

/// The command that the parts ran. This process moves to its folder, where its paths start.
fn command_of(waiting: &WaitingParts) -> Result<JobCommand> {
    let invocation = waiting.invocation()?.ok_or_else(|| Error::config("the parts' command is not known"))?;
    std::env::set_current_dir(&invocation.folder)
        .map_err(|error| Error::from(error).in_file(&invocation.folder))?;
    let command = JobCommand::parse(
        &Vec::from_iter(invocation.arguments.iter().map(OsString::from)),
        Functions::default(),
    )?;
    command.parts()?.check_ownership()?;
    Ok(command)
}

impl Merge {
    fn merge(&self) -> Result<JobResult> {
        let waiting = WaitingParts::of(&self.output)?;
        // With its job, it finishes a report, and does again the parts that prove stale or wrong. A job with functions
        // in Python can be run only from there.
        waiting.merge()?.or_else(|refusal| match command_of(&waiting) {
            Ok(command) => command.parts()?.complete(None, &JobBar::default()),
            Err(_) => Err(refusal),
        })
    }

    pub(crate) fn run(self) -> Outcome {
        show(self.merge()?, true)
    }
}

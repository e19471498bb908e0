//! Runs a job whole or in parts, for the command and for the engines that hand its parts out.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser};
use framefeed::{Error, JobPart, Result};
use framefeed_core::urls::without_secrets;
use framefeed_jobs::{Functions, Invocation, Job, JobResult, Parts};

use crate::output::{Failure, JobBar, Outcome, counted, say};
use crate::{Cli, Command};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "In parts")]
pub(crate) struct PartArguments {
    /// Do only part I, from 0, of N; `framefeed merge` finishes the job
    #[arg(long, value_name = "I/N", conflicts_with_all = ["parts", "ray"])]
    part: Option<JobPart>,
    /// Do the job in N parts and merge them, so that a rerun does only what is missing
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=JobPart::MAX_COUNT as u64))]
    parts: Option<usize>,
    /// Do the parts as tasks on Ray [default address: a cluster that is running, or else a new one on this machine]
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "")]
    ray: Option<String>,
}

/// Prints what a job has made. Statistics are printed only if they have no file.
pub(crate) fn show(result: JobResult, has_output: bool) -> Outcome {
    match result {
        JobResult::Files(paths) => {
            for path in paths {
                say!("{}", path.display());
            }
        }
        JobResult::Shards(packed) => {
            let unit = if packed.are_recordings { "recording" } else { "utterance" };
            log::info!(
                "packed {} into {}",
                counted(packed.utterances, unit),
                counted(packed.shards, "shard")
            );
            say!("{}", packed.pattern.display());
        }
        JobResult::Statistics(statistics) if !has_output => say!("{}", statistics.to_json()),
        JobResult::Statistics(_) => {}
        JobResult::Index(folder, size) => {
            say!(
                "{}: {} in {}",
                folder.display(),
                counted(size.utterances, "utterance"),
                counted(size.chunks, "chunk")
            );
        }
        JobResult::Report(text, failure) => {
            let print = || -> Outcome {
                say!("{text}");
                Ok(())
            };
            return match (print(), failure) {
                // The exit status must tell of problems even if nobody reads to the end.
                (Ok(()) | Err(Failure::OutputClosed), Some(failure)) => Err(failure.into()),
                (printed, _) => printed,
            };
        }
    }
    Ok(())
}

impl Command {
    fn division(&self) -> Option<&PartArguments> {
        Some(match self {
            Self::Check(check) => &check.division,
            Self::Eval(eval) => &eval.division,
            Self::Extract(extract) => &extract.division,
            Self::Index(index) => &index.division,
            Self::Pack(pack) => &pack.division,
            Self::Stats(stats) => &stats.division,
            _ => return None,
        })
    }

    fn job(self, functions: Functions) -> Result<Box<dyn Job + Send + Sync>> {
        Ok(match self {
            Self::Check(check) => Box::new(check.job(functions)?),
            Self::Eval(eval) => Box::new(eval.job(functions)?),
            Self::Extract(extract) => Box::new(extract.job(functions)?),
            Self::Index(index) => Box::new(index.job(functions)?),
            Self::Pack(pack) => Box::new(pack.job(functions)?),
            Self::Stats(stats) => Box::new(stats.job(functions)?),
            _ => unreachable!("it has a division"),
        })
    }
}

/// The job of a command that can run in parts.
pub struct JobCommand {
    job: Box<dyn Job + Send + Sync>,
    division: PartArguments,
    invocation: Option<Invocation>,
}

impl JobCommand {
    /// The job of a command's `arguments`, the first being its name.
    pub fn parse(arguments: &[OsString], functions: Functions) -> Result<Self> {
        let first_lines = |usage: clap::Error| {
            let text = usage.to_string();
            Error::config(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
        };
        Self::of(Cli::try_parse_from(arguments).map_err(first_lines)?.command, arguments, functions)
    }

    pub(crate) fn of(command: Command, arguments: &[OsString], functions: Functions) -> Result<Self> {
        let division =
            command.division().cloned().ok_or_else(|| Error::config("this command does not run in parts"))?;
        let word =
            |own: &OsString| String::from_utf8_lossy(&without_secrets(own.as_encoded_bytes())).into_owned();
        let invocation =
            |folder: PathBuf| Invocation { arguments: arguments.iter().map(word).collect(), folder };
        Ok(Self {
            job: command.job(functions)?,
            division,
            invocation: std::env::current_dir().ok().map(invocation),
        })
    }

    /// The address after `--ray`, if the `arguments` are those of a job on Ray. It is empty for the default.
    pub fn ray_address(arguments: &[OsString]) -> Option<String> {
        Cli::try_parse_from(arguments).ok()?.command.division()?.ray.clone()
    }

    /// The number of parts that the command asks for.
    pub fn count(&self) -> Option<usize> {
        self.division.parts
    }

    /// Its parts.
    pub fn parts(&self) -> Result<Parts<'_>> {
        Parts::of(&*self.job, self.invocation.clone())
    }

    pub(crate) fn run(self) -> Outcome {
        let (PartArguments { part, parts, ray }, bar) = (&self.division, JobBar::default());
        if ray.is_some() {
            let error = Error::config("--ray needs the command of the Python package");
            return Err(error.note("pip install 'framefeed[ray]'").into());
        }
        if let Some(part) = part {
            if !self.parts()?.run(*part, &bar)? {
                log::info!("part {part} has been done before");
            }
            return Ok(());
        }
        let result = Parts::run_here(&*self.job, self.invocation.clone(), *parts, &bar)?;
        drop(bar);
        show(result, self.job.output().is_some())
    }
}

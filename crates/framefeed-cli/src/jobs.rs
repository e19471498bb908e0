//! Runs a job whole or in parts, for the command and for the engines that hand its parts out.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser};
use framefeed::{Error, JobPart, Result};
use framefeed_jobs::{Functions, Job, JobResult, Parts, Progress};

use crate::output::{JobBar, Outcome, counted, say};
use crate::{Cli, Command};

#[derive(Args, Clone)]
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

/// Finish a job whose parts have all been run with --part
///
/// It gives the parts' files their names, and copies none of them.
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed merge fbank.ark")]
pub(crate) struct Merge {
    /// What the parts had as --output
    output: PathBuf,
}

impl Merge {
    pub(crate) fn run(self) -> Outcome {
        show(Parts::of(&self.output).merge()?, true)
    }
}

fn show(result: JobResult, has_output: bool) -> Outcome {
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
    }
    Ok(())
}

/// The job of an `extract`, `stats` or `pack` command.
pub struct JobCommand {
    pub(crate) job: Box<dyn Job + Send + Sync>,
    pub(crate) division: PartArguments,
}

impl JobCommand {
    /// The job of a command's `arguments`, the first being its name.
    pub fn parse(arguments: &[OsString], functions: Functions) -> Result<Self> {
        let first_lines = |usage: clap::Error| {
            let text = usage.to_string();
            Error::config(text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default())
        };
        match Cli::try_parse_from(arguments).map_err(first_lines)?.command {
            Command::Extract(extract) => extract.job(functions),
            Command::Stats(stats) => stats.job(functions),
            Command::Pack(pack) => pack.job(functions),
            _ => Err(Error::config("only extract, stats and pack run in parts")),
        }
    }

    /// The address after `--ray`, if the `arguments` are those of a job on Ray. It is empty for the default.
    pub fn ray_address(arguments: &[OsString]) -> Option<String> {
        match Cli::try_parse_from(arguments).ok()?.command {
            Command::Extract(extract) => extract.division.ray,
            Command::Stats(stats) => stats.division.ray,
            Command::Pack(pack) => pack.division.ray,
            _ => None,
        }
    }

    fn parts(&self) -> Result<Parts> {
        self.job.output().map(Parts::of).ok_or_else(|| Error::config("a job in parts needs --output"))
    }

    /// Checks the job, and gives the count of its parts and the numbers of those that are missing.
    pub fn plan(&self) -> Result<(usize, Vec<usize>)> {
        self.parts()?.plan(&*self.job, self.division.parts)
    }

    /// Does one part, unless it has been done.
    pub fn run_part(&self, part: JobPart, progress: &dyn Progress) -> Result<()> {
        if !self.parts()?.run(&*self.job, part, progress)? {
            log::info!("part {part} has been done before");
        }
        Ok(())
    }

    /// Does what is missing of `count` parts, and merges them.
    pub fn complete(&self, count: usize, progress: &dyn Progress) -> Result<JobResult> {
        self.parts()?.complete(&*self.job, count, progress)
    }

    pub(crate) fn run(self) -> Outcome {
        let (PartArguments { part, parts, ray }, bar) = (&self.division, JobBar::default());
        if ray.is_some() {
            let error = Error::config("--ray needs the command of the Python package");
            return Err(error.note("pip install 'framefeed[ray]'").into());
        }
        if let Some(part) = part {
            return Ok(self.run_part(*part, &bar)?);
        }
        let begun = self.job.output().and_then(|output| Parts::of(output).count());
        let result = match parts.or(begun) {
            Some(count) => self.complete(count, &bar)?,
            None => self.job.run_whole(&bar)?,
        };
        drop(bar);
        show(result, self.job.output().is_some())
    }
}

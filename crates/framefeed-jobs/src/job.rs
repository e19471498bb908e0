//! What all jobs have in common.

use std::path::PathBuf;

use framefeed::{Config, Result};

/// Work on a corpus that is done part by part, and then merged.
pub trait Job {
    /// What a part leaves for the merge: a summary, and the names of the files that it has staged.
    type Partial;
    /// The result of the whole job.
    type Merged;

    /// Does one part. None of the job's output appears under its name yet.
    fn run(&self, part: JobPart, progress: &dyn Progress) -> Result<Self::Partial>;

    /// Publishes the results of all the parts, which come in their order. It copies no bulk data.
    fn merge(&self, parts: Vec<Self::Partial>) -> Result<Self::Merged>;

    /// Runs the job as one part, and merges that.
    fn run_whole(&self, progress: &dyn Progress) -> Result<Self::Merged> {
        self.merge(vec![self.run(JobPart::Whole, progress)?])
    }
}

/// The share of a corpus that one run of a [`Job`] works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobPart {
    /// All of it.
    Whole,
}

/// The config that a job works on.
#[derive(Clone, Debug)]
pub struct JobConfig {
    /// The config, with its `evaluate` settled.
    pub config: Config,
    /// The file that it came from, which no output may replace.
    pub file: Option<PathBuf>,
}

impl JobConfig {
    /// The config that reads only `part`. Every job opens its corpus with this.
    pub(crate) fn of_part(&self, part: JobPart) -> Config {
        match part {
            JobPart::Whole => self.config.clone(),
        }
    }
}

/// Hears how far a part has come. `()` ignores that.
pub trait Progress: Sync {
    /// The work begins, on `total` of `unit` if that is known.
    fn start(&self, total: Option<u64>, unit: &str);

    /// Another `done` units are finished.
    fn advance(&self, done: u64);
}

impl Progress for () {
    fn start(&self, _: Option<u64>, _: &str) {}

    fn advance(&self, _: u64) {}
}

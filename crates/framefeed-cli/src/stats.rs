//! `framefeed stats`: means, variances and priors.

use std::path::PathBuf;

use clap::Args;
use framefeed_jobs::{Job, StatsJob};

use crate::arguments::ConfigArguments;
use crate::output::{JobBar, Outcome, say};

/// Compute each stream's mean and variance, or its label priors, before any transform
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed stats train.toml -o train.stats")]
pub(crate) struct Stats {
    #[command(flatten)]
    config: ConfigArguments,
    /// Write the statistics to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Stats {
    pub(crate) fn run(self) -> Outcome {
        let job = StatsJob { config: self.config.for_job()?, output: self.output };
        let statistics = job.run_whole(&JobBar::default())?;
        if job.output.is_none() {
            say!("{}", statistics.to_json());
        }
        Ok(())
    }
}

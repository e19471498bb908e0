//! `framefeed stats`: means, variances and priors.

use std::path::PathBuf;

use clap::Args;
use framefeed::Result;
use framefeed_jobs::{Functions, StatsJob};

use crate::arguments::ConfigArguments;
use crate::jobs::PartArguments;

/// Compute each stream's mean and variance, or its label priors, before any transform
#[derive(Args)]
#[command(after_help = "Example:\n  framefeed stats train.toml -o train.stats")]
pub(crate) struct Stats {
    #[command(flatten)]
    config: ConfigArguments,
    /// Write the statistics to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Stats {
    pub(crate) fn job(self, functions: Functions) -> Result<StatsJob> {
        Ok(StatsJob { config: self.config.for_job(functions)?, output: self.output })
    }
}

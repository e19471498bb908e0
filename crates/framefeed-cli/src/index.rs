//! `framefeed index`: fills the index cache ahead of a run.

use clap::Args;
use framefeed::Result;
use framefeed_jobs::{Functions, IndexJob};

use crate::arguments::ConfigArguments;
use crate::jobs::PartArguments;

const EXAMPLES: &str = "Examples:
  framefeed index train.toml
  framefeed index train.toml --set index_cache=index";

/// Build the index in the config's `index_cache`, so that every rank of a run only maps it
///
/// What is there and still holds is kept.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Index {
    #[command(flatten)]
    config: ConfigArguments,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Index {
    pub(crate) fn job(self, functions: Functions) -> Result<IndexJob> {
        let job = IndexJob { config: self.config.for_job(functions)? };
        job.folder().map(|_| job)
    }
}

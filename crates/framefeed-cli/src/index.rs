//! `framefeed index`: fills the index cache ahead of a run.

use clap::Args;
use framefeed_jobs::{Functions, IndexJob, IndexSize};

use crate::arguments::ConfigArguments;
use crate::output::{JobBar, Outcome, counted, say};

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
}

impl Index {
    pub(crate) fn run(self) -> Outcome {
        let job = IndexJob { config: self.config.for_job(Functions::default())? };
        let IndexSize { utterances, chunks } = job.run(&JobBar::default())?;
        say!(
            "{}: {} in {}",
            job.folder()?.display(),
            counted(utterances, "utterance"),
            counted(chunks, "chunk")
        );
        Ok(())
    }
}

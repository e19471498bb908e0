//! `framefeed extract`: writes what a reader computes.

use clap::Args;
use framefeed::Result;
use framefeed_jobs::{ExtractJob, Functions};

use crate::arguments::ConfigArguments;
use crate::convert::OutputArguments;
use crate::jobs::PartArguments;

const EXAMPLES: &str = "Examples:
  framefeed extract train.toml -o fbank.ark
  framefeed extract train.toml -o labels.mlfbin --stream labels
  framefeed extract train.toml -o listen --to wav";

/// Write a stream as the first sweep computes it: each utterance once, whole and in order
///
/// With `--to wav` it writes the augmented waveforms, also of a stream of features that are computed from them.
/// The output appears only once it is complete, and never replaces an input.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Extract {
    #[command(flatten)]
    config: ConfigArguments,
    /// The stream to write [default: the first]
    #[arg(long, value_name = "NAME")]
    stream: Option<String>,
    #[command(flatten)]
    output: OutputArguments,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Extract {
    pub(crate) fn job(self, functions: Functions) -> Result<ExtractJob> {
        let (config, target) = (self.config.for_job(functions)?, self.output.target(self.output.format()?));
        Ok(ExtractJob { config, stream: self.stream, target })
    }
}

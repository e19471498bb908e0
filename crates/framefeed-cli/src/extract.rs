//! `framefeed extract`: writes what a reader computes.

use clap::Args;
use framefeed_jobs::{ExtractJob, Job};

use crate::arguments::ConfigArguments;
use crate::convert::OutputArguments;
use crate::output::{JobBar, Outcome, say};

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
}

impl Extract {
    pub(crate) fn run(self) -> Outcome {
        let (config, target) = (self.config.for_job()?, self.output.target(self.output.format()?));
        let written = ExtractJob { config, stream: self.stream, target }.run_whole(&JobBar::default())?;
        for path in written {
            say!("{}", path.display());
        }
        Ok(())
    }
}

//! `framefeed pack`: writes a corpus as WebDataset shards with their index.

use std::path::PathBuf;

use clap::Args;
use framefeed::Result;
use framefeed_jobs::{Functions, PackJob};

use crate::arguments::ConfigArguments;
use crate::jobs::{JobCommand, PartArguments};

const EXAMPLES: &str = "Examples:
  framefeed pack train.toml -o shards/
  framefeed pack LibriSpeech/train-clean-100 -o shards/ --size-mb 1024";

/// Write a corpus's audio, texts, numbers and supervisions as WebDataset shards, each with its index
///
/// Each stream becomes the field of its name, but audio that is alone becomes `audio`. Whole audio files are
/// copied as they are; segments and pipes become WAV. Under [windows] each recording is stored once, with
/// its supervisions. The shards appear only once all are complete.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Pack {
    #[command(flatten)]
    config: ConfigArguments,
    /// The folder for the shards
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Start another shard after this many MiB
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = clap::value_parser!(u32).range(1..))]
    size_mb: u32,
    /// Round to 16 bits the audio that cannot be copied [default: floats where 16 bits would change it]
    #[arg(long)]
    pcm16: bool,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Pack {
    pub(crate) fn job(self, functions: Functions) -> Result<JobCommand> {
        let (config, shard_bytes) = (self.config.for_job(functions)?, u64::from(self.size_mb) << 20);
        let job = PackJob { config, folder: self.output, shard_bytes, pcm16: self.pcm16 };
        Ok(JobCommand { job: Box::new(job), division: self.division })
    }
}

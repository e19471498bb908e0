//! `framefeed pack`: writes a corpus as WebDataset shards with their index.

use std::path::PathBuf;

use clap::Args;
use framefeed::{Error, Result};
use framefeed_jobs::{AudioCoding, Functions, PackJob, PackedCodec};

use crate::arguments::ConfigArguments;
use crate::jobs::PartArguments;

const EXAMPLES: &str = "Examples:
  framefeed pack train.toml -o shards/
  framefeed pack LibriSpeech/train-clean-100 -o shards/ --size-mb 1024";

/// Write a corpus's audio, texts, numbers and supervisions as WebDataset shards, each with its index
///
/// Each stream becomes the field of its name, but audio that is alone becomes `audio`. By default, whole files are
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
    /// What becomes of the audio; all but `copy` resample it to the stream's audio.rate
    #[arg(long, value_name = "CODEC", default_value = "copy")]
    codec: PackedCodec,
    /// The bits a second of each channel of Opus [default: 32000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(6000..=255_000))]
    bit_rate: Option<u32>,
    /// Round to 16 bits the audio that is not copied [default: 24 bits or floats where 16 would change it]
    #[arg(long)]
    pcm16: bool,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Pack {
    pub(crate) fn job(self, functions: Functions) -> Result<PackJob> {
        let (config, shard_bytes) = (self.config.for_job(functions)?, u64::from(self.size_mb) << 20);
        if self.bit_rate.is_some() && self.codec != PackedCodec::Opus {
            return Err(Error::config("--bit-rate needs --codec opus"));
        }
        let coding =
            AudioCoding { codec: self.codec, pcm16: self.pcm16, bit_rate: self.bit_rate.unwrap_or(32_000) };
        Ok(PackJob { config, folder: self.output, shard_bytes, coding })
    }
}

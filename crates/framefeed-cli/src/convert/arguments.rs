//! The options that say what `convert` and `extract` write.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use framefeed::Result;
use framefeed_htk::ParameterKind;
use framefeed_io::files;
use framefeed_jobs::{OutputFormat, OutputTarget};

#[derive(Args, Clone)]
pub(crate) struct OutputArguments {
    /// The archive to write; with `--to htk-files` or `--to wav`, a new folder
    #[arg(short, long, value_name = "PATH")]
    pub(super) output: PathBuf,
    /// The output's format [default: by its extension: .chunk or .htk, .ark, .npz, .mlfbin]
    #[arg(long, value_name = "FORMAT")]
    to: Option<OutputFormat>,
    /// Where to write the script of HTK or Kaldi output [default: the output, with .scp]
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Divide the output into this many archives of about equal size, NAME.1.EXT and so on
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    archives: usize,
    /// The period of HTK output, or of a converted MLF's frames, in 100 ns [default: the input's, or 100000]
    #[arg(long, value_name = "PERIOD", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    pub(crate) frame_period: Option<u32>,
    /// The kind of HTK output, such as FBANK or MFCC_E_D_K [default: the input's, or USER]
    #[arg(long)]
    kind: Option<ParameterKind>,
    /// Write Kaldi's text form
    #[arg(long, conflicts_with = "compress")]
    text: bool,
    /// Write Kaldi's compressed matrices, which keep about one byte of each value
    #[arg(long)]
    compress: bool,
    /// Replace files that exist, unless they are inputs
    #[arg(long)]
    pub(super) force: bool,
}

impl OutputArguments {
    pub(crate) fn format(&self) -> Result<OutputFormat> {
        self.to.map_or_else(|| OutputFormat::of(&self.output), Ok)
    }

    pub(super) fn is_model(&self) -> bool {
        self.to.is_none() && files::has_extension(&self.output, &["onnx"])
    }

    pub(crate) fn target(&self, format: OutputFormat) -> OutputTarget {
        let Self { output, script, archives, frame_period, kind, text, compress, force, to: _ } =
            self.clone();
        OutputTarget { path: output, format, script, archives, frame_period, kind, text, compress, force }
    }
}

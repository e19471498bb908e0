//! The options that say what `convert` and `extract` write.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use framefeed::htk::ParameterKind;
use framefeed::kaldi::ArkOptions;
use framefeed::{Error, Result, files};

use super::htk_output::HtkForm;
use super::output::{OutputFormat, Target};

#[derive(Args)]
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

/// What is to be written, as far as it decides which options apply.
pub(crate) struct InputOptions<'a> {
    pub(crate) name: &'a str,
    pub(crate) holds_labels: bool,
    pub(crate) takes_period: bool,
    /// Each of its own options, whether it is given, and whether it applies.
    pub(crate) options: &'a [(&'a str, bool, bool)],
}

impl OutputArguments {
    pub(crate) fn format(&self) -> Result<OutputFormat> {
        self.to.map_or_else(|| OutputFormat::of(&self.output), Ok)
    }

    pub(super) fn is_model(&self) -> bool {
        self.to.is_none() && files::has_extension(&self.output, &["onnx"])
    }

    /// Each option that only some outputs take, and whether it is given.
    pub(super) fn given(&self) -> [(&'static str, bool); 6] {
        [
            ("--frame-period", self.frame_period.is_some()),
            ("--kind", self.kind.is_some()),
            ("--text", self.text),
            ("--compress", self.compress),
            ("--script", self.script.is_some()),
            ("--archives", self.archives > 1),
        ]
    }

    /// Refuses an option that would be ignored, and an output that cannot hold the input.
    pub(crate) fn check(&self, to: OutputFormat, input: &InputOptions<'_>) -> Result<()> {
        let (to_htk, to_kaldi) =
            (matches!(to, OutputFormat::Htk | OutputFormat::HtkFiles), to == OutputFormat::Kaldi);
        let applies = |option: &str| match option {
            "--frame-period" => to_htk || input.takes_period,
            "--kind" => to_htk,
            "--text" => to_kaldi,
            "--compress" => to_kaldi && !input.holds_labels,
            "--script" => to.has_script(),
            _ => !to.is_folder(),
        };
        let own = self.given().map(|(option, is_given)| (option, is_given, applies(option)));
        if let Some((option, ..)) =
            input.options.iter().chain(&own).find(|(_, given, applies)| *given && !applies)
        {
            return Err(Error::config(format!(
                "{option} does not apply from {} to {}",
                input.name,
                name(to)
            )));
        }
        if !to_kaldi && input.holds_labels != (to == OutputFormat::MlfBinary) {
            let choices =
                if input.holds_labels { "mlf-binary or kaldi" } else { "htk, htk-files, kaldi or npz" };
            return Err(Error::config(format!("{} converts to {choices}, not to {}", input.name, name(to))));
        }
        Ok(())
    }

    /// `period` and `kind` are the input's.
    pub(crate) fn target(
        self,
        format: OutputFormat,
        dim: usize,
        period: Option<u32>,
        kind: Option<ParameterKind>,
    ) -> Target {
        Target {
            path: self.output,
            format,
            script: self.script,
            archives: self.archives,
            htk: HtkForm::new(dim, self.frame_period.or(period), self.kind.or(kind)),
            kaldi: ArkOptions::default().text(self.text).compress(self.compress),
            sample_rate: 0,
            force: self.force,
        }
    }
}

pub(super) fn name(format: impl clap::ValueEnum) -> String {
    format.to_possible_value().expect("no format is hidden").get_name().to_owned()
}

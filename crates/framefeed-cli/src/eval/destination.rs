//! The options that say where the output goes.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use framefeed::{Error, Result};
use framefeed_jobs::{OutputFormat, OutputTarget, absolute};

const NO_PIPE: &str = "expected a file's path, without Kaldi's `ark:`; the output cannot go to a pipe";

#[derive(Args)]
pub(super) struct OutputArguments {
    /// The archive to write; with `--to htk-files`, a new folder [default: only score the output]
    #[arg(short, long, value_name = "PATH")]
    pub(super) output: Option<PathBuf>,
    /// The output's format [default: by its extension: .chunk or .htk, .ark, .npz]
    #[arg(long, value_name = "FORMAT", requires = "output", value_parser = formats_of_matrices())]
    to: Option<OutputFormat>,
    /// Where to write the script of HTK or Kaldi output [default: the output, with .scp]
    #[arg(long, value_name = "FILE", requires = "output")]
    script: Option<PathBuf>,
    /// Write Kaldi's text form
    #[arg(long, requires = "output")]
    text: bool,
    /// Replace files that exist, unless they are inputs
    #[arg(long)]
    pub(super) force: bool,
}

fn formats_of_matrices() -> impl TypedValueParser<Value = OutputFormat> {
    let formats = OutputFormat::value_variants()
        .iter()
        .filter(|format| ![OutputFormat::MlfBinary, OutputFormat::Wav].contains(format));
    PossibleValuesParser::new(formats.filter_map(ValueEnum::to_possible_value))
        .try_map(|name| OutputFormat::from_str(&name, false))
}

/// Whether a path is one such as `ark,t:out.ark` or `-`, which would become a file of that name.
fn is_kaldi_specifier(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text == "-" || text.split_once(':').is_some_and(|(kinds, _)| kinds.split(',').any(|kind| kind == "ark"))
}

impl OutputArguments {
    pub(super) fn is_given(&self) -> bool {
        self.output.is_some()
    }

    /// Fails if `path` is the output or its script, lies in the output, or stands for a pipe.
    pub(super) fn refuse_to_share(&self, path: &Path) -> Result<()> {
        let script = self.script.clone().or_else(|| Some(self.output.as_ref()?.with_extension("scp")));
        // A folder that does not exist yet has no links to follow.
        let whole = |path: &Path| absolute(path).or_else(|_| std::path::absolute(path)).unwrap_or_default();
        let refusal = match self.output.iter().chain(&script).any(|own| whole(path).starts_with(whole(own))) {
            _ if is_kaldi_specifier(path) => NO_PIPE,
            true => "the output or its script would have this name too, or would hold this file",
            false => return Ok(()),
        };
        Err(Error::config(refusal).in_file(path))
    }

    /// The files to write, if there is an output. An option that its format would ignore is refused.
    pub(super) fn target(&self) -> Result<Option<OutputTarget>> {
        let Some(path) = &self.output else { return Ok(None) };
        let refusal = match self.to.or(OutputFormat::of(path).ok()) {
            _ if is_kaldi_specifier(path) => NO_PIPE,
            None | Some(OutputFormat::MlfBinary) => {
                "expected the extension .chunk, .htk, .ark or .npz, or --to; for transcripts, give --hypotheses"
            }
            Some(format) if self.text && format != OutputFormat::Kaldi => {
                "--text applies only to Kaldi output"
            }
            Some(format) if self.script.is_some() && !format.has_script() => "this format has no script",
            Some(format) => {
                let (script, text, force) = (self.script.clone(), self.text, self.force);
                return Ok(Some(OutputTarget {
                    script,
                    text,
                    force,
                    ..OutputTarget::new(path.clone(), format)
                }));
            }
        };
        Err(Error::config(refusal).in_file(path))
    }
}

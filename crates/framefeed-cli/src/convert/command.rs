//! The arguments of `framefeed convert`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use framefeed::Format;

use super::arguments::OutputArguments;

/// The formats that are converted, by their names for `--from`.
const FORMATS: [(&str, Format); 6] = [
    ("htk", Format::Htk),
    ("kaldi", Format::Kaldi),
    ("kaldi-alignment", Format::KaldiAlignment),
    ("npz", Format::Npy),
    ("mlf", Format::Mlf),
    ("mlf-binary", Format::MlfBinary),
];

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let named = |name: String| FORMATS.into_iter().find(|(own, _)| *own == name).expect("a possible value").1;
    PossibleValuesParser::new(FORMATS.map(|(name, _)| name)).map(named)
}

/// The name of a format that is converted.
pub(super) fn name(format: Format) -> Option<&'static str> {
    FORMATS.into_iter().find(|(_, own)| *own == format).map(|(name, _)| name)
}

const EXAMPLES: &str = "Examples:
  framefeed convert train.scp -o feats.ark
  framefeed convert feats.ark -o feats.npz
  framefeed convert 'mfcc/*/*.mfc' -o packed/train.chunk --archives 4
  framefeed convert train.mlf --states states.list -o train.mlfbin
  framefeed convert model.cntk -o model.onnx";

/// Convert features among HTK, Kaldi and npz, labels to a binary MLF or Kaldi alignments, or a CNTK model to ONNX
///
/// The output appears only once it is complete, and never replaces an input.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Convert {
    /// Scripts, archives, single files or quoted globs, all of one format
    #[arg(required = true)]
    pub(super) input: Vec<PathBuf>,
    #[command(flatten)]
    pub(super) output: OutputArguments,
    /// The input's format [default: as its name and its first bytes tell]
    #[arg(long, value_name = "FORMAT", value_parser = format_parser())]
    pub(super) from: Option<Format>,
    /// Where relative paths inside an input script start [default: the working directory]
    #[arg(long, value_name = "FOLDER")]
    pub(super) root: Option<PathBuf>,
    /// Replace the start of the paths inside an input script
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], action = clap::ArgAction::Set)]
    pub(super) replace_prefix: Vec<String>,
    /// Accept a Kaldi script whose keys are not those in its archives
    #[arg(long)]
    pub(super) renamed_keys: bool,
    /// The state list of a text MLF
    #[arg(long, value_name = "FILE")]
    pub(super) states: Option<PathBuf>,
    /// The final.mdl of Kaldi alignments, or a file of `id class` lines [default: the one beside ali.*.gz]
    #[arg(long, value_name = "FILE")]
    pub(super) map: Option<PathBuf>,
    /// The stream's `dim`; with it, Kaldi alignments without an id 0 are copied as they are
    #[arg(long, value_name = "N")]
    pub(super) dim: Option<usize>,
    /// Leave out utterances that cannot be read, with a warning, in place of stopping
    #[arg(long)]
    pub(super) skip_bad: bool,
}

impl Convert {
    /// Each option that only some inputs take, whether it is given, and the config key that it stands for.
    pub(super) fn given(&self) -> [(&'static str, bool, &'static str); 5] {
        [
            ("--states", self.states.is_some(), "states"),
            ("--map", self.map.is_some(), "map"),
            ("--renamed-keys", self.renamed_keys, "renamed_keys"),
            ("--root", self.root.is_some(), "root"),
            ("--replace-prefix", !self.replace_prefix.is_empty(), "replace_prefix"),
        ]
    }
}

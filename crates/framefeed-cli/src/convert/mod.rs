//! `framefeed convert`: reads one stream in any format, and writes it in another.

mod htk_output;
mod input;
mod output;
mod staging;

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use framefeed::htk::ParameterKind;
use framefeed::kaldi::ArkOptions;
use framefeed::{Corpus, CorpusOptions, Error, Result, Source, Verify};

pub(crate) use self::htk_output::HtkForm;
use self::input::InputFormat;
pub(crate) use self::output::{Output, OutputFormat, Target};
use crate::output::{Outcome, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed convert train.scp -o feats.ark
  framefeed convert feats.ark -o feats.npz
  framefeed convert 'mfcc/*/*.mfc' -o packed/train.chunk --archives 4
  framefeed convert train.mlf --states states.list -o train.mlfbin";

/// Convert features among HTK, Kaldi and npz, or labels to a binary MLF or Kaldi alignments
///
/// The output appears only once it is complete, and never replaces an input.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Convert {
    /// Scripts, archives, single files or quoted globs, all of one format
    #[arg(required = true)]
    input: Vec<PathBuf>,
    /// The archive to write; with `--to htk-files`, a new folder
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// The input's format [default: as its name and its first bytes tell]
    #[arg(long, value_name = "FORMAT")]
    from: Option<InputFormat>,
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
    /// Where relative paths inside an input script start [default: the working directory]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Replace the start of the paths inside an input script
    #[arg(long, num_args = 2, value_names = ["OLD", "NEW"], action = clap::ArgAction::Set)]
    replace_prefix: Vec<String>,
    /// Accept a Kaldi script whose keys are not those in its archives
    #[arg(long)]
    renamed_keys: bool,
    /// The state list of a text MLF
    #[arg(long, value_name = "FILE")]
    states: Option<PathBuf>,
    /// A file of `id class` lines, to apply to Kaldi alignments
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// The period of HTK output, or of a text MLF's frames, in 100 ns [default: the input's, or 100000]
    #[arg(long, value_name = "PERIOD", value_parser = clap::value_parser!(u32).range(1..=i32::MAX.into()))]
    frame_period: Option<u32>,
    /// The kind of HTK output, such as FBANK or MFCC_E_D_K [default: the input's, or USER]
    #[arg(long)]
    kind: Option<ParameterKind>,
    /// Write Kaldi's text form
    #[arg(long, conflicts_with = "compress")]
    text: bool,
    /// Write Kaldi's compressed matrices, which keep about one byte of each value
    #[arg(long)]
    compress: bool,
    /// Leave out utterances that cannot be read, with a warning, in place of stopping
    #[arg(long)]
    skip_bad: bool,
    /// Replace files that exist, unless they are inputs
    #[arg(long)]
    force: bool,
}

impl Convert {
    pub(crate) fn run(self) -> Outcome {
        let to = self.to.map_or_else(|| OutputFormat::of(&self.output), Ok)?;
        let from = self.from.map_or_else(|| InputFormat::of(&self), Ok)?;
        self.check_options(from, to)?;
        let input = from.open(&self)?;

        let mut options = CorpusOptions::default();
        if self.skip_bad {
            options.verify = Verify::Open;
        } else {
            options.max_errors = Some(0);
        }
        let corpus = Corpus::open(vec![Source::shared(input.deserializer.clone())], &options)?;
        let lengths = corpus.lengths().expect("every input has an index").all();
        let (period, kind) = input.htk.unzip();
        let dim = input.deserializer.streams()[0].dim();
        let target = Target {
            path: self.output,
            format: to,
            script: self.script,
            archives: self.archives,
            htk: HtkForm::new(dim, self.frame_period.or(period), self.kind.or(kind)),
            kaldi: ArkOptions::default().text(self.text).compress(self.compress),
            force: self.force,
        };
        let mut output = Output::create(target, &corpus.input_files().collect::<Vec<_>>(), lengths)?;
        let bar = progress(Some(lengths.len() as u64), "utterances");
        for number in 0..corpus.num_chunks() {
            let chunk = corpus.load_chunk(number)?;
            for sequence in 0..chunk.num_sequences() {
                let key = corpus.key(number, sequence);
                output.append(&key, &chunk.read(sequence)?[0]).map_err(|error| error.for_key(&key))?;
                bar.inc(1);
            }
        }
        let written = output.finish()?;
        drop(bar);
        for path in written {
            say!("{}", path.display());
        }
        Ok(())
    }

    /// Refuses an option that these formats would ignore.
    fn check_options(&self, from: InputFormat, to: OutputFormat) -> Result<()> {
        let (to_htk, to_kaldi) =
            (matches!(to, OutputFormat::Htk | OutputFormat::HtkFiles), to == OutputFormat::Kaldi);
        let takes = |key| from.format().takes(key);
        let options = [
            ("--states", self.states.is_some(), takes("states")),
            ("--map", self.map.is_some(), takes("map")),
            ("--renamed-keys", self.renamed_keys, takes("renamed_keys")),
            ("--root", self.root.is_some(), takes("root")),
            ("--replace-prefix", !self.replace_prefix.is_empty(), takes("replace_prefix")),
            ("--frame-period", self.frame_period.is_some(), to_htk || from == InputFormat::Mlf),
            ("--kind", self.kind.is_some(), to_htk),
            ("--text", self.text, to_kaldi),
            ("--compress", self.compress, to_kaldi && !from.holds_labels()),
            ("--script", self.script.is_some(), to.has_script()),
            ("--archives", self.archives > 1, to != OutputFormat::HtkFiles),
        ];
        if let Some((option, ..)) = options.iter().find(|(_, given, applies)| *given && !applies) {
            return Err(Error::config(format!(
                "{option} does not apply from {} to {}",
                name(from),
                name(to)
            )));
        }
        if !to_kaldi && from.holds_labels() != (to == OutputFormat::MlfBinary) {
            let choices =
                if from.holds_labels() { "mlf-binary or kaldi" } else { "htk, htk-files, kaldi or npz" };
            return Err(Error::config(format!("{} converts to {choices}, not to {}", name(from), name(to))));
        }
        Ok(())
    }
}

fn name(format: impl clap::ValueEnum) -> String {
    format.to_possible_value().expect("no format is hidden").get_name().to_owned()
}

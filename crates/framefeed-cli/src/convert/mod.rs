//! `framefeed convert`: reads one stream in any format, or a model, and writes it in another.

mod arguments;
mod input;
mod model;

use std::path::PathBuf;

use clap::Args;
use framefeed::{Corpus, CorpusOptions, Error, Format, Result, Source, Verify};
use framefeed_jobs::{InputOptions, Output, OutputForm, OutputFormat};

pub(crate) use self::arguments::OutputArguments;
use self::input::ConvertedStream;
use crate::output::{Outcome, progress, say};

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
    input: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArguments,
    /// The input's format [default: as its name and its first bytes tell]
    #[arg(long, value_name = "FORMAT", value_parser = input::format_parser())]
    from: Option<Format>,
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
    /// The final.mdl of Kaldi alignments, or a file of `id class` lines [default: the one beside ali.*.gz]
    #[arg(long, value_name = "FILE")]
    map: Option<PathBuf>,
    /// The stream's `dim`; with it, Kaldi alignments without an id 0 are copied as they are
    #[arg(long, value_name = "N")]
    dim: Option<usize>,
    /// Leave out utterances that cannot be read, with a warning, in place of stopping
    #[arg(long)]
    skip_bad: bool,
}

impl Convert {
    pub(crate) fn run(self) -> Outcome {
        if self.output.is_model() {
            return model::convert(&self);
        }
        let to = self.output.format()?;
        if to == OutputFormat::Wav {
            return Err(Error::config("--to wav is for `framefeed extract`").into());
        }
        let from = self.from.map_or_else(|| input::format_of(&self), Ok)?;
        self.check_options(from, to)?;
        let input = ConvertedStream::open(from, &self)?;

        let options = match self.skip_bad {
            true => CorpusOptions::default().verify(Verify::Open).max_errors(usize::MAX),
            false => CorpusOptions::default().max_errors(0),
        };
        let corpus = Corpus::open(vec![Source::shared(input.deserializer.clone())], &options)?;
        let lengths = corpus.lengths().expect("every input has an index").all();
        let (period, kind) = input.htk.unzip();
        let dim = input.deserializer.streams()[0].dim();
        let (target, form) = (self.output.target(to), OutputForm { dim, period, kind, sample_rate: 0 });
        let mut output = Output::create(target, form, &corpus.input_files().collect::<Vec<_>>(), lengths)?;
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

    /// Each option that only some inputs take, whether it is given, and the config key that it stands for.
    fn given(&self) -> [(&'static str, bool, &'static str); 5] {
        [
            ("--states", self.states.is_some(), "states"),
            ("--map", self.map.is_some(), "map"),
            ("--renamed-keys", self.renamed_keys, "renamed_keys"),
            ("--root", self.root.is_some(), "root"),
            ("--replace-prefix", !self.replace_prefix.is_empty(), "replace_prefix"),
        ]
    }

    /// Refuses an option that these formats would ignore.
    fn check_options(&self, from: Format, to: OutputFormat) -> Result<()> {
        let options = self.given().map(|(option, is_given, key)| (option, is_given, from.takes(key)));
        let input = InputOptions {
            name: input::name(from).expect("a format that is converted"),
            holds_labels: matches!(from, Format::KaldiAlignment | Format::Mlf | Format::MlfBinary),
            takes_period: from == Format::Mlf,
            options: &options,
        };
        self.output.target(to).check(&input)
    }
}

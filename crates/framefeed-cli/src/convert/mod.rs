//! `framefeed convert`: reads one stream in any format, or a model, and writes it in another.

mod arguments;
mod command;
mod input;
mod model;

use framefeed::{Corpus, CorpusOptions, Error, Format, Result, Source, Verify};
use framefeed_jobs::{InputOptions, Output, OutputForm, OutputFormat};

pub(crate) use self::arguments::OutputArguments;
pub(crate) use self::command::Convert;
use self::input::ConvertedStream;
use crate::output::{Outcome, progress, say};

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
        let mut output = Output::create(target, form, corpus.input_files(), lengths)?;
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
    fn check_options(&self, from: Format, to: OutputFormat) -> Result<()> {
        let options = self.given().map(|(option, is_given, key)| (option, is_given, from.takes(key)));
        let input = InputOptions {
            name: command::name(from).expect("a format that is converted"),
            holds_labels: matches!(from, Format::KaldiAlignment | Format::Mlf | Format::MlfBinary),
            takes_period: from == Format::Mlf,
            options: &options,
        };
        self.output.target(to).check(&input)
    }
}

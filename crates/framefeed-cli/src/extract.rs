//! `framefeed extract`: writes what a reader computes.

use clap::Args;
use framefeed::{Alignment, Batching, Builder, Dtype, Error, Reader, Storage, StreamInfo};

use crate::arguments::ConfigArguments;
use crate::computed::{Tap, once_in_order, samples_of};
use crate::convert::{InputOptions, Output, OutputArguments, OutputFormat};
use crate::output::{Outcome, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed extract train.toml -o fbank.ark
  framefeed extract train.toml -o labels.mlfbin --stream labels
  framefeed extract train.toml -o listen --to wav";

/// The speech that a thread takes at once, unless one utterance has more.
const BATCH_SECONDS: f64 = 60.0;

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
        let (mut config, to) = (self.config.load()?, self.output.format()?);
        let names: Vec<_> = config.streams.keys().cloned().collect();
        let name = self.stream.or_else(|| names.first().cloned()).unwrap_or_default();
        let Some(stream) = config.streams.get_mut(&name) else {
            return Err(
                Error::config(format!("there is no stream `{name}`; the streams are {names:?}")).into()
            );
        };
        if stream.dtype != Dtype::F64 {
            stream.dtype = Dtype::F32;
        }
        once_in_order(&mut config);

        let (mut builder, tap) =
            (Builder::from(config.clone()), (to == OutputFormat::Wav).then(Tap::default));
        if let Some(tap) = &tap {
            builder = builder.waveform_step(&name, tap.clone());
        }
        let corpus = builder.open_corpus()?;
        let info = tap.as_ref().map_or_else(|| corpus.streams().find(|info| info.name == name), Tap::form);
        let info = info.expect("a stream of the config").clone();
        if tap.is_some() && !is_waveform(&info) {
            return Err(Error::config(format!("--to wav needs audio, but stream `{name}` has none")).into());
        }
        if info.storage == Storage::Sparse {
            return Err(Error::config(format!("stream `{name}` is sparse, which no output can hold")).into());
        }
        if info.is_strings() {
            let error = Error::config(format!("stream `{name}` is strings, which no output can hold"));
            return Err(error.note("with a `tokenizer` it is class ids").into());
        }
        let (shown, holds_labels) = (format!("stream `{name}`"), info.storage == Storage::Classes);
        self.output
            .check(to, &InputOptions { name: &shown, holds_labels, takes_period: false, options: &[] })?;
        let lengths = corpus.lengths().expect("every format has an index").clone();
        let inputs: Vec<_> = self.config.input_files(&config, &corpus).collect();
        let has_period = self.output.frame_period.is_some();
        let mut target = self.output.target(to, info.dim(), info.period.filter(|&period| period > 0), None);
        target.sample_rate = info.rate().map_or(0, |rate| rate.hertz().round() as u32);
        if matches!(to, OutputFormat::Htk | OutputFormat::HtkFiles)
            && !has_period
            && let Some(rate) = info.rate().filter(|rate| rate.period().fract() != 0.0)
        {
            log::warn!(
                "HTK's header holds whole units of 100 ns, so the period of {} is rounded",
                rate.period()
            );
        }
        let mut output = Output::create(target, &inputs, lengths.all())?;

        let size =
            corpus.rate().map_or(1 << 14, |rate| rate.samples(BATCH_SECONDS).clamp(1, 1 << 22) as usize);
        let bar = progress(Some(lengths.all().len() as u64), "utterances");
        for batch in Reader::new(corpus, builder.batch(Batching::sequences(size)).reader_options()?)? {
            let batch = batch?;
            for (number, key) in batch.keys().enumerate() {
                let samples = match &tap {
                    Some(tap) => tap.take(&key).expect("each utterance passes the tap, and comes once"),
                    None => samples_of(batch.stream(&name)?, number)?,
                };
                output.append(&key, &samples).map_err(|error| error.for_key(&key))?;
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
}

pub(crate) fn is_waveform(info: &StreamInfo) -> bool {
    (info.storage, info.alignment) == (Storage::Dense, Alignment::Free) && info.rate().is_some()
}

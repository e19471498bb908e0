//! `framefeed extract`: writes what a reader computes.

use clap::Args;
use framefeed::{
    Batching, Builder, ClassSamples, DenseSamples, Device, Dtype, Element, Error, Order, Reader, Result,
    Samples, Storage, StreamBatch,
};

use crate::arguments::ConfigArguments;
use crate::convert::{InputOptions, Output, OutputArguments, OutputFormat};
use crate::output::{Outcome, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed extract train.toml -o fbank.ark
  framefeed extract train.toml -o labels.mlfbin --stream labels";

/// The speech that a thread takes at once, unless one utterance has more.
const BATCH_SECONDS: f64 = 60.0;

/// Write a stream as the first sweep computes it: each utterance once, whole and in order
///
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
        (config.device, config.order) =
            (Device::Cpu, Order::default().shuffle(false).seed(config.order.seed));

        let builder = Builder::from(config.clone());
        let corpus = builder.open_corpus()?;
        let info = corpus.streams().find(|info| info.name == name).expect("a stream of the config").clone();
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
        let target = self.output.target(to, info.dim(), info.period.filter(|&period| period > 0), None);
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
                output
                    .append(&key, &samples_of(batch.stream(&name)?, number)?)
                    .map_err(|error| error.for_key(&key))?;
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

/// One utterance of a packed stream.
fn samples_of(stream: &StreamBatch, number: usize) -> Result<Samples> {
    let info = stream.info();
    Ok(match (info.storage, info.dtype) {
        (Storage::Dense, Dtype::F64) => {
            DenseSamples::from_f64(values_of(stream, number)?.to_vec(), info.dim())?.into()
        }
        (Storage::Dense, _) => {
            DenseSamples::from_f32(values_of(stream, number)?.to_vec(), info.dim())?.into()
        }
        _ => {
            let (first, len) = (stream.offsets()[number] as usize, stream.lengths()[number] as usize);
            ClassSamples::from_ids(stream.class_ids()?[first..][..len].to_vec())?.into()
        }
    })
}

/// The values of one utterance of a dense, packed stream.
pub(crate) fn values_of<T: Element>(stream: &StreamBatch, number: usize) -> Result<&[T]> {
    let all = stream.matrix::<T>()?.to_slice().expect("a minibatch is contiguous");
    let (first, len, dim) =
        (stream.offsets()[number] as usize, stream.lengths()[number] as usize, stream.info().dim());
    Ok(&all[first * dim..][..len * dim])
}

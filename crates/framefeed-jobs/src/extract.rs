//! Writes what a reader computes.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed::{Batching, Dtype, Error, Result, Storage};

use crate::computed::{Tap, once_in_order, samples_of};
use crate::inputs::input_files;
use crate::job::{Job, JobConfig, Manner};
use crate::output::{InputOptions, Output, OutputForm, OutputFormat, OutputTarget};
use crate::work::{Staged, Work};

/// The speech that a thread takes at once, unless one utterance has more.
const BATCH_SECONDS: f64 = 60.0;

/// Writes a stream as the first sweep computes it: each utterance once, whole and in order.
#[derive(Clone, Debug)]
pub struct ExtractJob {
    /// The corpus and its streams.
    pub config: JobConfig,
    /// The stream to write. Default: the first.
    pub stream: Option<String>,
    /// The files to write. For WAV files, a stream of features gives the waveforms that they are computed from.
    pub target: OutputTarget,
}

impl Job for ExtractJob {
    fn name(&self) -> &'static str {
        "extract"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<PathBuf> {
        Some(self.target.path.clone())
    }

    fn manner(&self) -> Manner {
        Manner { writes_bulk: true, divides_unseen: self.target.can_be_joined(), ..Manner::default() }
    }

    fn options(&self) -> String {
        format!("{:?}", (&self.stream, self.target.options()))
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let (mut config, to, progress) = (work.config.clone(), self.target.format, work.progress);
        // A part that comes after the merge is told before it scans anything.
        if work.is_part() {
            work.prepare(&Vec::from_iter(&self.target.script_path()), None, self.target.force)?;
        }
        let names: Vec<_> = config.streams.keys().cloned().collect();
        let name = self.stream.clone().or_else(|| names.first().cloned()).unwrap_or_default();
        let Some(stream) = config.streams.get_mut(&name) else {
            return Err(Error::config(format!("there is no stream `{name}`; the streams are {names:?}")));
        };
        if stream.has_prompts() {
            let error = Error::config(format!("stream `{name}` has prompts, which no output can hold"));
            return Err(error.note("leave out its `prompt` and `previous_text`"));
        }
        if stream.dtype != Dtype::F64 {
            stream.dtype = Dtype::F32;
        }
        config.streams.values_mut().for_each(|own| own.crop_seconds = None);
        once_in_order(&mut config);

        let (mut builder, tap) =
            (self.config.functions.builder(config.clone()), (to == OutputFormat::Wav).then(Tap::default));
        if let Some(tap) = &tap {
            builder = builder.waveform_step(&name, tap.clone());
        }
        let corpus = Arc::new(work.open(&builder)?);
        let info = tap.as_ref().map_or_else(|| corpus.streams().find(|info| info.name == name), Tap::form);
        let info = info.expect("a stream of the config").clone();
        if tap.is_some() && !info.is_waveform() {
            return Err(Error::config(format!("--to wav needs audio, but stream `{name}` has none")));
        }
        if let Storage::Sparse | Storage::Spans = info.storage {
            let kind = format!("{:?}", info.storage).to_lowercase();
            return Err(Error::config(format!("stream `{name}` is {kind}, which no output can hold")));
        }
        if info.is_strings() {
            let error = Error::config(format!("stream `{name}` is strings, which no output can hold"));
            return Err(error.note("with a `tokenizer` it is class ids"));
        }
        let (shown, holds_labels) = (format!("stream `{name}`"), info.storage == Storage::Classes);
        self.target.check(&InputOptions { name: &shown, holds_labels, takes_period: false, options: &[] })?;
        let lengths = corpus.lengths().expect("every format has an index").clone();
        let inputs = input_files(self.config.file.clone(), &config, &corpus);
        let sample_rate = info.rate().map_or(0, |rate| rate.hertz().round() as u32);
        let period = info.period.filter(|&period| period > 0);
        let form = OutputForm { dim: info.dim(), period, kind: None, sample_rate };
        if matches!(to, OutputFormat::Htk | OutputFormat::HtkFiles)
            && self.target.frame_period.is_none()
            && let Some(rate) = info.rate().filter(|rate| rate.period().fract() != 0.0)
        {
            log::warn!(
                "HTK's header holds whole units of 100 ns, so the period of {} is rounded",
                rate.period()
            );
        }
        let mut output = Output::of_work(self.target.clone(), form, inputs, lengths.all(), work)?;

        let size =
            corpus.rate().map_or(1 << 14, |rate| rate.samples(BATCH_SECONDS).clamp(1, 1 << 22) as usize);
        progress.start(Some(lengths.all().len() as u64), "utterances");
        let options = builder.batch(Batching::sequences(size)).reader_options()?;
        for batch in work.batches(&corpus, options)? {
            let batch = batch?;
            for (number, key) in batch.keys().enumerate() {
                let samples = match &tap {
                    Some(tap) => tap.take(&key).expect("each utterance passes the tap, and comes once"),
                    None => samples_of(batch.stream(&name)?, number)?,
                };
                output.append(&key, &samples).map_err(|error| error.for_key(&key))?;
                progress.advance(1);
            }
        }
        Ok(output.stage(work)?.of_corpus(&corpus))
    }
}

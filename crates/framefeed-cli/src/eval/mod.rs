//! `framefeed eval`: runs a model over a corpus, and writes or scores one of its outputs.

mod accuracy;
mod binding;
mod choices;
mod destination;
mod engine;
mod priors;
mod report;
mod sequence;
mod task;
#[cfg(test)]
mod tests;
mod transcription;
mod workers;

use std::path::PathBuf;

use clap::Args;
use framefeed::{
    Batching, Builder, Config, Corpus, Device, Dtype, Error, Evaluate, Minibatch, Reader, Result, StreamInfo,
};
use framefeed_eval::{Evaluator, LogitCheck, Variable};
use framefeed_io::files::AtomicFile;
use framefeed_jobs::prepare;

use self::choices::choices;
use self::destination::OutputArguments;
use self::engine::EngineArguments;
use self::priors::PriorArguments;
use self::report::EvalReport;
use self::task::EvalTask;
use self::transcription::{TranscriptionArguments, as_written, holds_tokens};
use crate::arguments::ConfigArguments;
use crate::output::{Outcome, progress};

const EXAMPLES: &str = "Examples:
  framefeed eval model.onnx train.toml --set evaluate=test.csv --hypotheses decoded.txt
  framefeed eval model.cntk test.toml -o posteriors.ark
  framefeed eval model.cntk test.toml -o likelihoods.chunk --priors train.stats --logits
  framefeed eval model.onnx test.toml --node posteriors --input x=features --device cuda";

/// Run an ONNX or CNTK model over a corpus, write its output, and report its error rates or frame accuracy
///
/// Each utterance is read once, whole and in order, without augmentation. The output appears only once it is
/// complete, and never replaces an input.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// The model: ONNX, or CNTK's own format
    model: PathBuf,
    #[command(flatten)]
    config: ConfigArguments,
    #[command(flatten)]
    destination: OutputArguments,
    /// The model's output to evaluate [default: its only one, or its only sequence]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Feed an argument from a stream; may be repeated [default: by name, or the only one that fits]
    #[arg(long, value_name = "ARGUMENT=STREAM")]
    input: Vec<String>,
    /// The stream to measure accuracy against [default: the only labels of the output's dimension]
    #[arg(long, value_name = "STREAM")]
    labels: Option<String>,
    #[command(flatten)]
    transcription: TranscriptionArguments,
    #[command(flatten)]
    priors: PriorArguments,
    #[command(flatten)]
    engine: EngineArguments,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub(crate) fn run(self) -> Outcome {
        let format = self.destination.format()?;
        let config = self.config.load()?;
        let mut model = self.engine.load(&self.model, config.device)?;
        let node = self.choose_node(&model)?;
        let pads = self.engine.pads(&model, &node.name);
        let config = for_evaluation(config, self.engine.batching(pads));
        let (sources, options) = (Builder::from(config.clone()).open_sources()?, config.corpus_options());
        let task =
            self.task(&mut model, node, pads, &config, &Corpus::survey_with(sources.clone(), &options)?)?;
        let corpus = match as_written(&config, |name| task.needs_ids(name)) {
            Some(written) => Builder::from(written).open_corpus()?,
            None => Corpus::open(sources, &options)?,
        };
        let reader = Reader::new(corpus, Builder::from(config.clone()).reader_options()?)?;
        let corpus = reader.corpus().clone();

        let lengths = corpus.lengths().expect("every format has an index");
        let inputs = || {
            let own =
                [&self.model].into_iter().chain(&self.priors.priors).chain(model.weight_files()).cloned();
            own.chain(self.config.input_files(&config, &corpus)).collect()
        };
        let create = |format| {
            self.destination.create(format, task.node.dim(), period_of(&task), inputs, lengths.all())
        };
        let mut output = format.map(create).transpose()?;
        let mut hypotheses = self.create_hypotheses(inputs)?;

        let bar = progress(Some(lengths.num_samples()), "frames");
        let (mut report, mut logit_check) = (EvalReport::default(), LogitCheck::default());
        let without_logits = |error: Error| error.note("leave out --logits");
        let evaluate = |model: &mut Evaluator, batch: Minibatch| {
            Ok((task.evaluate(model, &batch)?, batch.num_samples()))
        };
        workers::run(&model, self.engine.threads(), reader, evaluate, |(utterances, frames)| {
            for utterance in utterances {
                let key = &utterance.key;
                report.accuracy += utterance.accuracy;
                logit_check.add(utterance.logit_check).map_err(without_logits)?;
                if let Some(output) = &mut output {
                    output.append(key, &utterance.values).map_err(|error| error.for_key(key))?;
                }
                if let Some((text, errors)) = &utterance.transcript {
                    report.errors += *errors;
                    hypotheses
                        .iter_mut()
                        .try_for_each(|file| file.append(&transcription::line(key, text)))?;
                }
            }
            report.frames += frames as u64;
            bar.set_position(report.frames);
            Ok(())
        })?;
        logit_check.finish().map_err(without_logits)?;
        report.files = output.map(|output| output.finish()).transpose()?.unwrap_or_default();
        hypotheses.map(AtomicFile::commit).transpose()?;
        report.files.extend(self.transcription.hypotheses);
        drop(bar);
        report.print(&corpus, self.json)
    }

    fn create_hypotheses(&self, inputs: impl FnOnce() -> Vec<PathBuf>) -> Result<Option<AtomicFile>> {
        let Some(path) = &self.transcription.hypotheses else { return Ok(None) };
        self.destination.refuse_to_share(path)?;
        prepare(&[path], inputs(), self.destination.force)?;
        AtomicFile::create(path).map(Some)
    }

    fn choose_node(&self, model: &Evaluator) -> Result<Variable> {
        let all = model.outputs();
        match (&self.node, all, &Vec::from_iter(all.iter().filter(|output| output.is_sequence))[..]) {
            (Some(name), ..) => model.output(name).cloned(),
            (None, [only], _) | (None, _, &[only]) => Ok(only.clone()),
            _ => {
                let choices = choices(all.iter().map(|output| (&*output.name, output.dim())));
                Err(Error::config(format!("choose one of the model's outputs with --node: {choices}")))
            }
        }
    }

    fn task(
        &self,
        model: &mut Evaluator,
        node: Variable,
        pads: bool,
        config: &Config,
        corpus: &Corpus,
    ) -> Result<EvalTask> {
        let streams: Vec<&StreamInfo> = corpus.streams().collect();
        let is_broadcast = |name: &str| config.streams[name].broadcast;
        let feeds = binding::bind(model, &node, &streams, &self.input, is_broadcast)?;

        // Tokens that go into the model, as into a language model, are not what it transcribes.
        let is_fed = |stream: &StreamInfo| feeds.iter().any(|feed| feed.stream == stream.name);
        let unfed: Vec<&StreamInfo> = streams.iter().copied().filter(|stream| !is_fed(stream)).collect();
        let transcriber = self.transcription.transcriber(config, &unfed, &node)?;
        let may_be_labels = |stream: &&StreamInfo| self.labels.is_some() || !holds_tokens(config, stream);
        let labels: Vec<&StreamInfo> = streams.iter().copied().filter(may_be_labels).collect();
        let labels = accuracy::choose_labels(&labels, &node, self.labels.as_deref())?;
        if labels.is_none() && transcriber.is_none() && !self.destination.is_given() {
            return Err(Error::config("there are no labels to measure against, and no -o to write to"));
        }
        let likelihoods = self.priors.likelihoods(node.dim())?;
        Ok(EvalTask { feeds, node, pads, labels, transcriber, likelihoods })
    }
}

/// The time between the output's frames, in 100 ns.
fn period_of(task: &EvalTask) -> Option<u32> {
    let period = task.feeds.iter().find_map(|feed| feed.period)?;
    period.checked_mul(task.node.subsampling.unwrap_or(1).try_into().ok()?).filter(|&period| period > 0)
}

/// Undoes whatever a config says for the sake of training.
fn for_evaluation(mut config: Config, batching: Batching) -> Config {
    (config.evaluate, config.device, config.batch) = (Evaluate::Own, Device::Cpu, batching);
    for stream in config.streams.values_mut() {
        // A rectifier can turn a NaN into an ordinary number, so the output need not show one in the input.
        (stream.dtype, stream.allow_non_finite) = (Dtype::F32, Some(false));
        // A prompt is for a decoder, and none is run.
        (stream.previous_text, stream.prompt, stream.inputs, stream.placeholder) = Default::default();
    }
    config
}

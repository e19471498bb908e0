//! `framefeed eval`: runs a model over a corpus, and writes or scores one of its outputs.

mod accuracy;
mod binding;
mod destination;
mod likelihoods;
mod priors;
mod sequence;
mod task;
#[cfg(test)]
mod tests;
mod workers;

use std::num::NonZero;
use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use framefeed::{Batching, Builder, Config, Corpus, Dtype, Error, Reader, Result, StreamInfo};
use framefeed_eval::{Device, Evaluator, Variable};
use indicatif::HumanCount;
use serde_json::json;

use self::accuracy::Accuracy;
use self::destination::Destination;
use self::likelihoods::{Likelihoods, LogitCheck};
use self::priors::PriorArguments;
use self::task::Task;
use crate::arguments::ConfigArguments;
use crate::computed::once_in_order;
use crate::output::{Outcome, counted, progress, say};

const EXAMPLES: &str = "Examples:
  framefeed eval model.cntk test.toml -o posteriors.ark
  framefeed eval model.cntk test.toml -o likelihoods.chunk --priors train.stats --logits
  framefeed eval model.onnx test.toml --node posteriors --input x=features";

/// The frames that a thread takes at once, unless one utterance has more.
const BATCH_SIZE: usize = 256;

/// Run a CNTK or ONNX model over a corpus, write its output and report its frame accuracy
///
/// Utterances are read whole and in order, without augmentation. The output appears only once it is
/// complete, and never replaces an input.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// The model: CNTK's own format, or ONNX
    model: PathBuf,
    #[command(flatten)]
    config: ConfigArguments,
    #[command(flatten)]
    destination: Destination,
    /// The model's output to evaluate [default: its only one]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Feed an argument from a stream; may be repeated [default: by name, or the only one that fits]
    #[arg(long, value_name = "ARGUMENT=STREAM")]
    input: Vec<String>,
    /// The stream to measure accuracy against [default: the only labels of the output's dimension]
    #[arg(long, value_name = "STREAM")]
    labels: Option<String>,
    #[command(flatten)]
    priors: PriorArguments,
    /// The threads that run the model [default: the cores]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    threads: Option<usize>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub(crate) fn run(self) -> Outcome {
        let format = self.destination.format()?;
        let config = for_evaluation(self.config.load()?)?;
        let mut model = framefeed_eval::load(&self.model, Device::Cpu)?;
        let node = self.choose_node(&*model)?;
        let reader = Builder::from(config.clone()).open()?;
        let corpus = reader.corpus().clone();
        let task = self.task(&mut *model, node, &config, &reader)?;

        let lengths = corpus.lengths().expect("every format has an index").all();
        let inputs = || {
            let own = [&self.model].into_iter().chain(&self.priors.priors).cloned();
            own.chain(self.config.input_files(&config, &corpus)).collect()
        };
        let period = task.feeds.iter().find_map(|feed| feed.period);
        let create = |format| self.destination.create(format, task.node.dim(), period, inputs, lengths);
        let mut output = format.map(create).transpose()?;

        let threads =
            self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get));
        let bar = progress(corpus.lengths().map(|lengths| lengths.num_samples()), "frames");
        let (mut accuracy, mut logit_check) = (Accuracy::default(), LogitCheck::default());
        let mut evaluated = 0;
        let evaluate = |model: &mut dyn Evaluator, batch: framefeed::Minibatch| {
            Ok((task.evaluate(model, &batch)?, batch.num_samples()))
        };
        workers::run(&*model, threads, reader, evaluate, |(utterances, frames)| {
            for utterance in utterances {
                accuracy += utterance.accuracy;
                logit_check.add(utterance.logit_check)?;
                if let Some(output) = &mut output {
                    let key = &utterance.key;
                    output.append(key, &utterance.values).map_err(|error| error.for_key(key))?;
                }
            }
            evaluated += frames as u64;
            bar.set_position(evaluated);
            Ok(())
        })?;
        logit_check.finish()?;
        let written = output.map(|output| output.finish()).transpose()?.unwrap_or_default();
        drop(bar);
        self.report(&corpus, evaluated, &written, accuracy)
    }

    fn choose_node(&self, model: &dyn Evaluator) -> Result<Variable> {
        match (&self.node, model.outputs()) {
            (Some(name), _) => model.output(name).cloned(),
            (None, [only]) => Ok(only.clone()),
            (None, all) => {
                let choices = choices(all.iter().map(|output| (&*output.name, output.dim())));
                Err(Error::config(format!("choose one of the model's outputs with --node: {choices}")))
            }
        }
    }

    fn task(
        &self,
        model: &mut dyn Evaluator,
        node: Variable,
        config: &Config,
        reader: &Reader,
    ) -> Result<Task> {
        let streams: Vec<&StreamInfo> = reader.streams().collect();
        let is_broadcast = |name: &str| config.streams[name].broadcast;
        let feeds = binding::bind(model, &node, &streams, &self.input, is_broadcast)?;
        let labels = accuracy::choose_labels(&streams, &node, self.labels.as_deref())?;
        if labels.is_none() && !self.destination.is_given() {
            return Err(Error::config("there are no labels to measure against, and no -o to write to"));
        }
        let log_priors = self.priors.load(node.dim())?;
        let likelihoods =
            log_priors.map(|log_priors| Likelihoods { log_priors, from_logits: self.priors.logits });
        Ok(Task { feeds, node, labels, likelihoods })
    }

    fn report(&self, corpus: &Corpus, frames: u64, written: &[PathBuf], accuracy: Accuracy) -> Outcome {
        let lengths = corpus.lengths().expect("every format has an index");
        let undecoded = corpus.skipped_while_reading().len();
        let utterances = lengths.all().len() - undecoded;
        let left_out = corpus.report().skipped.len() + corpus.report().filtered + undecoded;
        if accuracy.unaligned > 0 {
            let unaligned = counted(accuracy.unaligned, "utterance");
            log::warn!("the accuracy leaves out {unaligned} without exactly one label for each frame");
        }
        if self.json {
            let files: Vec<_> = written.iter().map(|path| path.to_string_lossy()).collect();
            let report = json!({
                "files": files, "utterances": utterances, "frames": frames, "left_out": left_out,
                "scored": accuracy.scored, "correct": accuracy.correct, "accuracy": accuracy.share(),
            });
            say!("{report}");
            return Ok(());
        }
        for path in written {
            say!("{}", path.display());
        }
        let left_out = if left_out > 0 {
            format!("; {} left out", counted(left_out, "utterance"))
        } else {
            String::new()
        };
        say!("{}, {}{left_out}", counted(utterances, "utterance"), counted(frames as usize, "frame"));
        if let Some(share) = accuracy.share() {
            let (correct, scored) = (HumanCount(accuracy.correct), HumanCount(accuracy.scored));
            say!("frame accuracy: {:.2}% ({correct} of {scored})", 100.0 * share);
        }
        Ok(())
    }
}

/// Undoes whatever a config says for the sake of training.
fn for_evaluation(mut config: Config) -> Result<Config> {
    if config.device != framefeed::Device::Cpu {
        let message = format!("`device` is \"{}\", but models run on the CPU only", config.device);
        return Err(Error::config(message).note("give --set device=cpu"));
    }
    once_in_order(&mut config);
    (config.augment, config.batch) = (false, Batching::sequences(BATCH_SIZE));
    config.streams.values_mut().for_each(|stream| stream.dtype = Dtype::F32);
    Ok(config)
}

/// Names with their dimensions, for a message.
fn choices<'a>(named: impl Iterator<Item = (&'a str, usize)>) -> String {
    let shown: Vec<_> = named.map(|(name, dim)| format!("{name:?} ({dim})")).collect();
    if shown.is_empty() { "none".to_owned() } else { shown.join(", ") }
}

fn stream_choices<'a>(streams: impl IntoIterator<Item = &'a &'a StreamInfo>) -> String {
    choices(streams.into_iter().map(|stream| (&*stream.name, stream.dim())))
}

fn stream_called<'a>(streams: &[&'a StreamInfo], name: &str) -> Result<&'a StreamInfo> {
    streams.iter().copied().find(|stream| stream.name == name).ok_or_else(|| {
        Error::config(format!("there is no stream {name:?}; the streams are {}", stream_choices(streams)))
    })
}

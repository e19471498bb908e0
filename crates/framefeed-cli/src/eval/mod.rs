//! `framefeed eval`: runs a model over a corpus, and writes or scores one of its outputs.

mod accuracy;
mod binding;
mod choices;
mod destination;
mod engine;
mod job;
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
use framefeed::{Config, Corpus, Error, Result, StreamInfo};
use framefeed_eval::{Evaluator, Variable};
use framefeed_jobs::Functions;

use self::choices::choices;
use self::destination::OutputArguments;
use self::engine::EngineArguments;
use self::job::EvalJob;
use self::priors::PriorArguments;
use self::task::EvalTask;
use self::transcription::{TranscriptionArguments, holds_tokens};
use crate::arguments::ConfigArguments;
use crate::jobs::PartArguments;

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
    /// Also write that object to this file, by which `merge` knows a job that has no other
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Eval {
    pub(crate) fn job(self, functions: Functions) -> Result<EvalJob> {
        Ok(EvalJob {
            target: self.destination.target()?,
            config: self.config.for_job(functions)?,
            arguments: self,
        })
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

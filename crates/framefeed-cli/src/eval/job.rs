//! Runs the model over a corpus or one of its parts, and adds the parts up.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed::{
    Batching, Builder, Bytes, Config, Corpus, Device, Dtype, Error, Evaluate, Minibatch, Result,
};
use framefeed_eval::Evaluator;
use framefeed_io::files::spill;
use framefeed_jobs::{
    Dividing, Job, JobConfig, JobResult, Manner, Output, OutputForm, OutputTarget, Progress, Staged, Work,
    input_files,
};

use super::report::EvalReport;
use super::task::EvalTask;
use super::transcription::{self, as_written};
use super::{Eval, workers};

pub(crate) struct EvalJob {
    pub(super) arguments: Eval,
    pub(super) config: JobConfig,
    pub(super) target: Option<OutputTarget>,
}

fn without_logits(error: Error) -> Error {
    error.note("leave out --logits")
}

impl EvalJob {
    /// Checks all the files that it will write, and starts the archives.
    fn create_output(
        &self,
        work: &Work<'_>,
        task: &EvalTask,
        corpus: &Corpus,
        inputs: impl Fn() -> Vec<PathBuf>,
    ) -> Result<Option<Output>> {
        let Eval { destination, transcription, report, .. } = &self.arguments;
        let texts = Vec::from_iter(transcription.hypotheses.iter().chain(report));
        let lazily = || std::iter::once_with(&inputs).flatten();
        let form = OutputForm { dim: task.node.dim(), period: period_of(task), ..OutputForm::default() };
        let lengths = corpus.lengths().expect("every format has an index").all();
        let output =
            self.target.clone().map(|own| Output::of_work(own, form, lazily(), lengths, work)).transpose()?;
        texts.iter().try_for_each(|path| destination.refuse_to_share(path))?;
        work.prepare(&texts, lazily(), destination.force).map(|()| output)
    }
}

impl Job for EvalJob {
    fn name(&self) -> &'static str {
        "eval"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<PathBuf> {
        let Eval { destination, transcription, report, .. } = &self.arguments;
        [&destination.output, &transcription.hypotheses, report].into_iter().find_map(Clone::clone)
    }

    fn options(&self) -> String {
        let Eval { model, node, input, labels, transcription, priors, engine, report, .. } = &self.arguments;
        let (model, target) =
            (self.config.config.io().stamp(model).version(), self.target.as_ref().map(OutputTarget::options));
        format!(
            "{:?}",
            (model, target, node, input, labels, transcription, priors, engine.batch_axis, report)
        )
    }

    fn manner(&self) -> Manner {
        Manner { dividing: Dividing::ByHours, writes_bulk: self.target.is_some(), ..Manner::default() }
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        let arguments @ Eval { engine, priors, transcription, .. } = &self.arguments;
        let mut model = engine.load(&arguments.model, work.config.device)?;
        let node = arguments.choose_node(&model)?;
        let pads = engine.pads(&model, &node.name);
        let config = for_evaluation(work.config.clone(), engine.batching(pads));
        let builder = |config: &Config| self.config.functions.builder(config.clone());
        let (sources, options) = (builder(&config).open_sources()?, config.corpus_options());
        let task = arguments.task(
            &mut model,
            node,
            pads,
            &config,
            &Corpus::survey_with(sources.clone(), &options)?,
        )?;
        let corpus = Arc::new(match as_written(&config, |name| task.needs_ids(name)) {
            Some(written) => work.open(&builder(&written))?,
            None => work.admit(Corpus::open(sources, &options.part(work.part))?)?,
        });
        let of_model =
            || [&arguments.model].into_iter().chain(&priors.priors).chain(model.weight_files()).cloned();
        work.watch(|| of_model().collect())?;
        let lengths = corpus.lengths().expect("every format has an index");
        let options = Builder::from(config.clone()).reader_options()?;
        let batches = work.batches(&corpus, options)?;
        let inputs = || of_model().chain(input_files(self.config.file.clone(), &config, &corpus)).collect();
        let mut output = self.create_output(work, &task, &corpus, inputs)?;

        work.progress.start(Some(lengths.num_samples()), "frames");
        let mut report = EvalReport { left_out: corpus.report().filtered, ..EvalReport::default() };
        let evaluate = |model: &mut Evaluator, batch: Minibatch| {
            Ok((task.evaluate(model, &batch)?, batch.num_samples()))
        };
        let notes = spill(|notes| {
            workers::run(&model, engine.threads(), batches, evaluate, |(utterances, frames)| {
                for utterance in utterances {
                    let key = &utterance.key;
                    report.utterances += 1;
                    report.accuracy += utterance.accuracy;
                    report.logit_check.add(utterance.logit_check).map_err(without_logits)?;
                    if let Some(output) = &mut output {
                        output.append(key, &utterance.values).map_err(|error| error.for_key(key))?;
                    }
                    if let Some((text, errors)) = &utterance.transcript {
                        report.errors += *errors;
                        transcription
                            .hypotheses
                            .iter()
                            .try_for_each(|_| notes.write_all(&transcription::line(key, text)))?;
                    }
                }
                report.frames += frames as u64;
                work.progress.advance(frames as u64);
                Ok(())
            })?;
            report.write_after_lines(notes)
        })?;
        // A part may have too few frames to tell, so the merge does.
        if !work.is_part() {
            report.logit_check.finish().map_err(without_logits)?;
        }
        let staged = output.map_or_else(|| Ok(Staged::default()), |output| output.stage(work))?;
        Ok(staged.with_notes(notes))
    }

    fn finish(&self, published: JobResult, notes: &[Bytes], _: &dyn Progress) -> Result<JobResult> {
        let (Eval { transcription, report: path, json, .. }, mut report) =
            (&self.arguments, EvalReport::default());
        let hypotheses = spill(|all| {
            for own in notes {
                let (lines, own) = EvalReport::split_off(own)?;
                report.append(own).map_err(without_logits)?;
                all.write_all(lines)?;
            }
            Ok(())
        })?;
        report.logit_check.finish().map_err(without_logits)?;
        let (JobResult::Files(mut files), io) = (published, self.config.config.io_for_writing()) else {
            unreachable!("it stages only archives")
        };
        if let Some(path) = &transcription.hypotheses {
            io.write(path, hypotheses)?;
            files.push(path.clone());
        }
        path.iter().try_for_each(|path| io.write(path, (report.to_json(&files) + "\n").into()))?;
        report.warn();
        Ok(JobResult::Report(if *json { report.to_json(&files) } else { report.to_text(&files) }, None))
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

//! Reads a whole corpus, and reports all that is wrong with it and what it holds.

mod audio;
mod augmentation;
mod batches;
mod composed;
mod contents;
mod examples;
mod findings;
mod hearing;
mod labels;
mod lengths;
mod problems;
mod report;
mod skipped;
mod speakers;
mod texts;
mod transcripts;
mod turns;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use framefeed::{Builder, Bytes, Corpus, Error, ErrorKind, Result};
use framefeed_jobs::{Dividing, Functions, Job, JobConfig, JobResult, Manner, Progress, Staged, Work};

use crate::arguments::ConfigArguments;
use crate::jobs::PartArguments;
use crate::output::{counted, harmless};
use findings::Findings;
use hearing::Hearing;

/// Read everything, and report every problem, the hours, the lengths, unused states and the padding
///
/// Of audio it also tells the rates, the channels, and which utterances are clipped or silent. It counts the speakers,
/// and warns of transcripts that are empty, or too long or too short for their audio. Of supervisions it tells
/// the overlap and the silence, and of windows and concatenations how full they are.
#[derive(Args)]
#[command(
    after_help = "The exit status is 1 if there are problems.\n\nExample:\n  framefeed check train.toml"
)]
pub(crate) struct Check {
    #[command(flatten)]
    config: ConfigArguments,
    /// The examples to show of each cause
    #[arg(long, value_name = "N", default_value_t = 5)]
    examples: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also write that object to this file, which a check in parts needs
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) division: PartArguments,
}

impl Check {
    pub(crate) fn job(self, functions: Functions) -> Result<CheckJob> {
        let Self { examples, json, output, .. } = self;
        Ok(CheckJob { config: self.config.for_job(functions)?, examples, json, output })
    }
}

/// Its parts decode the data. The merge adds all that the index tells.
pub(crate) struct CheckJob {
    config: JobConfig,
    examples: usize,
    json: bool,
    output: Option<PathBuf>,
}

impl CheckJob {
    /// An earlier report is there to be renewed.
    fn prepare_output(&self, work: &Work<'_>) -> Result<()> {
        let Some(path) = &self.output else { return Ok(()) };
        let is_report = |bytes: Bytes| {
            serde_json::from_slice::<serde_json::Value>(&bytes).is_ok_and(|own| own["ok"].is_boolean())
        };
        let file = work.io().stamp(path);
        if file.is_file() && file.size() > 0 && !file.read().is_ok_and(is_report) {
            return Err(
                Error::config("this exists, and is no report of `check`: choose another name").in_file(path)
            );
        }
        work.prepare(&[path], None, true)
    }
}

impl Job for CheckJob {
    fn name(&self) -> &'static str {
        "check"
    }

    fn config(&self) -> &JobConfig {
        &self.config
    }

    fn output(&self) -> Option<PathBuf> {
        self.output.clone()
    }

    fn options(&self) -> String {
        self.examples.to_string()
    }

    fn manner(&self) -> Manner {
        Manner { dividing: Dividing::ByHours, ..Manner::default() }
    }

    fn run(&self, work: &Work<'_>) -> Result<Staged> {
        self.prepare_output(work)?;
        if !work.is_part() {
            return Ok(Staged::default());
        }
        let (config, sources) = (&work.config, Builder::from(work.config.clone()).open_sources()?);
        let corpus = Arc::new(Corpus::survey_with(sources, &config.corpus_options())?);
        work.identify(&corpus)?;
        let hearing = Hearing::of(work, &corpus, findings::recordings(config)?.as_ref(), self.examples)?;
        // An outage says nothing about the data, so the part must be run again.
        hearing.problems().find(|own| own.kind() == ErrorKind::Unavailable).cloned().map_or(Ok(()), Err)?;
        Ok(Staged::default().with_notes(postcard::to_stdvec(&hearing).map_err(Error::external)?.into()))
    }

    fn finish(&self, _: JobResult, notes: &[Bytes], progress: &dyn Progress) -> Result<JobResult> {
        let mut heard = None;
        for own in notes.iter().filter(|own| !own.is_empty()) {
            let own = postcard::from_bytes(own)
                .map_err(|_| Error::malformed("what a part has found is damaged"))?;
            heard.get_or_insert_with(Hearing::default).append(own, self.examples);
        }
        let work = Work::whole(self.config.config.clone(), progress);
        let (report, problems) = Findings::report(&work, heard, self.examples)?;
        let json = serde_json::json!(report).to_string();
        self.output
            .iter()
            .try_for_each(|path| work.io().write(path, format!("{}\n", harmless(&json)).into()))?;
        let failure =
            (!report.ok).then(|| Error::malformed(format!("found {}", counted(problems, "problem"))));
        Ok(JobResult::Report(if self.json { json } else { report.to_string() }, failure))
    }
}

//! Reads a whole corpus, and reports all that is wrong with it and what it holds.

mod audio;
mod augmentation;
mod batches;
mod composed;
mod contents;
mod examples;
mod labels;
mod lengths;
mod problems;
mod report;
mod skipped;
mod speakers;
mod texts;
mod transcripts;
mod turns;

use std::collections::HashMap;
use std::sync::Arc;

use clap::Args;
use framefeed::{Builder, Config, Corpus, Error, ErrorKind, Format, Reader, Result, Source};
use framefeed_jobs::{Recordings, has_supervisions};

use crate::arguments::ConfigArguments;
use crate::output::{Failure, Outcome, counted, say};
use audio::AudioSummary;
use batches::Batches;
use contents::CorpusContents;
use examples::ExampleSummary;
use report::{CheckReport, CorpusSummary, Sweep};
use texts::Role;
use turns::TurnSummary;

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
}

#[derive(Default)]
struct Findings {
    problems: Vec<Error>,
    warnings: Vec<Error>,
}

impl Check {
    pub(crate) fn run(self) -> Outcome {
        let config = self.config.load()?;
        let mut findings = Findings::default();
        let corpus = match Builder::from(config.clone()).open_sources() {
            Ok(sources) => findings.examine(&config, &sources, self.examples)?,
            Err(error) => findings.add_unopened_streams(&config, error).map(|()| None)?,
        };
        let report = CheckReport {
            ok: findings.problems.is_empty(),
            problems: problems::grouped(&findings.problems, self.examples),
            warnings: problems::grouped(&findings.warnings, self.examples),
            corpus,
        };
        match self.print(&report) {
            // The exit status must tell of problems even if nobody reads to the end.
            Ok(()) | Err(Failure::OutputClosed) if !report.ok => {
                Err(Error::malformed(format!("found {}", counted(findings.problems.len(), "problem"))).into())
            }
            printed => printed,
        }
    }

    fn print(&self, report: &CheckReport) -> Outcome {
        if self.json {
            say!("{}", serde_json::json!(report));
        } else {
            say!("{report}");
        }
        Ok(())
    }
}

impl Findings {
    /// Records a problem of the data. One of the config ends the check.
    fn add(&mut self, error: Error) -> Result<()> {
        if error.kind() == ErrorKind::Config {
            return Err(error);
        }
        self.problems.push(error);
        Ok(())
    }

    /// Opening stops at the first stream that fails, so each of the others is tried alone.
    fn add_unopened_streams(&mut self, config: &Config, first: Error) -> Result<()> {
        self.add(first)?;
        for name in config.streams.keys().filter(|_| config.streams.len() > 1) {
            let mut alone = config.clone();
            alone.retain_streams(|other, _| other == name);
            alone.corpora.retain(|_, _| config.streams[name].format == Format::Supplied);
            let known =
                |error: &Error| self.problems.iter().any(|known| known.to_string() == error.to_string());
            let error = Builder::from(alone).open_sources().err();
            self.problems.extend(error.filter(|error| error.kind() != ErrorKind::Config && !known(error)));
        }
        Ok(())
    }

    fn examine(
        &mut self,
        config: &Config,
        sources: &[Source],
        examples: usize,
    ) -> Result<Option<CorpusSummary>> {
        let corpus = match Corpus::survey_with(sources.to_vec(), &config.corpus_options()) {
            Ok(corpus) => Arc::new(corpus),
            Err(error) => return self.add(error).map(|()| None),
        };
        let opening = corpus.report();
        self.problems.extend_from_slice(&opening.skipped);
        for warning in &opening.warnings {
            let list = if problems::is_problem(warning) { &mut self.problems } else { &mut self.warnings };
            list.push(warning.clone());
        }
        self.warnings.extend(config.clean_inputs_in_validation());
        let recordings = has_supervisions(config).then(|| Recordings::open(config)).transpose()?.flatten();
        // Long recordings are decoded only for the summary of their audio, and not again for each window.
        let is_long =
            config.windows.is_some() || config.corpora.values().any(|own| !own.supervisions.is_empty());
        let long = recordings.as_ref().filter(|_| is_long);
        let mut contents = CorpusContents::read(&corpus, &Role::of_streams(config, &corpus), long.is_none());
        let audio = match long {
            Some(recordings) => AudioSummary::of_recordings(recordings, examples, &mut self.problems),
            None => HashMap::new(),
        };
        self.problems.append(&mut contents.problems);
        labels::add_unmapped_alignments(&mut self.warnings, config, &corpus, &contents.classes);
        self.problems.extend(skipped::further_problems(sources, &opening.skipped));

        let mut sweep = Sweep::default();
        if corpus.lengths().is_some_and(|lengths| !lengths.all().is_empty()) {
            let options = Builder::from(config.clone()).reader_options()?;
            let plan = |reader| {
                Ok((Batches::of_one_sweep(&reader)?, ExampleSummary::of_one_sweep(&reader)?, reader))
            };
            match Reader::new(corpus.clone(), options).and_then(plan) {
                Ok((batches, examples, reader)) => {
                    (sweep.batches, sweep.examples) = (Some(batches), examples);
                    let further = composed::further_problems(reader, &self.problems);
                    self.problems.extend(further);
                }
                Err(error) => self.add(error)?,
            }
        } else if opening.skipped.is_empty() {
            self.problems.push(opening.filtered_by.nothing_left());
        }
        let turns = recordings.as_ref().and_then(TurnSummary::of);
        CorpusSummary::new(config, &corpus, &contents, (audio, turns), sweep, examples, &mut self.warnings)
            .map(Some)
    }
}

//! Gathers the problems and the warnings of a whole corpus.

use std::sync::Arc;

use framefeed::{Builder, Config, Corpus, Error, ErrorKind, Format, Reader, Result, Source};
use framefeed_jobs::{Recordings, Work, has_supervisions};

use super::batches::Batches;
use super::examples::ExampleSummary;
use super::hearing::Hearing;
use super::report::{CheckReport, CorpusSummary, Sweep};
use super::turns::TurnSummary;
use super::{composed, labels, problems, skipped};

#[derive(Default)]
pub(super) struct Findings {
    problems: Vec<Error>,
    warnings: Vec<Error>,
}

/// The corpus's recordings, if it has supervisions.
pub(super) fn recordings(config: &Config) -> Result<Option<Recordings>> {
    Ok(has_supervisions(config).then(|| Recordings::open(config)).transpose()?.flatten())
}

impl Findings {
    /// The report, and the number of its problems. Unless parts have `heard` the corpus, it is read now.
    pub(super) fn report(
        work: &Work<'_>,
        heard: Option<Hearing>,
        examples: usize,
    ) -> Result<(CheckReport, usize)> {
        let mut findings = Self::default();
        let corpus = match Builder::from(work.config.clone()).open_sources() {
            Ok(sources) => findings.examine(work, &sources, heard, examples)?,
            Err(error) => findings.add_unopened_streams(&work.config, error).map(|()| None)?,
        };
        let report = CheckReport {
            ok: findings.problems.is_empty(),
            problems: problems::grouped(&findings.problems, examples),
            warnings: problems::grouped(&findings.warnings, examples),
            corpus,
        };
        Ok((report, findings.problems.len()))
    }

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
        work: &Work<'_>,
        sources: &[Source],
        heard: Option<Hearing>,
        examples: usize,
    ) -> Result<Option<CorpusSummary>> {
        let config = &work.config;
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
        let recordings = recordings(config)?;
        if let Some(heard) = &heard {
            heard.check_corpus(&corpus)?;
        }
        let Hearing { of_recordings, mut contents, audio, of_examples, .. } =
            heard.map_or_else(|| Hearing::of(work, &corpus, recordings.as_ref(), examples), Ok)?;
        self.problems.extend(of_recordings);
        self.problems.append(&mut contents.problems);
        labels::add_unmapped_alignments(&mut self.warnings, config, &corpus, &contents.classes);
        self.problems.extend(skipped::further_problems(sources, &opening.skipped));

        let mut sweep = Sweep::default();
        if corpus.lengths().is_some_and(|lengths| !lengths.all().is_empty()) {
            let options = Builder::from(config.clone()).reader_options()?;
            let plan = |reader| Ok((Batches::of_one_sweep(&reader)?, ExampleSummary::of_one_sweep(&reader)?));
            match Reader::new(corpus.clone(), options).and_then(plan) {
                Ok((batches, examples)) => {
                    (sweep.batches, sweep.examples) = (Some(batches), examples);
                    self.problems.extend(composed::not_yet_told(of_examples, &self.problems));
                }
                Err(error) => self.add(error)?,
            }
        } else if opening.skipped.is_empty() {
            self.problems.push(opening.filtered_by.nothing_left());
        }
        let turns = recordings.as_ref().and_then(TurnSummary::of);
        Ok(Some(CorpusSummary::new(config, &corpus, &contents, (audio, turns), sweep, &mut self.warnings)))
    }
}

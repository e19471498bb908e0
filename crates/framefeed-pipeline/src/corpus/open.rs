//! Opens a corpus: joins its sources, and decides which sequences to skip.

use std::sync::OnceLock;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_io::Index;
use framefeed_io::files::MappingWatch;
use framefeed_randomizer::{Amount, needs_index};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Corpus;
use super::all_streams::streams_of;
use super::cached::JoinCache;
use super::job_part::JobPart;
use super::join::Rules;
use super::losses::{Losses, commonest};
use super::max_errors::MaxErrors;
use super::report::Report;
use super::shared_time::speeds_of;
use super::source::Source;
use super::stream::CorpusStream;

/// When the faults are looked for that only reading the data shows, such as a wrong checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verify {
    /// On first use. A fault is then an error, but audio that cannot be decoded is left out of its batch.
    #[default]
    Use,
    /// At open, by reading everything. A faulty sequence is then skipped.
    Open,
}

/// What to do about bad data.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct CorpusOptions {
    /// The sequences that may be skipped; one more is an error.
    #[setters(into)]
    pub max_errors: MaxErrors,
    /// When the data itself is checked.
    pub verify: Verify,
    /// Aligned streams that are at most this many frames apart are cut to the shortest.
    pub length_tolerance: u32,
    /// If false, a crop is taken from the middle, each corpus comes once in a sweep, and steps are
    /// [told](crate::SequenceContext::augments) to leave out what is random. Default: true.
    pub augment: bool,
    /// Whether its readers deliver each sequence once, in listed order and unaugmented, and may skip none.
    pub evaluate: bool,
    /// Whether a list of keys picks its sequences. An evaluation then need not have audio for every transcript.
    pub has_key_list: bool,
    /// Whether its readers crop, so that a sequence may be longer than a stream's steps pad to.
    pub is_cropped: bool,
    /// Where to keep the join between runs. Default: nowhere.
    pub join_cache: Option<JoinCache>,
    /// The only sequences that are wanted. They are read as they are in the whole.
    pub part: JobPart,
}

impl Default for CorpusOptions {
    fn default() -> Self {
        Self {
            max_errors: MaxErrors::default(),
            verify: Verify::default(),
            length_tolerance: 0,
            augment: true,
            evaluate: false,
            has_key_list: false,
            is_cropped: false,
            join_cache: None,
            part: JobPart::WHOLE,
        }
    }
}

impl Corpus {
    /// Joins the sources, and decides which sequences to skip. Each skip is logged as a warning.
    pub fn open(sources: Vec<Source>, options: &CorpusOptions) -> Result<Self> {
        let mut corpus = Self::survey_with(sources, options)?;
        let is_empty = |corpus: &Self| {
            corpus.num_chunks() == 0 || corpus.lengths().is_some_and(|own| own.all().is_empty())
        };
        let is_part = options.part != JobPart::WHOLE;
        if is_part && !corpus.draws_from_the_whole() && (corpus.is_scanned_alone() || !is_empty(&corpus)) {
            corpus.narrow(options.part)?;
        }
        if options.verify == Verify::Open {
            corpus.skip_unreadable()?;
        }
        if let Some(error) = corpus.table.as_mut().and_then(|table| table.wrong_unit.take()) {
            return Err(error);
        }
        let Report { skipped, filtered_by, .. } = &corpus.report;
        if is_empty(&corpus) && corpus.narrowing.is_none() {
            return Err(match skipped.len() {
                count @ 1.. => corpus.report.with_advice(
                    commonest(skipped.iter())
                        .note(format_args!("no sequence is left to read; skipped: {count}")),
                ),
                0 => filtered_by.nothing_left(),
            });
        }
        corpus.count_skips(if options.evaluate { 0.into() } else { options.max_errors })?;
        corpus.check_shortfalls(options.evaluate && !options.has_key_list)?;
        if is_part && corpus.draws_from_the_whole() {
            corpus.narrow_chunks(options.part);
        }
        corpus.report.log();
        // The function was written for training, and nothing in the config shows that it shortens the test set.
        if let (true, count @ 1..) = (options.evaluate, corpus.report.filtered_by.get("prepare")) {
            log::warn!("prepare leaves {count} utterances out of the evaluation");
        }
        Ok(corpus)
    }

    /// Joins the sources and logs nothing, for a tool that reports problems itself. The corpus may
    /// turn out to have no sequences.
    pub fn survey(sources: Vec<Source>) -> Result<Self> {
        Self::survey_with(sources, &CorpusOptions::default())
    }

    /// As [`survey`](Self::survey), with all of `options` but `max_errors` and `verify`.
    pub fn survey_with(sources: Vec<Source>, options: &CorpusOptions) -> Result<Self> {
        let streams = streams_of(&sources)?;
        let filters =
            streams.iter().any(|stream| stream.options.min_length.or(stream.options.max_length).is_some());
        let counts = streams.iter().filter(|stream| stream.options.count_total);
        let mut counted = counts.map(|stream| sources[stream.source].deserializer.index());
        if counted.any(|index| !index.is_some_and(Index::has_stream_lengths)) {
            return Err(Error::config("count_total needs an index with the lengths of each stream"));
        }
        let has_index = !matches!(&sources[..], [only] if only.deserializer.index().is_none());
        if !has_index && filters {
            return Err(needs_index("a length filter"));
        }
        if !has_index && streams.iter().any(|stream| stream.options.max_in_batch.is_some()) {
            return Err(needs_index("max_in_batch"));
        }
        if !has_index && !sources[0].filters.is_empty() {
            return Err(needs_index("selecting sequences"));
        }
        refuse_joined_streams(&sources)?;
        let part_ends = part_ends(&sources, &streams, has_index)?;
        let &CorpusOptions { length_tolerance: tolerance, is_cropped, evaluate: evaluates, .. } = options;
        let mut corpus = Self {
            augments: options.augment && !options.evaluate,
            rules: Rules { tolerance, is_cropped, evaluates },
            part_ends,
            narrowing: None,
            variety: OnceLock::new(),
            talkers: OnceLock::new(),
            others: OnceLock::new(),
            sources,
            streams,
            table: None,
            report: Report::default(),
            losses: Losses::default(),
            fingerprint: OnceLock::new(),
            part_fingerprints: OnceLock::new(),
            shared_folders: OnceLock::new(),
            by_basename: OnceLock::new(),
            mappings: MappingWatch::default(),
        };
        if has_index {
            corpus.join(options.join_cache.as_ref())?;
        }
        corpus.check_composition()?;
        corpus.count_skips(usize::MAX.into())?;
        Ok(corpus)
    }

    fn skip_unreadable(&mut self) -> Result<()> {
        let lengths = self.lengths().ok_or_else(|| needs_index("verify = \"open\""))?;
        let faults_in = |chunk: usize| -> Vec<(usize, Error)> {
            if lengths.chunk(chunk).is_empty() {
                return Vec::new();
            }
            let loaded = self.load_chunk(chunk);
            let fault = |sequence| {
                loaded.as_ref().map_or_else(|error| Some(error.clone()), |chunk| chunk.verify(sequence).err())
            };
            let faults =
                (0..lengths.chunk(chunk).len()).filter_map(|sequence| Some((sequence, fault(sequence)?)));
            faults.map(|(sequence, fault)| (sequence, fault.for_key(&self.key(chunk, sequence)))).collect()
        };
        let faults: Vec<_> = (0..self.num_chunks()).into_par_iter().map(faults_in).collect();
        self.skip_all(faults);
        self.skip_lone_sequences()?;
        self.report.check_outages()
    }

    /// Takes sequences out of the table. Each chunk has a list of their places, in order, each with its cause.
    pub(super) fn skip_all(&mut self, faults: Vec<Vec<(usize, Error)>>) {
        if let Some(table) = &mut self.table {
            table.retain(|chunk, sequence| {
                faults[chunk].binary_search_by_key(&sequence, |fault| fault.0).is_err()
            });
        }
        for (chunk, faults) in faults.into_iter().enumerate() {
            self.report.skip(chunk, faults.into_iter().map(|(_, fault)| fault));
        }
        self.part_fingerprints = OnceLock::new();
        (self.variety, self.talkers) = Default::default();
        if self.narrowing.is_none() {
            (self.fingerprint, self.shared_folders) = Default::default();
        }
        self.others = OnceLock::new();
    }
}

/// A stream that is joined by key has one entry for each utterance, and none for an example that is made of those.
fn refuse_joined_streams(sources: &[Source]) -> Result<()> {
    let composition = sources.iter().find_map(|source| source.composer.as_ref()?.composition());
    match composition.zip(sources.iter().find(|source| source.composer.is_none())) {
        Some((composition, joined)) => Err(composition.refusal_of_joined(&joined.streams()[0].name)),
        None => Ok(()),
    }
}

/// Checks that the sources can be mixed and sped up, and gives the chunks up to the end of each part.
fn part_ends(sources: &[Source], streams: &[CorpusStream], has_index: bool) -> Result<Vec<usize>> {
    let is_mixed = |source: &Source| source.parts.iter().any(|part| part.amount != Amount::Once);
    if sources[1..].iter().any(is_mixed) {
        return Err(Error::config(
            "`weight` and `repeat` need the first stream to be of the corpora, since it sets the order",
        ));
    }
    if !has_index && (is_mixed(&sources[0]) || !speeds_of(streams).is_empty()) {
        return Err(needs_index("a mix or a change of speed"));
    }
    let ends = sources[0].parts.iter().scan(0, |end, part| {
        *end += part.chunks;
        Some(*end)
    });
    Ok(ends.collect())
}

//! Adds up the sequences that the parts of a job have skipped.

use std::collections::{BTreeMap, BTreeSet};

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::Corpus;
use super::max_errors::MaxErrors;
use super::skips::HOW_TO_ALLOW;

#[derive(Serialize, Deserialize)]
#[serde(remote = "MaxErrors", rename_all = "lowercase")]
enum StoredMaxErrors {
    Few,
    Count(usize),
    Percent(f64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct CorpusSkips {
    sequences: usize,
    at_open: usize,
    while_reading: usize,
    /// In place of those, the chunk and the place of each, if other parts can meet them too.
    shared: BTreeSet<(u32, u32)>,
}

/// The sequences that one part has skipped, to be added to those of the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartSkips {
    #[serde(with = "StoredMaxErrors")]
    allowed: MaxErrors,
    /// Whether it has counted only its own sequences at open, and not those of the whole corpus.
    is_alone: bool,
    /// Each corpus goes by the words that name it in a message.
    corpora: BTreeMap<String, CorpusSkips>,
}

impl PartSkips {
    /// Those of this part and an `other` together.
    pub fn with(mut self, other: &Self) -> Self {
        for (name, more) in &other.corpora {
            let own = self.corpora.entry(name.clone()).or_default();
            own.while_reading = own.while_reading.saturating_add(more.while_reading);
            own.shared.extend(&more.shared);
            (own.sequences, own.at_open) = match (self.is_alone, other.is_alone) {
                (false, _) => (own.sequences, own.at_open),
                (true, false) => (more.sequences, more.at_open),
                (true, true) => {
                    (own.sequences.saturating_add(more.sequences), own.at_open.saturating_add(more.at_open))
                }
            };
        }
        Self { is_alone: self.is_alone && other.is_alone, ..self }
    }

    /// Allows as many as a later run of the job does.
    pub fn allowing_as(self, later: &Self) -> Self {
        Self { allowed: later.allowed, ..self }
    }

    /// How many they are, unless they are more than `max_errors` allows, or all that there were.
    pub fn checked_count(&self) -> Result<usize> {
        let lost = |corpus: &CorpusSkips| {
            corpus.at_open.saturating_add(corpus.while_reading).saturating_add(corpus.shared.len())
        };
        let all = self.corpora.values().map(lost).fold(0, usize::saturating_add);
        let excess = match self.allowed {
            MaxErrors::Count(allowed) => (all > allowed).then(|| format!("{all}; allowed: {allowed}")),
            _ => self.corpora.iter().find_map(|(name, corpus @ CorpusSkips { sequences, .. })| {
                let (count, allowed) =
                    (lost(corpus), self.allowed.of_corpus(*sequences, self.corpora.len() > 1));
                (count > allowed).then(|| format!("{count} of {sequences}{name}; allowed: {allowed}"))
            }),
        };
        if let Some(excess) = excess {
            let message = format!("sequences that cannot be used, in all the parts: {excess}");
            return Err(Error::new(ErrorKind::Limit, message)
                .note("each part has logged its own")
                .note(HOW_TO_ALLOW));
        }
        match self.corpora.values().all(|corpus| lost(corpus) >= corpus.sequences) {
            true => Err(Error::new(
                ErrorKind::Empty,
                format!("no part has a sequence left to read; skipped: {all}"),
            )),
            false => Ok(all),
        }
    }
}

impl Corpus {
    /// What has been skipped so far, at open and while reading.
    pub fn part_skips(&self) -> PartSkips {
        let counted = lock(&self.losses.counted);
        // With `verify = "open"` a part finds more faults after it has been narrowed. They count as found while reading.
        let before_narrowing = self.narrowing.as_ref().map(|own| &own.skipped_before);
        let corpus = |(number, &sequences): (usize, &usize)| {
            let lost = counted.by_part[number];
            let at_open = before_narrowing.map_or(0, |own| own[number]);
            let places = counted.while_reading.keys().copied().filter(|_| self.draws_from_the_whole());
            let shared = BTreeSet::from_iter(places.filter(|&(chunk, _)| self.part_of(chunk) == number));
            (
                self.in_part(number),
                CorpusSkips { sequences, at_open, while_reading: lost - at_open - shared.len(), shared },
            )
        };
        let corpora = self.losses.sizes.iter().enumerate().map(corpus).collect();
        PartSkips { allowed: self.losses.allowed, is_alone: self.is_scanned_alone(), corpora }
    }
}

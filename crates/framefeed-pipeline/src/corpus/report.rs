//! What opening a corpus found.

use framefeed_core::{Error, ErrorKind, Result, counted};
use framefeed_io::FilterCounts;
use serde::{Deserialize, Serialize};

/// Warnings past this many are only counted in the log. The [`Report`] has them all.
pub(super) const LOGGED: usize = 100;

/// What opening a corpus found. Every rank finds the same.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// For each sequence that cannot be used, its key, its file and the cause.
    pub skipped: Vec<Error>,
    /// The chunk of each skipped sequence.
    pub(super) skipped_chunks: Vec<u32>,
    /// What cost no sequence but may be a mistake, such as a repeated key.
    pub warnings: Vec<Error>,
    /// The sequences that were left out on purpose: by `[select]`, a length filter or a [source's](crate::Source::keeping).
    pub filtered: usize,
    /// How many of those each filter left out.
    pub filtered_by: FilterCounts,
    /// The skipped sequences whose streams are only a few frames apart.
    pub near_misses: NearMisses,
}

/// The skipped sequences that a larger [`length_tolerance`](crate::CorpusOptions::length_tolerance) would keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NearMisses {
    /// Their number.
    pub sequences: usize,
    /// The smallest tolerance that keeps them all.
    pub tolerance: u32,
}

impl NearMisses {
    pub(super) fn merge(&mut self, other: Self) {
        self.sequences += other.sequences;
        self.tolerance = self.tolerance.max(other.tolerance);
    }

    /// The advice to set that tolerance, if there are any such sequences.
    pub fn advice(self) -> Option<String> {
        let Self { sequences, tolerance } = self;
        (sequences > 0).then(|| {
            format!("length_tolerance = {tolerance} would keep {sequences} of the skipped sequences")
        })
    }
}

impl Report {
    pub(super) fn count_filtered(&mut self, counts: &FilterCounts) {
        self.filtered += counts.total();
        self.filtered_by.merge(counts);
    }

    pub(super) fn skip(&mut self, chunk: usize, faults: impl IntoIterator<Item = Error>) {
        self.skipped.extend(faults);
        self.skipped_chunks.resize(self.skipped.len(), chunk as u32);
    }

    /// A file without entries is one loss, of an unknown number of sequences.
    pub(crate) fn losses(&self) -> impl Iterator<Item = &Error> + Clone {
        self.skipped.iter().chain(self.warnings.iter().filter(|warning| warning.kind() == ErrorKind::Empty))
    }

    /// An outage says nothing about the data, and each rank would skip other sequences.
    pub(crate) fn check_outages(&self) -> Result<()> {
        let mut all = self.skipped.iter().chain(&self.warnings);
        all.find(|error| error.kind() == ErrorKind::Unavailable).cloned().map_or(Ok(()), Err)
    }

    /// The first skip of several tells only the tolerance that it needs itself.
    pub(super) fn with_advice(&self, first: Error) -> Error {
        self.near_misses.advice().filter(|_| self.skipped.len() > 1).into_iter().fold(first, Error::note)
    }

    pub(crate) fn log(&self) {
        for (prefix, errors) in [("", &self.warnings), ("skipped ", &self.skipped)] {
            errors.iter().take(LOGGED).for_each(|error| log::warn!("{prefix}{error}"));
        }
        if self.warnings.len() > LOGGED {
            log::warn!("and {} more warnings", self.warnings.len() - LOGGED);
        }
        if self.skipped.len() > 1 {
            log::warn!("skipped {} sequences in all", self.skipped.len());
            self.near_misses.advice().into_iter().for_each(|advice| log::warn!("{advice}"));
        }
        if self.filtered > 0 {
            log::info!("left out {}: {}", counted(self.filtered, "sequence"), self.filtered_by);
        }
    }
}

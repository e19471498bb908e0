//! Weighs the labels that `fill` stretches far, when their length rests on a guess of their times' unit.
//!
//! Labels of a few events may well end early. Times in seconds or samples that are read in another unit
//! end within the first hundredths of every sequence.

use framefeed_core::{Error, ErrorKind};

/// Labels that reach no further than one part in this many are a sliver.
const SLIVER: u64 = 50;

/// The first sequence of a kind, and their number.
#[derive(Default)]
struct FirstAndCount(Option<Error>, usize);

impl FirstAndCount {
    fn merge(&mut self, other: Self) {
        *self = Self(self.0.take().or(other.0), self.1 + other.1);
    }

    fn summary(&self) -> Option<Error> {
        Some(self.0.clone()?.note(format_args!("such sequences: {}", self.1)))
    }
}

#[derive(Default)]
pub(crate) struct DoubtfulLengths {
    /// All the labels that `fill` applies to, in doubt or not.
    pub(crate) seen: usize,
    slivers: FirstAndCount,
    mostly_filled: FirstAndCount,
}

impl DoubtfulLengths {
    /// Adds doubtful labels that end after `len` of `frames`.
    pub(crate) fn add(&mut self, len: u32, frames: u32, describe: impl FnOnce() -> Error) {
        let tally = match (u64::from(len), u64::from(frames)) {
            (len, frames) if len * SLIVER <= frames => &mut self.slivers,
            (len, frames) if len * 2 < frames => &mut self.mostly_filled,
            _ => return,
        };
        tally.0.get_or_insert_with(describe);
        tally.1 += 1;
    }

    pub(crate) fn merge(&mut self, later: Self) {
        self.seen += later.seen;
        self.slivers.merge(later.slivers);
        self.mostly_filled.merge(later.mostly_filled);
    }

    pub(crate) fn warnings(&self) -> impl Iterator<Item = Error> {
        let slivers = self.slivers.summary().map(|error| error.with_kind(ErrorKind::LengthMismatch));
        slivers.into_iter().chain(self.mostly_filled.summary())
    }

    /// If most labels are slivers, their times are being read in the wrong unit.
    pub(crate) fn error(&self) -> Option<Error> {
        self.slivers.summary().filter(|_| 2 * self.slivers.1 > self.seen)
    }
}

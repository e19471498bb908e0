//! How many parts a job gets if the user does not say.

use std::cell::Cell;

use framefeed::{Corpus, Error, Result};

use super::division::Division;
use crate::work::Overseer;

/// A part has about so many sequences, or so many hours or bytes of audio if those make more parts.
const SEQUENCES: usize = 10_000;
const HOURS: f64 = 40.0;
const BYTES: u64 = 2 << 30;
const MOST: usize = 10_000;
/// The fewest parts for an engine, so that a small job uses several workers too.
pub(super) const FEWEST_ON_AN_ENGINE: usize = 8;
/// A run divides itself from so many usual parts on. It has few, since each opens the corpus again.
const LONG: usize = 10;
const MOST_UNSEEN: usize = 32;

/// The usual number of parts, and the most that all have something to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    usual: usize,
    most: usize,
}

impl Size {
    pub(super) fn of_corpus(corpus: &Corpus) -> Self {
        let [_, sequences, samples] = corpus.fingerprint().counts();
        let hours = corpus.rate().map_or(0.0, |rate| rate.seconds(samples) / 3600.0);
        Self {
            usual: (sequences as usize / SEQUENCES).max((hours / HOURS) as usize),
            most: sequences as usize,
        }
    }

    pub(super) fn of_division(division: &Division) -> Self {
        Self { usual: (division.weight() / BYTES) as usize, most: division.most_parts() }
    }

    pub(super) fn count(self, fewest: usize) -> usize {
        self.usual.clamp(fewest, MOST).min(self.most).max(1)
    }
}

/// Stops a job that runs whole if it turns out so long that a crash would cost much, and keeps its number of parts.
#[derive(Default)]
pub(super) struct LongRun(pub(super) Cell<Option<usize>>);

impl Overseer for LongRun {
    fn admit(&self, corpus: &Corpus) -> Result<()> {
        if corpus.lengths().is_none() {
            return Ok(());
        }
        let Size { usual, most } = Size::of_corpus(corpus);
        self.0.set((usual >= LONG).then_some(usual.min(MOST_UNSEEN).min(most)));
        self.0.get().map_or(Ok(()), |_| Err(Error::config("the job is to run in parts")))
    }
}

//! One of several parts of a corpus, which processes that never meet work on.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use framefeed_core::{Error, Result};
use framefeed_randomizer::Lengths;
use serde::{Deserialize, Serialize};

/// One of so many runs of sequences that together make a corpus. It is written `3/100`, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobPart {
    number: usize,
    count: usize,
}

impl JobPart {
    /// The most parts that a corpus can have.
    pub const MAX_COUNT: usize = 100_000;
    /// All of the corpus.
    pub const WHOLE: Self = Self { number: 0, count: 1 };

    /// The part `number`, from 0, of `count`.
    pub fn new(number: usize, count: usize) -> Result<Self> {
        match count {
            1..=Self::MAX_COUNT if number < count => Ok(Self { number, count }),
            1..=Self::MAX_COUNT => {
                Err(Error::config(format!("there is no part {number} of {count}: they count from 0")))
            }
            _ => Err(Error::config(format!("a job has from 1 to {} parts, not {count}", Self::MAX_COUNT))),
        }
    }

    /// The part after the last of `count`. It has no sequences, and serves to try a job out.
    pub fn empty(count: usize) -> Self {
        Self { number: count, count }
    }

    /// Whether it is the [empty](Self::empty) one.
    pub fn is_trial(self) -> bool {
        self.number == self.count
    }

    /// Its place among the parts, from 0.
    pub fn number(self) -> usize {
        self.number
    }

    /// How many parts there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// Its share of `len` things.
    pub fn of(self, len: u64) -> Range<u64> {
        let border =
            |parts: usize| (u128::from(len) * parts.min(self.count) as u128 / self.count as u128) as u64;
        border(self.number)..border(self.number + 1)
    }

    /// A sequence goes to the part that has its middle. With `whole_chunks`, a chunk does.
    pub(super) fn sequences(self, lengths: &Lengths, whole_chunks: bool) -> Range<usize> {
        let [start, end] = [self.number, self.number + 1].map(|parts| {
            let border = (2 * u128::from(lengths.num_samples()) * parts as u128 / self.count as u128) as u64;
            let mut passed = 0;
            let mut is_after = |own: &[u32]| {
                let len: u64 = own.iter().map(|&len| u64::from(len)).sum();
                passed += 2 * len;
                passed - len >= border
            };
            let first = match whole_chunks {
                _ if parts >= self.count => None,
                true => (0..lengths.num_chunks())
                    .find(|&at| is_after(lengths.chunk(at)))
                    .map(|at| lengths.chunk_start(at)),
                false => lengths.all().chunks(1).position(is_after),
            };
            first.unwrap_or(lengths.all().len())
        });
        start..end
    }
}

impl FromStr for JobPart {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers =
            text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let (number, count) =
            numbers.ok_or_else(|| Error::config(format!("expected a part such as 3/100, found {text:?}")))?;
        Self::new(number, count)
    }
}

impl fmt::Display for JobPart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.number, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn borders(lengths: &Lengths, count: usize, whole_chunks: bool) -> Vec<Range<usize>> {
        (0..=count).map(|number| JobPart { number, count }.sequences(lengths, whole_chunks)).collect()
    }

    #[test]
    fn parts_have_about_equally_many_samples_and_keep_to_the_chunks_of_shards() {
        let lengths = Lengths::from_chunks([vec![30, 10, 10], vec![], vec![10; 7]]);
        assert_eq!(borders(&lengths, 3, false), [0..2, 2..6, 6..10, 10..10]);
        assert_eq!(borders(&lengths, 3, true), [0..3, 3..3, 3..10, 10..10]);
    }
}

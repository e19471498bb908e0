//! Narrows a corpus to one of several parts, which processes that never meet then work on.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::Composition;
use framefeed_randomizer::Lengths;
use serde::{Deserialize, Serialize};

use super::Corpus;
use super::max_errors::MaxErrors;
use super::skips::HOW_TO_ALLOW;

/// One of so many runs of sequences that together make a corpus, each with about equally many samples. It is written
/// `3/100`, counted from 0.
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

    /// Its place among the parts, from 0.
    pub fn number(self) -> usize {
        self.number
    }

    /// How many parts there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// A sequence goes to the part that has its middle. With `whole_chunks`, a chunk does.
    fn sequences(self, lengths: &Lengths, whole_chunks: bool) -> Range<usize> {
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

/// What a narrowed corpus remembers of the whole.
pub(super) struct Narrowing {
    chunks: Range<usize>,
    /// For each corpus of a mix, its sequences in other parts, and those that opening skips in every part.
    pub(super) elsewhere: Vec<usize>,
    skipped_by_all: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "MaxErrors", rename_all = "lowercase")]
enum StoredMaxErrors {
    Few,
    Count(usize),
    Percent(f64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct CorpusSkips {
    /// The words that name it in a message.
    name: String,
    sequences: usize,
    skipped_by_all: usize,
    skipped_here: usize,
}

/// The sequences that one part has skipped, to be added to those of the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartSkips {
    #[serde(with = "StoredMaxErrors")]
    allowed: MaxErrors,
    corpora: Vec<CorpusSkips>,
}

impl PartSkips {
    /// The sequences of the whole corpus.
    pub fn sequences(&self) -> usize {
        self.corpora.iter().map(|corpus| corpus.sequences).sum()
    }

    /// Those of this part and an`other` together.
    pub fn with(mut self, other: &Self) -> Self {
        self.corpora
            .iter_mut()
            .zip(&other.corpora)
            .for_each(|(own, other)| own.skipped_here += other.skipped_here);
        self
    }

    /// Allows as many as a later run of the job does.
    pub fn allowing_as(self, later: &Self) -> Self {
        Self { allowed: later.allowed, ..self }
    }

    /// How many they are, unless they are more than `max_errors` allows.
    pub fn checked_count(&self) -> Result<usize> {
        let lost = |corpus: &CorpusSkips| corpus.skipped_by_all + corpus.skipped_here;
        let all = self.corpora.iter().map(lost).sum();
        let excess = match self.allowed {
            MaxErrors::Count(allowed) => (all > allowed).then(|| format!("{all}; allowed: {allowed}")),
            _ => self.corpora.iter().find_map(|corpus @ CorpusSkips { name, sequences, .. }| {
                let (count, allowed) =
                    (lost(corpus), self.allowed.of_corpus(*sequences, self.corpora.len() > 1));
                (count > allowed).then(|| format!("{count} of {sequences}{name}; allowed: {allowed}"))
            }),
        };
        let Some(excess) = excess else { return Ok(all) };
        let message = format!("sequences that cannot be used, in all the parts: {excess}");
        Err(Error::new(ErrorKind::Limit, message).note("each part has logged its own").note(HOW_TO_ALLOW))
    }
}

impl Corpus {
    pub(super) fn narrow(&mut self, part: JobPart) -> Result<()> {
        let drawing = match self.composition() {
            Some(Composition::Concatenate(_)) => Some("[concatenate]"),
            Some(Composition::Overlap(_)) => Some("[overlap]"),
            _ => self.corpora_with_others().map(|_| "`other_of`"),
        };
        if let Some(key) = drawing {
            let error =
                Error::config(format!("{key} draws from the whole corpus, so this job cannot run in parts"));
            return Err(error.note("leave it out, or run the job whole"));
        }
        // These stay those of the whole. Random numbers go by the keys without their shared folders.
        let _ = (self.fingerprint(), self.shared_folders());
        let lengths =
            self.lengths().ok_or_else(|| framefeed_randomizer::needs_index("a job in parts"))?.clone();
        let own = part.sequences(&lengths, self.has_pieces());
        let chunks = if own.is_empty() {
            0..0
        } else {
            lengths.chunk_of(own.start)..lengths.chunk_of(own.end - 1) + 1
        };
        let mut elsewhere = vec![0; self.losses.sizes.len()];
        let table = self.table.as_mut().expect("it has lengths");
        table.retain(|chunk, sequence| {
            chunks.contains(&chunk) && own.contains(&(lengths.chunk_start(chunk) + sequence))
        });
        let kept = table.lengths.clone();
        for chunk in 0..lengths.num_chunks() {
            elsewhere[self.part_of(chunk as u32)] += lengths.chunk(chunk).len() - kept.chunk(chunk).len();
        }
        let skipped_by_all = lock(&self.losses.counted).by_part.clone();
        self.narrowing = Some(Narrowing { chunks, elsewhere, skipped_by_all });
        (self.part_fingerprints, self.variety) = Default::default();
        Ok(())
    }

    /// The chunks that may have usable sequences. They are all of them, unless it was opened for a [`JobPart`].
    pub fn used_chunks(&self) -> Range<usize> {
        self.narrowing.as_ref().map_or(0..self.num_chunks(), |own| own.chunks.clone())
    }

    /// What has been skipped so far, at open and while reading.
    pub fn part_skips(&self) -> PartSkips {
        let lost = lock(&self.losses.counted).by_part.clone();
        let corpus = |(number, &sequences): (usize, &usize)| {
            let skipped_by_all = self.narrowing.as_ref().map_or(0, |own| own.skipped_by_all[number]);
            CorpusSkips {
                name: self.in_part(number),
                sequences,
                skipped_by_all,
                skipped_here: lost[number] - skipped_by_all,
            }
        };
        PartSkips {
            allowed: self.losses.allowed,
            corpora: self.losses.sizes.iter().enumerate().map(corpus).collect(),
        }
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

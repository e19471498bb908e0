//! Counts the sequences that cannot be used, at open and while reading, and stops a run that loses too many.

use framefeed_core::sync::lock;
use framefeed_core::{Error, Result};

use super::Corpus;
use super::losses::{LeftOut, LossCounts, Losses, commonest};
use super::max_errors::MaxErrors;
use super::report::LOGGED;

pub(super) const HOW_TO_ALLOW: &str = "max_errors allows more, as a count or a share such as \"20%\"";
const HOW_TO_EXCLUDE: &str = "an evaluation reads every utterance; to leave one out on purpose, list its key in \
                              `select.exclude`, as in evaluate = { path = \"dev.csv\", select = { exclude = \
                              [\"KEY\"] } }, or in [select] with evaluate = true";

impl Corpus {
    /// The number of the corpus in a mix that a chunk is of, and otherwise 0.
    pub(crate) fn part_of(&self, chunk: u32) -> usize {
        self.part_ends.partition_point(|&end| end <= chunk as usize)
    }

    /// How many sequences of a part may be lost.
    pub(crate) fn allowed_losses(&self, part: usize) -> usize {
        // A share is one of the whole corpus, so the merge of a job's parts holds their sum against it.
        if self.is_scanned_alone() && !matches!(self.losses.allowed, MaxErrors::Count(_)) {
            return usize::MAX;
        }
        self.losses.allowed.of_corpus(self.losses.sizes[part], self.losses.sizes.len() > 1)
    }

    /// Starts the count with what opening has skipped.
    pub(super) fn count_skips(&mut self, allowed: MaxErrors) -> Result<()> {
        let mut by_part = vec![0; self.part_ends.len().max(1)];
        self.report.skipped_chunks.iter().for_each(|&chunk| by_part[self.part_of(chunk)] += 1);
        let mut sizes = by_part.clone();
        if let Some(lengths) = self.lengths() {
            (0..lengths.num_chunks())
                .for_each(|chunk| sizes[self.part_of(chunk as u32)] += lengths.chunk(chunk).len());
        }
        let elsewhere = self.narrowing.iter().flat_map(|own| &own.elsewhere);
        sizes.iter_mut().zip(elsewhere).for_each(|(size, more)| *size += more);
        // A file without entries tells nothing of its corpus.
        by_part[0] += self.report.losses().count() - self.report.skipped.len();
        let counted = LossCounts { while_reading: LeftOut::new(), by_part: by_part.clone() };
        self.losses = Losses { allowed, sizes, counted: counted.into() };
        self.check_losses(&by_part, std::iter::empty()).map_err(|error| self.report.with_advice(error))
    }

    /// What is missing but not listed may be an estimate, so it is held against a share and never against a count.
    pub(super) fn check_shortfalls(&self, needs_all: bool) -> Result<()> {
        let allowed = if needs_all { MaxErrors::Percent(0.0) } else { self.losses.allowed };
        let excess = |warning: &Error| {
            let (missing, all) = warning.shortfall().filter(|_| !matches!(allowed, MaxErrors::Count(_)))?;
            let lost =
                format!("sequences that are missing: {missing} of {all}; allowed: {}", allowed.of(all));
            (missing > allowed.of(all)).then(|| self.too_many(warning.clone(), &lost))
        };
        self.report.warnings.iter().find_map(excess).map_or(Ok(()), Err)
    }

    fn check_losses<'a>(
        &'a self,
        by_part: &[usize],
        while_reading: impl Iterator<Item = (&'a (u32, u32), &'a Error)>,
    ) -> Result<()> {
        if let MaxErrors::Count(allowed) = self.losses.allowed {
            let count: usize = by_part.iter().sum();
            if count <= allowed {
                return Ok(());
            }
            let has_files = self.report.losses().count() > self.report.skipped.len();
            let what = if has_files { "sequences and files" } else { "sequences" };
            let cause = commonest(self.report.losses().chain(while_reading.map(|(_, error)| error)));
            return Err(
                self.too_many(cause, &format!("{what} that cannot be used: {count}; allowed: {allowed}"))
            );
        }
        let Some(part) = (0..by_part.len()).find(|&part| by_part[part] > self.allowed_losses(part)) else {
            return Ok(());
        };
        let chunks = self.report.skipped_chunks.iter().copied().chain(std::iter::repeat(0));
        let all =
            chunks.zip(self.report.losses()).chain(while_reading.map(|(place, error)| (place.0, error)));
        let cause = commonest(all.filter(|&(chunk, _)| self.part_of(chunk) == part).map(|(_, error)| error));
        let (count, size, allowed) = (by_part[part], self.losses.sizes[part], self.allowed_losses(part));
        let name = self.in_part(part);
        Err(self.too_many(
            cause,
            &format!("sequences that cannot be used: {count} of {size}{name}; allowed: {allowed}"),
        ))
    }

    /// The words that name a part in a message, if it has a name.
    pub(crate) fn in_part(&self, part: usize) -> String {
        self.sources[0].parts.get(part).map(|part| format!(" in corpus `{}`", part.name)).unwrap_or_default()
    }

    /// The error that stops a run, given how much it has `lost`.
    pub(crate) fn too_many(&self, cause: Error, lost: &str) -> Error {
        cause.note(lost).note(if self.rules.evaluates { HOW_TO_EXCLUDE } else { HOW_TO_ALLOW }).fatal()
    }

    /// Logs and counts what a batch lacks, as it is delivered; or, if that is too much, counts nothing.
    pub(crate) fn admit_skips(&self, left_out: &LeftOut) -> Result<()> {
        if left_out.is_empty() {
            return Ok(());
        }
        let mut counted = lock(&self.losses.counted);
        let LossCounts { while_reading, by_part } = &mut *counted;
        let new: Vec<_> = left_out.iter().filter(|(place, _)| !while_reading.contains_key(place)).collect();
        let Some(&(_, first)) = new.first() else { return Ok(()) };
        let mut with_new = by_part.clone();
        new.iter().for_each(|(place, _)| with_new[self.part_of(place.0)] += 1);
        self.check_losses(&with_new, while_reading.iter().chain(new.iter().copied()))?;
        let before = while_reading.len();
        if self.narrowing.is_none()
            && self.lengths().is_some_and(|lengths| lengths.all().len() == before + new.len())
        {
            let count: usize = with_new.iter().sum();
            return Err(first.clone().note(format_args!("no sequence is left to read; skipped: {count}")));
        }
        *by_part = with_new;
        while_reading.extend(new.iter().map(|&(&place, error)| (place, error.clone())));
        // A logger may be Python's, which must not be waited for under a lock.
        drop(counted);
        for (number, (_, error)) in (before + 1..).zip(new) {
            if number <= LOGGED {
                log::warn!("skipped {error}");
            } else if number % LOGGED == 0 {
                log::warn!("skipped {number} sequences so far while reading");
            }
        }
        Ok(())
    }

    /// Logs and counts a sequence that a [`LoadedChunk`](crate::LoadedChunk) has failed to read, as a reader
    /// would. It is an error if the fault is not the sequence's own, or if too many are then lost.
    pub fn skip(&self, chunk: usize, sequence: usize, fault: Error) -> Result<()> {
        if !fault.is_skippable() {
            return Err(fault);
        }
        self.admit_skips(&[((chunk as u32, sequence as u32), fault)].into())
    }

    /// The sequences that readers have left out of their batches so far, since they could not be decoded.
    /// They are not in the [`report`](Self::report), and each rank knows only of those that it has met.
    pub fn skipped_while_reading(&self) -> Vec<Error> {
        lock(&self.losses.counted).while_reading.values().cloned().collect()
    }
}

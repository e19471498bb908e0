//! Counts the sequences that prove unusable only when they are decoded.

use std::collections::BTreeMap;
use std::sync::Mutex;

use framefeed_core::sync::lock;
use framefeed_core::{Error, Result};

use super::report::LOGGED;

/// The sequences that are left out of one batch, by chunk and place in it.
pub(crate) type LeftOut = BTreeMap<(u32, u32), Error>;

/// Each counts once, however many batches, sweeps and readers meet it.
#[derive(Default)]
pub(crate) struct LateSkips {
    known: Mutex<LeftOut>,
    /// The losses when the corpus was opened.
    pub(crate) earlier: usize,
    pub(crate) allowed: Option<usize>,
}

impl LateSkips {
    /// Logs and counts what a batch lacks, as it is delivered; or, if that is too much, counts nothing.
    /// A corpus of `sequences` must keep one.
    pub(crate) fn admit(&self, left_out: &LeftOut, sequences: Option<usize>) -> Result<()> {
        if left_out.is_empty() {
            return Ok(());
        }
        let mut known = lock(&self.known);
        let new: Vec<_> = left_out.iter().filter(|(place, _)| !known.contains_key(place)).collect();
        let Some(&(_, first)) = new.first() else { return Ok(()) };
        let count = self.earlier + known.len() + new.len();
        if let Some(allowed) = self.allowed.filter(|&allowed| count > allowed) {
            return Err(first
                .clone()
                .note(format_args!("sequences that cannot be used: {count}; allowed: {allowed}")));
        }
        if sequences == Some(known.len() + new.len()) {
            return Err(first.clone().note(format_args!("no sequence is left to read; skipped: {count}")));
        }
        let before = known.len();
        known.extend(new.iter().map(|&(&place, error)| (place, error.clone())));
        // A logger may be Python's, which must not be waited for under a lock.
        drop(known);
        for (number, (_, error)) in (before + 1..).zip(new) {
            if number <= LOGGED {
                log::warn!("skipped {error}");
            } else if number % LOGGED == 0 {
                log::warn!("skipped {number} sequences so far while reading");
            }
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> Vec<Error> {
        lock(&self.known).values().cloned().collect()
    }
}

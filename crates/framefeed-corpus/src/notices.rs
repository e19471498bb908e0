//! Warnings of one kind, of which there may be millions.

use framefeed_core::Error;

/// Keeps the first warnings of a kind, and counts the others.
pub struct Notices {
    /// What follows the number of the others.
    summary: String,
    named: Vec<Error>,
    others: usize,
}

impl Notices {
    /// So many are told one by one.
    pub const NAMED: usize = 100;

    /// `summary` goes on from words such as "7 more".
    pub fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), named: Vec::new(), others: 0 }
    }

    /// The warning is made only if it is to be told.
    pub fn add(&mut self, warning: impl FnOnce() -> Error) {
        if self.named.len() < Self::NAMED {
            self.named.push(warning());
        } else {
            self.others += 1;
        }
    }

    /// Those that were kept, and then one for all the others.
    pub fn finish(self) -> impl Iterator<Item = Error> {
        let last = self.named.last().filter(|_| self.others > 0);
        let rest = last.map(|last| Error::new(last.kind(), format!("{} more {}", self.others, self.summary)));
        self.named.into_iter().chain(rest)
    }
}

//! Warnings of one kind, of which there may be millions.

use framefeed_core::Error;

/// So many are told one by one.
pub(crate) const NAMED: usize = 100;

pub(super) struct Notices {
    /// What follows the number of the others.
    summary: String,
    named: Vec<Error>,
    others: usize,
}

impl Notices {
    pub(super) fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), named: Vec::new(), others: 0 }
    }

    pub(super) fn add(&mut self, warning: impl FnOnce() -> Error) {
        if self.named.len() < NAMED {
            self.named.push(warning());
        } else {
            self.others += 1;
        }
    }

    pub(super) fn finish(self) -> impl Iterator<Item = Error> {
        let last = self.named.last().filter(|_| self.others > 0);
        let rest = last.map(|last| Error::new(last.kind(), format!("{} more {}", self.others, self.summary)));
        self.named.into_iter().chain(rest)
    }
}

use framefeed_core::{Error, ErrorKind, Result};

/// Warnings past this many are only counted in the log. The [`Report`] has them all.
pub(super) const LOGGED: usize = 100;

/// What opening a corpus found. Every rank finds the same.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// For each sequence that cannot be used, its key, its file and the cause.
    pub skipped: Vec<Error>,
    /// What cost no sequence but may be a mistake, such as a repeated key.
    pub warnings: Vec<Error>,
    /// The sequences that a length filter left out.
    pub filtered: usize,
}

impl Report {
    /// A file without entries is one loss, of an unknown number of sequences.
    pub(crate) fn losses(&self) -> impl Iterator<Item = &Error> + Clone {
        self.skipped.iter().chain(self.warnings.iter().filter(|warning| warning.kind() == ErrorKind::Empty))
    }

    /// Refuses more than `allowed` losses.
    pub(crate) fn check_losses(&self, allowed: usize) -> Result<()> {
        let mut losses = self.losses();
        let count = losses.clone().count();
        let what = if count > self.skipped.len() { "sequences and files" } else { "sequences" };
        match losses.next().filter(|_| count > allowed) {
            Some(first) => Err(first
                .clone()
                .note(format_args!("{what} that cannot be used: {count}; allowed: {allowed}"))),
            None => Ok(()),
        }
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
        }
        if self.filtered > 0 {
            log::info!("the length filter left out {} sequences", self.filtered);
        }
    }
}

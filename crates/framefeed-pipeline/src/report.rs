use framefeed_core::Error;

/// Warnings past this many are only counted in the log. The [`Report`] has them all.
const LOGGED: usize = 100;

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

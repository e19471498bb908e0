//! Records which mapped files have been written to, for every [`MappingWatch`](crate::files::MappingWatch) to see.

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed_core::sync::lock;

use crate::files::stamped::StampedFile;

/// Counts the changes that are known without a look at the files. A new one makes every watch look at once.
pub(in crate::files) static ALARMS: AtomicUsize = AtomicUsize::new(0);
/// The files that were found changed when they were unmapped.
pub(in crate::files) static UNMAPPED: Mutex<Vec<StampedFile>> = Mutex::new(Vec::new());

pub(super) fn raise_alarm() {
    ALARMS.fetch_add(1, Ordering::SeqCst);
}

pub(in crate::files) struct MappedFile {
    pub(in crate::files) stamped: StampedFile,
    /// Its absolute path, since the working directory may change.
    absolute: PathBuf,
}

impl MappedFile {
    pub(super) fn new(stamped: &StampedFile) -> Self {
        let absolute = std::path::absolute(stamped.path()).unwrap_or_else(|_| stamped.path().into());
        Self { stamped: stamped.clone(), absolute }
    }

    /// A mapping keeps the contents of a file that is removed, or that another is renamed over.
    pub(in crate::files) fn has_changed(&self, has_lost_pages: bool) -> bool {
        has_lost_pages || self.absolute.metadata().is_ok_and(|now| self.stamped.is_rewritten(&now))
    }

    pub(super) fn note_if_changed(&self, has_lost_pages: bool) {
        if self.has_changed(has_lost_pages) {
            lock(&UNMAPPED).push(self.stamped.clone());
            raise_alarm();
        }
    }
}

//! How a format asks the index cache for the result of its scan.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use framefeed_core::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::files::stamped::StampedFile;
use crate::io::Io;

/// Files get their times from a clock that may be this far behind.
const CLOCK_TICK: Duration = Duration::from_millis(10);

impl Io {
    /// The result of `scan`, from the index cache if it is there.
    ///
    /// `identity` holds the format and every option that the result depends on. `sources` lists every
    /// file and folder that it depends on, including those that were found missing, each as it was
    /// stamped before the scan read it. It can leave out the [`StampedFile`]s in `identity`.
    pub fn get_or_scan_stamped<T: Serialize + DeserializeOwned>(
        &self,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Vec<StampedFile>,
    ) -> Result<T> {
        self.index_cache.get_or_store(&self.store, identity, scan, |scanned| Some(sources(scanned)))
    }

    /// As [`get_or_scan_stamped`](Self::get_or_scan_stamped), for a scan that takes no stamps.
    ///
    /// Its result is not kept if a source's times fall within the scan. That misses a whole folder
    /// that is exchanged meanwhile, and it relies on the file server's clock.
    pub fn get_or_scan<T: Serialize + DeserializeOwned>(
        &self,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Vec<PathBuf>,
    ) -> Result<T> {
        let started = SystemTime::now();
        let scan_after_a_tick = || {
            if self.index_cache.folder.is_some() {
                std::thread::sleep(CLOCK_TICK);
            }
            scan()
        };
        self.index_cache.get_or_store(&self.store, identity, scan_after_a_tick, |scanned| {
            let (stamped, ended) = (self.stamp_all(&sources(scanned)), SystemTime::now());
            (!stamped.iter().any(|file| file.was_touched_within(started, ended))).then_some(stamped)
        })
    }
}

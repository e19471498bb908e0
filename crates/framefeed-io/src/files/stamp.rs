//! The size, times and identity by which one version of a file is told from another.

use std::fs::Metadata;
use std::time::{SystemTime, UNIX_EPOCH};

use framefeed_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::remote::{Object, StoreHandle};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum StampKind {
    File,
    Folder,
    /// A pipe or a device.
    Stream,
    Object,
    /// Its store did not answer.
    Unknown,
}

/// Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) size: u64,
    pub(super) modified: i64,
    /// Unlike the time of modification, `cp -p` and `touch` cannot set this back.
    pub(super) changed: i64,
    /// The inode; in a store, the version.
    pub(super) node: u64,
    pub(super) kind: StampKind,
}

/// The error for a file that is no longer what it was.
pub(super) fn changed(how: impl std::fmt::Display) -> Error {
    let message = format!("the file has changed since it was opened: {how}");
    Error::new(ErrorKind::Truncated, message).note("open the corpus again").fatal()
}

pub(super) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .map_or_else(|early| !early.duration().as_nanos(), |since| since.as_nanos()) as i64
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (changed, node) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()), metadata.ino())
        };
        #[cfg(not(unix))]
        let (changed, node) = (0, 0);
        let (size, modified) = (metadata.len(), metadata.modified().map_or(0, nanoseconds));
        let kind = match (metadata.is_file(), metadata.is_dir()) {
            (true, _) => StampKind::File,
            (_, true) => StampKind::Folder,
            _ => StampKind::Stream,
        };
        Self { size, modified, changed, node, kind }
    }

    pub(super) fn remote(size: u64, version: u64, kind: StampKind) -> Self {
        Self { size, modified: 0, changed: version.cast_signed(), node: version, kind }
    }

    pub(super) fn of_listing(names: &[String]) -> Self {
        Self::remote(0, xxh3_64(names.join("\0").as_bytes()), StampKind::Folder)
    }

    pub(super) fn of_url(url: &str, store: &StoreHandle) -> Result<Option<Self>> {
        let store = store.get()?;
        let object = store.head(url)?;
        // Some stores and tools have an empty object for each folder.
        let below = if object.is_none_or(|object| object.size == 0) { store.list(url)? } else { None };
        let folder = below.filter(|names| !names.is_empty()).map(|names| Self::of_listing(&names));
        Ok(folder.or(object.map(|Object { size, version }| Self::remote(size, version, StampKind::Object))))
    }

    /// A file counts as replaced only if both its inode and its time of change differ. `chmod` or a new link moves the
    /// time alone, and some file systems make inode numbers up anew.
    pub(super) fn is_same_file(&self, now: &Self) -> bool {
        let same_node = self.node == now.node || self.changed == now.changed;
        (self.kind, now.kind) == (StampKind::Stream, StampKind::Stream)
            || ((self.size, self.modified) == (now.size, now.modified) && same_node)
    }

    /// Archives and some file systems keep only whole seconds, and a folder's size depends on its past.
    pub(super) fn is_copied_as(&self, copy: &Self) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let is_rounded = copy.modified % SECOND == 0 && copy.modified / SECOND == self.modified / SECOND;
        self.kind == copy.kind
            && (self.size == copy.size || self.kind == StampKind::Folder)
            && (self.modified == copy.modified || is_rounded)
    }
}

pub(super) fn not_regular() -> Error {
    Error::new(ErrorKind::Io, "expected a regular file, not a folder, a pipe or a device")
}

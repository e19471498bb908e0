//! Tells whether the file under a name is still the one that was first seen there.

use std::fs::{File, Metadata};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{open, text};
use crate::{Error, ErrorKind, Result};

/// Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: i64,
    /// Unlike the time of modification, `cp -p` and `touch` cannot set this back.
    changed: i64,
    inode: u64,
    is_stream: bool,
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH)
        .map_or_else(|early| !early.duration().as_nanos(), |since| since.as_nanos()) as i64
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()), metadata.ino())
        };
        #[cfg(not(unix))]
        let (changed, inode) = (0, 0);
        let (size, modified) = (metadata.len(), metadata.modified().map_or(0, nanoseconds));
        Self { size, modified, changed, inode, is_stream: !metadata.is_file() && !metadata.is_dir() }
    }

    /// `chmod` or a new link moves only the time of change, and some file systems make inode numbers
    /// up anew. Another file differs in both.
    fn is_same_file(&self, now: &Self) -> bool {
        let same_node = self.inode == now.inode || self.changed == now.changed;
        (self.is_stream && now.is_stream)
            || ((self.size, self.modified) == (now.size, now.modified) && same_node)
    }
}

/// A path, and the size, times and identity of the file that was there when it was first looked at.
///
/// Every read through it is of that file, or fails. So an index that is built from one version of a
/// file is never used on another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StampedFile {
    #[serde(with = "super::path_as_bytes")]
    path: PathBuf,
    /// `None` if there was no file.
    stamp: Option<Stamp>,
}

impl StampedFile {
    /// Looks at the file or folder at `path`. If there is none, reading it will tell.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { stamp: path.metadata().ok().as_ref().map(Stamp::of), path }
    }

    /// As [`new`](Self::new), for a file that is already known to have had this size.
    pub(super) fn of_size(path: PathBuf, size: u64) -> Self {
        let file = Self::new(path);
        Self { stamp: file.stamp.map(|stamp| Stamp { size, ..stamp }), ..file }
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size that the file had; 0 if there was none.
    pub fn size(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.size)
    }

    /// Opens the file, which must be a regular one.
    pub fn open(&self) -> Result<File> {
        // Merely opening a device or a pipe can have effects.
        if self.stamp.is_some_and(|stamp| stamp.is_stream) {
            return Err(open::not_regular().in_file(&self.path));
        }
        self.with_file(|file, metadata| if metadata.is_file() { Ok(file) } else { Err(open::not_regular()) })
    }

    /// The file's bytes, as [`read`](super::read) gives them.
    pub fn read(&self) -> Result<Bytes> {
        self.with_file(open::contents)
    }

    /// The file's text, as [`read_text`](super::read_text) gives it.
    pub fn read_text(&self) -> Result<Bytes> {
        self.read().map(text::decode_text)
    }

    /// Fails if the file has been replaced, rewritten or removed.
    pub fn check(&self) -> Result<()> {
        let checked = self.path.metadata().map_err(Error::from).and_then(|metadata| self.compare(&metadata));
        checked.map_err(|error| error.in_file(&self.path))
    }

    fn with_file<T>(&self, work: impl FnOnce(File, &Metadata) -> Result<T>) -> Result<T> {
        let done = open::open(&self.path)
            .and_then(|(file, metadata)| self.compare(&metadata).and_then(|()| work(file, &metadata)));
        done.map_err(|error| error.in_file(&self.path))
    }

    fn compare(&self, metadata: &Metadata) -> Result<()> {
        let now = Stamp::of(metadata);
        let how = match self.stamp {
            Some(before) if before.is_same_file(&now) => return Ok(()),
            Some(before) if before.size != now.size => {
                format!("{} bytes, expected {}", now.size, before.size)
            }
            _ => "it was replaced or written to".into(),
        };
        let message = format!("the file has changed since it was opened: {how}");
        Err(Error::new(ErrorKind::Truncated, message).note("open the corpus again"))
    }

    /// Whether nothing at all has happened to the file, or it is still missing. A pipe never counts.
    pub(super) fn is_untouched(&self) -> bool {
        match (self.stamp, self.path.metadata().ok().as_ref().map(Stamp::of)) {
            (Some(before), Some(now)) => {
                !before.is_stream && before.is_same_file(&now) && before.changed == now.changed
            }
            (before, now) => before.is_none() && now.is_none(),
        }
    }

    /// Whether the file had been written or renamed between `start` and `end`.
    pub(super) fn was_touched_within(&self, start: SystemTime, end: SystemTime) -> bool {
        let span = nanoseconds(start)..=nanoseconds(end);
        self.stamp.is_some_and(|stamp| span.contains(&stamp.modified) || span.contains(&stamp.changed))
    }
}

//! Tells whether the file under a name is still the one that was first seen there.

use std::fs::{File, Metadata};
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use framefeed_core::{Error, ErrorKind, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::remote::{self, Object, StoreHandle};
use super::stamp::{Stamp, StampKind, changed, nanoseconds, not_regular};
use super::threads::side_by_side;

/// The requests for stamps that are under way at once.
const STAMPS_AT_ONCE: usize = 32;

/// A path, and the size, times and identity of the file that was there when it was first looked at.
///
/// Every read through it is of that file, or fails. So an index that is built from one version of a
/// file is never used on another. The path can be [a URL](remote), and the file then knows its
/// store. [`Io::stamp`](crate::Io::stamp) makes one.
#[derive(Clone, Debug)]
pub struct StampedFile {
    pub(super) path: PathBuf,
    /// `None` if there was no file.
    pub(super) stamp: Option<Stamp>,
    /// Only a file in a store has one.
    pub(super) store: StoreHandle,
}

/// A path alone stands for a local file.
impl<P: AsRef<Path>> From<P> for StampedFile {
    fn from(path: P) -> Self {
        Self::new(path.as_ref().into(), &StoreHandle::default())
    }
}

impl PartialEq for StampedFile {
    fn eq(&self, other: &Self) -> bool {
        (self.stamp, &self.path) == (other.stamp, &other.path)
    }
}

impl Eq for StampedFile {}

impl Hash for StampedFile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.stamp, &self.path).hash(state);
    }
}

impl StampedFile {
    pub(crate) fn new(path: PathBuf, store: &StoreHandle) -> Self {
        let Some(url) = remote::url(&path) else { return Self::local(path) };
        let stamp = Stamp::of_url(&url, store).unwrap_or(Some(Stamp::remote(0, 0, StampKind::Unknown)));
        Self { path: url.into(), stamp, store: store.clone() }
    }

    pub(super) fn local(path: PathBuf) -> Self {
        Self { stamp: path.metadata().ok().as_ref().map(Stamp::of), path, store: StoreHandle::default() }
    }

    pub(crate) fn all(paths: &[PathBuf], store: &StoreHandle) -> Vec<Self> {
        let is_remote = paths.first().is_some_and(|path| remote::url(path).is_some());
        side_by_side(paths, if is_remote { STAMPS_AT_ONCE } else { 1 }, |path| Self::new(path.clone(), store))
    }

    /// A folder of a store that holds these names.
    pub(super) fn of_listing(url: String, names: &[String], store: &StoreHandle) -> Self {
        Self {
            path: url.into(),
            stamp: (!names.is_empty()).then(|| Stamp::of_listing(names)),
            store: store.clone(),
        }
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder that stands for its own, if it is [in memory](super::MemoryFiles) and so has none.
    pub fn stand_in_folder(&self) -> Option<&Path> {
        self.is_remote().then(|| self.store.get().ok()?.local_folder(&self.path))?
    }

    /// The size that the file had; 0 if there was none.
    pub fn size(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.size)
    }

    /// A hash that changes when a file or an object is written, and is the same on every machine. It is `None` for a
    /// folder, and if there was nothing.
    pub fn version(&self) -> Option<u64> {
        let stamp = self.stamp.filter(|_| self.is_file())?;
        let tag = if stamp.kind == StampKind::Object { stamp.node } else { stamp.modified.cast_unsigned() };
        Some(xxh3_64(bytemuck::cast_slice(&[stamp.size, tag])))
    }

    pub(super) fn kind(&self) -> Option<StampKind> {
        self.stamp.map(|stamp| stamp.kind)
    }

    /// Whether there was a regular file or an object. If its store did not answer there may be, and reading it will tell.
    pub fn is_file(&self) -> bool {
        matches!(self.kind(), Some(StampKind::File | StampKind::Object | StampKind::Unknown))
    }

    /// Whether there was a folder.
    pub fn is_folder(&self) -> bool {
        self.kind() == Some(StampKind::Folder)
    }

    /// Whether it is in a store.
    pub fn is_remote(&self) -> bool {
        match self.kind() {
            Some(StampKind::File | StampKind::Stream) => false,
            _ => remote::url(&self.path).is_some(),
        }
    }

    pub(super) fn node(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.node)
    }

    /// `None` for a local file. In a store, it is an error unless an object was there.
    pub fn object(&self) -> Result<Option<Object>> {
        let fault = match self.stamp {
            _ if !self.is_remote() => return Ok(None),
            Some(Stamp { size, node, kind: StampKind::Object, .. }) => {
                return Ok(Some(Object { size, version: node }));
            }
            Some(Stamp { kind: StampKind::Unknown, .. }) => {
                Stamp::of_url(&self.path.to_string_lossy(), &self.store).err().unwrap_or_else(|| {
                    Error::new(ErrorKind::Unavailable, "the store did not answer, but does now")
                })
            }
            Some(_) => not_regular(),
            None => Error::new(ErrorKind::Io, "there is no such object"),
        };
        Err(fault.in_file(&self.path))
    }

    /// Fails if the file has been replaced, rewritten or removed.
    pub fn check(&self) -> Result<()> {
        let now = match remote::url(&self.path) {
            Some(url) => Stamp::of_url(&url, &self.store)
                .and_then(|now| now.ok_or_else(|| std::io::Error::from(std::io::ErrorKind::NotFound).into())),
            None => self.path.metadata().map(|metadata| Stamp::of(&metadata)).map_err(Error::from),
        };
        now.and_then(|now| self.compare(now)).map_err(|error| error.in_file(&self.path))
    }

    pub(super) fn compare(&self, now: Stamp) -> Result<()> {
        let how = match self.stamp {
            Some(before) if before.is_same_file(&now) => return Ok(()),
            Some(before) if before.size != now.size => {
                format!("{} bytes, expected {}", now.size, before.size)
            }
            _ => "it was replaced or written to".into(),
        };
        Err(changed(how))
    }

    /// Whether `now` is of the same inode, and shows that it has been written to.
    pub(super) fn is_rewritten(&self, now: &Metadata) -> bool {
        let now = Stamp::of(now);
        self.stamp.is_some_and(|before| before.node == now.node && !before.is_same_file(&now))
    }

    /// Fails if the file has been written to since it was opened, and so perhaps while it was read.
    pub(super) fn check_open(&self, file: &File) -> Result<()> {
        let is_rewritten = file.metadata().is_ok_and(|now| self.is_rewritten(&now));
        if is_rewritten { Err(changed("it was written to")) } else { Ok(()) }
    }

    /// Whether nothing at all has happened between the two, or the file is still missing. A pipe never counts.
    pub(super) fn has_stamp_of(&self, later: &Self) -> bool {
        match (self.stamp, later.stamp) {
            (Some(before), Some(now)) => {
                ![StampKind::Stream, StampKind::Unknown].contains(&before.kind)
                    && (before.kind, before.node) != (StampKind::Object, 0)
                    && before.is_same_file(&now)
                    && before.changed == now.changed
            }
            (before, now) => before.is_none() && now.is_none(),
        }
    }

    pub(super) fn are_untouched(files: &[Self]) -> bool {
        let threads = if files.iter().any(Self::is_remote) { STAMPS_AT_ONCE } else { 1 };
        let all = |some: &[Self]| {
            side_by_side(some, threads, |file| file.has_stamp_of(&Self::new(file.path.clone(), &file.store)))
                .into_iter()
                .all(bool::from)
        };
        files.chunks(1024).all(all)
    }

    /// Whether the file had been written or renamed between `start` and `end`.
    pub(super) fn was_touched_within(&self, start: SystemTime, end: SystemTime) -> bool {
        let span = nanoseconds(start)..=nanoseconds(end);
        self.stamp.is_some_and(|stamp| span.contains(&stamp.modified) || span.contains(&stamp.changed))
    }
}

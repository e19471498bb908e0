//! Tells whether the file under a name is still the one that was first seen there.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::remote::{self, Object, Wanted};
use super::{mapping, open, session, side_by_side, spill, text};
use framefeed_core::{Error, ErrorKind, Result};

/// The requests for stamps that are under way at once.
const STAMPS_AT_ONCE: usize = 32;
/// A large object comes in blocks of this size, a few at a time.
const BLOCK: u64 = 8 << 20;
const BLOCKS_AHEAD: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Kind {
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
    kind: Kind,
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
            (true, _) => Kind::File,
            (_, true) => Kind::Folder,
            _ => Kind::Stream,
        };
        Self { size, modified, changed, node, kind }
    }

    fn remote(size: u64, version: u64, kind: Kind) -> Self {
        Self { size, modified: 0, changed: version.cast_signed(), node: version, kind }
    }

    fn of_listing(names: &[String]) -> Self {
        Self::remote(0, xxh3_64(names.join("\0").as_bytes()), Kind::Folder)
    }

    fn of_url(url: &str) -> Result<Option<Self>> {
        let store = remote::store()?;
        let object = store.head(url)?;
        // Some stores and tools have an empty object for each folder.
        let below = if object.is_none_or(|object| object.size == 0) { store.list(url)? } else { None };
        let folder = below.filter(|names| !names.is_empty()).map(|names| Self::of_listing(&names));
        Ok(folder.or(object.map(|Object { size, version }| Self::remote(size, version, Kind::Object))))
    }

    /// `chmod` or a new link moves only the time of change, and some file systems make inode numbers
    /// up anew. Another file differs in both.
    fn is_same_file(&self, now: &Self) -> bool {
        let same_node = self.node == now.node || self.changed == now.changed;
        (self.kind, now.kind) == (Kind::Stream, Kind::Stream)
            || ((self.size, self.modified) == (now.size, now.modified) && same_node)
    }

    /// Archives and some file systems keep only whole seconds, and a folder's size depends on its past.
    fn is_copied_as(&self, copy: &Self) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let is_rounded = copy.modified % SECOND == 0 && copy.modified / SECOND == self.modified / SECOND;
        self.kind == copy.kind
            && (self.size == copy.size || self.kind == Kind::Folder)
            && (self.modified == copy.modified || is_rounded)
    }
}

/// A path, and the size, times and identity of the file that was there when it was first looked at.
///
/// Every read through it is of that file, or fails. So an index that is built from one version of a
/// file is never used on another. The path can be [a URL](remote).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StampedFile {
    path: PathBuf,
    /// `None` if there was no file.
    stamp: Option<Stamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "StampedFile")]
struct Saved {
    #[serde(with = "super::path_as_bytes")]
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Serialize for StampedFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        remote::refuse_secrets(&self.path).map_err(session::refuse).map_err(serde::ser::Error::custom)?;
        Saved { path: self.path.clone(), stamp: self.stamp.filter(|_| !session::mention(self)) }
            .serialize(serializer)
    }
}

/// In an entry of the cache that has been copied, it becomes the stamp of the file's copy.
impl<'de> Deserialize<'de> for StampedFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved { path, stamp } = Saved::deserialize(deserializer)?;
        let Some(former) = session::before_copying(&path).filter(|_| remote::url(&path).is_none()) else {
            return Ok(Self { path, stamp });
        };
        let is_copy = |other: Option<Stamp>| match (stamp, other) {
            (Some(own), Some(other)) => own.is_copied_as(&other),
            (own, other) => own.is_none() && other.is_none(),
        };
        // A script may name the original by its absolute path, and then a new scan would read that.
        let (copy, original) = (Self::new(path), former.and_then(|path| Self::new(path).stamp));
        let is_fresh = is_copy(copy.stamp) && (original.is_none() || is_copy(original));
        if is_fresh {
            Ok(copy)
        } else {
            Err(D::Error::custom("a file is no copy of the one that was indexed"))
        }
    }
}

impl StampedFile {
    /// Looks at the file or folder at `path`. If there is none, reading it will tell.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        match remote::url(&path) {
            Some(url) => {
                let stamp = Stamp::of_url(&url).unwrap_or(Some(Stamp::remote(0, 0, Kind::Unknown)));
                Self { path: url.into(), stamp }
            }
            None => Self { stamp: path.metadata().ok().as_ref().map(Stamp::of), path },
        }
    }

    /// Looks at each of `paths`; in a store, at many at once.
    pub fn all(paths: &[PathBuf]) -> Vec<Self> {
        let is_remote = paths.first().is_some_and(|path| remote::url(path).is_some());
        side_by_side(paths, if is_remote { STAMPS_AT_ONCE } else { 1 }, |path| Self::new(path))
    }

    /// As [`new`](Self::new), for a file that is already known to have had this size.
    pub(super) fn of_size(path: PathBuf, size: u64) -> Self {
        let file = Self::new(path);
        Self { stamp: file.stamp.map(|stamp| Stamp { size, ..stamp }), ..file }
    }

    /// A folder of a store that holds these names.
    pub(super) fn of_listing(url: String, names: &[String]) -> Self {
        Self { path: url.into(), stamp: (!names.is_empty()).then(|| Stamp::of_listing(names)) }
    }

    /// The path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The size that the file had; 0 if there was none.
    pub fn size(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.size)
    }

    pub(super) fn stamp(&self) -> Option<Stamp> {
        self.stamp
    }

    fn kind(&self) -> Option<Kind> {
        self.stamp.map(|stamp| stamp.kind)
    }

    /// Whether there was a regular file or an object. If its store did not answer there may be, and reading it will tell.
    pub fn is_file(&self) -> bool {
        matches!(self.kind(), Some(Kind::File | Kind::Object | Kind::Unknown))
    }

    /// Whether there was a folder.
    pub fn is_folder(&self) -> bool {
        self.kind() == Some(Kind::Folder)
    }

    /// Whether it is in a store.
    pub fn is_remote(&self) -> bool {
        match self.kind() {
            Some(Kind::File | Kind::Stream) => false,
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
            Some(Stamp { size, node, kind: Kind::Object, .. }) => {
                return Ok(Some(Object { size, version: node }));
            }
            Some(Stamp { kind: Kind::Unknown, .. }) => {
                Stamp::of_url(&self.path.to_string_lossy()).err().unwrap_or_else(|| {
                    Error::new(ErrorKind::Unavailable, "the store did not answer, but does now")
                })
            }
            Some(_) => open::not_regular(),
            None => Error::new(ErrorKind::Io, "there is no such object"),
        };
        Err(fault.in_file(&self.path))
    }

    fn wanted(&self, object: Object, range: Range<u64>) -> Wanted {
        Wanted { url: self.path.to_string_lossy().into(), part: Some((object, range)) }
    }

    /// Opens the file, which must be a regular, local one. A [`reader`](Self::reader) can be of an object too.
    pub fn open(&self) -> Result<File> {
        // Merely opening a device or a pipe can have effects.
        if self.kind() == Some(Kind::Stream) || self.object()?.is_some() {
            return Err(open::not_regular().in_file(&self.path));
        }
        self.with_file(|file, metadata| if metadata.is_file() { Ok(file) } else { Err(open::not_regular()) })
    }

    /// The file's bytes, as [`read`](super::read) gives them.
    pub fn read(&self) -> Result<Bytes> {
        match self.object()? {
            Some(object) => self.read_long_range(0..object.size),
            None => self.with_file(|file, metadata| open::contents(file, metadata, Some(self))),
        }
    }

    pub(super) fn check_range(&self, range: &Range<u64>) -> Result<()> {
        if range.start > range.end || range.end > self.size() {
            let message = format!("expected bytes {range:?}, but the file has only {}", self.size());
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(())
    }

    /// Exactly the bytes `range`, on the heap.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        let read = || match self.object()? {
            Some(_) if range.is_empty() => self.check_range(&range).map(|()| Bytes::new()),
            Some(object) => self
                .check_range(&range)
                .and_then(|()| Ok(remote::store()?.get(&self.wanted(object, range))?.1)),
            None => self.reader()?.read_range(range),
        };
        read().map_err(|error| error.in_file(&self.path))
    }

    /// As [`read_range`](Self::read_range), but many bytes are mapped. Those of an object are [spilled](spill).
    pub fn read_long_range(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range).map_err(|error| error.in_file(&self.path))?;
        if range.end - range.start < mapping::WORTH_MAPPING {
            return self.read_range(range);
        }
        if self.object()?.is_none() {
            return mapping::map(&self.open()?, range.clone(), Some(self))?
                .map_or_else(|| self.read_range(range), Ok);
        }
        let blocks: Vec<_> =
            range.clone().step_by(BLOCK as usize).map(|start| start..range.end.min(start + BLOCK)).collect();
        spill(|out| {
            let mut leases = std::collections::VecDeque::new();
            for (number, block) in blocks.iter().enumerate() {
                let later = blocks.iter().skip(number + leases.len()).take(BLOCKS_AHEAD - leases.len());
                leases.extend(later.map(|block| remote::gather(|| self.hint(block.clone()))));
                out.write_all(&self.read_range(block.clone())?)?;
                leases.pop_front();
            }
            Ok(())
        })
    }

    /// Within [`remote::gather`], asks for some bytes of an object.
    pub fn hint(&self, range: Range<u64>) {
        if let Some(Stamp { size, node, kind: Kind::Object, .. }) = self.stamp
            && range.start < range.end
            && range.end <= size
        {
            remote::hint(self.wanted(Object { size, version: node }, range));
        }
    }

    /// The file's text, as [`read_text`](super::read_text) gives it.
    pub fn read_text(&self) -> Result<Bytes> {
        self.read().map(text::decode_text)
    }

    /// Fails if the file has been replaced, rewritten or removed.
    pub fn check(&self) -> Result<()> {
        let now = match remote::url(&self.path) {
            Some(url) => Stamp::of_url(&url)
                .and_then(|now| now.ok_or_else(|| std::io::Error::from(std::io::ErrorKind::NotFound).into())),
            None => self.path.metadata().map(|metadata| Stamp::of(&metadata)).map_err(Error::from),
        };
        now.and_then(|now| self.compare(now)).map_err(|error| error.in_file(&self.path))
    }

    fn with_file<T>(&self, work: impl FnOnce(File, &Metadata) -> Result<T>) -> Result<T> {
        let done = open::open(&self.path).and_then(|(file, metadata)| {
            self.compare(Stamp::of(&metadata)).and_then(|()| work(file, &metadata))
        });
        done.map_err(|error| error.in_file(&self.path))
    }

    fn compare(&self, now: Stamp) -> Result<()> {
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
                ![Kind::Stream, Kind::Unknown].contains(&before.kind)
                    && (before.kind, before.node) != (Kind::Object, 0)
                    && before.is_same_file(&now)
                    && before.changed == now.changed
            }
            (before, now) => before.is_none() && now.is_none(),
        }
    }

    pub(super) fn are_untouched(files: &[Self]) -> bool {
        let threads = if files.iter().any(Self::is_remote) { STAMPS_AT_ONCE } else { 1 };
        let all = |some: &[Self]| {
            side_by_side(some, threads, |file| file.has_stamp_of(&Self::new(&file.path)))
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

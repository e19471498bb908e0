//! Tells whether a file has changed since a corpus was opened, if opening did not look at it.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::hash::{BuildHasher, Hash, RandomState};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use super::remote::{self, Object};
use super::stamp::{self, Stamp, nanoseconds};
use super::stamped::StampedFile;
use framefeed_core::Result;
use framefeed_core::sync::lock;

/// The most versions that are remembered, which take 18 MB.
const REMEMBERED: usize = 900_000;

/// The version in which each file or object was first seen. One that is seen for the first time must not have been
/// written or moved since this was made.
pub struct FileVersions {
    hasher: RandomState,
    seen: Mutex<Seen>,
}

struct Seen {
    /// When the corpus was opened, in nanoseconds since 1970.
    opened: i64,
    /// The first version of each file, by a hash of its path.
    versions: HashMap<u64, Version>,
    /// The kinds of [`access`] that files had when the corpus was opened.
    accesses: HashSet<[u64; 4]>,
}

/// A stamp in 8 bytes: one hash of its size and time of modification, and one of its inode.
#[derive(Clone, Copy)]
struct Version {
    contents: u32,
    node: u32,
}

/// What `chmod`, `chown` and a new link change.
fn access(_metadata: &Metadata) -> [u64; 4] {
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        let links = if _metadata.is_dir() { 0 } else { _metadata.nlink() };
        [_metadata.mode().into(), _metadata.uid().into(), _metadata.gid().into(), links]
    }
    #[cfg(not(unix))]
    [0; 4]
}

impl Default for FileVersions {
    fn default() -> Self {
        let (versions, accesses) = Default::default();
        let seen = Seen { opened: nanoseconds(SystemTime::now()), versions, accesses };
        Self { hasher: RandomState::new(), seen: Mutex::new(seen) }
    }
}

impl FileVersions {
    /// Takes a local file as it is now, while the corpus is being opened. A few such files show what the others are
    /// like, and whether their server's clock is ahead.
    pub fn trust(&self, path: &Path) {
        for (place, own) in path.ancestors().enumerate().filter(|_| remote::url(path).is_none()) {
            let Ok(metadata) = own.metadata() else { return };
            let (stamp, seen) = (Stamp::of(&metadata), &mut *lock(&self.seen));
            seen.opened = if place == 0 { seen.opened.max(stamp.changed) } else { seen.opened };
            seen.accesses.insert(access(&metadata));
            if seen.versions.insert(self.hasher.hash_one(own), self.version(&stamp)).is_some() {
                return;
            }
        }
    }

    /// Remembers a file whose header is read while the corpus is being opened.
    pub fn note(&self, file: &StampedFile) -> Result<()> {
        match file.stamp.filter(|_| !file.is_remote()) {
            Some(stamp) => self.remember(self.hasher.hash_one(file.path()), self.version(&stamp)),
            None => self.check(file)?,
        }
        Ok(())
    }

    /// Fails unless a file or an object is the one that was there at first. If there is no file, reading it will tell.
    pub fn check(&self, file: &StampedFile) -> Result<()> {
        let path = file.path();
        if let Some(object) = file.object()? {
            return self.check_object(&path.to_string_lossy(), object);
        }
        let Some(stamp) = file.stamp else { return Ok(()) };
        let name = self.hasher.hash_one(path);
        let now = self.version(&stamp);
        let is_same = match self.first(name) {
            // Some file systems make inode numbers up anew.
            Some(first) => {
                first.contents == now.contents && (first.node == now.node || !self.is_late(stamp.changed))
            }
            None => !self.is_written(path) && !path.ancestors().any(|own| self.is_moved(own)),
        };
        if !is_same {
            return Err(stamp::changed("it was replaced or written to").in_file(path));
        }
        self.remember(name, now);
        Ok(())
    }

    /// As [`check`](Self::check), for an object whose version is at hand.
    pub fn check_object(&self, url: &str, object: Object) -> Result<()> {
        let (name, now) = (self.hasher.hash_one(url), Version { contents: self.hash(object), node: 0 });
        self.remember(name, now);
        match self.first(name) {
            Some(first) if first.contents != now.contents => Err(remote::changed()),
            _ => Ok(()),
        }
    }

    fn hash(&self, value: impl Hash) -> u32 {
        self.hasher.hash_one(value) as u32
    }

    fn version(&self, stamp: &Stamp) -> Version {
        Version { contents: self.hash((stamp.size, stamp.modified)), node: self.hash(stamp.node) }
    }

    fn first(&self, name: u64) -> Option<Version> {
        lock(&self.seen).versions.get(&name).copied()
    }

    fn remember(&self, name: u64, version: Version) {
        let versions = &mut lock(&self.seen).versions;
        if versions.len() < REMEMBERED {
            versions.entry(name).or_insert(version);
        }
    }

    /// Whether a time lies between the opening and now. Archives can give files any time in the future.
    fn is_late(&self, time: i64) -> bool {
        /// How far a file server's clock may be ahead.
        const SKEW: i64 = 60_000_000_000;
        time > lock(&self.seen).opened && time < nanoseconds(SystemTime::now()).saturating_add(SKEW)
    }

    /// Whether the inode has changed since the opening, and no new mode, owner or link explains that.
    fn is_unexplained(&self, metadata: &Metadata) -> bool {
        self.is_late(Stamp::of(metadata).changed) && {
            let usual = &lock(&self.seen).accesses;
            usual.is_empty() || usual.contains(&access(metadata))
        }
    }

    /// `cp -p` and `mv` leave an old time of modification, but not an old time of change.
    fn is_written(&self, path: &Path) -> bool {
        let Ok(metadata) = &path.metadata() else { return false };
        let stamp = Stamp::of(metadata);
        if !self.is_late(stamp.changed.max(if cfg!(unix) { 0 } else { stamp.modified })) {
            lock(&self.seen).accesses.insert(access(metadata));
            return false;
        }
        let folder = Path::new(".").join(path).parent().and_then(|folder| folder.metadata().ok());
        let times =
            [metadata.modified().ok(), metadata.created().ok(), folder.and_then(|own| own.modified().ok())];
        times.into_iter().flatten().any(|time| self.is_late(nanoseconds(time)))
            || self.is_unexplained(metadata)
    }

    /// Whether a folder or a symbolic link has been put in the place of another. A new entry in a folder sets both
    /// its times, and renaming it only one.
    fn is_moved(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        let stamp = Stamp::of(&metadata);
        let is_suspect = match metadata.is_dir() {
            true => stamp.changed != stamp.modified && self.is_unexplained(&metadata),
            false => metadata.is_symlink() && self.is_late(stamp.changed),
        };
        let node = || path.metadata().ok().map(|target| self.version(&Stamp::of(&target)).node);
        is_suspect && self.first(self.hasher.hash_one(path)).map(|first| first.node) != node()
    }
}

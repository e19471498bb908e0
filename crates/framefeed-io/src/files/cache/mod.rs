//! The index cache.

pub(super) mod building;
mod entry;
mod lists;
mod scans;
pub(crate) mod session;

use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

use self::building::Building;
use self::entry::{CacheEntry, encode};
use self::session::{Anchor, SerdeTask};
use super::remote::{self, StoreHandle};
use super::stamped::StampedFile;
use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};

/// Raise this when the fields of any cached scan, or their meaning, change within a version.
const REVISION: u32 = 16;

static UNSAVED: Mutex<Option<Error>> = Mutex::new(None);

/// A folder that keeps what deserializers learn by scanning their files; or, by default, none.
///
/// An entry is used only if the options are the same and every source still has its size and
/// times. A stale or damaged entry is scanned again, so the folder can be deleted at any time.
/// The [`MappedVec`](crate::MappedVec)s in an entry are mapped, so all processes share them. One process
/// scans while the others wait. If the folder is in a store, each process fetches its own copy, and none waits.
#[derive(Clone, Debug, Default)]
pub struct IndexCache {
    folder: Option<PathBuf>,
    anchor: Option<Anchor>,
}

impl IndexCache {
    /// A cache in `folder`, which is made when first needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), anchor: None }
    }

    /// A cache in `base.join(folder)`. If that lies within `base`, the entries stay valid when all of `base` is
    /// copied or moved with the times of its files.
    pub fn within(base: &Path, folder: &Path) -> Self {
        let real = Path::new(".").join(base).canonicalize().ok();
        let is_within =
            folder.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let anchor = real.filter(|_| is_within).map(|real| Anchor { given: base.into(), real });
        Self { folder: Some(base.join(folder)), anchor }
    }

    /// Why this process could not save an index, if that has happened since the last call. A reader goes on without.
    pub fn take_failure() -> Option<Error> {
        lock(&UNSAVED).take()
    }

    /// Makes the folder, if it can. That changes the folder above, which may be about to be stamped as a corpus's.
    pub fn prepare(&self) {
        self.folder
            .iter()
            .filter(|folder| remote::url(folder).is_none())
            .for_each(|folder| _ = std::fs::create_dir_all(folder));
    }

    fn entry<'a>(&'a self, folder: &'a Path, identity: &impl Serialize) -> Result<CacheEntry<'a>> {
        // Without an anchor, relative paths in `identity` mean other files in another working directory.
        let start = if self.anchor.is_some() { PathBuf::new() } else { std::env::current_dir()? };
        let layout = (usize::BITS, cfg!(target_endian = "big"));
        let all =
            (env!("CARGO_PKG_VERSION"), REVISION, layout, start.as_os_str().as_encoded_bytes(), identity);
        let (name, task) =
            session::within(self.anchor.as_ref(), SerdeTask::Naming(Default::default()), || encode(&all));
        let SerdeTask::Naming(premises) = task else { unreachable!("it was given") };
        Ok(CacheEntry { folder, name: xxh3_128(&name?), anchor: self.anchor.as_ref(), premises })
    }

    /// `sources` gives `None` for a result that must not be kept.
    fn get_or_store<T: Serialize + DeserializeOwned>(
        &self,
        store: &StoreHandle,
        identity: &impl Serialize,
        scan: impl FnOnce() -> Result<T>,
        sources: impl FnOnce(&T) -> Option<Vec<StampedFile>>,
    ) -> Result<T> {
        let Some(folder) = &self.folder else { return scan() };
        let entry = self.entry(folder, identity)?;
        let load = || {
            entry.load(store).inspect(|_| log::debug!("using the cached index {}", entry.path().display()))
        };
        if let Some(cached) = load() {
            return Ok(cached);
        }
        // A store has no locks.
        let _turn = remote::url(folder).is_none().then(|| Building::start(folder));
        if let Some(built_meanwhile) = load() {
            return Ok(built_meanwhile);
        }

        let scanned = scan()?;
        let Some(sources) = sources(&scanned) else {
            let changed =
                Error::new(ErrorKind::Io, "some of the corpus's files changed while they were indexed");
            lock(&UNSAVED).get_or_insert(changed.in_file(folder));
            return Ok(scanned);
        };
        match entry.store(store, &sources, &scanned) {
            // The entry is read back, so that the process that built it shares its pages too.
            Ok(()) => return Ok(entry.load(store).unwrap_or(scanned)),
            Err(error) => {
                log::warn!("the index was not cached: {error}");
                lock(&UNSAVED).get_or_insert(error);
            }
        }
        Ok(scanned)
    }
}

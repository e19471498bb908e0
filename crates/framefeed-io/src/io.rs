//! The value through which a reader gets at everything outside itself.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use framefeed_core::Result;

use crate::files::cache::IndexCache;
use crate::files::in_memory::{MemoryFiles, MemoryStore};
use crate::files::remote::{self, Object, Store, StoreHandle, Wanted};
use crate::files::stamped::StampedFile;
use crate::files::{open, text};
use crate::findings::Findings;
use crate::hints::{Helpers, Hints};
use crate::memory::{Cached, MemoryCache};
use crate::pieces::UnpackedPieces;

/// The MiB for seek tables and resamplers.
const MEMORY_MB: u64 = 64;
const UNPACKED_MB: u64 = 16_384;
/// The helpers that fetch ahead are many, since they mostly wait for a store.
const FETCHERS: usize = 32;

/// The store, the index cache and the memory caches of a reader. Its clones are cheap, and share them.
///
/// By default it reaches only local files, and keeps no index.
#[derive(Clone)]
pub struct Io {
    pub(crate) store: StoreHandle,
    pub(crate) index_cache: Arc<IndexCache>,
    pub(crate) findings: Option<Arc<Findings>>,
    memory: Arc<MemoryCache>,
    pieces: Arc<UnpackedPieces>,
    fetchers: Helpers,
}

struct SeenObject(StampedFile);

impl Cached for SeenObject {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.0.path().as_os_str().len()
    }
}

impl Default for Io {
    fn default() -> Self {
        Self {
            store: StoreHandle::default(),
            index_cache: Arc::default(),
            findings: None,
            memory: Arc::new(MemoryCache::new(MEMORY_MB)),
            pieces: Arc::new(UnpackedPieces::new(UNPACKED_MB)),
            fetchers: Helpers::new(FETCHERS),
        }
    }
}

/// It shows no path, since the text of some options is part of what names an entry in the index cache.
impl std::fmt::Debug for Io {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Io")
    }
}

/// All are equal, so that options which hold one are compared by what they read, and not by how they reach it.
impl PartialEq for Io {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Io {}

impl From<IndexCache> for Io {
    fn from(index_cache: IndexCache) -> Self {
        Self { index_cache: Arc::new(index_cache), ..Self::default() }
    }
}

impl Io {
    /// The same, with a store for the paths that are URLs.
    pub fn with_store(self, store: impl Store + 'static) -> Self {
        Self { store: StoreHandle::new(store), ..self }
    }

    /// The same, which also reaches these files. Any other store must be set first.
    pub fn with_memory_files(self, files: MemoryFiles) -> Self {
        let others = self.store.clone();
        if files.is_empty() { self } else { self.with_store(MemoryStore { files, others }) }
    }

    /// The same, with so many MiB of the temporary folder for unpacked pieces. Default: 16,384.
    pub fn with_unpacked_mb(self, budget_mb: u64) -> Self {
        Self { pieces: Arc::new(UnpackedPieces::new(budget_mb)), ..self }
    }

    /// The same, which gathers these findings or knows them.
    pub fn with_findings(self, findings: Option<Arc<Findings>>) -> Self {
        Self { findings, ..self }
    }

    /// Where the results of scans are kept.
    pub fn index_cache(&self) -> &IndexCache {
        &self.index_cache
    }

    /// The cache of seek tables and resamplers.
    pub fn memory(&self) -> &MemoryCache {
        &self.memory
    }

    /// The cache of unpacked pieces.
    pub fn pieces(&self) -> &UnpackedPieces {
        &self.pieces
    }

    /// Whether its store has been asked for anything.
    pub fn has_used_store(&self) -> bool {
        self.store.is_in_use()
    }

    /// Looks at the file or folder at `path`. If there is none, reading it will tell.
    pub fn stamp(&self, path: impl Into<PathBuf>) -> StampedFile {
        StampedFile::new(path.into(), &self.store)
    }

    /// As [`stamp`](Self::stamp), but an object is as it was first seen. Every reply is compared with that version,
    /// so one look serves all the reads of its parts.
    pub fn stamp_once(&self, path: &Path) -> Result<StampedFile> {
        if remote::url(path).is_none() {
            return Ok(self.stamp(path));
        }
        let look = || {
            let file = self.stamp(path);
            file.object().map(|_| SeenObject(file))
        };
        self.memory().get(&path, look).map(|seen| seen.0.clone())
    }

    /// Looks at each of `paths`; in a store, at many at once.
    pub fn stamp_all(&self, paths: &[PathBuf]) -> Vec<StampedFile> {
        StampedFile::all(paths, &self.store)
    }

    /// Whether there is a regular file or an object at `path`.
    pub fn is_file(&self, path: &Path) -> bool {
        self.stamp(path).is_file()
    }

    /// Whether there is a folder at `path`; in a store, whether any object lies below it.
    pub fn is_folder(&self, path: &Path) -> bool {
        self.stamp(path).is_folder()
    }

    /// The bytes of a file, a pipe or an object. A large file is mapped, and any is closed again.
    pub fn read(&self, path: &Path) -> Result<Bytes> {
        if remote::url(path).is_some() { self.stamp(path).read() } else { open::read_local(path) }
    }

    /// The bytes of a text file without its byte order mark; if that says UTF-16, as UTF-8.
    pub fn read_text(&self, path: &Path) -> Result<Bytes> {
        self.read(path).map(text::decode_text)
    }

    /// All of an object as it is now, in one request.
    pub fn read_object(&self, url: String) -> Result<(Object, Bytes)> {
        let wanted = Wanted { url, part: None };
        self.store.get().and_then(|store| store.get(&wanted)).map_err(|error| error.in_file(&wanted.url))
    }

    /// See [`Store::local_copy`].
    pub fn local_copy(&self, url: &str) -> Result<Option<PathBuf>> {
        self.store.local_copy(url)
    }

    /// Tells that [`read_object`](Self::read_object) will soon be called.
    pub fn read_object_ahead(&self, url: String, hints: &mut Hints) {
        hints.ask(&self.store, Wanted { url, part: None });
    }

    /// Has a helper thread run `fetch`, for about so many `bytes` whose place in a store is known only after other
    /// requests. The lease of the hints keeps its result.
    pub fn fetch_ahead<T: Any + Send + Sync>(
        &self,
        bytes: u64,
        hints: &mut Hints,
        fetch: impl FnOnce() -> T + Send + 'static,
    ) {
        if !hints.is_for_disk() {
            hints.count(bytes);
            hints.run(&self.fetchers, fetch);
        }
    }
}

//! Files that a program holds in its memory, such as a table of utterances and their audio.
//!
//! They are the objects of a [`Store`], so every format reads them as it reads any other URL.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use framefeed_core::urls::MEMORY;
use framefeed_core::{Error, ErrorKind, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::remote::{Object, Store, StoreHandle, Wanted};

/// The contents of one file in memory. They must never change.
pub struct MemoryFile {
    object: Object,
    read: Box<dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync>,
}

impl MemoryFile {
    /// A file whose bytes `read` gives. The index cache serves nothing that was made of it.
    pub fn new(size: u64, read: impl Fn(Range<u64>) -> Result<Bytes> + Send + Sync + 'static) -> Self {
        Self { object: Object { size, version: 0 }, read: Box::new(read) }
    }

    /// As [`new`](Self::new), for bytes that are at hand.
    pub fn of(bytes: Bytes) -> Self {
        Self::new(bytes.len() as u64, move |range| Ok(bytes.slice(range.start as usize..range.end as usize)))
    }

    /// A file that the index cache knows by a hash of its bytes. It must name no other file in memory as audio.
    pub fn hashed(bytes: Bytes) -> Self {
        Self { object: Object { size: bytes.len() as u64, version: xxh3_64(&bytes) }, ..Self::of(bytes) }
    }
}

/// Files by their URLs, which start with `memory://`. Its clones are cheap.
#[derive(Clone, Default)]
pub struct MemoryFiles(Arc<(HashMap<String, MemoryFile>, PathBuf)>);

impl MemoryFiles {
    /// `folder` is where the relative paths in the manifests among them start.
    pub fn new(files: impl IntoIterator<Item = (String, MemoryFile)>, folder: PathBuf) -> Self {
        let tidy = |url: String| super::remote::url(url.as_ref()).unwrap_or(url);
        Self(Arc::new((files.into_iter().map(|(url, file)| (tidy(url), file)).collect(), folder)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.0.is_empty()
    }
}

impl std::fmt::Debug for MemoryFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("MemoryFiles")
    }
}

impl PartialEq for MemoryFiles {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.is_empty() && other.is_empty())
    }
}

/// Serves files in memory, and leaves every other URL to `others`.
pub(crate) struct MemoryStore {
    pub(crate) files: MemoryFiles,
    pub(crate) others: StoreHandle,
}

impl Store for MemoryStore {
    fn head(&self, url: &str) -> Result<Option<Object>> {
        match url.starts_with(MEMORY) {
            true => Ok(self.files.0.0.get(url).map(|file| file.object)),
            false => self.others.get()?.head(url),
        }
    }

    fn list(&self, url: &str) -> Result<Option<Vec<String>>> {
        if url.starts_with(MEMORY) { Ok(None) } else { self.others.get()?.list(url) }
    }

    fn get(&self, wanted: &Wanted) -> Result<(Object, Bytes)> {
        if !wanted.url.starts_with(MEMORY) {
            return self.others.get()?.get(wanted);
        }
        let file = self.files.0.0.get(&wanted.url);
        let file = file.ok_or_else(|| Error::new(ErrorKind::Io, "there is no such file in memory"))?;
        let range = wanted.part.as_ref().map_or(0..file.object.size, |(_, range)| range.clone());
        if range.start > range.end || range.end > file.object.size {
            return Err(Error::new(ErrorKind::Truncated, format!("the file has no bytes {range:?}")));
        }
        Ok((file.object, (file.read)(range)?))
    }

    fn fetch(&self, mut wanted: Vec<Wanted>) -> Box<dyn Any + Send + Sync> {
        wanted.retain(|own| !own.url.starts_with(MEMORY));
        match (!wanted.is_empty()).then(|| self.others.get()) {
            Some(Ok(others)) => others.fetch(wanted),
            _ => Box::new(()),
        }
    }

    fn put(&self, url: &str, bytes: Bytes) -> Result<()> {
        self.others.get()?.put(url, bytes)
    }

    fn remove(&self, url: &str) -> Result<()> {
        self.others.get()?.remove(url)
    }

    fn local_copy(&self, url: &str) -> Result<Option<PathBuf>> {
        self.others.local_copy(url)
    }

    fn local_folder(&self, url: &Path) -> Option<&Path> {
        url.starts_with(MEMORY).then_some(&self.files.0.1)
    }
}

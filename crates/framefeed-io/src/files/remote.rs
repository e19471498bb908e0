//! Files in object stores. Wherever a path is taken, it can be a URL such as `s3://bucket/key`.
//!
//! This crate only routes them to the [`Store`] of an [`Io`](crate::Io), which `framefeed-storage` provides.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::{ByteSlice, ByteVec};
use bytes::Bytes;
pub use framefeed_core::urls::{shown, split_query, url, without_query};
use framefeed_core::{Error, ErrorKind, Result};

/// One version of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// Its size in bytes.
    pub size: u64,
    /// A hash of whatever tells its versions apart, such as its ETag. It is 0 if nothing does, and then nothing
    /// of the object is cached.
    pub version: u64,
}

/// Bytes to fetch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// The object.
    pub url: String,
    /// The version that they must be of, and their range. `None` is all of the object as it is now.
    pub part: Option<(Object, Range<u64>)>,
}

/// Reaches objects by their URLs. A failure of the store itself is of the kind [`Unavailable`](framefeed_core::ErrorKind::Unavailable).
pub trait Store: Send + Sync {
    /// `None` if there is no such object.
    fn head(&self, url: &str) -> Result<Option<Object>>;

    /// The objects below a folder, by their paths from it. `None` if the store cannot list.
    fn list(&self, url: &str) -> Result<Option<Vec<String>>>;

    /// Exactly those bytes, and their version. Another version of the object is a [fatal](Error::fatal) error.
    fn get(&self, wanted: &Wanted) -> Result<(Object, Bytes)>;

    /// Starts to fetch what `get` will be asked for, and keeps it for as long as the result lives.
    fn fetch(&self, wanted: Vec<Wanted>) -> Box<dyn Any + Send + Sync>;

    /// Makes or replaces an object. It appears whole or not at all.
    fn put(&self, _url: &str, _bytes: Bytes) -> Result<()> {
        Err(Error::config("this store cannot be written to"))
    }

    /// Removes an object, if there is one.
    fn remove(&self, _url: &str) -> Result<()> {
        Err(Error::config("this store cannot be written to"))
    }

    /// The folder on this machine in which the relative paths of a manifest start, if not beside it in the store.
    fn local_folder(&self, _manifest: &Path) -> Option<&Path> {
        None
    }

    /// Where to read a small file of a model, which is needed whole in every run: in a copy on this machine, if the
    /// store keeps such. `None` if there is no such object.
    fn local_copy(&self, url: &str) -> Result<Option<PathBuf>> {
        Ok(self.head(url)?.map(|_| url.into()))
    }
}

/// A shared [`Store`], or none. It is one pointer wide, since every stamped file has one.
#[derive(Clone, Default)]
pub(crate) struct StoreHandle(Option<Arc<(Box<dyn Store>, AtomicBool)>>);

impl StoreHandle {
    pub(crate) fn new(store: impl Store + 'static) -> Self {
        Self(Some(Arc::new((Box::new(store), AtomicBool::new(false)))))
    }

    pub(crate) fn get(&self) -> Result<&dyn Store> {
        let Some((store, is_in_use)) = self.0.as_deref() else {
            return Err(Error::config("a URL cannot be read here, since there is no object storage").note(
                "it is the cargo feature `storage`, which the Python package has; a format takes it in its option `io`",
            ));
        };
        is_in_use.store(true, Ordering::Relaxed);
        Ok(&**store)
    }

    /// It does not count as a use of the store, since no batch needs that file.
    pub(crate) fn local_copy(&self, url: &str) -> Result<Option<PathBuf>> {
        self.0.as_deref().map_or_else(|| self.get(), |(store, _)| Ok(&**store))?.local_copy(url)
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.0.as_deref().is_some_and(|(_, is_in_use)| is_in_use.load(Ordering::Relaxed))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl std::fmt::Debug for StoreHandle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("StoreHandle")
    }
}

/// The error for an object that is no longer what it was.
pub fn changed() -> Error {
    let message = "the object has changed since it was opened: it was replaced or removed";
    Error::new(ErrorKind::Truncated, message).note("open the corpus again").fatal()
}

/// Runs `work`, which goes through many files with rayon. If `one_of_them` is in a store it gets more threads,
/// since they mostly wait.
pub fn with_threads_for<T: Send>(one_of_them: Option<&Path>, work: impl FnOnce() -> T + Send) -> T {
    const THREADS: usize = 32;
    let waits = one_of_them.and_then(url).is_some() && rayon::current_num_threads() < THREADS;
    match waits.then(|| rayon::ThreadPoolBuilder::new().num_threads(THREADS).build()) {
        Some(Ok(pool)) => pool.install(work),
        _ => work(),
    }
}

/// Refuses a URL with a password, or with a query that no web server would get.
pub fn refuse_misplaced_secrets(path: &Path) -> Result<()> {
    let plain = without_query(path);
    match url(plain).filter(|url| shown(plain) != Path::new(url)) {
        Some(_) => Err(Error::config("a URL cannot have a password, nor a query unless it is a web address")
            .note("give credentials in the store's variables, or use a presigned https:// URL")
            .fatal()
            .in_file(path)),
        None => Ok(()),
    }
}

/// Whether it is a URL with a password or a query.
pub fn has_secrets(path: &Path) -> bool {
    url(path).is_some_and(|url| shown(path) != Path::new(&url))
}

/// A name from a list as [`shown`] leaves it.
pub fn without_secrets(name: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr2(b'?', b'@', name).is_some() && has_secrets(&name.to_path_lossy()) {
        true => Vec::from_path_lossy(&shown(&name.to_path_lossy())).into_owned().into(),
        false => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_survives_joining_and_is_shown_without_secrets() {
        for path in [
            "s3://b/x/a.tar",
            "/base/s3://b/x/a.tar",
            "base/s3:/b/./y/../x//a.tar",
            "gs://other/s3://b/x/a.tar",
        ] {
            assert_eq!(url(Path::new(path)).as_deref(), Some("s3://b/x/a.tar"), "{path}");
        }
        for path in ["a.ark:12", "C:/s3/a", "xs3://b", "s3:b"] {
            assert_eq!(url(Path::new(path)), None, "{path}");
        }
        assert_eq!(
            shown(Path::new("https://me:secret@host:80/a.tar?sig=secret")),
            Path::new("https://host:80/a.tar")
        );
        assert_eq!(
            shown(Path::new("hf://datasets/a/b@main/c?.tar")),
            Path::new("hf://datasets/a/b@main/c?.tar")
        );
    }
}

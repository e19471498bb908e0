//! Files in object stores. Wherever a path is taken, it can be a URL such as `s3://bucket/key`.
//!
//! This crate only routes them to the process's [`Store`], which `framefeed-storage` provides.

use std::any::Any;
use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use bstr::{ByteSlice, ByteVec};
use bytes::Bytes;
pub use framefeed_core::urls::{shown, url};

use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, Result};

/// What a whole object is taken to cost before its size is known.
const USUAL_OBJECT: u64 = 256 << 10;

static STORE: Mutex<Option<Arc<dyn Store>>> = Mutex::new(None);
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

thread_local! {
    static GATHERED: RefCell<Option<(Vec<Wanted>, Lease)>> = const { RefCell::new(None) };
}

/// One version of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    /// Its bytes.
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
}

/// Sets the store of this process.
pub fn set_store(store: Arc<dyn Store>) {
    *lock(&STORE) = Some(store);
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

pub(super) fn store() -> Result<Arc<dyn Store>> {
    IS_IN_USE.store(true, Ordering::Relaxed);
    lock(&STORE).clone().ok_or_else(|| {
        Error::config("this build leaves out object storage")
            .note("it is the cargo feature `storage`, which the Python package has")
    })
}

/// Whether this process has asked a store for anything.
pub fn is_in_use() -> bool {
    IS_IN_USE.load(Ordering::Relaxed)
}

/// Refuses a URL with a password or a query. It would end up in keys, messages and caches.
pub fn refuse_secrets(path: &Path) -> Result<()> {
    match url(path).filter(|url| shown(path) != Path::new(url)) {
        Some(_) => Err(Error::config("a URL cannot have a password or a query")
            .note("give credentials in the store's variables")
            .fatal()
            .in_file(path)),
        None => Ok(()),
    }
}

/// A name from a list as [`shown`] leaves it.
pub fn without_secrets(name: &[u8]) -> Cow<'_, [u8]> {
    match memchr::memchr2(b'?', b'@', name).is_some() && refuse_secrets(&name.to_path_lossy()).is_err() {
        true => Vec::from_path_lossy(&shown(&name.to_path_lossy())).into_owned().into(),
        false => name.into(),
    }
}

/// For a text that is about to be serialised: fails, and keeps the entry out of the index cache, if it has a URL
/// with a password or a signature.
pub fn keep_secrets_out_of_cache(text: &[u8]) -> Result<()> {
    const LONGEST: usize = 4096;
    let is_secret = |start: usize| {
        let rest = text[start..text.len().min(start + LONGEST)]
            .split(|byte| b"\"' \t\n".contains(byte))
            .next()
            .unwrap_or_default();
        let (host, query) =
            (rest.split_str("/").next().unwrap_or_default(), rest.split_once_str("?").unwrap_or_default().1);
        host.contains(&b'@')
            || ["sig", "token", "key="].iter().any(|sign| query.to_ascii_lowercase().contains_str(sign))
    };
    if memchr::memmem::find_iter(text, "://").any(|at| is_secret(at + 3)) {
        return Err(super::session::refuse(Error::config(
            "the corpus has a URL with a password or a signature",
        )));
    }
    Ok(())
}

/// All of an object as it is now, in one request.
pub fn get_whole(url: String) -> Result<(Object, Bytes)> {
    let wanted = Wanted { url, part: None };
    store().and_then(|store| store.get(&wanted)).map_err(|error| error.in_file(&wanted.url))
}

/// Requests that are under way or done. Dropping it ends them, and frees their bytes.
#[derive(Default)]
pub struct Lease {
    held: Vec<Box<dyn Any + Send + Sync>>,
    bytes: u64,
}

impl Lease {
    /// About the bytes that it holds once all have come.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }
}

/// Starts to fetch all that `hints` asks to be read ahead on this thread. Hints on local files are left out.
pub fn gather(hints: impl FnOnce()) -> Lease {
    let outer = GATHERED.replace(Some(Default::default()));
    hints();
    let (wanted, mut lease) = GATHERED.replace(outer).unwrap_or_default();
    if let Some(Ok(store)) = (!wanted.is_empty()).then(store) {
        let size =
            |own: &Wanted| own.part.as_ref().map_or(USUAL_OBJECT, |(_, range)| range.end - range.start);
        lease.bytes += wanted.iter().map(size).sum::<u64>();
        lease.held.push(store.fetch(wanted));
    }
    lease
}

/// Whether this thread is within [`gather`].
pub fn is_gathering() -> bool {
    GATHERED.with_borrow(Option::is_some)
}

/// Within [`gather`], asks for some bytes. Elsewhere nothing would keep them, so it does nothing.
pub fn hint(wanted: Wanted) {
    GATHERED.with_borrow_mut(|gathered| gathered.iter_mut().for_each(|(all, _)| all.push(wanted.clone())));
}

/// Within [`gather`], counts bytes that are got ready in another way.
pub(super) fn count(bytes: u64) {
    GATHERED.with_borrow_mut(|gathered| gathered.iter_mut().for_each(|(_, lease)| lease.bytes += bytes));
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

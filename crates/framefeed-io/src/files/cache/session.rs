//! What serde cannot pass along while an entry of the cache is named, written or read: where its lists are, the
//! folder that its paths start from, and the store of its files.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use bytes::Bytes;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::lists::{ListWriter, digest};
use crate::files::extension::has_extension;
use crate::files::remote::{self, StoreHandle};
use crate::files::stamp::Stamp;
use crate::files::stamped::StampedFile;
pub(super) use framefeed_core::saving::Anchor;
use framefeed_core::urls::urls_in;
use framefeed_core::{Error, ErrorKind, Result, saving};

/// What an entry's name mentions, and must be as it was when the entry was written.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Premises {
    pub(super) files: Vec<StampedFile>,
    /// The checksums of other entries.
    pub(super) entries: Vec<u128>,
}

/// The entry of an [`IndexCache`](super::IndexCache) that something was read from. In the identity of another, it
/// makes that one stale as soon as this one has been built anew.
#[derive(Clone, Copy, Debug)]
pub struct Provenance {
    pub(super) name: u128,
    pub(super) checksum: u128,
}

impl Serialize for Provenance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        while_naming(|premises| premises.entries.push(self.checksum));
        self.name.serialize(serializer)
    }
}

pub(super) enum SerdeTask {
    Naming(Premises),
    Writing(ListWriter),
    Reading(EntryBeingRead),
}

pub(super) struct EntryBeingRead {
    pub(super) lists: HashMap<u128, Bytes>,
    pub(super) provenance: Provenance,
    /// For an entry that has been copied, its anchor and where that was.
    pub(super) moved: Option<(Anchor, PathBuf)>,
    /// The store of the files that the entry names.
    pub(super) store: StoreHandle,
}

thread_local! {
    static SESSION: RefCell<Option<SerdeTask>> = const { RefCell::new(None) };
}

/// Runs `work`, which must only encode or decode, and gives the task back.
pub(super) fn within<T>(
    anchor: Option<&Anchor>,
    task: SerdeTask,
    work: impl FnOnce() -> T,
) -> (T, SerdeTask) {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            SESSION.take();
        }
    }
    SESSION.set(Some(task));
    let (_end, (done, has_outage)) = (End, saving::anchored(anchor, work));
    if has_outage {
        refuse(Error::new(ErrorKind::Unavailable, "a store was unavailable"));
    }
    (done, SESSION.take().expect("sessions do not nest"))
}

/// Calls `add` if an entry is being named, and tells whether one is.
fn while_naming(add: impl FnOnce(&mut Premises)) -> bool {
    SESSION.with_borrow_mut(|task| {
        let Some(SerdeTask::Naming(premises)) = task else { return false };
        add(premises);
        true
    })
}

/// What `look` finds in the entry that is being read, if one is.
fn while_reading<T>(look: impl FnOnce(&EntryBeingRead) -> T) -> Option<T> {
    SESSION
        .with_borrow(|task| if let Some(SerdeTask::Reading(entry)) = task { Some(look(entry)) } else { None })
}

pub(crate) fn is_reading() -> bool {
    while_reading(|_| ()).is_some()
}

/// The digest that stands for a list, which is stored if an entry is being written. `None` outside a session.
pub(crate) fn put_list(bytes: &[u8], known: Option<u128>) -> Option<Result<u128>> {
    SESSION.with_borrow_mut(|task| {
        let (task, digest) = (task.as_mut()?, known.unwrap_or_else(|| digest(bytes)));
        Some(match task {
            SerdeTask::Writing(lists) => lists.put(bytes, digest).map(|()| digest),
            _ => Ok(digest),
        })
    })
}

/// Notes why the entry cannot be written, since serde would lose the reason.
fn refuse(reason: Error) -> Error {
    SESSION.with_borrow_mut(|task| {
        if let Some(SerdeTask::Writing(lists)) = task {
            lists.failure = Some(reason.clone());
        }
    });
    reason
}

pub(crate) fn list(digest: u128) -> Option<Bytes> {
    while_reading(|entry| entry.lists.get(&digest).cloned())?
}

/// The entry that is being read.
pub(crate) fn provenance() -> Option<Provenance> {
    while_reading(|entry| entry.provenance)
}

/// For an entry that has been copied: where a file was before, if that is known.
fn before_copying(path: &Path) -> Option<Option<PathBuf>> {
    while_reading(|entry| {
        let (anchor, former) = entry.moved.as_ref()?;
        Some(anchor.below(path).map(|rest| former.join(rest)))
    })?
}

/// For a text that is about to be serialised: fails, and keeps the entry out of the index cache, if it has a URL
/// with a password or a signature.
pub fn keep_secrets_out_of_cache(text: &[u8]) -> Result<()> {
    const SIGNS: [&str; 7] = ["sig", "token", "key", "auth", "secret", "hmac", "jwt"];
    const PAGES: [&str; 5] = ["php", "htm", "html", "aspx", "jsp"];
    // Manifests often tell the page that their audio is from, and its query is no secret.
    let is_secret = |url: &[u8]| {
        let (place, query) = url.split_once_str("?").unwrap_or((url, b""));
        let mut names = place.split(|byte| b"/\\".contains(byte)).filter(|name| !name.is_empty());
        let (host, name) =
            (names.next().unwrap_or_default(), names.next_back().unwrap_or_default().to_path_lossy());
        let is_file = name.extension().is_some() && !has_extension(&name, &PAGES);
        let query = query.to_ascii_lowercase();
        host.contains(&b'@')
            || (is_file && query.contains(&b'='))
            || SIGNS.iter().any(|sign| query.contains_str(sign))
    };
    match urls_in(text).any(|place| is_secret(&text[place])) {
        true => Err(refuse(has_secret())),
        false => Ok(()),
    }
}

fn has_secret() -> Error {
    Error::config("the corpus has a URL with a password or a signature")
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "StampedFile")]
struct SavedFile {
    #[serde(with = "saving::path_as_bytes")]
    path: PathBuf,
    stamp: Option<Stamp>,
}

impl Serialize for StampedFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if remote::has_secrets(&self.path) {
            refuse(has_secret());
        }
        // An entry depends on the files that its name mentions, but that name only on their paths.
        let stamp = self.stamp.filter(|_| !while_naming(|premises| premises.files.push(self.clone())));
        SavedFile { path: self.path.clone(), stamp }.serialize(serializer)
    }
}

/// In an entry of the cache that has been copied, it becomes the stamp of the file's copy.
impl<'de> Deserialize<'de> for StampedFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SavedFile { path, stamp } = SavedFile::deserialize(deserializer)?;
        if remote::url(&path).is_some() {
            let store = while_reading(|entry| entry.store.clone());
            return Ok(Self { path, stamp, store: store.unwrap_or_default() });
        }
        let Some(former) = before_copying(&path) else {
            return Ok(Self { path, stamp, store: StoreHandle::default() });
        };
        let is_copy = |other: Option<Stamp>| match (stamp, other) {
            (Some(own), Some(other)) => own.is_copied_as(&other),
            (own, other) => own.is_none() && other.is_none(),
        };
        // A script may name the original by its absolute path, and then a new scan would read that.
        let (copy, original) = (Self::local(path), former.and_then(|path| Self::local(path).stamp));
        let is_fresh = is_copy(copy.stamp) && (original.is_none() || is_copy(original));
        if is_fresh {
            Ok(copy)
        } else {
            Err(D::Error::custom("a file is no copy of the one that was indexed"))
        }
    }
}

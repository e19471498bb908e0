//! What serde cannot pass along while an entry of the cache is named, written or read: where its lists are, and
//! the folder that its paths start from.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::entry::{ListWriter, digest};
use crate::files::StampedFile;
pub(super) use framefeed_core::saving::Anchor;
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
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_premises(|premises| premises.entries.push(self.checksum));
        self.name.serialize(serializer)
    }
}

pub(super) enum Task {
    Naming(Premises),
    Writing(ListWriter),
    Reading {
        lists: HashMap<u128, Bytes>,
        provenance: Provenance,
        /// For an entry that has been copied, where its anchor was.
        former: Option<PathBuf>,
    },
}

struct Session {
    anchor: Option<Anchor>,
    task: Task,
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// Runs `work`, which must only encode or decode, and gives the task back.
pub(super) fn within<T>(anchor: Option<&Anchor>, task: Task, work: impl FnOnce() -> T) -> (T, Task) {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            SESSION.take();
        }
    }
    SESSION.set(Some(Session { anchor: anchor.cloned(), task }));
    let (_end, (done, has_outage)) = (End, saving::anchored(anchor, work));
    if has_outage {
        refuse(Error::new(ErrorKind::Unavailable, "a store was unavailable"));
    }
    (done, SESSION.take().expect("sessions do not nest").task)
}

fn with<T>(work: impl FnOnce(&mut Session) -> Option<T>) -> Option<T> {
    SESSION.with_borrow_mut(|session| work(session.as_mut()?))
}

pub(crate) fn is_reading() -> bool {
    with(|session| Some(matches!(session.task, Task::Reading { .. }))).unwrap_or(false)
}

/// The digest that stands for a list, which is stored if an entry is being written. `None` outside a session.
pub(crate) fn put_list(bytes: &[u8], known: Option<u128>) -> Option<Result<u128>> {
    with(|session| {
        let digest = known.unwrap_or_else(|| digest(bytes));
        Some(match &mut session.task {
            Task::Writing(lists) => lists.put(bytes, digest).map(|()| digest),
            _ => Ok(digest),
        })
    })
}

/// Gives the reason why the entry that is being written cannot be, since serde would lose it.
pub(crate) fn refuse(reason: Error) -> Error {
    with(|session| {
        if let Task::Writing(lists) = &mut session.task {
            lists.failure.replace(reason.clone())
        } else {
            None
        }
    });
    reason
}

pub(crate) fn list(digest: u128) -> Option<Bytes> {
    with(
        |session| {
            if let Task::Reading { lists, .. } = &session.task { lists.get(&digest).cloned() } else { None }
        },
    )
}

/// Whether a name is being made. The entry then depends on `file`, but its name only on the path.
pub(crate) fn mention(file: &StampedFile) -> bool {
    with_premises(|premises| premises.files.push(file.clone()))
}

fn with_premises(add: impl FnOnce(&mut Premises)) -> bool {
    let naming = |session: &mut Session| {
        let Task::Naming(premises) = &mut session.task else { return None };
        add(premises);
        Some(())
    };
    with(naming).is_some()
}

/// The entry that is being read.
pub(crate) fn provenance() -> Option<Provenance> {
    with(|session| if let Task::Reading { provenance, .. } = session.task { Some(provenance) } else { None })
}

/// For an entry that has been copied: where a file was before, if that is known.
pub(crate) fn before_copying(path: &Path) -> Option<Option<PathBuf>> {
    with(|session| {
        let Task::Reading { former: Some(former), .. } = &session.task else { return None };
        Some(session.anchor.as_ref().and_then(|anchor| anchor.below(path)).map(|rest| former.join(rest)))
    })
}

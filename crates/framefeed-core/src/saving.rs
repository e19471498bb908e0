//! Saves paths and errors so that they stay true when their folder is copied. Serde passes no argument along, so
//! the folder is set around the call.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use crate::urls::url;

/// A folder that holds both a saved value and the files that it names, and that may be copied.
#[derive(Clone, Debug)]
pub struct Anchor {
    /// The folder as the user named it.
    pub given: PathBuf,
    /// The same folder, with its links resolved.
    pub real: PathBuf,
}

impl Anchor {
    /// What follows the folder in `path`, if that is a local path below it.
    pub fn below<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let below = path.strip_prefix(&self.given).ok().filter(|rest| rest.is_relative());
        below.or_else(|| path.strip_prefix(&self.real).ok()).filter(|_| url(path).is_none())
    }

    /// A path is saved as a relative one if it is below the folder, and otherwise as an absolute one.
    fn portable(&self, path: &Path) -> Option<PathBuf> {
        let below = self.below(path).map(|rest| Path::new(".").join(rest));
        let elsewhere = || url(path).map(PathBuf::from).or_else(|| std::path::absolute(path).ok());
        below.or_else(elsewhere).filter(|_| !path.as_os_str().is_empty() || self.given == path)
    }
}

#[derive(Default)]
struct Saving {
    anchor: Option<Anchor>,
    has_outage: bool,
}

thread_local! {
    static SAVING: RefCell<Saving> = RefCell::default();
}

/// Runs `work`, which encodes or decodes a value whose paths start at `anchor`. It also tells whether the value
/// holds the error of a store's outage, which passes and so is not worth keeping.
pub fn anchored<T>(anchor: Option<&Anchor>, work: impl FnOnce() -> T) -> (T, bool) {
    struct End;
    impl Drop for End {
        fn drop(&mut self) {
            SAVING.take();
        }
    }
    SAVING.set(Saving { anchor: anchor.cloned(), has_outage: false });
    let (_end, done) = (End, work());
    (done, SAVING.take().has_outage)
}

pub(crate) fn note_outage() {
    SAVING.with_borrow_mut(|saving| saving.has_outage = true);
}

/// Serialises a path as bytes, since serde's own way refuses one that is not UTF-8.
pub mod path_as_bytes {
    use bstr::ByteVec;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Path, PathBuf, SAVING};

    /// For `#[serde(with = …)]`.
    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        let portable = SAVING.with_borrow(|saving| saving.anchor.as_ref()?.portable(path));
        Vec::from_path_lossy(portable.as_deref().unwrap_or(path)).serialize(serializer)
    }

    /// For `#[serde(with = …)]`.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        let path = Vec::<u8>::deserialize(deserializer)?.into_path_buf_lossy();
        let below = path.strip_prefix(".").ok();
        Ok(SAVING.with_borrow(|saving| Some(saving.anchor.as_ref()?.given.join(below?))).unwrap_or(path))
    }
}

//! The file of one entry: its lists as they lie in memory, then the rest, encoded, and a checksum.
//!
//! Each list is known by its digest, and all are checked whenever the entry is opened.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::lists::{ListWriter, digest};
use super::session::{self, Anchor, EntryBeingRead, Premises, Provenance, SerdeTask};
use crate::files::atomic::AtomicFile;
use crate::files::open;
use crate::files::remote::{self, StoreHandle};
use crate::files::stamped::StampedFile;
use framefeed_core::{Error, Result};

/// Where an entry was written. If either field differs now, it has been copied.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Home {
    #[serde(with = "framefeed_core::saving::path_as_bytes")]
    pub(super) anchor: PathBuf,
    pub(super) folder: u64,
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::external)
}

pub(super) struct CacheEntry<'a> {
    pub(super) folder: &'a Path,
    pub(super) name: u128,
    pub(super) anchor: Option<&'a Anchor>,
    /// The files and entries that its name mentions, as they are now.
    pub(super) premises: Premises,
}

impl CacheEntry<'_> {
    pub(super) fn path(&self) -> PathBuf {
        self.folder.join(format!("{:032x}.index", self.name))
    }

    fn home(&self) -> Home {
        let folder = StampedFile::local(self.folder.into()).node();
        Home { anchor: self.anchor.map(|anchor| anchor.real.clone()).unwrap_or_default(), folder }
    }

    pub(super) fn store(
        &self,
        store: &StoreHandle,
        sources: &[StampedFile],
        value: &impl Serialize,
    ) -> Result<()> {
        let Some(url) = remote::url(&self.path()) else {
            std::fs::create_dir_all(self.folder).map_err(|error| Error::from(error).in_file(self.folder))?;
            return self.write(self.path(), sources, value);
        };
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("entry");
        self.write(path.clone(), sources, value)?;
        store.get()?.put(&url, open::read_local(&path)?).map_err(|error| error.in_file(url))
    }

    fn write(&self, path: PathBuf, sources: &[StampedFile], value: &impl Serialize) -> Result<()> {
        let lists =
            ListWriter { file: AtomicFile::create(path)?, size: 0, places: BTreeMap::new(), failure: None };
        let (body, task) = session::within(self.anchor, SerdeTask::Writing(lists), || {
            encode(&(&self.premises, sources, value))
        });
        let SerdeTask::Writing(ListWriter { mut file, size, places, failure }) = task else {
            unreachable!("it was given")
        };
        failure.map_or(Ok(()), Err)?;
        let body = body?;
        session::keep_secrets_out_of_cache(&body)?;
        let mut rest = [encode(&(self.home(), places))?, body, size.to_le_bytes().into()].concat();
        rest.extend(xxh3_128(&rest).to_le_bytes());
        file.append(&rest)?;
        file.commit()
    }

    /// `None` if it is missing, damaged or stale.
    pub(super) fn load<T: DeserializeOwned>(&self, store: &StoreHandle) -> Option<T> {
        let bytes = match remote::url(self.folder) {
            Some(_) => StampedFile::new(self.path(), store).read().ok()?,
            None => open::read_local(&self.path()).ok()?,
        };
        let (checked, &checksum) = bytes.split_last_chunk()?;
        let rest = checked.get(usize::try_from(u64::from_le_bytes(*checked.last_chunk()?)).ok()?..)?;
        if xxh3_128(rest) != u128::from_le_bytes(checksum) {
            return None;
        }
        let ((home, places), body) =
            postcard::take_from_bytes::<(Home, HashMap<u128, [u64; 2]>)>(rest).ok()?;
        let list = |(digest, [start, end]): (u128, [u64; 2])| {
            Some((digest, bytes.slice_ref(bytes.get(start as usize..end as usize)?)))
        };
        let lists: HashMap<_, _> = places.into_iter().map(list).collect::<Option<_>>()?;
        let moved = self.anchor.filter(|_| home != self.home()).cloned().zip(Some(home.anchor));

        let decode = || {
            let ((then, sources), body) =
                postcard::take_from_bytes::<(Premises, Vec<StampedFile>)>(body).ok()?;
            let is_fresh = (then.files.len(), &then.entries)
                == (self.premises.files.len(), &self.premises.entries)
                && then.files.iter().zip(&self.premises.files).all(|(then, now)| then.has_stamp_of(now))
                && StampedFile::are_untouched(&sources);
            (is_fresh && lists.iter().all(|(&known, list)| digest(list) == known))
                .then(|| postcard::from_bytes(body).ok())?
        };
        let provenance = Provenance { name: self.name, checksum: u128::from_le_bytes(checksum) };
        let entry = EntryBeingRead { lists: lists.clone(), provenance, moved, store: store.clone() };
        session::within(self.anchor, SerdeTask::Reading(entry), decode).0
    }
}

//! The files beside a part's marker: the versions of what it has read, its keys, and its job's notes.

use std::path::{Path, PathBuf};

use framefeed::{Bytes, Error, Io, Result};
use framefeed_corpus::names_audio;
use framefeed_io::files::{path_as_bytes, remote, side_by_side, write_atomically};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::shelf::Shelf;
use crate::work::lasting;

/// The audio is kept apart from the other files, since only those are shared by many parts.
pub(super) const AUDIO: &str = ".part-audio";
pub(super) const LISTS: &str = ".part-lists";
pub(super) const KEYS: &str = ".part-keys";
pub(super) const NOTES: &str = ".part-notes";
/// The threads that look at files, which mostly wait on a shared file system.
const THREADS: usize = 16;

/// A file that a part has read, as it was then.
#[derive(Serialize, Deserialize)]
pub(super) struct ReadFile {
    #[serde(with = "path_as_bytes")]
    pub(super) path: PathBuf,
    /// `None` if it was missing, or is a folder.
    pub(super) version: Option<u64>,
}

impl ReadFile {
    fn now(io: &Io, path: &Path) -> Result<Self> {
        let file = io.stamp(path);
        if file.is_file() {
            file.object()?;
        }
        Ok(Self { path: lasting(path)?, version: file.version() })
    }

    /// No URL with a secret is recorded. The manifest that has it is.
    pub(super) fn all(io: &Io, mut paths: Vec<PathBuf>) -> Result<Vec<Self>> {
        paths.retain(|path| !path.as_os_str().is_empty() && !remote::has_secrets(path));
        paths.sort_unstable_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        paths.dedup();
        side_by_side(&paths, THREADS.min(paths.len().div_ceil(64)), |path| Self::now(io, path))
            .into_iter()
            .collect()
    }

    /// The first of some files that has been written since. One that is gone has nothing newer to give.
    pub(super) fn first_changed(io: &Io, files: &[Self]) -> Result<Option<PathBuf>> {
        let changed = |file: &Self| {
            let now = Self::now(io, &file.path)?;
            Ok((now.version.is_some() && now.version != file.version).then_some(now.path))
        };
        side_by_side(files, THREADS.min(files.len().div_ceil(64)), changed)
            .into_iter()
            .find_map(Result::transpose)
            .transpose()
    }
}

/// What a part leaves besides its product.
#[derive(Default)]
pub(super) struct Records {
    pub(super) files: Vec<ReadFile>,
    /// See [`Corpus::listed_keys`](framefeed::Corpus::listed_keys).
    pub(super) keys: Vec<[u8; 8]>,
}

impl Records {
    pub(super) fn write(self, folder: &Path, notes: Option<&Bytes>) -> Result<()> {
        let is_audio = |file: &ReadFile| names_audio(file.path.as_os_str().as_encoded_bytes());
        let (audio, lists): (Vec<_>, Vec<_>) = self.files.into_iter().partition(is_audio);
        let all = [
            (AUDIO, postcard::to_stdvec(&audio)),
            (LISTS, postcard::to_stdvec(&lists)),
            (KEYS, postcard::to_stdvec(&self.keys)),
        ];
        for (name, bytes) in all {
            write_atomically(folder.join(name), &bytes.map_err(Error::external)?)?;
        }
        notes.map_or(Ok(()), |notes| write_atomically(folder.join(NOTES), notes))
    }
}

impl Shelf {
    pub(super) fn record<T: DeserializeOwned>(&self, number: usize, name: &str) -> Result<T> {
        let path = self.place(number).join(name);
        postcard::from_bytes(&self.io.read(&path)?).map_err(|_| {
            Error::malformed("this record of a part is damaged")
                .note("remove its folder, and run the job again")
                .in_file(path)
        })
    }

    /// A file in one of these records of a part that has been written since.
    pub(super) fn changed_file(&self, number: usize, records: &[&str], io: &Io) -> Result<Option<PathBuf>> {
        let changed = |name: &&str| ReadFile::first_changed(io, &self.record::<Vec<_>>(number, name)?);
        records.iter().map(changed).find_map(Result::transpose).transpose()
    }

    /// Discards a part that has such a file, and tells whether the part is missing now.
    pub(super) fn discard_if_stale(&self, number: usize, records: &[&str], io: &Io) -> Result<bool> {
        let Some(marker) = self.marker(number)? else { return Ok(true) };
        let Some(file) = self.changed_file(number, records, io)? else { return Ok(false) };
        log::warn!("part {number} is done again, since {} has changed", file.display());
        if !marker.reading.draws_from_the_whole {
            return self.discard(number).map(|()| true);
        }
        log::warn!("so are all the others, which may have drawn on it");
        self.finished()?.into_iter().try_for_each(|own| self.discard(own)).map(|()| true)
    }
}

//! Keeps the output out of sight until all of it is written.

use std::fs::File;
use std::path::{Path, PathBuf};

use framefeed::{Error, Location, Result};
use tempfile::TempDir;

use crate::targets::folder_of;

/// The file in a hidden folder that its writer keeps locked for as long as it lives.
const LOCK: &str = ".framefeed-lock";

/// Gives what lies in a hidden folder as `staged` the name `target`, unless an earlier try has.
pub(crate) fn give_name(staged: &Path, target: &Path) -> Result<()> {
    // If the whole hidden folder is gone, what has the name is an older file.
    let was_renamed = || target.exists() && !staged.exists() && folder_of(staged).exists();
    match std::fs::rename(staged, target) {
        Err(error) if !was_renamed() => Err(Error::from(error).in_file(target)),
        _ => Ok(()),
    }
}

/// Where a hidden `folder` has what is to become `target`.
pub(crate) fn path_in(folder: &Path, target: &Path) -> PathBuf {
    folder.join(target.file_name().unwrap_or_default())
}

/// A hidden folder on the output's file system. Dropping it removes what was not published. If its process is
/// killed, the next one for the same output does.
pub(crate) struct Staging {
    _lock: File,
    hidden: TempDir,
    output: PathBuf,
}

/// Removes the hidden folders with this `prefix` whose writers are gone.
fn remove_abandoned(folder: &Path, prefix: &str) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_abandoned = || {
            let lock = File::options().write(true).open(entry.path().join(LOCK));
            lock.is_ok_and(|lock| lock.try_lock().is_ok())
        };
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()) && is_abandoned() {
            _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

impl Staging {
    /// It lies beside `place`, and its files will lie beside `output`.
    pub(crate) fn beside(place: &Path, output: &Path) -> Result<Self> {
        // Other outputs' folders are left alone, since a lock may not show on another machine.
        let name = crc32fast::hash(place.file_name().unwrap_or_default().as_encoded_bytes());
        let (folder, prefix) = (folder_of(place), format!(".framefeed-{name:08x}-"));
        remove_abandoned(folder, &prefix);
        let create = || -> std::io::Result<Self> {
            let hidden = tempfile::Builder::new().prefix(&prefix).tempdir_in(folder)?;
            // The lock gets its name only once it is held, and never on a file system without locks.
            let unnamed = hidden.path().join(LOCK).with_added_extension("new");
            let lock = File::create_new(&unnamed)?;
            if lock.try_lock().is_ok() {
                std::fs::rename(unnamed, hidden.path().join(LOCK))?;
            }
            Ok(Self { _lock: lock, hidden, output: output.into() })
        };
        create().map_err(|error| Error::from(error).in_file(output))
    }

    /// Where to write what is to become `target`.
    pub(crate) fn path_for(&self, target: &Path) -> PathBuf {
        path_in(self.folder(), target)
    }

    pub(crate) fn folder(&self) -> &Path {
        self.hidden.path()
    }

    /// Makes an error name the user's file, since the hidden one will be gone.
    pub(crate) fn with_final_name(&self, error: Error) -> Error {
        let Some(Location { path, place }) = error.location() else { return error.in_file(&self.output) };
        let Ok(name) = path.strip_prefix(self.hidden.path()) else { return error };
        let renamed = Error::new(error.kind(), error.message());
        renamed.at(Location::new(self.output.with_file_name(name), *place))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_file_does_not_pass_for_one_whose_folder_was_removed() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("a.npz");
        std::fs::write(&target, "old").unwrap();
        assert!(give_name(&folder.path().join("gone/a.npz"), &target).is_err());
    }

    #[test]
    fn what_a_killed_writer_left_is_removed_but_not_what_a_live_one_holds() {
        let folder = tempfile::tempdir().unwrap();
        let output = folder.path().join("a.ark");
        let [killed, live] = [(); 2].map(|()| Staging::beside(&output, &output).unwrap());
        std::fs::write(killed.path_for(&output), "half").unwrap();
        let Staging { _lock: lock, hidden, .. } = killed;
        let left = hidden.keep();
        drop(lock);

        let _next = Staging::beside(&output, &output).unwrap();
        assert!(!left.exists() && live.hidden.path().exists());
    }
}

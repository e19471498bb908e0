//! Keeps the output out of sight until all of it is written, and off the input.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use framefeed::{Error, Location, Result};
use tempfile::TempDir;

use crate::inputs::refuse_to_replace;

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The path from the root, with no links in its folder, of a file that need not exist yet.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf> {
    let folder = folder_of(path).canonicalize().map_err(|error| Error::from(error).in_file(path))?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

/// Makes the targets' folders, and checks that writing the targets loses nothing.
pub(crate) fn prepare(targets: &[&PathBuf], inputs: &[PathBuf], force: bool) -> Result<()> {
    let mut taken = HashSet::new();
    refuse_to_replace(targets, inputs.iter().cloned())
        .map_err(|error| error.note("see --output and --script"))?;
    for target in targets {
        let refuse = |reason: &str| Err(Error::config(reason).in_file(target));
        std::fs::create_dir_all(folder_of(target)).map_err(|error| Error::from(error).in_file(target))?;
        if !taken.insert(absolute(target)?) {
            return refuse("an archive and the script would both have this name: give --script");
        }
        if target.symlink_metadata().is_err() {
            continue;
        }
        if target.metadata().is_ok_and(|existing| !existing.is_file()) {
            return refuse("this exists, and is not a regular file");
        }
        if !force {
            return refuse("this exists: choose another name, or replace it with --force");
        }
    }
    Ok(())
}

/// A hidden folder on the output's file system. Dropping it removes what was not published.
pub(super) struct Staging {
    hidden: TempDir,
    output: PathBuf,
}

impl Staging {
    pub(super) fn beside(output: &Path) -> Result<Self> {
        let hidden = tempfile::Builder::new().prefix(".framefeed-").tempdir_in(folder_of(output));
        Ok(Self {
            hidden: hidden.map_err(|error| Error::from(error).in_file(output))?,
            output: output.into(),
        })
    }

    /// Where to write what is to become `target`.
    pub(super) fn path_for(&self, target: &Path) -> PathBuf {
        self.hidden.path().join(target.file_name().unwrap_or_default())
    }

    pub(super) fn publish(&self, target: &Path) -> Result<()> {
        std::fs::rename(self.path_for(target), target).map_err(|error| Error::from(error).in_file(target))
    }

    /// Makes an error name the user's file, since the hidden one will be gone.
    pub(super) fn with_final_name(&self, error: Error) -> Error {
        let Some(Location { path, place }) = error.location() else { return error.in_file(&self.output) };
        let Ok(name) = path.strip_prefix(self.hidden.path()) else { return error };
        let renamed = Error::new(error.kind(), error.message());
        renamed.at(Location::new(self.output.with_file_name(name), *place))
    }
}

//! Checks that a job's files can be written, and that nothing is lost by it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use framefeed::{Error, Io, Result};
use framefeed_io::files::remote;

use crate::inputs::refuse_to_replace;

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn is_in_store(path: &Path) -> bool {
    remote::url(path).is_some()
}

/// The path from the root, with no links in its folder, of a file that need not exist yet.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    if let Some(url) = remote::url(path) {
        return Ok(url.into());
    }
    if path.is_dir() {
        return path.canonicalize().map_err(|error| Error::from(error).in_file(path));
    }
    let folder = folder_of(path).canonicalize().map_err(|error| Error::from(error).in_file(path))?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

pub(crate) fn refuse_stores(output: &Path) -> Result<()> {
    match is_in_store(output) {
        true => Err(Error::config("this command writes only local files: upload its output afterwards")
            .in_file(output)),
        false => Ok(()),
    }
}

/// Whether anything has this name. It is an error if a store does not tell.
pub(crate) fn exists(io: &Io, path: &Path) -> Result<bool> {
    if !is_in_store(path) {
        return Ok(path.symlink_metadata().is_ok());
    }
    let found = io.stamp(path);
    if found.is_file() { found.object().map(|_| true) } else { Ok(found.is_folder()) }
}

/// Makes the folders of local targets, and checks that writing the targets loses nothing.
pub fn prepare(targets: &[&PathBuf], inputs: impl IntoIterator<Item = PathBuf>, force: bool) -> Result<()> {
    targets.iter().try_for_each(|target| refuse_stores(target))?;
    prepare_with(&Io::default(), targets, inputs, force)
}

/// As [`prepare`], for targets that may be in a store.
pub(crate) fn prepare_with(
    io: &Io,
    targets: &[&PathBuf],
    inputs: impl IntoIterator<Item = PathBuf>,
    force: bool,
) -> Result<()> {
    let mut existing = Vec::new();
    for &target in targets {
        existing.extend(exists(io, target)?.then_some(target));
    }
    refuse_to_replace(&existing, inputs).map_err(|error| error.note("see --output and --script"))?;
    let mut taken = HashSet::new();
    for target in targets {
        let refuse = |reason: &str| Err(Error::config(reason).in_file(target));
        if !is_in_store(target) {
            std::fs::create_dir_all(folder_of(target)).map_err(|error| Error::from(error).in_file(target))?;
        }
        if !taken.insert(absolute(target)?) {
            return refuse("an archive and the script would both have this name: give --script");
        }
        if target.metadata().is_ok_and(|existing| !existing.is_file()) {
            return refuse("this exists, and is not a regular file");
        }
        if !force && existing.contains(target) {
            return refuse("this exists: choose another name, or replace it with --force");
        }
    }
    Ok(())
}

//! Lists the files of folders.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use walkdir::{DirEntry, WalkDir};

use super::cache::building::LOCK;
use super::remote;
use super::stamped::StampedFile;
use crate::io::Io;

impl Io {
    /// The place of the first of `paths` that is a file. A store may refuse to tell of what it lacks, so its failure
    /// counts only if none is found.
    pub fn first_file(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Option<usize>> {
        let mut failure = None;
        for (place, file) in
            paths.into_iter().map(|path| self.stamp(path)).enumerate().filter(|(_, file)| file.is_file())
        {
            match file.object() {
                Ok(_) => return Ok(Some(place)),
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// The objects below a URL, by their paths from it.
    pub fn objects_below(&self, url: &str) -> Result<Vec<String>> {
        let cannot = || {
            Error::config("a web server cannot list its files").note("name them in a list, or with braces")
        };
        self.store
            .get()
            .and_then(|store| store.list(url)?.ok_or_else(cannot))
            .map_err(|error| error.in_file(url))
    }

    /// The files that lie directly in `folder`, by name.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths: Vec<PathBuf> = match remote::url(folder) {
            Some(url) => self
                .objects_below(&url)?
                .iter()
                .filter(|name| !name.contains('/'))
                .map(|name| folder.join(name))
                .collect(),
            None => {
                let entries = Path::new(".").join(folder).read_dir();
                let paths = entries.and_then(|all| {
                    all.map(|entry| Ok(folder.join(entry?.file_name()))).collect::<Result<Vec<_>, _>>()
                });
                paths
                    .map_err(|error| Error::from(error).in_file(folder))?
                    .into_iter()
                    .filter(|path| !path.is_dir())
                    .collect()
            }
        };
        paths.sort();
        Ok(paths)
    }

    /// The files in and below `folder`, by name and without hidden ones. Each folder that is seen is added to
    /// `seen`, for the index cache to watch.
    pub fn walk(&self, folder: &Path, seen: &mut Vec<StampedFile>) -> Result<Vec<PathBuf>> {
        if let Some(url) = remote::url(folder) {
            let names = self.objects_below(&url)?;
            let shown = names.iter().filter(|name| !name.split('/').any(|part| part.starts_with('.')));
            let mut paths: Vec<_> = shown.map(|name| folder.join(name)).collect();
            paths.sort();
            seen.push(StampedFile::of_listing(url, &names, &self.store));
            return Ok(paths);
        }
        let is_shown = |entry: &DirEntry| {
            let is_cache = || entry.file_type().is_dir() && entry.path().join(LOCK).exists();
            entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_cache())
        };
        let mut paths = Vec::new();
        for entry in
            WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown)
        {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => seen.push(self.stamp(entry.path())),
                Ok(entry) => paths.push(entry.into_path()),
                Err(error) if error.loop_ancestor().is_some() => {}
                // A link to nothing is a file that is missing, or else of no concern.
                Err(ref error)
                    if let Some(link) = error.path().filter(|path| path.is_symlink() && !path.exists()) =>
                {
                    paths.push(link.into())
                }
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    return Err(Error::from(std::io::Error::from(error)).in_file(path));
                }
            }
        }
        Ok(paths)
    }
}

//! Lists the files of folders, and gives keys to those that each hold one sequence.

use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use walkdir::{DirEntry, WalkDir};

use super::cache::building::LOCK;
use super::{Found, StampedFile, remote};
use crate::keys;
use framefeed_core::{Error, Result};

/// Whether there is a regular file or an object at `path`.
pub fn is_file(path: &Path) -> bool {
    StampedFile::new(path).is_file()
}

/// The place of the first of `paths` that is a file. A store may refuse to tell of what it lacks, so its failure
/// counts only if none is found.
pub fn first_file(paths: impl IntoIterator<Item = PathBuf>) -> Result<Option<usize>> {
    let mut failure = None;
    for (place, file) in
        paths.into_iter().map(StampedFile::new).enumerate().filter(|(_, file)| file.is_file())
    {
        match file.object() {
            Ok(_) => return Ok(Some(place)),
            Err(error) => _ = failure.get_or_insert(error),
        }
    }
    failure.map_or(Ok(None), Err)
}

/// Whether there is a folder at `path`; in a store, whether any object lies below it.
pub fn is_folder(path: &Path) -> bool {
    StampedFile::new(path).is_folder()
}

/// The objects below a URL, by their paths from it.
pub(super) fn below(url: &str) -> Result<Vec<String>> {
    let cannot =
        || Error::config("a web server cannot list its files").note("name them in a list, or with braces");
    remote::store().and_then(|store| store.list(url)?.ok_or_else(cannot)).map_err(|error| error.in_file(url))
}

/// The files that lie directly in `folder`, by name.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = match remote::url(folder) {
        Some(url) => {
            below(&url)?.iter().filter(|name| !name.contains('/')).map(|name| folder.join(name)).collect()
        }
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
pub fn walk(folder: &Path, seen: &mut Vec<StampedFile>) -> Result<Vec<PathBuf>> {
    if let Some(url) = remote::url(folder) {
        let names = below(&url)?;
        let shown = names.iter().filter(|name| !name.split('/').any(|part| part.starts_with('.')));
        let mut paths: Vec<_> = shown.map(|name| folder.join(name)).collect();
        paths.sort();
        seen.push(StampedFile::of_listing(url, &names));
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
            Ok(entry) if entry.file_type().is_dir() => seen.push(StampedFile::new(entry.path())),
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

/// Whether `path` ends in one of `extensions`, in any case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The names of files below the folder that holds them all, as if that had been given.
pub fn below_common_folder(files: &[Found]) -> impl Iterator<Item = &[u8]> {
    let first = files.first().map_or(&[][..], |first| &first.name);
    let shared = |file: &Found| first.iter().zip(&file.name).take_while(|(a, b)| a == b).count();
    let shared = files.iter().map(shared).min().unwrap_or(0);
    let folder = first[..shared].rfind_byte(b'/').map_or(0, |slash| slash + 1);
    files.iter().map(move |file| &file.name[folder..])
}

/// Files whose names are keys.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct KeyedFiles {
    /// Each file, and its path below its folder without the extension.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// Every folder that was listed.
    pub folders: Vec<StampedFile>,
    /// The folders that were asked for and hold no such file.
    pub empty: Vec<PathBuf>,
}

impl KeyedFiles {
    /// The files among `sources`, and of the folders among them the files with one of `extensions`.
    pub fn list(sources: &[Found], extensions: &[&str]) -> Result<Self> {
        let mut listed = Self::default();
        for run in sources.chunk_by(|a, b| !a.is_folder() && !b.is_folder()) {
            let folder = &run[0].path;
            if !run[0].is_folder() {
                let keys = below_common_folder(run).map(keys::from_name);
                listed.files.extend(run.iter().map(|file| file.path.clone()).zip(keys));
                continue;
            }
            let before = listed.files.len();
            for path in
                walk(folder, &mut listed.folders)?.into_iter().filter(|path| has_extension(path, extensions))
            {
                let key = keys::from_name(&Vec::from_path_lossy(path.strip_prefix(folder).unwrap_or(&path)));
                listed.files.push((path, key));
            }
            if listed.files.len() == before {
                listed.empty.push(folder.clone());
            }
        }
        Ok(listed)
    }
}

//! Gives keys to files that each hold one sequence.

use std::path::PathBuf;

use bstr::{ByteSlice, ByteVec};
use framefeed_core::Result;

use super::extension::has_extension;
use super::paths::Found;
use super::stamped::StampedFile;
use crate::io::Io;
use crate::keys;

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
    pub fn list(io: &Io, sources: &[Found], extensions: &[&str]) -> Result<Self> {
        let mut listed = Self::default();
        for run in sources.chunk_by(|a, b| !a.is_folder(io) && !b.is_folder(io)) {
            let folder = &run[0].path;
            if !run[0].is_folder(io) {
                let keys = below_common_folder(run).map(keys::from_name);
                listed.files.extend(run.iter().map(|file| file.path.clone()).zip(keys));
                continue;
            }
            let before = listed.files.len();
            for path in io
                .walk(folder, &mut listed.folders)?
                .into_iter()
                .filter(|path| has_extension(path, extensions))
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

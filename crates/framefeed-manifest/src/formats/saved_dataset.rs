//! The folders that Hugging Face's `save_to_disk` writes: of one dataset, or of a dataset for each split.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::cached::existing;
use crate::json;

/// The file that lists the shards of a dataset. Other Arrow files beside it are caches of what was made of it.
pub(crate) const STATE: &str = "state.json";
/// The file that always lies beside that.
pub(crate) const INFO: &str = "dataset_info.json";
/// The file that lists the splits, each of which has a subfolder.
pub(crate) const SPLITS: &str = "dataset_dict.json";

#[derive(Deserialize)]
struct SavedState {
    #[serde(rename = "_data_files")]
    shards: Vec<SavedShard>,
    /// Early versions saved a selection of the rows in this way.
    #[serde(rename = "_indices_data_files")]
    indices: Option<Vec<SavedShard>>,
}

#[derive(Deserialize)]
struct SavedShard {
    filename: PathBuf,
}

#[derive(Deserialize)]
struct SavedSplits {
    splits: Vec<String>,
}

fn read<T: DeserializeOwned>(io: &Io, path: &Path) -> Result<T> {
    json::parse(&io.read_text(path)?).map_err(|error| error.in_file(path))
}

/// The names of the splits in a folder that has a list of them.
pub(crate) fn splits_in(io: &Io, folder: &Path) -> Result<Vec<String>> {
    read(io, &folder.join(SPLITS)).map(|saved: SavedSplits| saved.splits)
}

fn shards_of_dataset(io: &Io, folder: &Path) -> Result<Vec<PathBuf>> {
    let path = folder.join(STATE);
    let state: SavedState = read(io, &path).map_err(|error| {
        error.note("format = \"arrow\" takes a folder that `save_to_disk` wrote, or Arrow files")
    })?;
    if state.indices.is_some_and(|indices| !indices.is_empty()) {
        let error = Error::config("a dataset that was saved with a list of its rows is not supported");
        return Err(error.note("load it, and save it again").in_file(path));
    }
    Ok(state.shards.into_iter().map(|shard| folder.join(shard.filename)).collect())
}

/// The files among `found`, and the shards of the folders.
pub(crate) fn shards(found: Vec<StampedFile>, io: &Io) -> Result<Vec<StampedFile>> {
    let mut all = Vec::new();
    for own in found {
        let folders = match own.is_folder().then(|| own.path()) {
            Some(folder) if io.is_file(&folder.join(SPLITS)) => {
                splits_in(io, folder)?.iter().map(|split| folder.join(split)).collect()
            }
            Some(folder) => vec![folder.into()],
            None => {
                all.push(own);
                continue;
            }
        };
        for folder in folders {
            all.extend(existing(io, &shards_of_dataset(io, &folder)?)?);
        }
    }
    Ok(all)
}

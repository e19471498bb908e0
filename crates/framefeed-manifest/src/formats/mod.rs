//! One module for each way to list utterances.

mod folder;
mod kaldi_dir;
mod keys;
mod lhotse;
mod nemo;
mod table;
mod text;

use framefeed_core::files::{self, StampedFile};
use framefeed_core::{Error, Result};
use rayon::prelude::*;

use self::folder::Folder;
use self::kaldi_dir::KaldiDir;
pub(crate) use self::keys::KeysOf;
use self::nemo::Nemo;
use self::table::Table;
use self::text::Text;
use crate::keyed_lines::KeyedLines;
use crate::listing::Listing;
use crate::rows::Rows;
use crate::{CorpusFormat, ManifestOptions, TableOptions, json};

pub(crate) fn open(options: &ManifestOptions) -> Result<Vec<Box<dyn Listing>>> {
    use CorpusFormat as Format;

    let format = options.format;
    if format != Format::Table && options.table != TableOptions::default() {
        return Err(Error::config(format!(
            "the keys for a table's columns do not apply to format = \"{format}\""
        )));
    }
    let takes_folders = matches!(format, Format::Librispeech | Format::KaldiDir | Format::Folder);
    let paths: Vec<_> =
        files::find(&options.base, &options.paths)?.into_iter().map(|found| found.path).collect();
    for path in &paths {
        let is_folder = path.metadata().map_err(|error| Error::from(error).in_file(path))?.is_dir();
        if is_folder != takes_folders {
            let expected = if takes_folders { "a folder" } else { "a file" };
            let error = Error::config(format!("format = \"{format}\" takes {expected} as its `path`"));
            return Err(error.note("`framefeed init` writes a config for a corpus").in_file(path));
        }
    }
    let read = |path| Rows::read(StampedFile::new(path));
    if format == Format::Lhotse {
        return lhotse::open(each(&paths, |path| json::records(read(path)?))?);
    }
    each(&paths, |path| -> Result<Box<dyn Listing>> {
        Ok(match format {
            Format::Librispeech => Box::new(Folder::librispeech(path)?),
            Format::Folder => Box::new(Folder::plain(path)?),
            Format::KaldiDir => Box::new(KaldiDir::open(path)?),
            Format::Nemo => Box::new(Nemo(json::records(json::without_nan(read(path)?)?)?)),
            Format::Table => {
                Box::new(Table::open(read(path)?, options).map_err(|error| error.in_file(path))?)
            }
            Format::Text | Format::Lhotse => Box::new(Text(KeyedLines::new(read(path)?)?)),
        })
    })
}

/// In parallel, with the error of the first that fails.
fn each<'a, P: Sync, T: Send>(
    paths: &'a [P],
    open: impl Fn(&'a P) -> Result<T> + Send + Sync,
) -> Result<Vec<T>> {
    paths.par_iter().map(open).collect::<Vec<_>>().into_iter().collect()
}

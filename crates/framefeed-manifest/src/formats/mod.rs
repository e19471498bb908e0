//! One module for each way to list utterances.

mod audio_files;
mod folder;
mod kaldi_dir;
mod lhotse;
mod nemo;
mod shards;
mod table;
mod text;

use framefeed_core::{Error, Result};
use framefeed_io::files::{self};

pub(crate) use self::audio_files::AudioFiles;
use self::folder::Folder;
use self::kaldi_dir::KaldiDir;
pub(crate) use self::lhotse::is_shar_cuts;
use self::table::Table;
use self::text::Text;
use crate::cached::{each, existing};
use crate::keyed_lines::KeyedLines;
use crate::listing::{Listing, boxed};
use crate::rows::Rows;
use crate::shard::{Kind, Shard};
use crate::{CorpusFormat, ManifestOptions};

pub(crate) fn open(options: &ManifestOptions) -> Result<Vec<Box<dyn Listing>>> {
    use CorpusFormat as Format;

    let (format, io) = (options.format, &options.io);
    if !options.table.apply_to(format) {
        return Err(Error::config(format!(
            "the keys for a table's columns do not apply to format = \"{format}\""
        )));
    }
    let takes_folders = matches!(format, Format::Librispeech | Format::KaldiDir | Format::Folder);
    let paths: Vec<_> =
        options.io.find(&options.base, &options.paths)?.into_iter().map(|found| found.path).collect();
    let found = existing(io, &paths)?;
    if let Some(other) =
        found.iter().find(|file| file.is_folder() != takes_folders && format != Format::Lhotse)
    {
        let expected = if takes_folders { "a folder" } else { "a file" };
        let error = Error::config(format!("format = \"{format}\" takes {expected} as its `path`"));
        return Err(error.note("`framefeed init` writes a config for a corpus").in_file(other.path()));
    }
    let folders = |all: Vec<Folder>| boxed(all.into_iter().map(|folder| folder.with_io(io)));
    let shards = |kind| Shard::open_all(kind, &found, io).map(shards::listings);
    match format {
        Format::Librispeech => {
            each(&found, io, format, |own| Folder::librispeech(io, own.path()), Folder::files).map(folders)
        }
        Format::Folder => {
            each(&found, io, format, |own| Folder::plain(io, own.path()), Folder::files).map(folders)
        }
        Format::KaldiDir => {
            found.into_iter().map(|own| KaldiDir::open(own, io)).collect::<Result<Vec<_>>>().map(boxed)
        }
        Format::Lhotse => lhotse::open(found, io),
        Format::Nemo => nemo::open(&found, options, io),
        Format::Table => {
            let open = |file: files::StampedFile| {
                Table::open(Rows::read(file.clone())?, options).map_err(|error| error.in_file(file.path()))
            };
            each(&found, io, (format, &options.table, options.root.is_some()), open, Table::files).map(boxed)
        }
        Format::Text => each(&found, io, format, KeyedLines::read, |_| Vec::new())
            .map(|all| boxed(all.into_iter().map(Text))),
        Format::Webdataset => shards(Kind::Tar),
        Format::Parquet => shards(Kind::Parquet),
    }
}

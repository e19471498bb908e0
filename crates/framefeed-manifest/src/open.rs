//! The opener of each format. It finds the utterances, and parses none yet.

use std::path::Path;

use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;

use crate::cached::{each, existing};
use crate::formats::audio_files::AudioFiles;
use crate::formats::folder::Folder;
use crate::formats::kaldi_dir::KaldiDir;
use crate::formats::table::TableListing;
use crate::formats::text::TextListing;
use crate::formats::{lhotse, nemo, saved_dataset, shards};
use crate::keyed_lines::KeyedLines;
use crate::listing::{Listing, boxed};
use crate::manifest::Manifest;
use crate::options::ManifestOptions;
use crate::rows::Rows;
use crate::shard::{Shard, ShardKind};
use crate::shard_list;
use crate::unfinished_pack;

/// What a format takes as its `path`.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Files,
    Folders,
    Either,
}

/// What a format makes of the files that were found. It is not generic, so that [`open`] is compiled once.
type ListFiles<'a> = dyn Fn(Vec<StampedFile>, &Io) -> Result<Vec<Box<dyn Listing>>> + 'a;

fn open(
    options: &ManifestOptions,
    format: &'static str,
    takes: Takes,
    list: &ListFiles<'_>,
) -> Result<Manifest> {
    let io = &options.files.io;
    let paths: Vec<_> = match options.portion.as_ref().filter(|own| own.is_alone) {
        Some(portion) => portion.slices.iter().map(|slice| slice.path.clone()).collect(),
        None => options.files.find()?.into_iter().map(|found| found.path).collect(),
    };
    let found = existing(io, &paths)?;
    let is_wrong =
        |file: &&StampedFile| takes != Takes::Either && file.is_folder() != (takes == Takes::Folders);
    if let Some(other) = found.iter().find(is_wrong) {
        let expected = if takes == Takes::Folders { "a folder" } else { "a file" };
        let error = Error::config(format!("format = \"{format}\" takes {expected} as its `path`"));
        return Err(error.note("`framefeed init` writes a config for a corpus").in_file(other.path()));
    }
    Manifest::new(options, format, list(found, io)?)
}

fn folders(
    options: &ManifestOptions,
    format: &'static str,
    walk: &(dyn Fn(&Io, &Path) -> Result<Folder> + Sync),
) -> Result<Manifest> {
    open(options, format, Takes::Folders, &|found, io| {
        let all = each(
            &found,
            io,
            (format, options.transcripts.as_ref().map(|own| own.to_string_lossy())),
            |own| walk(io, own.path()),
            Folder::files,
        )?;
        Ok(boxed(all.into_iter().map(|folder| folder.with_io(io))))
    })
}

fn of_shards(options: &ManifestOptions, format: &'static str, kind: ShardKind) -> Result<Manifest> {
    open(options, format, Takes::Files, &|found, io| Shard::open_all(kind, &found, io).map(shards::listings))
}

impl Manifest {
    /// Folders of audio with a `.trans.txt` in each.
    pub fn librispeech(options: &ManifestOptions) -> Result<Self> {
        folders(options, "librispeech", &Folder::librispeech)
    }

    /// Audio files with a transcript beside each, or with a folder for each class.
    pub fn folder(options: &ManifestOptions) -> Result<Self> {
        let transcripts = options.transcripts.as_ref().map(|own| options.files.base.join(own));
        folders(options, "folder", &|io, path| Folder::plain(io, path, transcripts.as_deref()))
    }

    /// Kaldi's data directories.
    pub fn kaldi_dir(options: &ManifestOptions) -> Result<Self> {
        open(options, "kaldi-dir", Takes::Folders, &|found, io| {
            found.into_iter().map(|own| KaldiDir::open(own, io)).collect::<Result<Vec<_>>>().map(boxed)
        })
    }

    /// Lhotse's cuts, its recordings and supervisions, or its Shar.
    pub fn lhotse(options: &ManifestOptions) -> Result<Self> {
        open(options, "lhotse", Takes::Either, &|found, _| lhotse::open(found, options))
    }

    /// NeMo's manifests, also those of tarred sets.
    pub fn nemo(options: &ManifestOptions) -> Result<Self> {
        open(options, "nemo", Takes::Files, &|found, _| nemo::open(&found, options))
    }

    /// CSV, TSV, JSON or JSON Lines, with a row for each utterance.
    pub fn table(options: &ManifestOptions) -> Result<Self> {
        let read = |file: StampedFile| {
            TableListing::open(Rows::read_own(file.clone(), options)?, options)
                .map_err(|error| error.in_file(file.path()))
        };
        let identity = ("table", &options.table, options.files.root.is_some());
        open(options, "table", Takes::Files, &|found, io| {
            each(&found, io, identity, read, TableListing::files).map(boxed)
        })
    }

    /// Lines of a key and a value, as in Kaldi's `text`. Every field is that value.
    pub fn text(options: &ManifestOptions) -> Result<Self> {
        open(options, "text", Takes::Files, &|found, io| {
            Ok(boxed(
                each(&found, io, "text", KeyedLines::read, |_| Vec::new())?.into_iter().map(TextListing),
            ))
        })
    }

    /// Tar files in which the members with one name, less its extensions, are an utterance; or lists of them.
    pub fn webdataset(options: &ManifestOptions) -> Result<Self> {
        open(options, "webdataset", Takes::Files, &|found, io| {
            let tars = shard_list::shards(found, options)?;
            unfinished_pack::refuse(io, &tars)?;
            Shard::open_all(ShardKind::Tar, &tars, io).map(shards::listings)
        })
    }

    /// Parquet files with a row for each utterance, as Hugging Face's datasets have them.
    pub fn parquet(options: &ManifestOptions) -> Result<Self> {
        of_shards(options, "parquet", ShardKind::Parquet)
    }

    /// Arrow files with a row for each utterance, or the folders that Hugging Face's `save_to_disk` writes.
    pub fn arrow(options: &ManifestOptions) -> Result<Self> {
        open(options, "arrow", Takes::Either, &|found, io| {
            Shard::open_all(ShardKind::Arrow, &saved_dataset::shards(found, io)?, io).map(shards::listings)
        })
    }

    /// The audio that `options` name: files, folders, or scripts that `segments` may cut into utterances.
    pub fn of_audio_files(options: &ManifestOptions, segments: Option<&Path>) -> Result<Self> {
        Self::new(options, "audio", boxed([AudioFiles::open(&options.files, segments)?]))
    }
}

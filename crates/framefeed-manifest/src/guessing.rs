//! Openers for `init`, which guess an option that a corpus cannot be read without, and set it in the options.

use std::fs;
use std::path::{Path, PathBuf};

use framefeed_core::{ErrorKind, Result};
use framefeed_io::files::{self, remote};

use crate::audio_paths::absolute;
use crate::formats::table::TableListing;
use crate::manifest::Manifest;
use crate::names::{is_for_audio, splits_in, words};
use crate::options::ManifestOptions;
use crate::recognize::name_of;
use crate::rows::Rows;
use crate::shard_list;
use crate::transcripts::{is_sentence, suggests_transcript};

impl Manifest {
    /// As [`table`](Self::table), with `columns` for a table that has no header and no customary layout.
    pub fn table_by_guess(options: &mut ManifestOptions) -> Result<Self> {
        let plain = Self::table(options);
        let is_unclear = plain
            .as_ref()
            .map_or_else(|error| error.kind() == ErrorKind::Ambiguous, |own| own.audio_field().is_none());
        if !is_unclear || options.table.columns.is_some() {
            return plain;
        }
        let first = Rows::read(options.files.io.stamp(&options.files.find()?[0].path))?;
        let Some(columns) = TableListing::guess_columns(&first) else { return plain };
        options.table.columns = Some(columns);
        Self::table(options)
    }

    /// As [`webdataset`](Self::webdataset), with the `root` at which the paths in a list of shards start.
    pub fn webdataset_by_guess(options: &mut ManifestOptions) -> Result<Self> {
        Self::webdataset(options).or_else(|error| {
            if error.kind() != ErrorKind::Io || options.files.root.is_some() {
                return Err(error);
            }
            options.files.root = Some(shard_list::guess_root(options)?.ok_or(error)?);
            Self::webdataset(options)
        })
    }

    /// As [`folder`](Self::folder), with `transcripts` for those that lie outside a folder such as AISHELL's
    /// `wav/train`, or in a list with an unusual name or form.
    pub fn folder_by_guess(options: &mut ManifestOptions) -> Result<Self> {
        let plain = Self::folder(options)?;
        let (places, is_in_doubt) = match plain.transcript_field() {
            _ if options.files.paths.len() > 1 || options.transcripts.is_some() => return Ok(plain),
            Ok(Some(_)) => return Ok(plain),
            Ok(None) => (places_of_transcripts(&plain.path()), false),
            Err(unread) => (Vec::from_iter(unread.location().map(|own| absolute(&own.path))), true),
        };
        for place in places {
            let guess = ManifestOptions { transcripts: Some(place), ..options.clone() };
            if let Some(found) =
                Self::folder(&guess).ok().filter(|own| !is_in_doubt || own.has_sentences_throughout())
            {
                *options = guess;
                return Ok(found);
            }
        }
        Ok(plain)
    }

    /// Whether nearly all of a sample have a text, and most have a sentence.
    fn has_sentences_throughout(&self) -> bool {
        let (texts, all) = (self.sample_texts("text"), self.sample().count());
        10 * texts.len() >= 9 * all && 2 * texts.iter().filter(|text| is_sentence(text)).count() > all
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    all.sort();
    all
}

/// What is named for transcripts beside a folder, or beside the one above it. The folders that are left on the way
/// must be named only for their audio or their split, so that the search stays within the corpus.
fn places_of_transcripts(folder: &Path) -> Vec<PathBuf> {
    let folder = absolute(folder);
    let is_within_corpus = |own: &&Path| {
        let name = name_of(own);
        remote::url(own).is_none()
            && (is_for_audio(&name) || (words(&name).len() == 1 && !splits_in(&name).is_empty()))
    };
    let left: Vec<_> = folder.ancestors().take(2).take_while(is_within_corpus).collect();
    let splits: Vec<_> = left.iter().flat_map(|own| splits_in(&name_of(own))).collect();
    let is_for_it = |path: &PathBuf| {
        let name = if files::has_extension(path, &["txt"]) {
            name_of(&path.with_extension(""))
        } else {
            name_of(path)
        };
        let is_plain = |word: &String| {
            suggests_transcript(word)
                || !splits_in(word).is_empty()
                || word.starts_with(|char: char| char.is_ascii_digit())
        };
        suggests_transcript(&name)
            && words(&name).iter().all(is_plain)
            && splits_in(&name).iter().all(|own| splits.contains(own))
    };
    // Where the transcripts are parted by split too, only those of the folder's own count.
    let own_part = |path: PathBuf| {
        let is_parted = entries(&path).iter().any(|own| !splits_in(&name_of(own)).is_empty() && own.is_dir());
        if is_parted { path.join(name_of(&folder)) } else { path }
    };
    left.iter().filter_map(|own| own.parent()).flat_map(entries).filter(is_for_it).map(own_part).collect()
}

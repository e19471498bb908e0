//! Searches a path for its corpus. The registry tells the format of each file or folder that could be one.

use std::path::{Path, PathBuf};

use framefeed_audio::{AUDIO_EXTENSIONS, has_audio_extension};
use framefeed_core::{Error, Result};
use framefeed_io::Io;
use framefeed_io::files::{InputFiles, has_extension, remote};
use framefeed_manifest::recognize::{
    Candidate, Extent, annotated_rows, is_named_as_manifest, name_of, shard_ending,
};
use framefeed_manifest::{Manifest, ManifestOptions, is_for_tables, refuse_several_splits};

use super::format::Format;
use super::registry::recognize_corpus;

/// The format of a corpus, and the paths that it opens.
type FoundCorpus = (Format, Vec<PathBuf>);

impl Format {
    /// Opens a corpus as `init` does. An option that it cannot be read without is guessed, and set in `options`.
    pub(crate) fn open_by_guess(self, options: &mut ManifestOptions) -> Result<Manifest> {
        match self {
            _ if !cfg!(feature = "manifest") => self.open_manifest(options),
            Self::Table => Manifest::table_by_guess(options),
            Self::Webdataset => Manifest::webdataset_by_guess(options),
            Self::Folder => Manifest::folder_by_guess(options),
            _ => self.open_manifest(options),
        }
    }

    /// The format and the paths of the corpus at `path`, which can be a pattern, or `None` if it is none. A folder
    /// with several manifests or splits is an error, since they may be a training set and its test set.
    pub fn of_corpus(io: &Io, path: &Path) -> Result<Option<(Self, Vec<PathBuf>)>> {
        match &io.find(Path::new(""), &[path.into()])?[..] {
            [only] if only.is_folder(io) => of_folder(io, &only.path),
            [only] if !only.by_glob => of_chosen_file(io, &only.path),
            found => {
                // Braces name what they mean, but a wildcard takes whatever is there.
                if !path.to_string_lossy().contains('{') {
                    let is_above_all = |folder: &&Path| found.iter().all(|own| own.path.starts_with(folder));
                    let above = found[0].path.ancestors().find(is_above_all);
                    refuse_several_splits(above.unwrap_or(path), found.iter().map(|own| &*own.path))?;
                }
                Ok(of_chosen_file(io, &found[0].path)?.map(|(format, _)| (format, vec![path.into()])))
            }
        }
    }
}

fn of_file(io: &Io, path: &Path) -> Result<Option<FoundCorpus>> {
    recognize_corpus(&Candidate::new(io, path, Extent::File))
}

fn of_chosen_file(io: &Io, path: &Path) -> Result<Option<FoundCorpus>> {
    recognize_corpus(&Candidate::chosen(io, path))
}

/// The table of a folder in the layout of Hugging Face's audiofolders, or of LJSpeech.
fn is_metadata(path: &Path) -> bool {
    name_of(path) == "metadata.parquet"
        || (is_named_as_manifest(path) && name_of(path).starts_with("metadata."))
}

fn of_folder(io: &Io, folder: &Path) -> Result<Option<FoundCorpus>> {
    let mut top = io.list(folder)?;
    top.retain(|path| !name_of(path).starts_with('.') && (remote::url(path).is_some() || path.is_file()));
    if let Some(found) = recognize_corpus(&Candidate::new(io, folder, Extent::Top(&top)))? {
        return Ok(Some(found));
    }
    // Common Voice's folder has a dozen tables.
    if let Some(train) =
        top.iter().find(|path| name_of(path) == "train.tsv" && io.is_folder(&folder.join("clips")))
    {
        return of_file(io, train);
    }
    let describes_audio =
        |path: &Path| AUDIO_EXTENSIONS.iter().any(|own| top.binary_search(&path.with_extension(own)).is_ok());
    let is_wenets = |path: &Path| name_of(path) == "data.list";
    let mut manifests = Vec::from_iter(&top);
    manifests.retain(|path| {
        (is_named_as_manifest(path) || is_metadata(path) || is_wenets(path)) && !describes_audio(path)
    });
    let metadata = manifests.iter().find(|path| is_metadata(path));
    if let Some(found) = metadata.map(|path| of_file(io, path)).transpose()?.flatten() {
        return Ok(Some(found));
    }
    match only_one(folder, manifests.iter().filter_map(|path| of_file(io, path).ok()?).collect())? {
        None => of_tree(io, folder),
        found => Ok(found),
    }
}

/// The corpus of a folder that has no manifest at its top.
fn of_tree(io: &Io, folder: &Path) -> Result<Option<FoundCorpus>> {
    let all = io.walk(folder, &mut Vec::new())?;
    let tables = all.iter().filter(|path| is_metadata(path));
    let listings = tables.chain(all.iter().filter(|path| name_of(path) == "wav.scp"));
    let below = listings.filter_map(|path| of_file(io, path).transpose()).collect::<Result<_>>()?;
    let whole = recognize_corpus(&Candidate::new(io, folder, Extent::Tree(&all)))?;
    let found = match (whole, only_one(folder, below)) {
        (whole @ Some((Format::Librispeech, _)), _) => whole,
        (whole @ Some(_), Ok(None)) => only_one(folder, tables_of_its_audio(io, folder, &all)?)?.or(whole),
        (None, Ok(None)) => only_one(folder, sets_of_shards(io, &all)?)?,
        // It lists its own utterances, wherever their audio lies.
        (_, found @ Ok(Some((Format::KaldiDir, _)))) => return found,
        (_, found) => found?,
    };
    let audio: Vec<_> = all.iter().filter(|path| has_audio_extension(path)).collect();
    let shards = all.iter().filter(|path| audio.is_empty() && shard_ending(path).is_some());
    refuse_several_splits(
        folder,
        audio.iter().filter_map(|path| path.parent()).chain(shards.map(|path| &**path)),
    )?;
    Ok(found)
}

/// The tables that give a folder's audio the transcripts or the classes that it does not have by itself. They lie at
/// its top, or in a folder such as ESC-50's `meta`, and together list most of the audio.
fn tables_of_its_audio(io: &Io, folder: &Path, all: &[PathBuf]) -> Result<Vec<FoundCorpus>> {
    /// More files than this are no tables, but belong to one utterance each.
    const MAX_TABLES: usize = 32;
    let is_near = |own: &Path| own == folder || (own.parent() == Some(folder) && is_for_tables(own));
    let may_be_table = |path: &&PathBuf| {
        path.parent().is_some_and(is_near)
            && (is_named_as_manifest(path) || has_extension(path, &["txt", "list", "lst"]))
    };
    let candidates: Vec<_> = all.iter().filter(may_be_table).collect();
    let tables = candidates.iter().filter(|_| candidates.len() <= MAX_TABLES);
    let tables: Vec<_> = tables.filter_map(|path| Some((path, annotated_rows(io, path)?))).collect();
    let audio = all.iter().filter(|path| has_audio_extension(path)).count();
    let has_transcripts = || {
        let own = Format::Folder
            .open_manifest(&InputFiles { io: io.clone(), ..InputFiles::new("", folder) }.into());
        matches!(own.and_then(|own| own.transcript_field()), Ok(Some(_)))
    };
    if 2 * tables.iter().map(|(_, rows)| rows).sum::<usize>() <= audio || has_transcripts() {
        return Ok(Vec::new());
    }
    tables.iter().filter_map(|(path, _)| of_chosen_file(io, path).transpose()).collect()
}

/// A glob for each set of shards in one folder whose names are alike up to their first digit.
fn sets_of_shards(io: &Io, files: &[PathBuf]) -> Result<Vec<FoundCorpus>> {
    let mut sets = Vec::new();
    for (path, ending) in files.iter().filter_map(|path| Some((path, shard_ending(path)?))) {
        let name = name_of(path);
        let glob = match name.find(|char: char| char.is_ascii_digit()) {
            Some(digit) => path.with_file_name(format!("{}[0-9]*{ending}", &name[..digit])),
            None => path.clone(),
        };
        sets.extend(of_file(io, path)?.map(|(format, _)| (format, vec![glob])));
    }
    sets.dedup();
    Ok(sets)
}

fn only_one(folder: &Path, found: Vec<FoundCorpus>) -> Result<Option<FoundCorpus>> {
    // Lhotse's recordings and supervisions are found twice, since each finds the other.
    let mut distinct = Vec::new();
    for own in found {
        if !distinct.contains(&own) {
            distinct.push(own);
        }
    }
    if distinct.len() < 2 {
        return Ok(distinct.pop());
    }
    let name =
        |(_, paths): &FoundCorpus| paths[0].strip_prefix(folder).unwrap_or(folder).display().to_string();
    let names: Vec<_> = distinct.iter().take(6).map(name).collect();
    let message =
        format!("the folder has {} corpora; name one, such as {}", distinct.len(), names.join(", "));
    Err(Error::config(message).in_file(folder))
}

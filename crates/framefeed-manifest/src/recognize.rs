//! Tells which kind of corpus a file or a folder is.

use std::path::{Path, PathBuf};

use framefeed_audio::has_audio_extension;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::{self, remote};

use crate::formats::is_shar_cuts;
use crate::rows::Rows;
use crate::{CorpusFormat, Manifest, ManifestOptions, json, splits};

const KALDI_LISTS: [&str; 4] = ["wav.scp", "feats.scp", "wav.scp.gz", "feats.scp.gz"];
const KALDI_OTHERS: [&str; 3] = ["segments", "text", "utt2spk"];
const MANIFESTS: [&str; 6] = ["csv", "tsv", "json", "jsonl", "ndjson", "psv"];
const SHARDS: [(&str, CorpusFormat); 4] = [
    (".tar", CorpusFormat::Webdataset),
    (".tar.gz", CorpusFormat::Webdataset),
    (".tgz", CorpusFormat::Webdataset),
    (".parquet", CorpusFormat::Parquet),
];

/// The options that read the corpus at `path`, which can be a pattern, or `None` if it is none. A folder with several manifests or splits is an
/// error, since they may be a training set and its test set.
pub fn recognize(io: &Io, path: &Path) -> Result<Option<ManifestOptions>> {
    let mut options = match &io.find(Path::new(""), &[path.into()])?[..] {
        [only] if only.is_folder(io) => of_folder(io, &only.path)?,
        [only] if !only.by_glob => of_file(io, &only.path)?,
        found => {
            // Braces name what they mean, but a wildcard takes whatever is there.
            if !path.to_string_lossy().contains('{') {
                let is_above_all = |folder: &&Path| found.iter().all(|own| own.path.starts_with(folder));
                let above = found[0].path.ancestors().find(is_above_all);
                splits::refuse_several(above.unwrap_or(path), found.iter().map(|own| &*own.path))?;
            }
            of_file(io, &found[0].path)?.map(|first| first.paths(vec![path.into()]))
        }
    };
    if let Some(options) =
        options.as_mut().filter(|own| matches!(own.format, CorpusFormat::KaldiDir | CorpusFormat::Lhotse))
    {
        options.root = recipe_folder(options);
    }
    Ok(options.map(|options| options.io(io.clone())))
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

fn is_kaldi_dir(io: &Io, folder: &Path) -> bool {
    KALDI_LISTS.iter().any(|name| io.is_file(&folder.join(name)))
}

fn of_file(io: &Io, path: &Path) -> Result<Option<ManifestOptions>> {
    let (name, folder) = (name_of(path), path.parent().unwrap_or(Path::new("")));
    if KALDI_LISTS.iter().chain(&KALDI_OTHERS).any(|own| *own == name) && is_kaldi_dir(io, folder) {
        return Ok(Some(ManifestOptions::new(CorpusFormat::KaldiDir, folder.join("."))));
    }
    if let Some((_, format)) = shard_ending(path) {
        return Ok(Some(ManifestOptions::new(format, path)));
    }
    let text = match Rows::read(io.stamp(path)) {
        Err(error) if error.kind() == ErrorKind::WrongKind && !is_named_as_manifest(path) => return Ok(None),
        rows => rows?.text,
    };
    let members = if json::is_json(&text) { json::first_names(&text) } else { Vec::new() };
    let has = |member: &str| members.iter().any(|own| own == member);
    let options = |format| ManifestOptions::new(format, path);
    let beside = |from, to| {
        Some(folder.join(name.replace(from, to))).filter(|other| other != path && io.is_file(other))
    };
    let pair = |paths: [Option<PathBuf>; 2]| {
        options(CorpusFormat::Lhotse).paths(paths.into_iter().flatten().collect())
    };
    Ok(if has("audio_filepath") {
        Some(options(CorpusFormat::Nemo))
    } else if has("id")
        && (has("supervisions") || has("tracks") || (has("type") && (has("recording") || has("feat_value"))))
    {
        Some(options(CorpusFormat::Lhotse))
    } else if has("sources") && has("sampling_rate") {
        Some(pair([Some(path.into()), beside("recordings", "supervisions")]))
    } else if has("recording_id") && has("start") && has("duration") && has("channel") {
        Some(pair([beside("supervisions", "recordings"), Some(path.into())]))
    } else {
        let table = match Manifest::open(&options(CorpusFormat::Table).io(io.clone())) {
            Err(error)
                if is_named_as_manifest(path) || error.is_fatal() || error.kind() == ErrorKind::Ambiguous =>
            {
                return Err(error);
            }
            table => table.ok(),
        };
        let has_columns = |table: &Manifest| is_named_as_manifest(path) || table.fields().len() > 1;
        table.filter(|table| table.audio_field().is_some() && has_columns(table)).map(|table| table.options)
    })
}

fn is_named_as_manifest(path: &Path) -> bool {
    let unpacked = if files::has_extension(path, &["gz"]) { path.with_extension("") } else { path.into() };
    files::has_extension(&unpacked, &MANIFESTS)
}

fn of_folder(io: &Io, folder: &Path) -> Result<Option<ManifestOptions>> {
    if is_kaldi_dir(io, folder) {
        return Ok(Some(ManifestOptions::new(CorpusFormat::KaldiDir, folder)));
    }
    let mut top = io.list(folder)?;
    top.retain(|path| !name_of(path).starts_with('.') && (remote::url(path).is_some() || path.is_file()));
    if top.iter().any(|path| is_shar_cuts(path)) {
        return Ok(Some(ManifestOptions::new(CorpusFormat::Lhotse, folder)));
    }
    // Common Voice's folder has a dozen tables.
    if let Some(train) =
        top.iter().find(|path| name_of(path) == "train.tsv" && io.is_folder(&folder.join("clips")))
    {
        return of_file(io, train);
    }
    let beside = top.clone();
    let describes_audio = |path: &Path| {
        ["wav", "flac", "mp3"].iter().any(|own| beside.binary_search(&path.with_extension(own)).is_ok())
    };
    let is_metadata = |path: &&PathBuf| {
        name_of(path) == "metadata.parquet"
            || (is_named_as_manifest(path) && name_of(path).starts_with("metadata."))
    };
    let is_wenets = |path: &Path| name_of(path) == "data.list";
    top.retain(|path| {
        (is_named_as_manifest(path) || is_metadata(&path) || is_wenets(path)) && !describes_audio(path)
    });
    if let Some(found) = top.iter().find(is_metadata).map(|path| of_file(io, path)).transpose()?.flatten() {
        return Ok(Some(found));
    }
    if let Some(found) = only_one(folder, top.iter().filter_map(|path| of_file(io, path).ok()?).collect())? {
        return Ok(Some(found));
    }

    let all = io.walk(folder, &mut Vec::new())?;
    let below = all.iter().filter(is_metadata).filter_map(|path| of_file(io, path).transpose());
    let mut below = below.collect::<Result<Vec<_>>>()?;
    let kaldi_dirs = all.iter().filter(|path| name_of(path) == "wav.scp").filter_map(|path| path.parent());
    below.extend(kaldi_dirs.map(|path| ManifestOptions::new(CorpusFormat::KaldiDir, path)));
    let has_chapters = all.iter().any(|path| name_of(path).ends_with(".trans.txt"));
    let audio: Vec<_> = all.iter().filter(|path| has_audio_extension(path)).collect();
    let found = match only_one(folder, below) {
        _ if has_chapters => Some(ManifestOptions::new(CorpusFormat::Librispeech, folder)),
        Ok(None) if !audio.is_empty() => Some(ManifestOptions::new(CorpusFormat::Folder, folder)),
        Ok(None) => only_one(folder, sets_of_shards(&all))?,
        // It lists its own utterances, wherever their audio lies.
        Ok(Some(found)) if found.format == CorpusFormat::KaldiDir => return Ok(Some(found)),
        found => found?,
    };
    let shards = all.iter().filter(|path| audio.is_empty() && shard_ending(path).is_some());
    splits::refuse_several(
        folder,
        audio.iter().filter_map(|path| path.parent()).chain(shards.map(|path| &**path)),
    )?;
    Ok(found)
}

fn shard_ending(path: &Path) -> Option<(&'static str, CorpusFormat)> {
    SHARDS.into_iter().find(|(ending, _)| name_of(path).ends_with(ending))
}

/// A glob for each set of shards in one folder whose names are alike up to their first digit.
fn sets_of_shards(files: &[PathBuf]) -> Vec<ManifestOptions> {
    let glob = |path: &PathBuf| {
        let ((ending, format), name) = (shard_ending(path)?, name_of(path));
        let Some(digit) = name.find(|char: char| char.is_ascii_digit()) else {
            return Some(ManifestOptions::new(format, path));
        };
        Some(ManifestOptions::new(format, path.with_file_name(format!("{}[0-9]*{ending}", &name[..digit]))))
    };
    let mut sets: Vec<_> = files.iter().filter_map(glob).collect();
    sets.dedup();
    sets
}

fn only_one(folder: &Path, found: Vec<ManifestOptions>) -> Result<Option<ManifestOptions>> {
    // Recordings and supervisions each find the other.
    let mut distinct: Vec<ManifestOptions> = Vec::new();
    for options in found {
        if !distinct.contains(&options) {
            distinct.push(options);
        }
    }
    if distinct.len() < 2 {
        return Ok(distinct.pop());
    }
    let name = |options: &ManifestOptions| {
        options.paths[0].strip_prefix(folder).unwrap_or(folder).display().to_string()
    };
    let names: Vec<_> = distinct.iter().take(6).map(name).collect();
    let message =
        format!("the folder has {} corpora; name one, such as {}", distinct.len(), names.join(", "));
    Err(Error::config(message).in_file(folder))
}

/// Kaldi and Lhotse write paths that start where their recipe ran. That is mostly here, or above the corpus.
fn recipe_folder(options: &ManifestOptions) -> Option<PathBuf> {
    let manifest = remote::url(&options.paths[0]).is_none().then(|| Manifest::open(options).ok())??;
    let named = manifest.first_relative_path()?;
    let corpus = std::path::absolute(&options.paths[0]).ok()?;
    let mut roots = corpus.ancestors().map(PathBuf::from).chain(std::env::current_dir());
    roots.find(|root| root.join(&named).is_file())
}

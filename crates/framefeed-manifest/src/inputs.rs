//! Each format's files, with the weights by which a job is divided where no index tells the hours. No row is read.

use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_corpus::{names_audio, sample_of};
use framefeed_io::Io;
use framefeed_io::files::{StampedFile, has_extension, remote};
use xxhash_rust::xxh3::xxh3_64;

use crate::cached::existing;
use crate::formats::{lhotse, saved_dataset};
use crate::options::ManifestOptions;
use crate::shard_list;

/// A byte of a manifest stands for about so many of audio, and a gzipped one for more.
const AUDIO_A_BYTE: u64 = 1000;
const GZIP_RATIO: u64 = 10;
/// Of more shards in a store only some are looked at, since every part would ask for each.
const FEW_OBJECTS: usize = 256;

/// A file or a folder that lists utterances.
#[derive(Clone, Debug)]
pub struct Input {
    /// Where it is.
    pub path: PathBuf,
    /// About how many bytes of audio it stands for.
    pub weight: u64,
    /// Whether it goes to one part whole.
    pub is_shard: bool,
    /// A hash that changes when its rows do, or 0 if that has not been asked.
    pub version: u64,
}

/// The inputs of a corpus in their order, or `None` if it cannot be divided by them.
pub type Inputs = Result<Option<Vec<Input>>>;

fn found(options: &ManifestOptions) -> Result<Vec<PathBuf>> {
    Ok(options.files.find()?.into_iter().map(|found| found.path).collect())
}

fn stamped(options: &ManifestOptions) -> Result<Vec<StampedFile>> {
    existing(&options.files.io, &found(options)?)
}

fn of_shard(file: &StampedFile) -> Input {
    Input {
        path: file.path().into(),
        weight: file.size(),
        is_shard: true,
        version: file.version().unwrap_or(0),
    }
}

fn of_list(file: &StampedFile) -> Input {
    let ratio = if has_extension(file.path(), &["gz"]) { GZIP_RATIO } else { 1 };
    Input { weight: file.size().saturating_mul(AUDIO_A_BYTE * ratio), is_shard: false, ..of_shard(file) }
}

fn mean_size(io: &Io, paths: &[PathBuf]) -> u64 {
    let sample = io.stamp_all(&Vec::from_iter(sample_of(paths).cloned()));
    sample.iter().map(StampedFile::size).sum::<u64>() / sample.len().max(1) as u64
}

/// One input of many files of audio and some of text.
fn of_files(io: &Io, path: &Path, audio: &[PathBuf], lists: &[PathBuf]) -> Input {
    let lists = Vec::from_iter(io.stamp_all(lists).iter().map(of_list));
    // The size is rounded, so that a file can be mended without moving the borders of the parts.
    let of_audio = mean_size(io, audio).next_power_of_two() * audio.len() as u64;
    let weight = lists.iter().fold(of_audio, |sum, own| sum.saturating_add(own.weight));
    // The names count from the input, which may be spelled otherwise in another run.
    let names = audio
        .iter()
        .map(|own| own.strip_prefix(path).unwrap_or(own.file_name().unwrap_or_default().as_ref()));
    let hashes = names
        .map(|own| xxh3_64(own.as_os_str().as_encoded_bytes()))
        .chain(lists.iter().map(|own| own.version));
    let version = xxh3_64(&Vec::from_iter(hashes.flat_map(u64::to_le_bytes)));
    Input { path: path.into(), weight, is_shard: false, version }
}

fn is_audio(path: &Path) -> bool {
    names_audio(path.as_os_str().as_encoded_bytes())
}

fn audio_below(io: &Io, folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(io.walk(folder, &mut Vec::new())?.into_iter().filter(|path| is_audio(path)).collect())
}

/// For a format whose parts all need the whole corpus.
pub fn none(_: &ManifestOptions) -> Inputs {
    Ok(None)
}

/// For manifests with a row for each utterance.
pub fn lists(options: &ManifestOptions) -> Inputs {
    Ok(Some(stamped(options)?.iter().map(of_list).collect()))
}

/// For shards.
pub fn shards(options: &ManifestOptions) -> Inputs {
    of_shards(&options.files.io, found(options)?)
}

fn of_shards(io: &Io, paths: Vec<PathBuf>) -> Inputs {
    if paths.len() <= FEW_OBJECTS || remote::url(&paths[0]).is_none() {
        return Ok(Some(existing(io, &paths)?.iter().map(of_shard).collect()));
    }
    let weight = mean_size(io, &paths);
    Ok(Some(paths.into_iter().map(|path| Input { path, weight, is_shard: true, version: 0 }).collect()))
}

/// For tars, or lists of them.
pub fn tars(options: &ManifestOptions) -> Inputs {
    let (io, paths) = (&options.files.io, found(options)?);
    match shard_list::first_shard(&io.stamp(&paths[0]))? {
        Some(_) => {
            Ok(Some(shard_list::shards(existing(io, &paths)?, options)?.iter().map(of_shard).collect()))
        }
        None => of_shards(io, paths),
    }
}

/// For Arrow's files, or the folders that list them.
pub fn arrow(options: &ManifestOptions) -> Inputs {
    let (io, paths) = (&options.files.io, found(options)?);
    if paths.iter().all(|path| has_extension(path, &["arrow"])) {
        return of_shards(io, paths);
    }
    Ok(Some(saved_dataset::shards(existing(io, &paths)?, io)?.iter().map(of_shard).collect()))
}

/// For Lhotse's manifests. Recordings and supervisions are joined, so several files must be cuts by their names.
pub fn cuts(options: &ManifestOptions) -> Inputs {
    let files = lhotse::manifests(stamped(options)?, &options.files.io)?;
    let is_cuts =
        |file: &StampedFile| file.path().file_name().is_some_and(|own| own.to_string_lossy().contains("cut"));
    let input = |file: &StampedFile| Input {
        is_shard: lhotse::is_cuts(&options.files.io, file.path()),
        ..of_list(file)
    };
    Ok((files.len() == 1 || files.iter().all(is_cuts)).then(|| files.iter().map(input).collect()))
}

/// For folders of audio.
pub fn folders(options: &ManifestOptions) -> Inputs {
    let io = &options.files.io;
    found(options)?
        .iter()
        .map(|folder| Ok(Some(of_files(io, folder, &audio_below(io, folder)?, &[]))))
        .collect()
}

/// For Kaldi's data directories.
pub fn kaldi_dirs(options: &ManifestOptions) -> Inputs {
    let of_folder = |folder: &PathBuf| {
        let lists = ["wav.scp", "segments", "feats.scp", "text"].map(|name| folder.join(name));
        of_files(&options.files.io, folder, &[], &lists)
    };
    Ok(Some(found(options)?.iter().map(of_folder).collect()))
}

/// For audio files, with their folders and scripts. They are all one input.
pub fn audio(options: &ManifestOptions) -> Inputs {
    let (io, mut audio, mut lists) = (&options.files.io, Vec::new(), Vec::new());
    let paths = found(options)?;
    for path in paths.iter().cloned() {
        match is_audio(&path) {
            true => audio.push(path),
            false if io.is_folder(&path) => audio.extend(audio_below(io, &path)?),
            false => lists.push(path),
        }
    }
    Ok(Some(vec![of_files(io, &paths[0], &audio, &lists)]))
}

//! Writes a first config for a corpus.

mod annotations;
mod input_cfg;
mod stored;
mod timed;
mod training_set;
mod writing;

use std::path::Path;

use framefeed_audio::has_audio_extension;
use framefeed_core::{ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::InputFiles;
use framefeed_manifest::recognize::is_named_as_input_cfg;
use framefeed_manifest::{GuessedPaths, Manifest, ManifestOptions, Reach};
use toml::Value;

use self::annotations::{annotations, head};
use self::writing::{Purpose, corpus_table};
use crate::formats::Format;

const BUCKETS: &str = "bucket = true # utterances of similar length go together\nlayout = \"padded\"\n";

/// The text of a short, commented config that reads the corpus at `path` as it stands, or `None` if no corpus is
/// there. Paths below `folder`, where the config is to lie, are relative to it; all others are absolute.
pub fn starter_config(path: &Path, folder: Option<&Path>) -> Result<Option<String>> {
    starter(&crate::Config::default().io(), path, folder, Purpose::Saving)
}

/// The config that the path of a corpus stands for.
pub(crate) fn config_of_path(io: &Io, path: &Path) -> Result<Option<String>> {
    starter(io, path, None, Purpose::Opening)
}

fn starter(io: &Io, path: &Path, folder: Option<&Path>, purpose: Purpose) -> Result<Option<String>> {
    if is_named_as_input_cfg(path) {
        return of_input_cfg(io, path, folder).map(Some);
    }
    let Some((format, paths)) = Format::of_corpus(io, path)? else { return Ok(None) };
    let mut options = ManifestOptions::from(InputFiles { paths, io: io.clone(), ..InputFiles::default() });
    let manifest = open(format, &mut options)?;
    warn_of_unlisted_audio(path, &options, manifest.len());
    let (signal, is_audio) = signal(&manifest)?;
    let guesses = columns(&manifest, &options) + &training_set::selection(&manifest, path, folder, purpose)?;
    let timed = timed::config(&manifest, folder, purpose)?;
    let mut tables = vec![corpus_table("train", format, &options, folder)? + &timed.keys + &guesses, signal];
    let has_turns = timed.tables.is_some();
    tables.extend(timed.tables.map_or_else(|| annotations(&manifest, format, purpose), Ok)?);
    if is_audio && !has_turns && purpose == Purpose::Saving {
        tables.extend(timed::windows_without_turns(&manifest)?);
    }
    tables.push(batch(is_audio));
    Ok(Some(tables.join("\n")))
}

/// The config for NeMo's `input_cfg`. The corpus with the largest share gives the rate.
fn of_input_cfg(io: &Io, path: &Path, folder: Option<&Path>) -> Result<String> {
    let corpora = input_cfg::corpora(io, path, open)?;
    let largest = corpora.iter().reduce(|best, next| if next.share > best.share { next } else { best });
    let (signal, is_audio) = signal(&largest.expect("an input_cfg has a corpus").manifest)?;
    let (of_corpora, of_streams) = input_cfg::tables(&corpora, folder)?;
    Ok([of_corpora, vec![signal], of_streams, vec![batch(is_audio)]].concat().join("\n"))
}

/// Opens a corpus, and sets the options without which it or its audio is not found.
fn open(format: Format, options: &mut ManifestOptions) -> Result<Manifest> {
    let manifest = format.open_by_guess(options)?;
    let Some(guess) = guess_paths(&manifest, Reach::Nearby)? else { return Ok(manifest) };
    (options.files.root, options.extension) = (guess.root.or(options.files.root.take()), guess.extension);
    format.open_manifest(options)
}

fn batch(is_audio: bool) -> String {
    let size = if is_audio { "# seconds = 200 # the speech in a batch" } else { "size = 20000 # frames" };
    format!("[batch]\n{size}\n{BUCKETS}")
}

/// Where the files are that a manifest names: its audio, or else its stored arrays.
pub(super) fn guess_paths(manifest: &Manifest, reach: Reach) -> Result<Option<GuessedPaths>> {
    match manifest.guess_paths(manifest.guess_audio_field()?.unwrap_or("audio"), reach)? {
        None => stored::fields(manifest).first().map_or(Ok(None), |field| manifest.guess_paths(field, reach)),
        of_audio => Ok(of_audio),
    }
}

/// A manifest that was found in a folder may be of only a part of it. Common Voice's is known to be.
fn warn_of_unlisted_audio(folder: &Path, options: &ManifestOptions, listed: usize) {
    let is_found = folder.is_dir() && options.files.paths[0] != folder && !folder.join("clips").is_dir();
    let all =
        is_found.then(|| options.files.io.walk(folder, &mut Vec::new()).ok()).flatten().unwrap_or_default();
    let audio = all.iter().filter(|path| has_audio_extension(path)).count();
    if audio > listed {
        log::warn!(
            "{} lists only {listed} utterances, and its folder has {audio} audio files",
            options.files.paths[0].display()
        );
    }
}

fn columns(manifest: &Manifest, options: &ManifestOptions) -> String {
    let line =
        |names: Vec<String>| format!("columns = {} # guessed, since it has no header\n", Value::from(names));
    options.table.columns.clone().or_else(|| manifest.guessed_columns()).map(line).unwrap_or_default()
}

/// The table of the audio, or else those of the stored arrays; and whether it is the audio's.
fn signal(manifest: &Manifest) -> Result<(String, bool)> {
    let field = manifest.guess_audio_field()?.unwrap_or("audio");
    let arrays = stored::fields(manifest);
    match manifest.commonest_rate(field) {
        Err(error) if !error.is_fatal() && !arrays.is_empty() => {
            if error.kind() == ErrorKind::Io {
                log::warn!("the config reads the stored arrays, since the audio is not found: {error}");
            }
            Ok((stored::tables(manifest, &arrays), false))
        }
        found => {
            let rate = match found {
                Ok(rate) => format!("audio = {{ rate = {rate} }} # files of other rates are resampled"),
                Err(error) if error.kind() == ErrorKind::Config || error.is_fatal() => return Err(error),
                Err(error) => {
                    log::warn!("the config needs mending: {error}");
                    "# audio = { rate = 16000 }".into()
                }
            };
            let features =
                "# features = { preset = \"lhotse\", bins = 80 } # filter banks in place of the waveform";
            Ok((format!("{}{rate}\n{features}\n{}", head("audio", field), stored::offers(&arrays)), true))
        }
    }
}

//! What the tables of a first config are written for, and how they spell names and paths.

use std::path::{Component, Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_io::files;
use framefeed_manifest::{GuessedPaths, ManifestOptions};
use toml::Value;

use crate::formats::Format;

/// What a config is made for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// It is kept, so its guesses can be seen, and they hold for other corpora too.
    Saving,
    /// It is used once and unseen, so it gives names no ids.
    Opening,
}

/// Links are kept, since a corpus's other files may lie beside the link, as in Hugging Face's cache.
fn absolute(path: &Path) -> Result<PathBuf> {
    if let Some(url) = files::remote::url(path) {
        return Ok(url.into());
    }
    let path = std::path::absolute(if path.as_os_str().is_empty() { Path::new(".") } else { path })?;
    let up_to_last_step_up = path.ancestors().find(|above| above.ends_with(Component::ParentDir));
    let Some(start) = up_to_last_step_up else { return Ok(path.components().collect()) };
    Ok(start.canonicalize()?.join(path.strip_prefix(start).unwrap_or(&path)).components().collect())
}

pub(super) fn written(path: &Path, folder: Option<&Path>) -> Result<Value> {
    let (path, folder) = (absolute(path)?, folder.map(absolute).transpose()?);
    let short = folder.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(&path);
    let is_plain =
        |text: &&str| !text.contains(|char: char| char.is_control() || (char == '\\' && cfg!(unix)));
    let text = short.to_str().filter(is_plain).ok_or_else(|| {
        Error::config(
            "a config cannot name a path that is not UTF-8, or has a backslash or a control character",
        )
        .in_file(&path)
    })?;
    Ok(if text.is_empty() { "." } else { text }.into())
}

/// One path, or a list of them.
pub(super) fn written_list(paths: &[PathBuf], folder: Option<&Path>) -> Result<Value> {
    let paths = paths.iter().map(|path| written(path, folder)).collect::<Result<Vec<_>>>()?;
    Ok(if let [only] = &paths[..] { only.clone() } else { Value::Array(paths) })
}

/// A name as TOML has it in a key.
pub(super) fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || "_-".contains(char));
    if is_bare { name.into() } else { Value::from(name).to_string() }
}

/// The start of a corpus's table, which tells where its files are.
pub(super) fn corpus_table(
    name: &str,
    format: Format,
    options: &ManifestOptions,
    folder: Option<&Path>,
) -> Result<String> {
    let path = written_list(&options.files.paths, folder)?;
    let mut table = format!("[corpora.{}]\nformat = \"{format}\"\npath = {path}\n", key(name));
    if let Some(root) = &options.files.root {
        let is_fixed = GuessedPaths::is_below_each_manifest(root);
        let root = if is_fixed { root.to_string_lossy().as_ref().into() } else { written(root, folder)? };
        table += &format!("root = {root} # where the paths inside it start\n");
    }
    if let Some(extension) = &options.extension {
        table += &format!("extension = \"{extension}\" # for the names of audio that lack one\n");
    }
    if let Some(transcripts) = &options.transcripts {
        table += &format!("transcripts = {}\n", written(transcripts, folder)?);
    }
    Ok(table)
}

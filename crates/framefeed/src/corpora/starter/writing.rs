//! What the tables of a first config are written for, and how they spell a path.

use std::path::{Component, Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_io::files;
use toml::Value;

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

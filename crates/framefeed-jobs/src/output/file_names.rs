//! Names the files of a folder that has one for each utterance.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use framefeed::{Error, ErrorKind, Result};
use framefeed_core::bstr::ByteSlice;

/// The path for a file that must not exist yet. Its folders are made.
pub(super) fn new_file(folder: &Path, name: &str) -> Result<PathBuf> {
    let path = folder.join(name);
    if path.exists() {
        let message = "another key has this name already, perhaps in another case";
        return Err(Error::new(ErrorKind::RepeatedKey, message).in_file(path));
    }
    std::fs::create_dir_all(path.parent().unwrap_or(folder))
        .map_err(|error| Error::from(error).in_file(&path))?;
    Ok(path)
}

/// A path that stays below its folder on any system, and differs for different keys: unusual bytes
/// and a component's leading dot become `%XX`, and an empty component becomes `%`.
pub(super) fn relative_path(key: &[u8]) -> String {
    let component = |component: &[u8]| {
        let mut text = String::from(if component.is_empty() { "%" } else { "" });
        for (at, &byte) in component.iter().enumerate() {
            if byte.is_ascii_alphanumeric() || b"-_+".contains(&byte) || (byte == b'.' && at > 0) {
                text.push(byte.into());
            } else {
                _ = write!(text, "%{byte:02X}");
            }
        }
        text
    };
    key.split_str("/").map(component).collect::<Vec<_>>().join("/")
}

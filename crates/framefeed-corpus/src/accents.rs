//! Unicode spells `é` as one character, or as `e` and an accent. A Mac names its files in the second way, and people
//! type the first.

use std::path::{Path, PathBuf};

use framefeed_io::Io;
use framefeed_io::files::{StampedFile, remote};
use unicode_normalization::UnicodeNormalization;

/// The name with its accents composed and decomposed, where that changes it.
pub fn other_spellings(name: &[u8]) -> impl Iterator<Item = String> {
    let text = str::from_utf8(name).ok().filter(|text| !text.is_ascii());
    let both = text.into_iter().flat_map(|text| [text.nfc().collect::<String>(), text.nfd().collect()]);
    both.filter(move |other| other.as_bytes() != name)
}

/// The file at `path`. If a local one is missing, it is the file whose path differs only in how accents are spelt.
pub fn stamp_in_any_spelling(io: &Io, path: &Path) -> StampedFile {
    let file = io.stamp(path);
    if file.is_file() || path.as_os_str().is_ascii() || remote::url(path).is_some() {
        return file;
    }
    let mut found = PathBuf::new();
    for name in path {
        let others = other_spellings(name.as_encoded_bytes()).map(|other| found.join(other));
        let Some(next) = [found.join(name)].into_iter().chain(others).find(|own| own.exists()) else {
            return file;
        };
        found = next;
    }
    io.stamp(found)
}

//! The files of a folder, and the names by which they belong together.

use std::io::Write;
use std::path::Path;

use framefeed_audio::has_audio_extension;
use framefeed_core::bstr::{ByteSlice, ByteVec};
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::{self, StampedFile};
use framefeed_io::keys::{self, KeyMap, Keys};
use framefeed_io::{Index, Io};

use crate::keyed_lines::KeyedLines;
use crate::rows::Rows;

/// How a transcript's name goes on after its audio's, in lower case. The first that is there counts.
pub(super) const BESIDE: [&str; 5] = [".txt", ".lab", ".normalized.txt", ".transcript.txt", ".original.txt"];

/// A folder's audio files, and its other files.
pub(super) struct WalkedFolder {
    pub(super) names: Keys,
    pub(super) keys: Keys,
    pub(super) by_key: KeyMap,
    pub(super) others: Vec<Vec<u8>>,
    pub(super) consulted: Vec<StampedFile>,
    pub(super) warnings: Vec<Error>,
}

impl WalkedFolder {
    pub(super) fn new(io: &Io, folder: &Path, key_of: fn(&[u8]) -> &[u8]) -> Result<Self> {
        let (names, keys, by_key, others, consulted, warnings) = Default::default();
        let mut all = Self { names, keys, by_key, others, consulted, warnings };
        for path in io.walk(folder, &mut all.consulted)? {
            let name = Vec::from_path_lossy(path.strip_prefix(folder).unwrap_or(&path)).into_owned();
            if !has_audio_extension(&path) {
                all.others.push(name);
            } else if all.by_key.get(&all.keys, key_of(&name)).is_some() {
                all.warnings.push(Index::repeated_key(key_of(&name)).in_file(path));
            } else {
                all.keys.push(key_of(&name));
                all.by_key.insert(&all.keys, all.names.len());
                all.names.push(&name);
            }
        }
        all.names.shrink_to_fit();
        Ok(all)
    }

    /// Tells of transcripts whose audio is missing, as after a download that was cut short.
    pub(super) fn warn_of_orphans<'a>(&mut self, folder: &Path, keys: impl Iterator<Item = &'a [u8]>) {
        let mut orphans = keys.filter(|key| self.by_key.get(&self.keys, key).is_none());
        if let Some(first) = orphans.next() {
            let missing = 1 + orphans.count();
            let message = format!("{missing} of the transcripts have no audio file beside them");
            let warning = Error::new(ErrorKind::MissingKey, message).in_file(folder).for_key(first);
            self.warnings.push(warning.with_shortfall(missing, missing + self.names.len()));
        }
    }
}

/// An audio file's name, less its extension.
pub(super) fn stem(name: &[u8]) -> &[u8] {
    name.rsplit_once_str(".").map_or(name, |(stem, _)| stem)
}

pub(super) fn utterance_id(name: &[u8]) -> &[u8] {
    keys::basename(stem(name))
}

pub(super) fn before_ending<'a>(name: &'a [u8], ending: &str) -> Option<&'a [u8]> {
    let (start, own) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
    own.eq_ignore_ascii_case(ending.as_bytes()).then_some(start)
}

/// Writes the text of a list as lines of a key and a value.
pub(super) type WriteKeyed = fn(&[u8], &mut dyn Write) -> Result<()>;

/// For a list that has such lines already.
pub(super) const AS_IT_IS: WriteKeyed = |text, out| Ok(out.write_all(text)?);

/// The lines of several files below `folder`.
pub(super) fn joined(io: &Io, folder: &Path, lists: &[StampedFile], write: WriteKeyed) -> Result<KeyedLines> {
    let text = files::spill(|out| {
        lists.iter().try_for_each(|file| {
            write(&file.read_long_text()?, out)?;
            Ok(out.write_all(b"\n")?)
        })
    })?;
    KeyedLines::new(Rows::of_text(io.stamp(folder), text))
}

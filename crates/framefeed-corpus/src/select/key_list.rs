//! A list of keys, as people write it: with or without extensions, quotes and further words.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::{Lines, StampedFile};
use framefeed_io::keys::tails;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::path_keys::{key_of, names_audio};

#[derive(Default, Serialize)]
pub(super) struct KeyList {
    file: Option<StampedFile>,
    /// If the config has the list itself: its key there, and a hash of the list.
    in_config: Option<(String, u128)>,
    /// The number of each line, by the keys that it can stand for as a whole.
    #[serde(skip)]
    lines: HashMap<Vec<u8>, u32>,
    /// The same by its first word, if it has more, as the lines of `utt2spk` do.
    #[serde(skip)]
    first_words: HashMap<Vec<u8>, u32>,
    /// Whether a line with a space is known to be a key, so that first words are none.
    #[serde(skip)]
    has_spaced_keys: AtomicBool,
    #[serde(skip)]
    was_met: Vec<AtomicBool>,
    /// The number of a line by what follows each slash of its key.
    #[serde(skip)]
    ends: HashMap<Vec<u8>, u32>,
    /// For each line, a key of the corpus that it would fit with more folders or with fewer.
    #[serde(skip)]
    near_misses: Vec<OnceLock<Box<[u8]>>>,
}

/// A name as it stands. That of an audio file is also the file's key, and the start of its segments' keys.
fn spellings(name: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let name = name.trim_with(|char| char == '"');
    let segments = names_audio(name).then(|| [&key_of(name, None), &b"@"[..]].concat());
    [name.into(), key_of(name, None)].into_iter().chain(segments)
}

fn look_up(lines: &HashMap<Vec<u8>, u32>, key: &[u8]) -> Option<u32> {
    lines.get(key).or_else(|| lines.get(&key[..=key.rfind_byte(b'@')?])).copied()
}

impl KeyList {
    pub(super) fn read(file: StampedFile) -> Result<Self> {
        let mut list = Self::default();
        for line in Lines::new(&file.read_long_text()?) {
            line.check().map_err(|error| error.at_line(file.path(), line.number))?;
            list.add(line.text, line.text.find_byteset(b" \t").map(|end| &line.text[..end]));
        }
        Ok(Self { file: Some(file), ..list })
    }

    /// `name` is the list's key in the config.
    pub(super) fn of_keys(keys: &[String], name: &str) -> Self {
        let in_config = Some((name.into(), xxh3_128(keys.join("\0").as_bytes())));
        let mut list = Self { in_config, ..Self::default() };
        keys.iter().for_each(|key| list.add(key.trim().as_bytes(), None));
        list
    }

    fn add(&mut self, line: &[u8], first_word: Option<&[u8]>) {
        let known = spellings(line).find_map(|key| self.lines.get(&key).copied());
        let number = known.unwrap_or(self.was_met.len() as u32);
        self.was_met.extend(known.is_none().then(AtomicBool::default));
        self.near_misses.resize_with(self.was_met.len(), OnceLock::new);
        self.lines.extend(spellings(line).map(|key| (key, number)));
        self.first_words.extend(first_word.into_iter().flat_map(spellings).map(|key| (key, number)));
        let key = key_of(first_word.unwrap_or(line), None);
        self.ends.extend(tails(&key).skip(1).map(|end| (end.into(), number)));
    }

    pub(super) fn has(&self, key: &[u8]) -> bool {
        let by_first_word =
            || look_up(&self.first_words, key).filter(|_| !self.has_spaced_keys.load(Ordering::Relaxed));
        let line = look_up(&self.lines, key).or_else(by_first_word);
        let with_other_folders = || {
            let shorter = |end| look_up(&self.lines, end).or_else(|| look_up(&self.first_words, end));
            tails(key).skip(1).find_map(shorter).or_else(|| self.ends.get(key).copied())
        };
        if let Some(near) = line.is_none().then(with_other_folders).flatten() {
            self.near_misses[near as usize].get_or_init(|| key.into());
        }
        line.inspect(|&line| self.was_met[line as usize].store(true, Ordering::Relaxed)).is_some()
    }

    /// A line that happens to end like some key is no mistake, so most of those that fit nothing must do so.
    pub(super) fn check_spellings(&self, any: bool) -> Result<()> {
        let unmet =
            self.was_met.iter().zip(&self.near_misses).filter(|(met, _)| !met.load(Ordering::Relaxed));
        let meant: Vec<_> = unmet.filter_map(|(_, key)| key.get()).collect();
        let Some(key) = meant.first().filter(|_| any || 2 * meant.len() > self.unmet()) else {
            return Ok(());
        };
        let message = format!(
            "{} of its keys have other folders than the corpus's, such as {}",
            meant.len(),
            quoted(key)
        );
        Err(self.about(Error::config(message).note("write them as `framefeed dump` shows them")))
    }

    /// Whether it has lines with spaces, which may be keys or only start with them.
    pub(super) fn needs_preview(&self) -> bool {
        !self.first_words.is_empty()
    }

    /// Learns from a key of the corpus how such lines are meant.
    pub(super) fn preview(&self, key: &[u8]) {
        if key.contains(&b' ') && look_up(&self.lines, key).is_some() {
            self.has_spaced_keys.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn warning(&self) -> Option<Error> {
        let message = format!("{} of its {} keys are of no utterance", self.unmet(), self.was_met.len());
        let warning = Error::new(ErrorKind::MissingKey, message).note("`framefeed dump` shows keys");
        (self.unmet() > 0).then(|| self.about(warning))
    }

    fn about(&self, error: Error) -> Error {
        let error = self.in_config.iter().fold(error, |error, (name, _)| error.context(name));
        self.file.iter().fold(error, |error, file| error.in_file(file.path()))
    }

    fn unmet(&self) -> usize {
        self.was_met.iter().filter(|was_met| !was_met.load(Ordering::Relaxed)).count()
    }
}

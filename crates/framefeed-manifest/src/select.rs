//! Keeps some of a corpus's utterances: by lists of keys, by duration, or a stable share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use derive_setters::Setters;
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::{Lines, StampedFile};
use framefeed_io::keys::tails;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::audio_paths::{key_of, names_audio};
use crate::listing::{Listing, Record};
use crate::{copies, splits};

/// Which utterances are wanted. Each must meet every condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SelectOptions {
    /// A file with the key of a wanted utterance at the start of each line.
    #[setters(into)]
    #[serde(skip)]
    pub keys: Option<PathBuf>,
    /// Such a file of those that are not wanted.
    #[setters(into)]
    #[serde(skip)]
    pub exclude: Option<PathBuf>,
    /// The value in a field such as `split`, or else the name of a folder that the audio is in.
    #[setters(into)]
    pub split: Option<String>,
    /// A stretch of 0 to 1, in which a hash puts each utterance at a place that never changes.
    pub part: Option<[f64; 2]>,
    /// The field that is hashed for `part`, in place of the key.
    #[setters(into)]
    pub by: Option<String>,
    /// The shortest duration that is wanted.
    pub min_seconds: Option<f64>,
    /// The longest.
    pub max_seconds: Option<f64>,
}

impl SelectOptions {
    /// Refuses conditions that make no sense.
    pub fn validate(&self) -> Result<()> {
        let (min, max) = (self.min_seconds.unwrap_or(0.0), self.max_seconds.unwrap_or(f64::INFINITY));
        let fault = match self.part {
            Some([start, end]) if !(0.0 <= start && start < end && end <= 1.0) => {
                "part must be [start, end], with 0 ≤ start < end ≤ 1"
            }
            None if self.by.is_some() => "`by` needs `part`",
            _ if !(0.0 <= min && min <= max) => "expected 0 ≤ min_seconds ≤ max_seconds",
            _ => return Ok(()),
        };
        Err(Error::config(format!("select: {fault}")))
    }
}

#[derive(Serialize)]
struct KeyList {
    file: StampedFile,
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
    fn read(path: &PathBuf) -> Result<Self> {
        let (lines, first_words, has_spaced_keys, was_met, ends, near_misses) = Default::default();
        let mut list = Self {
            file: StampedFile::new(path),
            lines,
            first_words,
            has_spaced_keys,
            was_met,
            ends,
            near_misses,
        };
        for line in Lines::new(&list.file.read_long_text()?) {
            line.check().map_err(|error| error.at_line(path, line.number))?;
            let first_word = line.text.find_byteset(b" \t").map(|end| &line.text[..end]);
            let known = spellings(line.text).find_map(|key| list.lines.get(&key).copied());
            let number = known.unwrap_or(list.was_met.len() as u32);
            list.was_met.extend(known.is_none().then(AtomicBool::default));
            list.lines.extend(spellings(line.text).map(|key| (key, number)));
            list.first_words.extend(first_word.into_iter().flat_map(spellings).map(|key| (key, number)));
            let key = key_of(first_word.unwrap_or(line.text), None);
            list.ends.extend(tails(&key).skip(1).map(|end| (end.into(), number)));
        }
        list.near_misses.resize_with(list.was_met.len(), OnceLock::new);
        Ok(list)
    }

    fn has(&self, key: &[u8]) -> bool {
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
    fn check_spellings(&self) -> Result<()> {
        let unmet =
            self.was_met.iter().zip(&self.near_misses).filter(|(met, _)| !met.load(Ordering::Relaxed));
        let meant: Vec<_> = unmet.filter_map(|(_, key)| key.get()).collect();
        let Some(key) = meant.first().filter(|_| 2 * meant.len() > self.unmet()) else { return Ok(()) };
        let message = format!(
            "{} of its keys have other folders than the corpus's, such as {}",
            meant.len(),
            quoted(key)
        );
        Err(Error::config(message)
            .note("write them as `framefeed dump` shows them")
            .in_file(self.file.path()))
    }

    fn unmet(&self) -> usize {
        self.was_met.iter().filter(|was_met| !was_met.load(Ordering::Relaxed)).count()
    }
}

/// [`SelectOptions`] with their lists read.
#[derive(Serialize)]
pub struct Selection {
    options: SelectOptions,
    keys: Option<KeyList>,
    exclude: Option<KeyList>,
}

impl Selection {
    /// Reads the lists of keys.
    pub fn open(options: &SelectOptions) -> Result<Self> {
        options.validate()?;
        let read = |path: &Option<PathBuf>| path.as_ref().map(KeyList::read).transpose();
        Ok(Self { options: options.clone(), keys: read(&options.keys)?, exclude: read(&options.exclude)? })
    }

    /// The conditions.
    pub fn options(&self) -> &SelectOptions {
        &self.options
    }

    /// Whether a list has lines with spaces, which may be keys or only start with them. Every key must then be
    /// [previewed](Self::preview) before any is asked for.
    pub fn needs_preview(&self) -> bool {
        self.keys.iter().chain(&self.exclude).any(|list| !list.first_words.is_empty())
    }

    /// Learns from a key of the corpus how the lists are meant.
    pub fn preview(&self, key: &[u8]) {
        let lists = self.keys.iter().chain(&self.exclude).filter(|_| key.contains(&b' '));
        lists
            .filter(|list| look_up(&list.lines, key).is_some())
            .for_each(|list| list.has_spaced_keys.store(true, Ordering::Relaxed));
    }

    /// Whether the lists, and a `part` that goes by keys, want an utterance.
    pub fn wants_key(&self, key: &[u8]) -> bool {
        let [is_listed, is_excluded] =
            [&self.keys, &self.exclude].map(|list| list.as_ref().map(|list| list.has(key)));
        is_listed != Some(false)
            && is_excluded != Some(true)
            && (self.options.by.is_some() || self.wants_group(key))
    }

    pub(crate) fn wants_split(&self, listing: &dyn Listing, record: &dyn Record) -> bool {
        self.options.split.as_ref().is_none_or(|split| splits::is_in(split, listing, record))
    }

    /// Whether `part` wants the utterances with this value in the field `by`. A perturbed copy, such as `sp0.9-a` or
    /// `a_sp0.9`, has the place of its original.
    pub fn wants_group(&self, value: &[u8]) -> bool {
        // Users' splits rest on this very hash, so it must never change.
        let place = || (xxh3_64(&copies::original(value)) >> 11) as f64 / (1_u64 << 53) as f64;
        self.options.part.is_none_or(|[start, end]| (start..end).contains(&place()))
    }

    /// Whether any condition is on the duration.
    pub fn needs_seconds(&self) -> bool {
        self.options.min_seconds.or(self.options.max_seconds).is_some()
    }

    /// Whether an utterance of this duration is wanted.
    pub fn wants_seconds(&self, seconds: f64) -> bool {
        (self.options.min_seconds.unwrap_or(0.0)..=self.options.max_seconds.unwrap_or(f64::INFINITY))
            .contains(&seconds)
    }

    /// Once every key has been asked for, refuses a list that spells its keys otherwise than the corpus. It would
    /// leave a test set in the training set.
    pub fn check_spellings(&self) -> Result<()> {
        self.keys.iter().chain(&self.exclude).try_for_each(KeyList::check_spellings)
    }

    /// What else is odd about the lists, once every key has been asked for.
    pub fn warnings(&self) -> Vec<Error> {
        let warning = |list: &KeyList| {
            let message = format!("{} of its {} keys are of no utterance", list.unmet(), list.was_met.len());
            Error::new(ErrorKind::MissingKey, message)
                .note("`framefeed dump` shows keys")
                .in_file(list.file.path())
        };
        self.keys.iter().chain(&self.exclude).filter(|list| list.unmet() > 0).map(warning).collect()
    }
}

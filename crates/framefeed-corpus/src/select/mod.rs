//! Keeps some of a corpus's examples: by lists of keys, by split, by duration, or a stable share.

pub(crate) mod copies;
mod key_list;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::{Error, Example, Result, lacks};
use framefeed_io::Io;
use framefeed_io::files::config_paths;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use self::key_list::KeyList;
use crate::audio::Clip;
use crate::list::{SPLITS, value_of};

/// A `[select]` table. An utterance must meet every condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SelectConfig {
    /// A file with the key of a wanted utterance at the start of each line.
    #[setters(into)]
    #[serde(skip_serializing, deserialize_with = "config_paths::optional")]
    pub keys: Option<PathBuf>,
    /// Such a file of those that are not wanted.
    #[setters(into)]
    #[serde(skip_serializing, deserialize_with = "config_paths::optional")]
    pub exclude: Option<PathBuf>,
    /// The value in a field such as `split`, or else the name of a folder that the audio is in.
    #[setters(into)]
    pub split: Option<String>,
    /// A stretch of 0 to 1, in which a hash puts each utterance at a place that never changes.
    pub part: Option<[f64; 2]>,
    /// The stream or the field that is hashed for `part`, in place of the key.
    #[setters(into)]
    pub by: Option<String>,
    /// The shortest duration that is wanted.
    pub min_seconds: Option<f64>,
    /// The longest duration that is wanted.
    pub max_seconds: Option<f64>,
}

impl SelectConfig {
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

/// The key of each condition in the config, under which the report counts what it leaves out.
#[derive(Serialize)]
struct FilterNames {
    keys: String,
    exclude: String,
    split: String,
    part: String,
    min_seconds: String,
    max_seconds: String,
}

impl FilterNames {
    fn in_table(table: &str) -> Self {
        let [keys, exclude, split, part, min_seconds, max_seconds] =
            ["keys", "exclude", "split", "part", "min_seconds", "max_seconds"]
                .map(|key| format!("{table}.{key}"));
        Self { keys, exclude, split, part, min_seconds, max_seconds }
    }
}

/// A [`SelectConfig`] with its lists read.
#[derive(Serialize)]
pub struct Selection {
    options: SelectConfig,
    names: FilterNames,
    keys: Option<KeyList>,
    exclude: Option<KeyList>,
    /// What fields with files of their own are read through.
    #[serde(skip)]
    io: Io,
}

impl Selection {
    /// Reads the lists of keys, whose relative paths start at `base`. `table` is where the config has the options,
    /// such as `select`.
    pub fn open(options: &SelectConfig, table: &str, base: &Path, io: Io) -> Result<Self> {
        options.validate()?;
        let read = |path: &Option<PathBuf>| {
            path.as_ref().map(|path| KeyList::read(io.stamp(base.join(path)))).transpose()
        };
        Ok(Self {
            options: options.clone(),
            names: FilterNames::in_table(table),
            keys: read(&options.keys)?,
            exclude: read(&options.exclude)?,
            io,
        })
    }

    /// The conditions.
    pub fn options(&self) -> &SelectConfig {
        &self.options
    }

    fn lists(&self) -> impl Iterator<Item = &KeyList> {
        self.keys.iter().chain(&self.exclude)
    }

    /// Whether every key must be [previewed](Self::preview) before any example is asked for. That is so if a list
    /// has lines with spaces, which may be keys or only start with them.
    pub fn needs_preview(&self) -> bool {
        self.lists().any(KeyList::needs_preview)
    }

    /// Learns from a key of the corpus how the lists are meant.
    pub fn preview(&self, key: &[u8]) {
        self.lists().for_each(|list| list.preview(key));
    }

    /// The key of the first condition that an example fails, but for those on its duration. `by` is the field that
    /// `part` goes by.
    pub fn leaves_out(&self, example: &Example<'_, Clip>, by: Option<&str>) -> Result<Option<&str>> {
        self.leaves_out_within(example, by, None)
    }

    /// The same for several selections, each by its own field. If the example is to be cut into windows with the
    /// rest of a `recording`, a list may name that instead, and `part` keeps all of it on one side.
    pub(crate) fn any_leaves_out<'a>(
        selections: &'a [(Arc<Self>, Option<String>)],
        example: &Example<'_, Clip>,
        recording: Option<&[u8]>,
    ) -> Result<Option<&'a str>> {
        // Every selection is asked, since each notes the keys that it has met.
        let verdicts =
            selections.iter().map(|(own, by)| own.leaves_out_within(example, by.as_deref(), recording));
        let both = |one: Result<Option<&'a str>>, other| match (one, other) {
            (Ok(Some(filter)), _) | (_, Ok(Some(filter))) => Ok(Some(filter)),
            (one, other) => one.and(other),
        };
        verdicts.fold(Ok(None), both)
    }

    fn leaves_out_within(
        &self,
        example: &Example<'_, Clip>,
        by: Option<&str>,
        recording: Option<&[u8]>,
    ) -> Result<Option<&str>> {
        // Both lists are asked for both keys, since each notes those that it has met.
        let has = |list: &KeyList| list.has(&example.key) | recording.is_some_and(|key| list.has(key));
        let [is_listed, is_excluded] = [&self.keys, &self.exclude].map(|list| list.as_ref().map(has));
        let is_in_split = |split: &str| {
            let names = value_of(&self.io, example, SPLITS);
            names.is_ok_and(|names| {
                names.text().is_ok_and(|names| names.lines().any(|own| is_same_name(own, split)))
            })
        };
        if is_listed == Some(false) {
            return Ok(Some(&self.names.keys));
        }
        if is_excluded == Some(true) {
            return Ok(Some(&self.names.exclude));
        }
        if !self.options.split.as_deref().is_none_or(is_in_split) {
            return Ok(Some(&self.names.split));
        }
        let Some([start, end]) = self.options.part else { return Ok(None) };
        let place = match by {
            Some(by) => match value_of(&self.io, example, by)? {
                group if group.is_blank() => return Err(lacks(by)),
                group => place_of(group.text()?.as_bytes()),
            },
            None => place_of(recording.unwrap_or(&example.key)),
        };
        Ok((!(start..end).contains(&place)).then_some(&self.names.part))
    }

    /// Whether any condition is on the key of an utterance or of its recording.
    pub(crate) fn goes_by_keys(&self) -> bool {
        self.lists().next().is_some() || (self.options.part.is_some() && self.options.by.is_none())
    }

    /// Whether any condition is on the duration.
    pub fn needs_seconds(&self) -> bool {
        self.options.min_seconds.or(self.options.max_seconds).is_some()
    }

    /// The key of the condition that an utterance of this duration fails, if it fails one.
    pub fn leaves_out_seconds(&self, seconds: f64) -> Option<&str> {
        if seconds < self.options.min_seconds.unwrap_or(0.0) {
            return Some(&self.names.min_seconds);
        }
        self.options.max_seconds.filter(|&max| seconds > max).map(|_| &*self.names.max_seconds)
    }

    /// Once every key has been asked for, refuses a list that spells its keys otherwise than the corpus. It would
    /// leave a test set in the training set.
    pub fn check_spellings(&self) -> Result<()> {
        self.lists().try_for_each(KeyList::check_spellings)
    }

    /// What else is odd about the lists, once every key has been asked for.
    pub fn warnings(&self) -> Vec<Error> {
        self.lists().filter_map(KeyList::warning).collect()
    }
}

/// Where a name lies between 0 and 1. A perturbed copy, such as `sp0.9-a` or `a_sp0.9`, lies with its original.
fn place_of(name: &[u8]) -> f64 {
    // Users' splits rest on this very hash, so it must never change.
    (xxh3_64(&copies::original(name)) >> 11) as f64 / (1_u64 << 53) as f64
}

/// Whether two names differ only in case, or in what stands between their words.
fn is_same_name(one: &str, other: &str) -> bool {
    fn words(name: &str) -> impl Iterator<Item = String> {
        name.split(|char: char| !char.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
    }
    one == other || words(one).eq(words(other))
}

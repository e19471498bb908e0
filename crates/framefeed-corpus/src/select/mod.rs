//! Keeps some of a corpus's examples: by lists of keys, by split, by their fields, by duration, or a stable share.

mod condition;
mod config;
pub(crate) mod copies;
mod expression;
mod key_list;
mod operand;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Result, lacks};
use framefeed_io::Io;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use self::condition::Evaluation;
pub use self::config::{ListedKeys, SelectConfig};
use self::expression::Expression;
use self::key_list::KeyList;
use crate::audio::Clip;
use crate::corpora::field_source::{FieldSource, Joining};
use crate::list::{RowFields, SPLITS, value_of};

/// The key of each condition in the config, under which the report counts what it leaves out.
#[derive(Serialize)]
struct FilterNames {
    condition: String,
    keys: String,
    exclude: String,
    split: String,
    part: String,
    min_seconds: String,
    max_seconds: String,
}

impl FilterNames {
    fn in_table(table: &str) -> Self {
        let [condition, keys, exclude, split, part, min_seconds, max_seconds] =
            ["where", "keys", "exclude", "split", "part", "min_seconds", "max_seconds"]
                .map(|key| format!("{table}.{key}"));
        Self { condition, keys, exclude, split, part, min_seconds, max_seconds }
    }
}

/// A [`SelectConfig`] with its lists read.
#[derive(Serialize)]
pub struct Selection {
    options: SelectConfig,
    names: FilterNames,
    keys: Option<KeyList>,
    exclude: Option<KeyList>,
    #[serde(skip)]
    expression: Option<Expression>,
    /// What fields with files of their own are read through.
    #[serde(skip)]
    io: Io,
}

impl Selection {
    /// Reads the lists of keys, whose relative paths start at `base`. `table` is where the config has the options,
    /// such as `select`.
    pub fn open(options: &SelectConfig, table: &str, base: &Path, io: Io) -> Result<Self> {
        options.validate()?;
        let read = |listed: &Option<ListedKeys>, name: &str| {
            let open = |listed: &ListedKeys| match listed {
                ListedKeys::File(path) => KeyList::read(io.stamp(base.join(path))),
                ListedKeys::Keys(keys) => Ok(KeyList::of_keys(keys, name)),
            };
            listed.as_ref().map(open).transpose()
        };
        let names = FilterNames::in_table(table);
        Ok(Self {
            options: options.clone(),
            keys: read(&options.keys, &names.keys)?,
            exclude: read(&options.exclude, &names.exclude)?,
            expression: options.expression()?,
            names,
            io,
        })
    }

    /// The conditions.
    pub fn options(&self) -> &SelectConfig {
        &self.options
    }

    /// The fields that `where` names, but for `key` and `duration`.
    pub fn tested_fields(&self) -> &[String] {
        self.expression.as_ref().map_or(&[], |expression| &expression.fields)
    }

    /// The key of `where` in the config.
    pub fn name_of_condition(&self) -> &str {
        &self.names.condition
    }

    /// Whether `where` names `duration`.
    pub fn tests_duration(&self) -> bool {
        self.expression.as_ref().is_some_and(|expression| expression.reads_duration)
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

    /// The key of the first condition that an example fails, of `keys`, `exclude`, `split` and `part`. `by` is the
    /// field that `part` goes by.
    pub fn leaves_out(&self, example: &Example<'_, Clip>, by: Option<&str>) -> Result<Option<&str>> {
        self.leaves_out_within(example, by, None)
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

    /// The key of `where`, if an utterance fails that. `fields` stand for the [tested](Self::tested_fields) ones, and
    /// `seconds` is asked only if the duration decides.
    pub fn leaves_out_by_fields<'a>(
        &'a self,
        example: &Example<'_, Clip>,
        (row, fields): (&dyn RowFields, &[String]),
        seconds: &mut dyn FnMut() -> Result<f64>,
    ) -> Result<Option<&'a str>> {
        let Some(expression) = &self.expression else { return Ok(None) };
        let field = |number: usize| {
            let name = &*fields[number];
            Ok(self.tested_value(example, row, name)?.map(|value| (name, value)))
        };
        match (Evaluation { key: &example.key, field: &field, seconds }).holds(&expression.condition) {
            Ok(holds) => Ok((!holds).then_some(&self.names.condition)),
            Err(error) => Err(error.context(&self.names.condition)),
        }
    }

    /// A field of the example, or else of its row, or else the one on which its supervisions agree.
    fn tested_value<'a>(
        &'a self,
        example: &'a Example<'_, Clip>,
        row: &'a dyn RowFields,
        field: &'a str,
    ) -> Result<Option<Value<'a>>> {
        if example.fields.iter().all(|(own, _)| *own != field) {
            let in_row = row.get(field)?;
            if in_row.is_some() || example.supervisions.iter().all(|own| own.field(field).is_none()) {
                return Ok(in_row);
            }
        }
        let joining = if field == "text" { Joining::Transcript } else { Joining::Single };
        Ok(Some(match (FieldSource { io: &self.io, example, field }).value(joining, None)? {
            Cow::Borrowed(value) => Value { bytes: Cow::Borrowed(&value.bytes), spelling: value.spelling },
            Cow::Owned(value) => value,
        }))
    }

    /// Whether `min_seconds` or `max_seconds` is set.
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
    /// leave a test set in the training set. If only some keys have been asked for, `any` such key is refused.
    pub fn check_spellings(&self, any: bool) -> Result<()> {
        self.lists().try_for_each(|list| list.check_spellings(any))
    }

    /// What else is odd about the lists, once every key has been asked for.
    pub fn warnings(&self) -> Vec<Error> {
        self.lists().filter_map(KeyList::warning).collect()
    }
}

/// A [`Selection`] with what one corpus calls the fields that it reads.
#[derive(Clone, Serialize)]
pub struct CorpusSelection {
    /// The selection, which several corpora may share.
    pub selection: Arc<Selection>,
    /// The field that stands for its `by`.
    pub by: Option<String>,
    /// The field that stands for each of its [tested](Selection::tested_fields) ones.
    pub tested: Vec<String>,
}

impl CorpusSelection {
    /// The key of the first condition of all that an example fails, but for `min_seconds` and `max_seconds`.
    ///
    /// If the example is to be cut into windows with the rest of a `recording`, a list may name that instead, and
    /// `part` keeps all of it on one side.
    pub(crate) fn any_leaves_out<'a>(
        all: &'a [Self],
        (example, row): (&Example<'_, Clip>, &dyn RowFields),
        recording: Option<&[u8]>,
        seconds: &mut dyn FnMut() -> Result<f64>,
    ) -> Result<Option<&'a str>> {
        let either = |one: Result<Option<&'a str>>, other| match (one, other) {
            (Ok(Some(filter)), _) | (_, Ok(Some(filter))) => Ok(Some(filter)),
            (one, other) => one.and(other),
        };
        // Every selection is asked, since each notes the keys that it has met.
        let by_keys =
            all.iter().map(|own| own.selection.leaves_out_within(example, own.by.as_deref(), recording));
        all.iter().fold(by_keys.fold(Ok(None), either), |verdict, own| match verdict {
            Ok(Some(_)) => verdict,
            _ => either(verdict, own.selection.leaves_out_by_fields(example, (row, &own.tested), seconds)),
        })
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

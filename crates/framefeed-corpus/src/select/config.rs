//! The table `[select]`.

use std::path::{Path, PathBuf};

use derive_setters::Setters;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::config_paths;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};

use super::expression::Expression;

/// The keys of some utterances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListedKeys {
    /// A file with one at the start of each line.
    File(PathBuf),
    /// The keys themselves.
    Keys(Vec<String>),
}

impl ListedKeys {
    /// The file that lists them, if one does.
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

macro_rules! from_paths {
    ($($path:ty),*) => {$(
        impl From<$path> for ListedKeys {
            fn from(path: $path) -> Self {
                Self::File(path.into())
            }
        }
    )*};
}
from_paths!(&str, String, &Path, PathBuf, &PathBuf);

impl<K: Into<String>> From<Vec<K>> for ListedKeys {
    fn from(keys: Vec<K>) -> Self {
        Self::Keys(keys.into_iter().map(Into::into).collect())
    }
}

impl<K: Into<String>, const N: usize> From<[K; N]> for ListedKeys {
    fn from(keys: [K; N]) -> Self {
        Vec::from(keys).into()
    }
}

impl<'de> Deserialize<'de> for ListedKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Key {
            Text(String),
            Number(i64),
        }
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a file's path or a list of keys")]
        enum Written {
            File(String),
            Keys(Vec<Key>),
        }

        let text = |key| match key {
            Key::Text(text) => text,
            Key::Number(number) => number.to_string(),
        };
        match Written::deserialize(deserializer)? {
            Written::File(path) => config_paths::optional(path.into_deserializer())
                .map(|path| Self::File(path.unwrap_or_default())),
            Written::Keys(keys) => Ok(Self::Keys(keys.into_iter().map(text).collect())),
        }
    }
}

/// A `[select]` table. An utterance must meet every condition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SelectConfig {
    /// The key `where`: a condition on the fields, `key` and `duration`, such as `language == "de" && snr > 10.5`.
    #[setters(into)]
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// The utterances that are wanted.
    #[setters(into)]
    #[serde(skip_serializing)]
    pub keys: Option<ListedKeys>,
    /// Those that are not wanted.
    #[setters(into)]
    #[serde(skip_serializing)]
    pub exclude: Option<ListedKeys>,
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
            _ => return self.expression().map(drop),
        };
        Err(Error::config(format!("select: {fault}")))
    }

    pub(super) fn expression(&self) -> Result<Option<Expression>> {
        let compiled = self.condition.as_deref().map(Expression::compile).transpose();
        compiled.map_err(|error| error.with_kind(ErrorKind::Config).context("select.where"))
    }
}

//! The key `evaluate`.

use std::path::{Path, PathBuf};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::CorpusConfig;

/// What a reader evaluates on. Such a reader delivers each utterance once, in listed order and unaugmented, with
/// the streams as they are in training.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Evaluate {
    /// Nothing: the reader is for training.
    #[default]
    No,
    /// The config's own data, with its `[select]`.
    Own,
    /// This corpus, in place of the config's own. Without a `format`, its `path` is recognised as by `framefeed init`.
    Corpus(Box<CorpusConfig>),
}

impl Evaluate {
    /// The name of a [corpus](Self::Corpus) to evaluate on, in messages and in minibatches.
    pub(crate) const CORPUS: &str = "evaluate";
}

impl From<bool> for Evaluate {
    fn from(evaluates: bool) -> Self {
        if evaluates { Self::Own } else { Self::No }
    }
}

impl From<CorpusConfig> for Evaluate {
    fn from(corpus: CorpusConfig) -> Self {
        Self::Corpus(corpus.into())
    }
}

impl From<PathBuf> for Evaluate {
    fn from(path: PathBuf) -> Self {
        CorpusConfig::default().path(vec![path]).into()
    }
}

impl From<&Path> for Evaluate {
    fn from(path: &Path) -> Self {
        PathBuf::from(path).into()
    }
}

impl From<&str> for Evaluate {
    fn from(path: &str) -> Self {
        PathBuf::from(path).into()
    }
}

impl<'de> Deserialize<'de> for Evaluate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let table = match toml::Value::deserialize(deserializer)? {
            toml::Value::Boolean(evaluates) => return Ok(evaluates.into()),
            toml::Value::Table(table) => table,
            path @ (toml::Value::String(_) | toml::Value::Array(_)) => {
                [("path".into(), path)].into_iter().collect()
            }
            other => {
                return Err(D::Error::custom(format!(
                    "expected true, a path or a corpus's table, found {other}"
                )));
            }
        };
        serde_path_to_error::deserialize::<_, CorpusConfig>(table)
            .map(Self::from)
            .map_err(|error| D::Error::custom(super::mistakes::explain(&error)))
    }
}

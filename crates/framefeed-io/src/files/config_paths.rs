//! Paths in a config file. `\` is read as `/`, so that one written on Windows works anywhere.

use std::path::PathBuf;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

fn path<E: Error>(text: String) -> Result<PathBuf, E> {
    if text.contains(char::is_control) {
        let hint = "in double quotes `\\t` and `\\n` are escapes; use single quotes or `/`";
        return Err(E::custom(format!("the path {text:?} has a control character: {hint}")));
    }
    Ok(text.replace('\\', "/").into())
}

/// Deserializes the path of a key that may be left out.
pub fn optional<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<PathBuf>, D::Error> {
    path(String::deserialize(deserializer)?).map(Some)
}

/// Deserializes a path, or a list of them.
pub fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path or a list of paths")]
    enum Paths {
        One(String),
        More(Vec<String>),
    }

    match Paths::deserialize(deserializer)? {
        Paths::One(text) => Ok(vec![path(text)?]),
        Paths::More(texts) => texts.into_iter().map(path).collect(),
    }
}

//! Fields that all the utterances of a corpus get.

use framefeed_core::value::Value;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// Fields that all the utterances of a corpus get, in place of any of their own with those names. Each is read as
/// a member of a JSON manifest is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tags(pub(crate) IndexMap<String, serde_json::Value>);

impl Tags {
    /// Sets a field to a text.
    pub fn with(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.0.insert(name.into(), text.into().into());
        self
    }

    /// The names of the fields.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, field: &str) -> Option<Value<'_>> {
        self.0.get(field).map(|tag| match tag.as_str() {
            Some(text) => Value::string(text.as_bytes()),
            None => Value::plain(tag.to_string().into_bytes()),
        })
    }
}

//! What Hugging Face's library says of a dataset's columns.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The name of the file that has these notes beside a table in memory.
pub const TABLE_NOTES: &str = "notes.json";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct DatasetNotes {
    /// The rate to which its audio is meant to be resampled.
    pub(crate) rate: Option<u32>,
    /// The names of the classes in the order of their ids, by column.
    pub(crate) classes: BTreeMap<String, Vec<String>>,
}

impl DatasetNotes {
    /// `text` is the JSON that the library keeps in a table's schema. Anything else tells nothing.
    pub(crate) fn parse(text: &[u8]) -> Self {
        let notes: Value = serde_json::from_slice(text).unwrap_or_default();
        let features = notes["info"]["features"].as_object();
        let of_type = |kind| features.into_iter().flatten().filter(move |(_, own)| own["_type"] == kind);
        let names = |own: &Value| -> Option<Vec<String>> {
            own["names"].as_array()?.iter().map(|name| Some(name.as_str()?.trim().into())).collect()
        };
        Self {
            rate: of_type("Audio").find_map(|(_, own)| own["sampling_rate"].as_u64()?.try_into().ok()),
            classes: of_type("ClassLabel")
                .filter_map(|(column, own)| Some((column.clone(), names(own)?)))
                .collect(),
        }
    }
}

//! All that a corpus lists of one example, for a person to read.

use framefeed_core::value::Value;
use framefeed_core::{Example, Field, Result, Supervision};
use framefeed_io::Io;

use crate::audio::Clip;

/// An utterance's fields by name, each a text, a number, a flag, a list or a map.
pub type Fields = serde_json::Map<String, serde_json::Value>;

/// An example's fields and supervisions, whether or not a stream reads them.
#[derive(Clone, Default)]
pub struct Description {
    /// Its fields. One that is null or cannot be read is left out.
    pub fields: Fields,
    /// Who speaks when, in its own seconds. They are not clipped to it.
    pub supervisions: Vec<Supervision>,
}

impl Description {
    /// What an example has, besides the `listed` fields of its row.
    pub fn of(io: &Io, example: Example<'_, Clip>, listed: Fields) -> Self {
        let mut fields = listed;
        fields.retain(|_, value| !value.is_null());
        for (name, field) in example.fields {
            let value = match field {
                _ if name.starts_with('\0') || fields.contains_key(name) => continue,
                Field::Value(value) => Ok(value),
                Field::File(file) => io.read_text(&file.path).and_then(|text| (file.parse)(&text)),
                Field::Array(_) | Field::Fault(_) => continue,
            };
            fields.extend(value.and_then(|value| typed(&value)).map(|value| (name.into(), value)));
        }
        Self { fields, supervisions: example.supervisions }
    }
}

/// A value that belongs to no column, and so must tell its type by itself.
fn typed(value: &Value<'_>) -> Result<serde_json::Value> {
    let text = value.text()?;
    Ok(value.count_of_numbers().and_then(|_| text.parse().ok()).unwrap_or_else(|| text.into()))
}

//! All that a corpus lists of one example, for a person to read.

use framefeed_core::value::Value;
use framefeed_core::{Example, Field, Result, Supervision};
use framefeed_io::Io;

use crate::audio::Clip;

/// An example's fields and supervisions, whether or not a stream reads them.
#[derive(Clone, Default)]
pub struct Description {
    /// The fields that are text or numbers. One that cannot be read is left out.
    pub fields: Vec<(String, Value<'static>)>,
    /// Who speaks when, in its own seconds. They are not clipped to it.
    pub supervisions: Vec<Supervision>,
}

impl Description {
    /// What an example has.
    pub fn of(io: &Io, example: Example<'_, Clip>) -> Self {
        let mut fields: Vec<(String, _)> = Vec::new();
        for (name, field) in example.fields {
            let value: Result<_> = match field {
                _ if name.starts_with('\0') || fields.iter().any(|(own, _)| own == name) => continue,
                Field::Value(value) => Ok(value),
                Field::File(file) => io.read_text(&file.path).and_then(|text| (file.parse)(&text)),
                Field::Array(_) | Field::Fault(_) => continue,
            };
            fields.extend(value.map(|value| (name.into(), value)));
        }
        Self { fields, supervisions: example.supervisions }
    }
}

//! A row's fields as numbers, flags, texts and lists, also where its file has only text.

use std::collections::HashMap;

use framefeed_core::Result;
use framefeed_core::value::{Spelling, Value};
use framefeed_corpus::Fields;
use serde_json::Value as Json;

use crate::listing::Record;
use crate::names::{is_for_text, is_label};
use crate::tags::Tags;

/// What the values of a field are, where the file has only text.
#[derive(Clone, Copy, Debug, PartialEq)]
enum CellType {
    Flag,
    Whole,
    Real,
    Text,
}

impl CellType {
    fn of(name: &str, value: &Value<'_>) -> Self {
        let text = value.text().unwrap_or_default();
        let is_padded = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        match text.parse::<i64>() {
            _ if is_padded
                || value.spelling == Spelling::String
                || (is_for_text(name) && !is_label(name)) =>
            {
                Self::Text
            }
            Ok(_) => Self::Whole,
            // So many digits are an id.
            Err(_) if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Text,
            Err(_) if ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word)) => Self::Flag,
            Err(_) => value.number().map_or(Self::Text, |_| Self::Real),
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Whole | Self::Real, Self::Whole | Self::Real) => Self::Real,
            _ => Self::Text,
        }
    }
}

/// The type of each field by a sample of the rows, so that one `007` makes text of all its column.
pub(crate) struct CellTypes(HashMap<String, CellType>);

impl CellTypes {
    /// See [`ExampleList::conclusions`](framefeed_corpus::ExampleList::conclusions).
    pub(crate) fn conclusions(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(name, own)| (format!("the type of `{name}`"), format!("{own:?}")))
    }

    pub(crate) fn of<'a>(sample: impl Iterator<Item = Box<dyn Record + 'a>>) -> Self {
        let mut types = HashMap::<_, CellType>::new();
        for record in sample {
            for name in record.fields().into_iter().filter(|name| !record.is_json(name)) {
                if let Some(value) =
                    record.value(&name).ok().flatten().filter(|own| !own.stands_for_nothing())
                {
                    let own = CellType::of(&name, &value);
                    types.entry(name).and_modify(|all| *all = all.or(own)).or_insert(own);
                }
            }
        }
        Self(types)
    }

    /// All the fields of a record, and its corpus's `tags`. One that cannot be read is null.
    pub(crate) fn fields(&self, record: &dyn Record, tags: &Tags) -> Result<Fields> {
        let mut fields = Fields::new();
        for name in record.fields() {
            let value = match self.value(record, &name) {
                Err(error) if error.is_fatal() => return Err(error),
                value => value.unwrap_or_default(),
            };
            fields.entry(name).or_insert(value);
        }
        fields.extend(tags.0.iter().map(|(name, value)| (name.clone(), value.clone())));
        Ok(fields)
    }

    fn value(&self, record: &dyn Record, name: &str) -> Result<Json> {
        match record.value(name)? {
            None => Ok(Json::Null),
            Some(value) if value.spelling == Spelling::String => value.text().map(Json::from),
            Some(value) if record.is_json(name) => crate::json::parse(&value.bytes),
            Some(value) => self.convert(name, &value),
        }
    }

    fn convert(&self, name: &str, value: &Value<'_>) -> Result<Json> {
        let (text, column) = (value.text()?, self.0.get(name).copied());
        if column.is_some_and(|own| own != CellType::Text) && value.stands_for_nothing() {
            return Ok(Json::Null);
        }
        let own = CellType::of(name, value);
        Ok(match column.map_or(own, |all| all.or(own)) {
            CellType::Flag => text.eq_ignore_ascii_case("true").into(),
            CellType::Whole => text.parse::<i64>().ok().into(),
            CellType::Real => value.number()?.into(),
            CellType::Text => text.into(),
        })
    }
}

//! A corpus's keys, durations and fields, as columns in Arrow's layout.

use framefeed_core::Result;
use framefeed_corpus::Fields;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde_json::Value as Json;

use crate::corpus::Corpus;

/// The rows whose fields are held at once.
const BLOCK: usize = 8192;

/// A row for each example of a corpus, in its own order. The first columns are `key` and `duration`.
pub struct FieldTable {
    columns: Vec<FieldColumn>,
    rows: usize,
}

/// One field of all the examples.
#[non_exhaustive]
pub struct FieldColumn {
    /// The field.
    pub name: String,
    /// A bit for each row, from the lowest of each byte, which is set if the row has a value.
    pub is_given: Vec<u8>,
    /// The rows that have none.
    pub num_missing: usize,
    /// The values, with a zero or an empty one for each of those rows.
    pub values: ColumnValues,
}

/// The values of a column, in the narrowest type that holds them all. `ends` start with a 0.
pub enum ColumnValues {
    /// Texts. Values of several kinds, and nested ones, are written as JSON.
    Texts {
        /// Where in `text` each ends.
        ends: Vec<i64>,
        /// All of them.
        text: String,
    },
    /// A bit for each row.
    Flags(Vec<u8>),
    /// Whole numbers.
    Integers(Vec<i64>),
    /// Any numbers.
    Numbers(Vec<f64>),
    /// Lists of numbers.
    Lists {
        /// Where in `numbers` each ends.
        ends: Vec<i64>,
        /// All of them.
        numbers: Vec<f64>,
    },
}

impl FieldTable {
    /// The number of examples.
    pub fn num_rows(&self) -> usize {
        self.rows
    }

    /// Its columns, in the order in which the rows first have them.
    pub fn columns(&self) -> &[FieldColumn] {
        &self.columns
    }
}

impl Corpus {
    /// The key, the duration and the fields of every example. It reads no audio, and needs an index.
    pub fn table(&self) -> Result<FieldTable> {
        let (rows, mut columns) = (self.num_sequences()?, IndexMap::<String, ColumnBuilder>::new());
        columns.extend(["key", "duration"].map(|name| (name.into(), ColumnBuilder::default())));
        for start in (0..rows).step_by(BLOCK) {
            let block = (start..rows.min(start + BLOCK)).into_par_iter().map(|number| self.row(number));
            for (number, fields) in (start..).zip(self.unless_changed(block.collect::<Result<Vec<_>>>())?) {
                for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
                    columns.entry(name).or_default().push(number, &value);
                }
            }
        }
        let columns = columns.into_iter().map(|(name, column)| column.finish(name, rows)).collect();
        Ok(FieldTable { columns, rows })
    }

    fn row(&self, number: usize) -> Result<Fields> {
        let (chunk, sequence) = self.place(number).expect("it is below their number");
        let mut lengths = self.streams.iter().zip(self.read_lengths(chunk, sequence).into_iter().flatten());
        let seconds = lengths.find_map(|(stream, len)| Some(stream.read.rate()?.seconds(len.into())));
        let mut row = Fields::from_iter([("key".into(), self.key(chunk, sequence).to_string().into())]);
        row.extend(seconds.map(|seconds| ("duration".into(), seconds.into())));
        if let parts @ [_, _, ..] = &self.sources[0].parts[..] {
            row.insert("corpus".into(), (*parts[self.part_of(chunk as u32)].name).into());
        }
        if let Some(((_, corpora), number)) = self.composer().zip(self.number_of(chunk, sequence)) {
            for (name, value) in corpora.describe(number, None)?.fields {
                row.entry(name).or_insert(value);
            }
        }
        Ok(row)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Flag,
    Integer,
    Number,
    List,
    Text,
}

impl Kind {
    fn of(value: &Json) -> Self {
        match value {
            Json::Bool(_) => Self::Flag,
            Json::Number(number) if number.is_i64() => Self::Integer,
            Json::Number(number) if number.is_f64() => Self::Number,
            Json::Array(items) if items.iter().all(Json::is_number) => Self::List,
            _ => Self::Text,
        }
    }

    fn or(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer | Self::Number, Self::Integer | Self::Number) => Self::Number,
            _ => Self::Text,
        }
    }
}

/// It keeps the values as text, since only the last may show that they are of no narrower type.
#[derive(Default)]
struct ColumnBuilder {
    kind: Option<Kind>,
    /// The rows that have a value, each with the end of that in `text`.
    given: Vec<(u32, usize)>,
    text: String,
}

impl ColumnBuilder {
    fn push(&mut self, row: usize, value: &Json) {
        let kind = Kind::of(value);
        self.kind = Some(self.kind.map_or(kind, |before| before.or(kind)));
        match value {
            Json::String(text) => self.text += text,
            other => self.text += &other.to_string(),
        }
        self.given.push((row as u32, self.text.len()));
    }

    /// The text of each row. It is empty if the row has no value.
    fn cells(&self, rows: usize) -> impl Iterator<Item = &str> {
        let (mut given, mut start) = (self.given.iter().peekable(), 0);
        (0..rows).map(move |row| {
            let end = given.next_if(|own| own.0 as usize == row).map_or(start, |own| own.1);
            &self.text[std::mem::replace(&mut start, end)..end]
        })
    }

    fn finish(self, name: String, rows: usize) -> FieldColumn {
        let is_given = bits(rows, self.given.iter().map(|own| own.0 as usize));
        let (num_missing, mut ends) = (rows - self.given.len(), vec![0]);
        let values = match self.kind.unwrap_or(Kind::Number) {
            Kind::Flag => ColumnValues::Flags(bits(
                rows,
                self.cells(rows).enumerate().filter(|own| own.1 == "true").map(|own| own.0),
            )),
            Kind::Integer => {
                ColumnValues::Integers(self.cells(rows).map(|own| own.parse().unwrap_or(0)).collect())
            }
            Kind::Number => {
                ColumnValues::Numbers(self.cells(rows).map(|own| own.parse().unwrap_or(0.0)).collect())
            }
            Kind::List => {
                let mut numbers = Vec::new();
                for list in self.cells(rows) {
                    numbers.extend(list.split(['[', ',', ']']).filter_map(|own| own.parse::<f64>().ok()));
                    ends.push(numbers.len() as i64);
                }
                ColumnValues::Lists { ends, numbers }
            }
            Kind::Text => {
                self.cells(rows).for_each(|own| ends.push(ends[ends.len() - 1] + own.len() as i64));
                ColumnValues::Texts { ends, text: self.text }
            }
        };
        FieldColumn { name, is_given, num_missing, values }
    }
}

fn bits(len: usize, set: impl Iterator<Item = usize>) -> Vec<u8> {
    let mut bytes = vec![0; len.div_ceil(8)];
    set.for_each(|at| bytes[at / 8] |= 1 << (at % 8));
    bytes
}

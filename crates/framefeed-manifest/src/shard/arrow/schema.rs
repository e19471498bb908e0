//! The columns of an Arrow file, as its first message tells them. The slots are those of Arrow's `Schema.fbs`.

use std::collections::HashMap;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, limits};

use super::flatbuffer::{FlatTable, damaged};

const MAX_COLUMNS: u64 = 10_000;
const MAX_DEPTH: u64 = 32;
const MAX_NAME: u64 = 1024;

/// The bytes of a whole number, and whether it has a sign.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct IntType {
    pub(super) size: usize,
    pub(super) is_signed: bool,
}

/// How a column lays out its values. Each `usize` is the bytes of a value or of an offset, unless it has a name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnType {
    Bool,
    Int(IntType),
    Float(usize),
    /// Strings or binary values that follow each other.
    Bytes {
        offset_size: usize,
        is_text: bool,
    },
    /// Strings or binary values that each lie in one of several buffers.
    Views {
        is_text: bool,
    },
    List(usize),
    FixedList {
        len: u64,
    },
    Struct,
    /// Places in the dictionary with this id.
    Dictionary {
        id: u64,
        index: IntType,
    },
    /// Any other, such as a date. Its values count as null.
    Unread {
        buffers: usize,
    },
}

pub(super) struct Column {
    pub(super) name: String,
    pub(super) kind: ColumnType,
    pub(super) children: Vec<Column>,
}

#[derive(Default)]
pub(super) struct Schema {
    pub(super) columns: Vec<Column>,
    /// The column of each dictionary's values, by its id.
    pub(super) dictionaries: HashMap<u64, Column>,
    /// What Hugging Face's library says of the columns.
    pub(super) notes: Option<String>,
    /// The columns and their members that have been parsed.
    count: u64,
}

fn int_type(table: FlatTable<'_>) -> Result<IntType> {
    match table.number::<4>(0)? {
        bits @ (8 | 16 | 32 | 64) => {
            Ok(IntType { size: bits as usize / 8, is_signed: table.number::<1>(1)? != 0 })
        }
        _ => Err(damaged("a whole number has an impossible width")),
    }
}

fn column_type(number: u64, table: FlatTable<'_>) -> Result<ColumnType> {
    Ok(match number {
        2 => ColumnType::Int(int_type(table)?),
        3 => ColumnType::Float(2 << table.number::<2>(0)?.min(2)),
        4 | 5 => ColumnType::Bytes { offset_size: 4, is_text: number == 5 },
        6 => ColumnType::Bool,
        // A map is a list of structs.
        12 | 17 => ColumnType::List(4),
        13 => ColumnType::Struct,
        16 => ColumnType::FixedList { len: table.number::<4>(0)? },
        19 | 20 => ColumnType::Bytes { offset_size: 8, is_text: number == 20 },
        21 => ColumnType::List(8),
        23 | 24 => ColumnType::Views { is_text: number == 24 },
        // Nulls, and runs.
        1 | 22 => ColumnType::Unread { buffers: 0 },
        // Decimals, dates, times, intervals and binary values of one length.
        7..=11 | 15 | 18 => ColumnType::Unread { buffers: 2 },
        // A union, which has offsets if it is dense.
        14 => ColumnType::Unread { buffers: 1 + usize::from(table.number::<2>(0)? != 0) },
        // Views of lists.
        25 | 26 => ColumnType::Unread { buffers: 3 },
        _ => {
            let message = format!("a column has the type with the number {number}, which is not supported");
            return Err(Error::new(ErrorKind::WrongKind, message));
        }
    })
}

impl Schema {
    pub(super) fn parse(table: FlatTable<'_>) -> Result<Self> {
        if table.number::<2>(0)? != 0 {
            return Err(Error::new(ErrorKind::WrongKind, "a big-endian Arrow file is not supported"));
        }
        let mut schema = Self::default();
        schema.columns = table.tables(1)?.map(|field| schema.column(field?, 0)).collect::<Result<_>>()?;
        for pair in table.tables(2)? {
            let pair = pair?;
            if pair.string(0)? == b"huggingface" {
                return Ok(Self { notes: Some(pair.string(1)?.to_str_lossy().into()), ..schema });
            }
        }
        Ok(schema)
    }

    fn column(&mut self, field: FlatTable<'_>, depth: u64) -> Result<Column> {
        let name = field.string(0)?;
        self.count += 1;
        limits::check("the number of columns and their members", self.count, MAX_COLUMNS)?;
        limits::check("the depth of a column", depth, MAX_DEPTH)?;
        limits::check("the length of a column's name", name.len() as u64, MAX_NAME)?;
        let details = field.table(3)?.ok_or_else(|| damaged("a column has no type"))?;
        let (name, kind) = (name.to_str_lossy().into_owned(), column_type(field.number::<1>(2)?, details)?);
        let children: Vec<_> =
            field.tables(5)?.map(|child| self.column(child?, depth + 1)).collect::<Result<_>>()?;
        if matches!(kind, ColumnType::List(_) | ColumnType::FixedList { .. }) && children.len() != 1 {
            return Err(damaged("a list does not have one type of items"));
        }
        let Some(encoding) = field.table(4)? else { return Ok(Column { name, kind, children }) };
        let index = encoding.table(1)?.map_or(Ok(IntType { size: 4, is_signed: true }), int_type)?;
        let id = encoding.number::<8>(0)?;
        self.dictionaries.insert(id, Column { name: name.clone(), kind, children });
        Ok(Column { name, kind: ColumnType::Dictionary { id, index }, children: Vec::new() })
    }
}

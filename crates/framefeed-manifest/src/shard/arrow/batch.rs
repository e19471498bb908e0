//! The values of one record batch. A buffer is read only once a value in it is wanted, so audio stays where it is.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;
use std::ops::Range;

use framefeed_audio::HEAD_BYTES;
use framefeed_core::bstr::ByteSlice;
use framefeed_core::half::f16;
use framefeed_core::{Bytes, Error, ErrorKind, Result};
use framefeed_io::files::{FileReader, StampedFile};
use serde_json::Value;

use super::flatbuffer::{FlatTable, damaged, little_endian};
use super::schema::{Column, ColumnType, IntType};
use crate::shard::columns::{MAX_LIST, as_printed, binary_as_json};

/// So many bytes are worth a request of their own. Shorter stretches come sooner together with their neighbours.
const LONG: u64 = 32 << 10;
/// A longer binary value is no text.
const MAX_BINARY_TEXT: u64 = 1 << 20;
/// Nulls and the values of a dictionary take no room of their own, so a small file could fill the memory with them.
const JSON_FOR_A_BYTE: u64 = 256;
const JSON_FOR_ANY_FILE: u64 = 16 << 20;
/// About the memory that a value of JSON takes besides its text.
const VALUE_BYTES: usize = 16;
/// The bytes of a view, and the most that stand in the view itself.
const VIEW: usize = 16;
const INLINE: u64 = 12;

/// A file while it is scanned.
pub(super) struct ArrowBytes {
    pub(super) reader: FileReader,
    /// The values of each dictionary so far, with the bytes that each takes.
    pub(super) dictionaries: HashMap<u64, Vec<(Value, u64)>>,
    /// The bytes of JSON that it may still give.
    pub(super) budget: Cell<u64>,
}

impl ArrowBytes {
    pub(super) fn open(file: &StampedFile) -> Result<Self> {
        let budget = file.size().saturating_mul(JSON_FOR_A_BYTE).max(JSON_FOR_ANY_FILE);
        Ok(Self { reader: file.reader()?, dictionaries: HashMap::new(), budget: budget.into() })
    }

    pub(super) fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match range.end - range.start < LONG {
            true => self.reader.read_range(range),
            false => self.reader.file().read_long_range(range),
        }
    }

    /// The first bytes of a binary value. From a store, no more of a long one is fetched.
    pub(super) fn head_of(&self, value: &Range<u64>) -> Result<Bytes> {
        let (file, head) = (self.reader.file(), value.start..value.end.min(value.start + HEAD_BYTES as u64));
        if value.end - value.start >= LONG && file.is_remote() {
            file.read_range(head)
        } else {
            self.read(head)
        }
    }

    pub(super) fn spend(&self, bytes: u64) -> Result<()> {
        let left = self.budget.get().checked_sub(bytes).ok_or_else(|| {
            let message =
                format!("its values would take over {JSON_FOR_A_BYTE} times the size of the Arrow file");
            Error::new(ErrorKind::Limit, message)
        })?;
        self.budget.set(left);
        Ok(())
    }
}

struct Buffer {
    range: Range<u64>,
    bytes: OnceCell<Bytes>,
}

fn out_of_range() -> Error {
    damaged("a value lies outside its buffer")
}

impl Buffer {
    /// Where some of its bytes are in the file.
    fn place_of(&self, part: Range<u64>) -> Result<Range<u64>> {
        let is_within = part.start <= part.end && part.end <= self.range.end - self.range.start;
        is_within.then(|| self.range.start + part.start..self.range.start + part.end).ok_or_else(out_of_range)
    }

    fn get(&self, file: &ArrowBytes, part: Range<u64>) -> Result<&[u8]> {
        self.place_of(part.clone())?;
        let bytes = match self.bytes.get() {
            Some(bytes) => bytes,
            None => file.read(self.range.clone()).map(|read| self.bytes.get_or_init(|| read))?,
        };
        Ok(&bytes[part.start as usize..part.end as usize])
    }

    fn item(&self, file: &ArrowBytes, number: u64, size: usize) -> Result<&[u8]> {
        self.get(file, scaled(number..number.saturating_add(1), size as u64))
    }

    fn bit(&self, file: &ArrowBytes, number: u64) -> Result<bool> {
        Ok(self.item(file, number / 8, 1)?[0] >> (number % 8) & 1 == 1)
    }
}

fn scaled(range: Range<u64>, factor: u64) -> Range<u64> {
    range.start.saturating_mul(factor)..range.end.saturating_mul(factor)
}

/// What a batch has of one column, or of one member of that. The first buffer tells which values are null.
pub(super) struct Values<'a> {
    pub(super) column: &'a Column,
    len: u64,
    has_nulls: bool,
    buffers: Vec<Buffer>,
    pub(super) children: Vec<Values<'a>>,
}

/// What a batch's message lists for its columns, which come depth first.
struct Layout<'a> {
    nodes: &'a mut dyn Iterator<Item = [u64; 2]>,
    buffers: &'a mut dyn Iterator<Item = [u64; 2]>,
    view_buffers: &'a mut dyn Iterator<Item = [u64; 1]>,
    body: Buffer,
}

impl Layout<'_> {
    fn take<'a>(&mut self, column: &'a Column) -> Result<Values<'a>> {
        let lacking = || damaged("a batch lacks some of its columns");
        let [len, nulls] = self.nodes.next().ok_or_else(lacking)?;
        let count = match column.kind {
            ColumnType::Unread { buffers } => buffers,
            ColumnType::Struct | ColumnType::FixedList { .. } => 1,
            ColumnType::Bytes { .. } => 3,
            ColumnType::Views { .. } => {
                (self.view_buffers.next().ok_or_else(lacking)?[0] as usize).saturating_add(2)
            }
            _ => 2,
        };
        let buffer = |_| {
            let [start, len] = self.buffers.next().ok_or_else(lacking)?;
            Ok(Buffer {
                range: self.body.place_of(start..start.saturating_add(len))?,
                bytes: OnceCell::new(),
            })
        };
        let buffers = (0..count).map(buffer).collect::<Result<_>>()?;
        let children = column.children.iter().map(|child| self.take(child)).collect::<Result<_>>()?;
        Ok(Values { column, len, has_nulls: nulls > 0, buffers, children })
    }
}

/// The number of rows in a batch, and their values. The slots are those of `RecordBatch` in Arrow's `Message.fbs`.
pub(super) fn columns_of<'a>(
    batch: FlatTable<'_>,
    body: Range<u64>,
    columns: &'a [Column],
) -> Result<(u64, Vec<Values<'a>>)> {
    if batch.table(3)?.is_some() {
        return Err(Error::new(ErrorKind::WrongKind, "a compressed Arrow file is not supported")
            .note("`save_to_disk` compresses none, and Feather takes compression=\"uncompressed\""));
    }
    let (nodes, buffers, view_buffers) =
        (&mut batch.structs(1)?, &mut batch.structs(2)?, &mut batch.structs(4)?);
    let mut layout =
        Layout { nodes, buffers, view_buffers, body: Buffer { range: body, bytes: OnceCell::new() } };
    Ok((batch.number::<8>(0)?, columns.iter().map(|column| layout.take(column)).collect::<Result<_>>()?))
}

impl Values<'_> {
    pub(super) fn is_null(&self, file: &ArrowBytes, row: u64) -> Result<bool> {
        match self.column.kind {
            _ if row >= self.len => Err(out_of_range()),
            ColumnType::Unread { .. } => Ok(true),
            _ => Ok(self.has_nulls && !self.buffers[0].bit(file, row)?),
        }
    }

    /// Whether any of some rows is null.
    pub(super) fn has_null_in(&self, file: &ArrowBytes, rows: Range<u64>) -> Result<bool> {
        let mut nulls = rows.take_while(|_| self.has_nulls).map(|row| self.is_null(file, row));
        nulls.find(|own| !matches!(own, Ok(false))).unwrap_or(Ok(false))
    }

    fn offsets(&self, file: &ArrowBytes, row: u64, size: usize) -> Result<Range<u64>> {
        let offset = |number| self.buffers[1].item(file, number, size).map(little_endian);
        Some(offset(row)?..offset(row + 1)?).filter(|own| own.start <= own.end).ok_or_else(out_of_range)
    }

    /// The rows of its child that a row holds, if it is of lists.
    pub(super) fn items(&self, file: &ArrowBytes, row: u64) -> Result<Option<Range<u64>>> {
        match self.column.kind {
            _ if self.is_null(file, row)? => Ok(None),
            ColumnType::List(size) => self.offsets(file, row, size).map(Some),
            ColumnType::FixedList { len } => Ok(Some(scaled(row..row + 1, len))),
            _ => Ok(None),
        }
    }

    /// Where some numbers of this size are in the file.
    pub(super) fn place_of_numbers(&self, rows: Range<u64>, size: usize) -> Result<Range<u64>> {
        self.buffers[1].place_of(scaled(rows, size as u64))
    }

    /// The buffer of a string or a binary value, and its bytes there.
    fn bytes(&self, file: &ArrowBytes, row: u64) -> Result<(&Buffer, Range<u64>)> {
        if let ColumnType::Bytes { offset_size, .. } = self.column.kind {
            return Ok((&self.buffers[2], self.offsets(file, row, offset_size)?));
        }
        let view = self.buffers[1].item(file, row, VIEW)?;
        let [len, buffer, start] = [0, 8, 12].map(|at| little_endian(&view[at..at + 4]));
        let (buffer, start) =
            if len <= INLINE { (1, row * VIEW as u64 + 4) } else { (2 + buffer as usize, start) };
        Ok((self.buffers.get(buffer).ok_or_else(out_of_range)?, start..start + len))
    }

    /// Where a binary value is in the file. `None` for anything else.
    pub(super) fn place_of_binary(&self, file: &ArrowBytes, row: u64) -> Result<Option<Range<u64>>> {
        match self.column.kind {
            ColumnType::Bytes { is_text: false, .. } | ColumnType::Views { is_text: false }
                if !self.is_null(file, row)? =>
            {
                self.bytes(file, row).and_then(|(buffer, part)| buffer.place_of(part)).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn whole_number(&self, file: &ArrowBytes, row: u64, int: IntType) -> Result<Value> {
        let (bits, unused) = (little_endian(self.buffers[1].item(file, row, int.size)?), 64 - 8 * int.size);
        Ok(if int.is_signed { ((bits as i64) << unused >> unused).into() } else { bits.into() })
    }

    /// The members of a struct, with null for the one that is `left_out`.
    pub(super) fn members(&self, file: &ArrowBytes, row: u64, left_out: Option<&str>) -> Result<Value> {
        let member = |child: &Self| {
            let name = child.column.name.clone();
            let value = if left_out == Some(&name) { Value::Null } else { child.json(file, row)? };
            Ok((name, value))
        };
        self.children.iter().map(member).collect()
    }

    pub(super) fn json(&self, file: &ArrowBytes, row: u64) -> Result<Value> {
        file.spend((VALUE_BYTES + self.column.name.len()) as u64)?;
        Ok(match self.column.kind {
            _ if self.is_null(file, row)? => Value::Null,
            _ if let Some(place) = self.place_of_binary(file, row)? => {
                let len = place.end - place.start;
                if len > MAX_BINARY_TEXT || file.head_of(&place)?.contains(&0) {
                    return Ok(Value::Null);
                }
                file.spend(len).and_then(|()| file.read(place)).map(|bytes| binary_as_json(&bytes))?
            }
            ColumnType::Bytes { .. } | ColumnType::Views { .. } => {
                let text = self.bytes(file, row).and_then(|(buffer, part)| buffer.get(file, part))?;
                file.spend(text.len() as u64)?;
                text.to_str().map_err(|_| damaged("a string is not UTF-8"))?.into()
            }
            ColumnType::Bool => self.buffers[1].bit(file, row)?.into(),
            ColumnType::Int(int) => self.whole_number(file, row, int)?,
            ColumnType::Float(size) => match (size, little_endian(self.buffers[1].item(file, row, size)?)) {
                (2, bits) => f16::from_bits(bits as u16).to_f64(),
                (4, bits) => as_printed(f32::from_bits(bits as u32)),
                (_, bits) => f64::from_bits(bits),
            }
            .into(),
            ColumnType::Struct => self.members(file, row, None)?,
            ColumnType::Dictionary { id, index } => {
                let place = self.whole_number(file, row, index)?.as_u64();
                let found = place.and_then(|place| file.dictionaries.get(&id)?.get(place as usize));
                let (value, bytes) = found.ok_or_else(|| damaged("a value is not in its dictionary"))?;
                file.spend(*bytes).map(|()| value.clone())?
            }
            _ => match self.items(file, row)?.filter(|items| items.end - items.start <= MAX_LIST as u64) {
                Some(items) => items.map(|item| self.children[0].json(file, item)).collect::<Result<_>>()?,
                None => Value::Null,
            },
        })
    }
}

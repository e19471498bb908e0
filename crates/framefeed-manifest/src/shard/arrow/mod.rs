//! Finds the audio in one of Arrow's streams or files, as Hugging Face's `save_to_disk` writes them.
//!
//! Nothing in them is compressed, so all audio is read where it lies. Only the messages that describe the buffers
//! are parsed here, since Arrow's own library would load every buffer and could not tell its place in the file.

mod batch;
mod cells;
mod flatbuffer;
mod schema;

use std::ops::Range;

use framefeed_core::{Bytes, Error, ErrorKind, Result, quoted};
use framefeed_io::files::StampedFile;

use self::batch::{ArrowBytes, columns_of};
use self::flatbuffer::{FlatTable, damaged, little_endian};
use self::schema::Schema;
use super::columns::RowCollector;
use super::contents::ShardContents;

/// What stands before the messages of a file. Its footer, which follows them, tells nothing new.
const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
/// What stands before the length of each message.
const MARKER: &[u8] = b"\xFF\xFF\xFF\xFF";
/// The marker and that length.
const PREFIX: u64 = 8;
/// What a row counts towards the limit on a file's values.
const ROW_BYTES: u64 = 64;

/// The kinds of messages.
const SCHEMA: u64 = 1;
const DICTIONARY_BATCH: u64 = 2;
const RECORD_BATCH: u64 = 3;

/// One message. The slots are those of Arrow's `Message.fbs`.
struct Message {
    metadata: Bytes,
    body: Range<u64>,
}

impl Message {
    /// The message at `offset`, unless the mark of the end is there.
    fn read(file: &ArrowBytes, offset: u64) -> Result<Option<Self>> {
        let size = file.reader.file().size();
        let stretch = |start: u64, len: u64| {
            let cut_short = || {
                Error::new(ErrorKind::Truncated, format!("the Arrow file is cut short after {size} bytes"))
            };
            start.checked_add(len).filter(|&end| end <= size).map(|end| start..end).ok_or_else(cut_short)
        };
        let prefix = file.read(stretch(offset, PREFIX)?)?;
        let len =
            prefix.strip_prefix(MARKER).map(little_endian).ok_or_else(|| damaged("expected a message"))?;
        if len == 0 {
            return Ok(None);
        }
        let metadata = file.read(stretch(offset + PREFIX, len)?)?;
        let body = stretch(offset + PREFIX + len, FlatTable::root(&metadata)?.number::<8>(3)?)?;
        Ok(Some(Self { metadata, body }))
    }

    /// Its kind, and the table of that kind.
    fn header(&self) -> Result<(u64, FlatTable<'_>)> {
        let message = FlatTable::root(&self.metadata)?;
        Ok((message.number::<1>(1)?, message.table(2)?.ok_or_else(|| damaged("a message is empty"))?))
    }
}

struct ArrowScanner {
    file: ArrowBytes,
    schema: Schema,
    rows: RowCollector,
}

impl ArrowScanner {
    fn add(&mut self, message: &Message) -> Result<()> {
        match message.header()? {
            (RECORD_BATCH, batch) => self.add_rows(batch, message.body.clone()),
            (DICTIONARY_BATCH, dictionary) => self.add_dictionary(dictionary, message.body.clone()),
            _ => Err(damaged("expected a batch")),
        }
    }

    fn add_rows(&mut self, batch: FlatTable<'_>, body: Range<u64>) -> Result<()> {
        let (len, columns) = columns_of(batch, body, &self.schema.columns)?;
        self.file.spend(len.saturating_mul(ROW_BYTES))?;
        for row in 0..len {
            let cells =
                columns.iter().map(|values| cells::cell(&self.file, values, row, &self.schema.columns));
            self.rows.push(cells.collect::<Result<_>>()?);
        }
        Ok(())
    }

    fn add_dictionary(&mut self, dictionary: FlatTable<'_>, body: Range<u64>) -> Result<()> {
        let (id, is_addition) = (dictionary.number::<8>(0)?, dictionary.number::<1>(2)? != 0);
        let found = dictionary.table(1)?.zip(self.schema.dictionaries.get(&id));
        let (batch, column) = found.ok_or_else(|| damaged("a dictionary belongs to no column"))?;
        let (len, columns) = columns_of(batch, body, std::slice::from_ref(column))?;
        let entry = |row| {
            let before = self.file.budget.get();
            columns[0].json(&self.file, row).map(|value| (value, before - self.file.budget.get()))
        };
        let entries = (0..len).map(entry).collect::<Result<Vec<_>>>()?;
        let all = self.file.dictionaries.entry(id).or_default();
        all.truncate(if is_addition { all.len() } else { 0 });
        all.extend(entries);
        Ok(())
    }
}

pub(super) fn scan(stamped: &StampedFile) -> Result<ShardContents> {
    let (file, size) = (ArrowBytes::open(stamped)?, stamped.size());
    let start = file.read(0..size.min(PREFIX))?;
    let has_footer = start == FILE_MAGIC;
    if !has_footer && !start.starts_with(MARKER) {
        let message = format!("expected an Arrow stream or file, but it starts with {}", quoted(&start));
        return Err(Error::new(ErrorKind::WrongKind, message));
    }
    let first = Message::read(&file, if has_footer { FILE_MAGIC.len() as u64 } else { 0 })?;
    let (schema, mut offset) = match first.as_ref().map(Message::header).transpose()?.zip(first.as_ref()) {
        Some(((SCHEMA, schema), message)) => (Schema::parse(schema)?, message.body.end),
        _ => return Err(damaged("it does not start with a schema")),
    };
    let rows = RowCollector::new(stamped, schema.notes.as_deref());
    let mut scanner = ArrowScanner { file, schema, rows };
    // A stream may end without a mark.
    while offset < size || has_footer {
        let at_offset = |error: Error| error.at_offset(stamped.path(), offset);
        match Message::read(&scanner.file, offset).map_err(at_offset)? {
            Some(message) => offset = scanner.add(&message).map(|()| message.body.end).map_err(at_offset)?,
            None if has_footer || offset + PREFIX == size => break,
            None => return Err(at_offset(damaged("it goes on after its end"))),
        }
    }
    Ok(scanner.rows.contents)
}

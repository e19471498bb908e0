//! Finds the audio in a Parquet file, and turns the other columns of each row into JSON.
//!
//! Audio that the file stores uncompressed is read where it lies. For other audio and for lists of samples, the row group is a piece.

mod samples;
mod skim;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_audio::{AudioInput, HEAD_BYTES, recognize};
use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use framefeed_io::files::{self, StampedFile};
use parquet::errors::ParquetError;
use parquet::file::metadata::page_index::RowGroupPageIndex;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::{ChunkReader, Length, RowGroupReader};
use parquet::file::serialized_reader::SerializedRowGroupReader;
use parquet::record::reader::TreeBuilder;
use parquet::record::{Field, Row};
use serde_json::Value;

use self::samples::{RowSamples, SampleColumn};
use super::columns::{
    AudioValue, Cell, CellAudio, MAX_LIST, RowCollector, SAMPLES, SampleList, as_printed, binary_as_json,
};
use super::contents::ShardContents;
use super::stretch::Stretch;

const MAGIC: &[u8] = b"PAR1";
/// The rows that are decoded at once.
const ROWS: usize = 32;
/// A dictionary could repeat one recording until the disk is full.
const MAX_PIECE: u64 = 32 << 30;
/// A footer of so few row groups is parsed again for each, since thousands of kept ones would fill the memory.
const FEW_GROUPS: usize = 32;
/// The row groups of an object that are skimmed at once. Each waits for one small request after another.
const GROUPS_AT_ONCE: usize = 8;

/// A file's footer, from the first time that a row group was unpacked.
pub(super) type KeptFooter = OnceLock<Arc<ParquetMetaData>>;

/// The file, with the row group that is being read at hand.
struct ParquetBytes {
    file: StampedFile,
    /// The offset and the bytes of that row group.
    group: Mutex<(u64, Bytes)>,
    /// The last error of reading, which the library would only pass on as text.
    failure: Mutex<Option<Error>>,
}

impl AudioInput for ParquetBytes {
    fn size(&self) -> u64 {
        self.file.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (start, held) = &*lock(&self.group);
        if *start <= range.start && range.end <= start + held.len() as u64 {
            return held.read(range.start - start..range.end - start);
        }
        self.file.read_range(range).inspect_err(|error| *lock(&self.failure) = Some(error.clone()))
    }
}

struct SharedBytes(Arc<ParquetBytes>);

impl Length for SharedBytes {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for SharedBytes {
    type T = Stretch<Arc<ParquetBytes>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(Stretch { input: self.0.clone(), bytes: start..self.len() })
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        self.0
            .read(start..start.saturating_add(len as u64))
            .map_err(|error| ParquetError::External(error.into()))
    }
}

impl ParquetBytes {
    /// Runs a call of the library's, which panics on some files that it cannot read.
    fn call<T>(&self, call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
        let cause = match Error::catch_panic(|| Ok(call())) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if error.to_string().contains("Disabled feature") => {
                "its compression must be Snappy, Zstandard, gzip or LZ4".into()
            }
            Ok(Err(error)) => error.to_string(),
            Err(panic) => panic.message().replace("a worker panicked: ", ""),
        };
        Err(lock(&self.failure)
            .take()
            .unwrap_or_else(|| Error::malformed(format!("the Parquet file cannot be read: {cause}"))))
    }

    /// Where a value stands in the file, if it does so as it is.
    fn place_of(&self, value: &[u8]) -> Option<u64> {
        let (start, held) = &*lock(&self.group);
        held.as_ptr_range()
            .contains(&value.as_ptr())
            .then(|| start + crate::rows::offset_in(held, value) as u64)
    }
}

struct ParquetFile {
    source: Arc<ParquetBytes>,
    footer: Arc<ParquetMetaData>,
    sample_columns: Vec<SampleColumn>,
}

impl ParquetFile {
    fn open(file: &StampedFile, footer: Option<&Arc<ParquetMetaData>>) -> Result<Self> {
        let source =
            Arc::new(ParquetBytes { file: file.clone(), group: Mutex::default(), failure: Mutex::default() });
        let parse =
            || ParquetMetaDataReader::new().parse_and_finish(&SharedBytes(source.clone())).map(Arc::new);
        match footer.cloned().map_or_else(|| source.call(parse), Ok) {
            Ok(footer) => {
                let sample_columns =
                    source.call(|| Ok(SampleColumn::all(footer.file_metadata().schema_descr())))?;
                Ok(Self { source, footer, sample_columns })
            }
            Err(error) if error.is_fatal() => Err(error),
            Err(error) if file.read_range(0..file.size().min(4))? == MAGIC => {
                Err(error.note("is it cut short?"))
            }
            Err(_) => Err(Error::new(
                ErrorKind::WrongKind,
                "expected Parquet, but the file does not start with \"PAR1\"",
            )),
        }
    }

    fn range_of(&self, group: &RowGroupMetaData) -> Result<Range<u64>> {
        self.source.call(|| {
            let columns = group.columns().iter().map(|column| column.byte_range());
            let all = columns
                .map(|(start, len)| start..start + len)
                .reduce(|all, own| all.start.min(own.start)..all.end.max(own.end));
            Ok(all.unwrap_or_default())
        })
    }

    /// Reads a row group from `skimmed`, or else from the file. Each row comes with what it has in the columns
    /// of samples.
    fn for_each_row(
        &self,
        group: &RowGroupMetaData,
        skimmed: Option<Bytes>,
        mut visit: impl FnMut(Row, Vec<Option<RowSamples>>) -> Result<()>,
    ) -> Result<()> {
        let (source, range) = (&self.source, self.range_of(group)?);
        *lock(&source.group) = (range.start, skimmed.map_or_else(|| source.file.read_long_range(range), Ok)?);
        let (mut rows, mut readers) = source.call(|| {
            let (input, properties) = (SharedBytes(source.clone()), ReaderProperties::builder().build());
            let reader = SerializedRowGroupReader::new(
                input.into(),
                group,
                RowGroupPageIndex::new(0, None),
                properties.into(),
            )?;
            let schema = samples::schema_without(group.schema_descr_ptr(), &self.sample_columns);
            let readers = self.sample_columns.iter().map(|column| reader.get_column_reader(column.leaf));
            let readers = readers.collect::<Result<Vec<_>, _>>()?;
            Ok((TreeBuilder::new().with_batch_size(ROWS).as_iter(schema, &reader)?, readers))
        })?;
        while let Some(row) = source.call(|| rows.next().transpose())? {
            let lists =
                self.sample_columns.iter().zip(&mut readers).map(|(column, reader)| column.next(reader));
            visit(row, source.call(|| lists.collect())?)?;
        }
        Ok(())
    }

    /// What Hugging Face's library says of the columns, if it wrote the file.
    fn notes(&self) -> Option<&str> {
        let mut pairs = self.footer.file_metadata().key_value_metadata()?.iter();
        pairs.find(|pair| pair.key == "huggingface")?.value.as_deref()
    }
}

fn inner<'a>(field: &'a Field, name: &str) -> Option<&'a Field> {
    let Field::Group(group) = field else { return None };
    group.get_column_iter().find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// The file in a column of `bytes` and `path`, or in a plain binary one.
fn audio_in(field: &Field) -> Option<&[u8]> {
    match (field, inner(field, "bytes")) {
        (_, Some(Field::Bytes(file))) => Some(file.data()),
        (Field::Bytes(file), _) => recognize(file.data()).map(|_| file.data()),
        _ => None,
    }
}

fn as_json(field: &Field) -> Value {
    match field {
        Field::Bytes(bytes) => binary_as_json(bytes.data()),
        Field::ListInternal(list) if list.len() > MAX_LIST => Value::Null,
        Field::ListInternal(list) => list.elements().iter().map(as_json).collect(),
        Field::Group(group) => {
            group.get_column_iter().map(|(name, own)| (name.clone(), as_json(own))).collect()
        }
        Field::Float(float) => as_printed(*float).into(),
        other => other.to_json_value(),
    }
}

struct ParquetScanner<'a> {
    table: &'a ParquetFile,
    rows: RowCollector,
    /// The number of the current row group.
    piece: u32,
    /// The bytes of audio that it has had so far.
    unpacked: u64,
    is_skimmed: bool,
}

impl ParquetScanner<'_> {
    /// The place of the next audio in the unpacked piece.
    fn next_in_piece(&mut self, len: usize) -> Result<Range<u64>> {
        self.unpacked += len as u64;
        limits::check("the bytes of audio in a row group", self.unpacked, MAX_PIECE)?;
        Ok(self.unpacked - len as u64..self.unpacked)
    }

    fn audio_file(&mut self, value: &[u8]) -> Result<CellAudio> {
        let (source, in_piece) = (&self.table.source, self.next_in_piece(value.len())?);
        let in_place = source.place_of(value).map(|start| (None, start..start + value.len() as u64));
        let (piece, bytes) = in_place.unwrap_or((Some(self.piece), in_piece));
        let head =
            if self.is_skimmed && piece.is_none() { &value[..value.len().min(HEAD_BYTES)] } else { value };
        AudioValue { head, file: &source.file, piece, bytes }.into_audio()
    }

    fn add(&mut self, row: &Row, lists: Vec<Option<RowSamples>>) -> Result<()> {
        let mut cells = Vec::new();
        for (column, field) in row.get_column_iter() {
            let audio = audio_in(field).map(|file| self.audio_file(file)).transpose()?;
            let path = || inner(field, "path").map(|path| ("path", as_json(path))).into_iter().collect();
            cells.push(Cell { column, json: if audio.is_some() { path() } else { as_json(field) }, audio });
        }
        for (column, list) in self.table.sample_columns.iter().zip(lists) {
            let place = cells.iter().position(|cell| cell.column == column.name).unwrap_or_else(|| {
                cells.push(Cell { column: &column.name, json: Value::Null, audio: None });
                cells.len() - 1
            });
            let cell = &mut cells[place];
            // As for any long list, the row shows that it has one.
            cell.json.as_object_mut().map(|members| members.insert(SAMPLES.into(), Value::Null));
            if let Some((samples, lists)) = list {
                let (piece, bytes) = (Some(self.piece), self.next_in_piece(samples.len())?);
                let list = SampleList { piece, bytes, sample_type: column.sample_type, lists };
                cell.audio.get_or_insert(CellAudio::Samples(list));
            }
        }
        self.rows.push(cells);
        Ok(())
    }
}

pub(super) fn scan(file: &StampedFile) -> Result<ShardContents> {
    let table = ParquetFile::open(file, None)?;
    let rows = RowCollector::new(file, table.notes());
    let mut scanner = ParquetScanner { table: &table, rows, piece: 0, unpacked: 0, is_skimmed: false };
    for groups in table.footer.row_groups().chunks(GROUPS_AT_ONCE) {
        // Where skimming fails, reading the whole row group tells what is wrong, if anything is.
        let skim = |group: &RowGroupMetaData| {
            let range = table.range_of(group).ok().filter(|_| file.is_remote())?;
            catch_unwind(AssertUnwindSafe(|| skim::row_group(file, group, range))).ok()?
        };
        let skimmed = files::side_by_side(groups, if file.is_remote() { GROUPS_AT_ONCE } else { 1 }, skim);
        for (group, skimmed) in groups.iter().zip(skimmed) {
            (scanner.unpacked, scanner.is_skimmed) = (0, skimmed.is_some());
            table.for_each_row(group, skimmed, |row, lists| scanner.add(&row, lists))?;
            scanner.piece += 1;
        }
    }
    Ok(scanner.rows.contents)
}

/// All the audio of a row group, one after the other. In each row the files come before the lists of samples.
pub(super) fn unpack(file: &StampedFile, kept: &KeptFooter, group: u32) -> Result<Bytes> {
    let table = ParquetFile::open(file, kept.get())?;
    if table.footer.num_row_groups() > FEW_GROUPS {
        kept.get_or_init(|| table.footer.clone());
    }
    let group = table.footer.row_groups().get(group as usize);
    let group = group.ok_or_else(|| Error::malformed("the Parquet file has lost a row group"))?;
    files::spill(|out| {
        table.for_each_row(group, None, |row, lists| {
            let files = row.get_column_iter().filter_map(|(_, field)| audio_in(field));
            let lists = lists.iter().flatten().map(|(samples, _)| &samples[..]);
            Ok(files.chain(lists).try_for_each(|audio| out.write_all(audio))?)
        })
    })
}

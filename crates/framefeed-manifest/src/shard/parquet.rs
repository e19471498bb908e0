//! Finds the audio in a Parquet file, and turns the other columns of each row into JSON.
//!
//! Audio that the file stores uncompressed is read where it lies. For other audio, the row group is a piece.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use framefeed_audio::{Input, recognize};
use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use framefeed_corpus::StoredForm;
use framefeed_io::files::{self, StampedFile};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, FileReader, Length, SerializedFileReader};
use parquet::record::reader::TreeBuilder;
use parquet::record::{Field, Row};
use serde_json::{Map, Value};

use super::contents::{Content, Contents, Found};
use super::{OWN_KEY, Stretch};
use crate::audio_paths::key_of;
use crate::names::{ID_NAMES, same_name};

const MAGIC: &[u8] = b"PAR1";
/// The rows that are decoded at once.
const ROWS: usize = 32;
/// A longer list is a signal, which would swell the index.
const MAX_LIST: usize = 4096;
/// A dictionary could repeat one recording until the disk is full.
const MAX_PIECE: u64 = 32 << 30;

/// The file, with the row group that is being read at hand.
struct Source {
    file: StampedFile,
    /// With its offset.
    group: Mutex<(u64, Bytes)>,
    /// The library would turn it into text.
    failure: Mutex<Option<Error>>,
}

impl Input for Source {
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

struct Shared(Arc<Source>);

impl Length for Shared {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Shared {
    type T = Stretch<Arc<Source>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(Stretch { input: self.0.clone(), bytes: start..self.len() })
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        self.0
            .read(start..start.saturating_add(len as u64))
            .map_err(|error| ParquetError::External(error.into()))
    }
}

impl Source {
    /// Runs a call of the library's, which panics on some files that it cannot read.
    fn call<T>(&self, call: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T> {
        let cause = match catch_unwind(AssertUnwindSafe(call)) {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) if error.to_string().contains("Disabled feature") => {
                "its compression must be Snappy, Zstandard, gzip or LZ4".into()
            }
            Ok(Err(error)) => error.to_string(),
            Err(panic) => Error::from_panic(&*panic).message().replace("a worker panicked: ", ""),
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

struct Table {
    source: Arc<Source>,
    reader: SerializedFileReader<Shared>,
}

impl Table {
    fn open(file: &StampedFile) -> Result<Self> {
        let source =
            Arc::new(Source { file: file.clone(), group: Mutex::default(), failure: Mutex::default() });
        match source.call(|| SerializedFileReader::new(Shared(source.clone()))) {
            Ok(reader) => Ok(Self { source, reader }),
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

    fn for_each_row(&self, group: usize, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let Self { source, reader } = self;
        let bytes = source.call(|| {
            let columns =
                reader.metadata().row_group(group).columns().iter().map(|column| column.byte_range());
            Ok(columns
                .map(|(start, len)| start..start + len)
                .reduce(|all, own| all.start.min(own.start)..all.end.max(own.end)))
        })?;
        let bytes = bytes.unwrap_or_default();
        *lock(&source.group) = (bytes.start, source.file.read_long_range(bytes)?);
        let schema = reader.metadata().file_metadata().schema_descr_ptr();
        let mut rows = source.call(|| {
            TreeBuilder::new().with_batch_size(ROWS).as_iter(schema, &*reader.get_row_group(group)?)
        })?;
        while let Some(row) = source.call(|| rows.next().transpose())? {
            visit(row)?;
        }
        Ok(())
    }

    /// What Hugging Face's library says of the columns, if it wrote the file.
    fn features(&self) -> Value {
        let pairs = self.reader.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let mut own = pairs
            .filter(|pair| pair.key == "huggingface")
            .filter_map(|pair| serde_json::from_str::<Value>(pair.value.as_ref()?).ok());
        own.next().and_then(|mut own| Some(own.pointer_mut("/info/features")?.take())).unwrap_or_default()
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
        Field::Bytes(bytes) => {
            bytes.as_utf8().ok().filter(|text| !text.contains('\0')).map_or(Value::Null, Value::from)
        }
        Field::ListInternal(list) if list.len() > MAX_LIST => Value::Null,
        Field::ListInternal(list) => list.elements().iter().map(as_json).collect(),
        Field::Group(group) => {
            group.get_column_iter().map(|(name, own)| (name.clone(), as_json(own))).collect()
        }
        other => other.to_json_value(),
    }
}

struct Scanner<'a> {
    source: &'a Source,
    contents: Contents,
    /// Of the current row group.
    piece: u32,
    unpacked: u64,
}

impl Scanner<'_> {
    fn audio(&mut self, file: &[u8]) -> Result<Content> {
        let len = file.len() as u64;
        let (piece, start) =
            self.source.place_of(file).map_or((Some(self.piece), self.unpacked), |start| (None, start));
        self.unpacked += len;
        limits::check("the bytes of audio in a row group", self.unpacked, MAX_PIECE)?;
        Ok(Content::Audio { piece, bytes: start..start + len, form: StoredForm::of(&Borrowed(file)).ok() })
    }

    fn add(&mut self, row: &Row) -> Result<()> {
        let (mut fields, mut audio, mut label) = (Map::new(), Vec::new(), None);
        for (name, field) in row.get_column_iter() {
            if let Some(Field::Str(path)) = inner(field, "path").filter(|_| inner(field, "bytes").is_some()) {
                label.get_or_insert_with(|| key_of(path.as_bytes(), None));
            }
            if let Some(file) = audio_in(field) {
                audio.push((name.as_str(), self.audio(file)?));
                continue;
            }
            let mut value = as_json(field);
            if let Some((names, id)) = self.contents.classes.get(name).zip(value.as_i64()) {
                fields.entry(format!("{name}_id")).or_insert(if id < 0 { Value::Null } else { value });
                value = usize::try_from(id).ok().and_then(|id| names.get(id)).cloned().into();
            }
            match value {
                // As Hugging Face converts WebDataset.
                Value::Object(inner) if name == "json" => {
                    inner.into_iter().for_each(|(name, value)| _ = fields.entry(name).or_insert(value))
                }
                value => _ = fields.insert(name.clone(), value),
            }
        }
        let id = [OWN_KEY]
            .iter()
            .chain(&ID_NAMES)
            .find_map(|usual| fields.iter().find(|(name, value)| same_name(name, usual) && !value.is_null()));
        let id = id.map(|(_, id)| id.as_str().map_or_else(|| id.to_string(), String::from).into_bytes());
        let key = id.into_iter().chain(label).find(|key| !key.is_empty()).unwrap_or_else(|| {
            let stem = self.source.file.path().file_stem().unwrap_or_default().to_string_lossy();
            format!("{stem}:{}", self.contents.num_samples()).into_bytes()
        });
        let found = |field: &str, content, text| Found {
            name: [&key, &b"."[..], field.as_bytes()].concat(),
            key_len: key.len(),
            content,
            text,
        };
        let audio =
            audio.into_iter().map(|(field, content)| found(&format!("{field}.audio"), content, Vec::new()));
        let members: Vec<_> =
            audio.chain([found("json", Content::Text, Value::from(fields).to_string().into())]).collect();
        self.contents.push_sample(&members);
        Ok(())
    }
}

struct Borrowed<'a>(&'a [u8]);

impl Input for Borrowed<'_> {
    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(Bytes::copy_from_slice(self.0.get(range.start as usize..range.end as usize).unwrap_or_default()))
    }
}

pub(super) fn scan(file: &StampedFile) -> Result<Contents> {
    let table = Table::open(file)?;
    let features = table.features();
    let of_type =
        |kind| features.as_object().into_iter().flatten().filter(move |(_, own)| own["_type"] == kind);
    let mut scanner = Scanner { source: &table.source, contents: Contents::default(), piece: 0, unpacked: 0 };
    let names = |own: &Value| -> Option<Vec<String>> {
        own["names"].as_array()?.iter().map(|name| Some(name.as_str()?.trim().into())).collect()
    };
    scanner.contents.classes =
        of_type("ClassLabel").filter_map(|(column, own)| Some((column.clone(), names(own)?))).collect();
    scanner.contents.rate =
        of_type("Audio").find_map(|(_, own)| own["sampling_rate"].as_u64()?.try_into().ok());
    for group in 0..table.reader.num_row_groups() {
        (scanner.piece, scanner.unpacked) = (group as u32, 0);
        table.for_each_row(group, |row| scanner.add(&row))?;
    }
    Ok(scanner.contents)
}

/// All the audio of a row group, one file after the other.
pub(super) fn unpack(file: &StampedFile, group: u32) -> Result<Bytes> {
    let table = Table::open(file)?;
    files::spill(|out| {
        table.for_each_row(group as usize, |row| {
            Ok(row
                .get_column_iter()
                .filter_map(|(_, field)| audio_in(field))
                .try_for_each(|file| out.write_all(file))?)
        })
    })
}

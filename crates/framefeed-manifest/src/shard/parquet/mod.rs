//! Finds the audio in a Parquet file, and turns the other columns of each row into JSON.
//!
//! Audio that the file stores uncompressed is read where it lies. For other audio, the row group is a piece.

mod skim;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_audio::{AudioInput, HEAD_BYTES, recognize};
use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, ErrorKind, Result, limits};
use framefeed_corpus::{HeaderFacts, key_of};
use framefeed_io::files::{self, StampedFile};
use parquet::errors::ParquetError;
use parquet::file::metadata::page_index::RowGroupPageIndex;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::properties::ReaderProperties;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedRowGroupReader;
use parquet::record::reader::TreeBuilder;
use parquet::record::{Field, Row};
use serde_json::{Map, Value};

use super::contents::{FoundMember, MemberContent, OWN_KEY, ShardContents};
use super::stretch::Stretch;
use crate::names::{ID_NAMES, same_name};

const MAGIC: &[u8] = b"PAR1";
/// The rows that are decoded at once.
const ROWS: usize = 32;
/// A longer list is a signal, which would swell the index.
const MAX_LIST: usize = 4096;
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
}

impl ParquetFile {
    fn open(file: &StampedFile, footer: Option<&Arc<ParquetMetaData>>) -> Result<Self> {
        let source =
            Arc::new(ParquetBytes { file: file.clone(), group: Mutex::default(), failure: Mutex::default() });
        let parse =
            || ParquetMetaDataReader::new().parse_and_finish(&SharedBytes(source.clone())).map(Arc::new);
        match footer.cloned().map_or_else(|| source.call(parse), Ok) {
            Ok(footer) => Ok(Self { source, footer }),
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

    /// Reads a row group from `skimmed`, or else from the file.
    fn for_each_row(
        &self,
        group: &RowGroupMetaData,
        skimmed: Option<Bytes>,
        mut visit: impl FnMut(Row) -> Result<()>,
    ) -> Result<()> {
        let (source, range) = (&self.source, self.range_of(group)?);
        *lock(&source.group) = (range.start, skimmed.map_or_else(|| source.file.read_long_range(range), Ok)?);
        let mut rows = source.call(|| {
            let (input, properties) = (SharedBytes(source.clone()), ReaderProperties::builder().build());
            let reader = SerializedRowGroupReader::new(
                input.into(),
                group,
                RowGroupPageIndex::new(0, None),
                properties.into(),
            )?;
            TreeBuilder::new().with_batch_size(ROWS).as_iter(group.schema_descr_ptr(), &reader)
        })?;
        while let Some(row) = source.call(|| rows.next().transpose())? {
            visit(row)?;
        }
        Ok(())
    }

    /// What Hugging Face's library says of the columns, if it wrote the file.
    fn features(&self) -> Value {
        let pairs = self.footer.file_metadata().key_value_metadata().into_iter().flatten();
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

struct ParquetScanner<'a> {
    source: &'a ParquetBytes,
    contents: ShardContents,
    /// The number of the current row group.
    piece: u32,
    /// The bytes of audio that it has had so far.
    unpacked: u64,
    is_skimmed: bool,
}

impl ParquetScanner<'_> {
    fn audio(&mut self, file: &[u8]) -> Result<MemberContent> {
        let len = file.len() as u64;
        let (piece, start) =
            self.source.place_of(file).map_or((Some(self.piece), self.unpacked), |start| (None, start));
        self.unpacked += len;
        limits::check("the bytes of audio in a row group", self.unpacked, MAX_PIECE)?;
        let rest = (self.is_skimmed && piece.is_none()).then_some((&self.source.file, start));
        let form = match HeaderFacts::of(&AudioValue { bytes: file, rest }) {
            Err(error) if error.is_fatal() || error.kind() == ErrorKind::Io => return Err(error),
            form => form.ok(),
        };
        Ok(MemberContent::Audio { piece, bytes: start..start + len, form })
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
        let found = |field: &str, content, text| FoundMember {
            name: [&key, &b"."[..], field.as_bytes()].concat(),
            key_len: key.len(),
            content,
            text,
        };
        let audio =
            audio.into_iter().map(|(field, content)| found(&format!("{field}.audio"), content, Vec::new()));
        let members: Vec<_> = audio
            .chain([found("json", MemberContent::Text, Value::from(fields).to_string().into())])
            .collect();
        self.contents.push_sample(&members);
        Ok(())
    }
}

/// An audio file in a cell.
struct AudioValue<'a> {
    bytes: &'a [u8],
    /// Where it stands, if `bytes` are sure to hold only its first [`HEAD_BYTES`].
    rest: Option<(&'a StampedFile, u64)>,
}

impl AudioInput for AudioValue<'_> {
    fn size(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if let Some((file, start)) = self.rest.filter(|_| range.end > HEAD_BYTES as u64) {
            return file.read_range(start + range.start..start + range.end);
        }
        Ok(Bytes::copy_from_slice(
            self.bytes.get(range.start as usize..range.end as usize).unwrap_or_default(),
        ))
    }
}

pub(super) fn scan(file: &StampedFile) -> Result<ShardContents> {
    let table = ParquetFile::open(file, None)?;
    let features = table.features();
    let of_type =
        |kind| features.as_object().into_iter().flatten().filter(move |(_, own)| own["_type"] == kind);
    let mut scanner = ParquetScanner {
        source: &table.source,
        contents: ShardContents::default(),
        piece: 0,
        unpacked: 0,
        is_skimmed: false,
    };
    let names = |own: &Value| -> Option<Vec<String>> {
        own["names"].as_array()?.iter().map(|name| Some(name.as_str()?.trim().into())).collect()
    };
    scanner.contents.classes =
        of_type("ClassLabel").filter_map(|(column, own)| Some((column.clone(), names(own)?))).collect();
    scanner.contents.rate =
        of_type("Audio").find_map(|(_, own)| own["sampling_rate"].as_u64()?.try_into().ok());
    for groups in table.footer.row_groups().chunks(GROUPS_AT_ONCE) {
        // Where skimming fails, reading the whole row group tells what is wrong, if anything is.
        let skim = |group: &RowGroupMetaData| {
            let range = table.range_of(group).ok().filter(|_| file.is_remote())?;
            catch_unwind(AssertUnwindSafe(|| skim::row_group(file, group, range))).ok()?
        };
        let skimmed = files::side_by_side(groups, if file.is_remote() { GROUPS_AT_ONCE } else { 1 }, skim);
        for (group, skimmed) in groups.iter().zip(skimmed) {
            (scanner.unpacked, scanner.is_skimmed) = (0, skimmed.is_some());
            table.for_each_row(group, skimmed, |row| scanner.add(&row))?;
            scanner.piece += 1;
        }
    }
    Ok(scanner.contents)
}

/// All the audio of a row group, one file after the other.
pub(super) fn unpack(file: &StampedFile, kept: &KeptFooter, group: u32) -> Result<Bytes> {
    let table = ParquetFile::open(file, kept.get())?;
    if table.footer.num_row_groups() > FEW_GROUPS {
        kept.get_or_init(|| table.footer.clone());
    }
    let group = table.footer.row_groups().get(group as usize);
    let group = group.ok_or_else(|| Error::malformed("the Parquet file has lost a row group"))?;
    files::spill(|out| {
        table.for_each_row(group, None, |row| {
            Ok(row
                .get_column_iter()
                .filter_map(|(_, field)| audio_in(field))
                .try_for_each(|file| out.write_all(file))?)
        })
    })
}

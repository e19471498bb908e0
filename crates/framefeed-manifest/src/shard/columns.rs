//! Turns the rows of Parquet or Arrow into the samples of a shard: a member for each audio, and one of JSON for all
//! the other cells.

use std::ops::Range;

use framefeed_audio::{AudioInput, BareSamples, SampleType};
use framefeed_core::urls::without_query;
use framefeed_core::{Bytes, ErrorKind, Result};
use framefeed_corpus::{HeaderFacts, key_of};
use framefeed_io::files::StampedFile;
use serde_json::{Map, Value};

use super::contents::{FoundMember, MemberContent, OWN_KEY, ShardContents};
use crate::dataset_notes::DatasetNotes;
use crate::names::{ID_NAMES, RATE_NAMES, WAVEFORM_NAMES, same_name};

/// A longer list is a signal, which would swell the index.
pub(super) const MAX_LIST: usize = 4096;
/// The member of a struct that holds its samples, as Hugging Face's library decodes audio.
pub(super) const SAMPLES: &str = "array";

/// The number that a 32-bit float prints as, so that a cell of 10.1 is not more than 10.1. It narrows to the same float.
pub(super) fn as_printed(float: f32) -> f64 {
    float.to_string().parse().ok().filter(|&wide| wide as f32 == float).unwrap_or(float.into())
}

/// Whether a list of numbers is audio. It is a `column`, or a `member` of one; `beside` are the names of the other
/// columns and members, among which its rate must be.
pub(super) fn holds_samples<'a>(
    column: &str,
    member: Option<&str>,
    mut beside: impl Iterator<Item = &'a str>,
) -> bool {
    let is_named = || WAVEFORM_NAMES.iter().any(|usual| same_name(usual, column));
    member.map_or_else(is_named, |member| member == SAMPLES) && beside.any(names_rate)
}

fn names_rate(name: &str) -> bool {
    RATE_NAMES.iter().any(|usual| same_name(usual, name))
}

/// A binary value as JSON, which is null unless it is text.
pub(super) fn binary_as_json(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).map_or(Value::Null, Value::from)
}

/// What one row has in one column.
pub(super) struct Cell<'a> {
    pub(super) column: &'a str,
    /// All of it but its audio.
    pub(super) json: Value,
    pub(super) audio: Option<CellAudio>,
}

pub(super) enum CellAudio {
    File(MemberContent),
    Samples(SampleList),
}

/// A list of samples, or a list of equally long lists. Its place is given as in a `ShardMember`.
pub(super) struct SampleList {
    pub(super) piece: Option<u32>,
    pub(super) bytes: Range<u64>,
    pub(super) sample_type: SampleType,
    /// The number of its lists.
    pub(super) lists: usize,
}

impl SampleList {
    /// The shorter axis is that of the channels, since torchaudio puts it first and soundfile last.
    fn at_rate(self, rate: u32) -> MemberContent {
        let Self { piece, bytes, sample_type, lists } = self;
        let each = (bytes.end - bytes.start) as usize / sample_type.size() / lists;
        let bare =
            BareSamples { sample_type, rate, channels: lists.min(each).max(1), is_planar: lists <= each };
        let form = bare.as_wav(Silence(bytes.end - bytes.start)).and_then(|wav| HeaderFacts::of(&wav)).ok();
        MemberContent::Samples { piece, bytes, bare, form }
    }
}

/// So many zeros. They stand in for samples of which only the number counts.
struct Silence(u64);

impl AudioInput for Silence {
    fn size(&self) -> u64 {
        self.0
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(vec![0; (range.end - range.start) as usize].into())
    }
}

/// An audio file in a cell.
pub(super) struct AudioValue<'a> {
    /// The first bytes, or all of them.
    pub(super) head: &'a [u8],
    /// The shard that has the rest.
    pub(super) file: &'a StampedFile,
    pub(super) piece: Option<u32>,
    pub(super) bytes: Range<u64>,
}

impl AudioValue<'_> {
    pub(super) fn into_audio(self) -> Result<CellAudio> {
        let form = match HeaderFacts::of(&self) {
            Err(error) if error.is_fatal() || error.kind() == ErrorKind::Io => return Err(error),
            form => form.ok(),
        };
        Ok(CellAudio::File(MemberContent::Audio {
            piece: self.piece,
            bytes: self.bytes,
            form,
            seek_table: None,
        }))
    }
}

impl AudioInput for AudioValue<'_> {
    fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        match self.head.get(range.start as usize..range.end as usize) {
            Some(bytes) => Ok(Bytes::copy_from_slice(bytes)),
            None => self.file.read_range(self.bytes.start + range.start..self.bytes.start + range.end),
        }
    }
}

fn rate_in<'a>(mut members: impl Iterator<Item = (&'a str, &'a Value)>) -> Option<u32> {
    members.find_map(|(name, value)| value.as_f64().filter(|_| names_rate(name))).map(|rate| rate as u32)
}

/// Collects the rows of one file.
pub(super) struct RowCollector {
    pub(super) contents: ShardContents,
    /// The start of the keys of rows that have none.
    stem: String,
}

impl RowCollector {
    /// `notes` are what Hugging Face's library says of the columns, if it wrote the file.
    pub(super) fn new(file: &StampedFile, notes: Option<&str>) -> Self {
        let mut contents = ShardContents::default();
        DatasetNotes { rate: contents.rate, classes: contents.classes } =
            DatasetNotes::parse(notes.unwrap_or_default().as_bytes());
        Self {
            contents,
            stem: without_query(file.path()).file_stem().unwrap_or_default().to_string_lossy().into(),
        }
    }

    pub(super) fn push(&mut self, cells: Vec<Cell<'_>>) {
        let (mut fields, mut sounds, mut label) = (Map::new(), Vec::new(), None);
        let shared_rate = rate_in(cells.iter().map(|cell| (cell.column, &cell.json)));
        for Cell { column, json, audio } in cells {
            if let Some(path) =
                json["path"].as_str().filter(|_| audio.is_some() || json.get("bytes").is_some())
            {
                label.get_or_insert_with(|| key_of(path.as_bytes(), None));
            }
            let rate = || {
                rate_in(json.as_object().into_iter().flatten().map(|(name, own)| (&**name, own)))
                    .or(shared_rate)
            };
            match audio {
                Some(CellAudio::File(content)) => sounds.push((column, content)),
                Some(CellAudio::Samples(list)) => {
                    sounds.extend(rate().map(|rate| (column, list.at_rate(rate))))
                }
                None => self.add_field(&mut fields, column, json),
            }
        }
        let id = [OWN_KEY]
            .iter()
            .chain(&ID_NAMES)
            .find_map(|usual| fields.iter().find(|(name, value)| same_name(name, usual) && !value.is_null()));
        let id = id.map(|(_, id)| id.as_str().map_or_else(|| id.to_string(), String::from).into_bytes());
        let key = id.into_iter().chain(label).find(|key| !key.is_empty());
        let key =
            key.unwrap_or_else(|| format!("{}:{}", self.stem, self.contents.num_samples()).into_bytes());
        let found = |field: &str, content, text| FoundMember {
            name: [&key, &b"."[..], field.as_bytes()].concat(),
            key_len: key.len(),
            content,
            text,
        };
        let sounds =
            sounds.into_iter().map(|(field, content)| found(&format!("{field}.audio"), content, Vec::new()));
        let members: Vec<_> = sounds
            .chain([found("json", MemberContent::Text, Value::from(fields).to_string().into())])
            .collect();
        self.contents.push_sample(&members);
    }

    fn add_field(&self, fields: &mut Map<String, Value>, column: &str, mut value: Value) {
        if let Some((names, id)) = self.contents.classes.get(column).zip(value.as_i64()) {
            fields.entry(format!("{column}_id")).or_insert(if id < 0 { Value::Null } else { value });
            value = usize::try_from(id).ok().and_then(|id| names.get(id)).cloned().into();
        }
        match value {
            // As Hugging Face converts WebDataset.
            Value::Object(inner) if column == "json" => {
                inner.into_iter().for_each(|(name, value)| _ = fields.entry(name).or_insert(value))
            }
            value => _ = fields.insert(column.into(), value),
        }
    }
}

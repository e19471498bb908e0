//! Tables with a row for each utterance: CSV, TSV, JSON and JSON Lines.

mod audio_cell;
mod delimited;
mod dialect;
mod header;
mod headerless;
mod times;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use framefeed_core::bstr::{ByteSlice, ByteVec};
use framefeed_core::value::{Spelling, Value};
use framefeed_core::{ArrayEncoding, Error, Location, Result, StoredArray, lacks};
use framefeed_corpus::{Clip, ClipSpan, key_of};
use framefeed_io::files::StampedFile;
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::audio_cell::{is_archive, names_audio, with_slice};
use self::delimited::Delimited;
use self::dialect::Cells;
use self::times::{Times, choose, in_samples, samples};
use crate::ManifestOptions;
use crate::audio_paths::{AudioPaths, PathRule};
use crate::channel::ChannelField;
use crate::dataset_notes::{DatasetNotes, TABLE_NOTES};
use crate::json::{self, Members, Text};
use crate::listing::{Listing, Record, sample_rows};
use crate::names::{AUDIO_NAMES, ID_NAMES, is_label, is_usual, same_name};
use crate::rows::Rows;

/// The field of the arrays that one of fairseq's tables has in place of audio.
const FEATURES: &str = "features";

#[derive(Serialize, Deserialize)]
pub(crate) struct TableListing {
    rows: Rows,
    /// How its rows are split into cells, or `None` for JSON.
    delimited: Option<Delimited>,
    names: Vec<String>,
    id: Option<String>,
    audio: Option<String>,
    channel: Option<ChannelField>,
    times: Times,
    /// The values in a frame, if its column of audio has features instead, as fairseq's recipes store them.
    feature_dim: Option<usize>,
    /// Only a table in memory has any, and then the file that they are from.
    notes: Option<(DatasetNotes, StampedFile)>,
}

impl TableListing {
    pub(crate) fn open(file: Rows, options: &ManifestOptions) -> Result<Self> {
        let (rows, mut delimited) = match json::is_json_file(&file.text) {
            true => (json::records(json::without_nan(file)?)?, None),
            false => Delimited::open(&options.files.io, file, &options.table)
                .map(|(rows, table)| (rows, Some(table)))?,
        };
        if let (Some(table), Some(_)) = (&mut delimited, &options.files.root) {
            table.root = None;
        }
        let names = delimited.as_ref().map_or_else(|| member_names(&rows, &options.table), Delimited::names);
        let usual_id = ID_NAMES.iter().find_map(|usual| names.iter().find(|name| same_name(name, usual)));
        let (id, times) =
            (choose("id", &options.table.id, usual_id, &names)?, Times::new(&options.table, &names)?);
        let beside = rows
            .file
            .stand_in_folder()
            .map(|_| options.files.io.stamp(rows.path().with_file_name(TABLE_NOTES)));
        let read = |file: StampedFile| file.read().map(|text| (DatasetNotes::parse(&text), file));
        let notes = beside.filter(StampedFile::is_file).map(read).transpose()?;
        let table =
            Self { rows, delimited, names, id, audio: None, channel: None, times, feature_dim: None, notes };
        let id = table.id.clone().or_else(|| table.key_column().filter(|_| options.table.id.is_none()));
        let table = Self { id, audio: table.audio_column(), ..table };
        let table = Self { feature_dim: table.feature_dim(), ..table };
        choose("channel", &options.table.channel, None, &table.names)?;
        Ok(Self { channel: ChannelField::of(&table, options.table.channel.as_deref())?, ..table })
    }

    /// The likely names of a file's columns, if it is a table without a header.
    pub(crate) fn guess_columns(file: &Rows) -> Option<Vec<String>> {
        (!json::is_json_file(&file.text)).then(|| header::guessed_columns(&file.text))?
    }

    /// The column `key`, which is WeNet's id. It must tell the rows apart, since it may also be the key of a piece of music.
    fn key_column(&self) -> Option<String> {
        let name = self.names.iter().find(|name| same_name(name, "key"))?;
        let cell = |row| Some(self.row(row).ok()?.cell(name).ok()??.bytes.into_owned());
        let cells: Vec<_> = sample_rows(self.rows.len()).filter_map(cell).collect();
        (10 * IndexSet::<_>::from_iter(&cells).len() > 9 * cells.len()).then(|| name.clone())
    }

    /// The first whose values name audio files, and among those one with a usual name; or else one with such a name.
    fn audio_column(&self) -> Option<String> {
        let rows: Vec<_> = (0..self.rows.len().min(20)).filter_map(|row| self.row(row).ok()).collect();
        let has_audio = |name: &&String| {
            let places: Vec<_> = rows.iter().filter_map(|row| row.place(name).ok()?).collect();
            2 * places.iter().filter(|place| names_audio(&place.path)).count() > places.len()
        };
        let usual =
            || AUDIO_NAMES.iter().filter_map(|usual| self.names.iter().find(|name| same_name(name, usual)));
        usual().chain(&self.names).find(has_audio).or_else(|| usual().next()).cloned()
    }

    /// The table does not tell it, but the size of a NumPy array in a ZIP file does, given its frames.
    fn feature_dim(&self) -> Option<usize> {
        const NPY_HEADER: u64 = 128;
        let dim_of = |row: usize| {
            let row = self.row(row).ok()?;
            let place = row.place(self.audio.as_ref()?).ok()??;
            let (_, bytes) = with_slice(&place.path).filter(|(file, _)| is_archive(file))?;
            let each_value =
                row.frames().ok().filter(|&frames| frames > 0)?.checked_mul(size_of::<f32>() as u64)?;
            let data = (bytes.end - bytes.start).checked_sub(NPY_HEADER)?;
            data.is_multiple_of(each_value).then_some((data / each_value) as usize).filter(|&dim| dim > 1)
        };
        let dims: Vec<_> = (0..self.rows.len().min(20)).map(dim_of).collect();
        dims.iter().copied().find(|dim| 2 * dims.iter().filter(|other| *other == dim).count() > dims.len())?
    }

    fn row(&self, row: usize) -> Result<TableRow<'_>> {
        let text = self.rows.get(row);
        let content = match &self.delimited {
            Some(table) => RowContent::Cells(table, table.cells(text)?),
            None => json::object(text).map(|(key, members)| RowContent::Object(key, members))?,
        };
        Ok(TableRow { table: self, number: row, content, edits: None })
    }
}

/// The members that any object has. Only a sample of them is parsed, but a member that changes which audio is
/// meant, or that the config names, is also looked for in the whole text.
fn member_names(rows: &Rows, options: &crate::TableOptions) -> Vec<String> {
    const TIMES: [&str; 9] =
        ["offset", "start", "end", "stop", "start_time", "end_time", "begin_time", "start_ms", "end_ms"];
    let objects = sample_rows(rows.len()).filter_map(|row| json::object(rows.get(row)).ok());
    let mut names: IndexSet<_> =
        objects.flat_map(|(_, members)| members.names().collect::<Vec<_>>()).collect();
    let asked = [&options.id, &options.start, &options.end, &options.duration, &options.channel]
        .into_iter()
        .flatten();
    let unseen: Vec<_> =
        asked.map(String::as_str).chain(TIMES).filter(|&name| !names.contains(name)).collect();
    let text = &rows.text[..];
    let found: Vec<_> =
        unseen.into_par_iter().filter(|name| text.contains_str(format!("\"{name}\":"))).collect();
    names.extend(found.into_iter().map(String::from));
    names.into_iter().collect()
}

impl Listing for TableListing {
    fn names_files_beside(&self) -> bool {
        true
    }

    /// The first row that names a file tells which of the known layouts the table has.
    fn path_rule(&self, field: &str) -> PathRule<'_> {
        let name = |row| Some(self.row(row).ok()?.place(field).ok()??.path.into_owned());
        let name = sample_rows(self.len()).find_map(name).unwrap_or_default();
        let is_bare = name.find_byteset(br"/\").is_none();
        let lacks_extension =
            name.rsplit(|byte| br"/\".contains(byte)).next().is_some_and(|last| !last.contains(&b'.'));
        let is_common_voice = same_name(field, "path") && self.names.iter().any(|own| own == "client_id");
        let is_ljspeech = self.delimited.as_ref().is_some_and(Delimited::has_bars)
            && self
                .rows
                .path()
                .file_name()
                .is_some_and(|own| own.as_encoded_bytes().starts_with(b"metadata"))
            && !names_audio(&name);
        let (folder, extension) = match () {
            () if is_bare && is_common_voice => ("clips", if lacks_extension { "mp3" } else { "" }),
            () if is_bare && is_ljspeech => ("wavs", "wav"),
            () => ("", if lacks_extension { "wav" } else { "" }),
        };
        PathRule::Beside {
            folder,
            extension,
            stated: self.delimited.as_ref().and_then(|own| own.root.as_deref()),
        }
    }

    fn may_have_arrays(&self) -> bool {
        self.feature_dim.is_some()
    }

    fn has_columns_of_times(&self) -> bool {
        true
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        Ok(Box::new(self.row(row)?))
    }

    fn takes_edits(&self) -> bool {
        true
    }

    fn edited_record<'a>(&'a self, row: usize, edits: &Members<'a>) -> Result<Box<dyn Record + 'a>> {
        Ok(Box::new(TableRow { edits: Some(Members(edits.0.clone()).into()), ..self.row(row)? }))
    }

    fn locate(&self, row: usize) -> Location {
        self.rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        let beside =
            self.delimited.iter().flat_map(|table| &table.beside).chain(self.notes.iter().map(|own| &own.1));
        beside.chain([&self.rows.file]).cloned().collect()
    }

    fn rate(&self) -> Option<u32> {
        self.notes.as_ref()?.0.rate
    }

    fn class_names(&self, field: &str) -> Option<&[String]> {
        let classes = &self.notes.as_ref()?.0.classes;
        classes.iter().find(|(own, _)| same_name(own, field)).map(|(_, names)| &names[..])
    }

    fn warnings(&self) -> Vec<Error> {
        self.times.warning.iter().map(|warning| warning.clone().in_file(self.rows.path())).collect()
    }

    fn rows(&self) -> Option<&Rows> {
        Some(&self.rows)
    }

    fn conclusions(&self) -> Vec<(String, String)> {
        let Self { id, audio, channel, times, feature_dim, .. } = self;
        let (cells, paths) =
            (self.delimited.as_ref().map(Delimited::form), audio.as_ref().map(|own| self.path_rule(own)));
        vec![(self.rows.subject(), format!("{:?}", (cells, paths, id, audio, channel, times, feature_dim)))]
    }

    fn audio_field(&self) -> Option<&str> {
        self.audio.as_deref()
    }

    fn fields_of_names(&self) -> Vec<&str> {
        // Without a usual name among them, the names may be a row.
        let first =
            self.names.first().filter(|_| self.names.iter().any(|name| is_usual(name) || is_label(name)));
        IndexSet::<_>::from_iter(self.id.iter().chain(first)).into_iter().map(String::as_str).collect()
    }

    fn guessed_columns(&self) -> Option<Vec<String>> {
        self.delimited.as_ref().filter(|table| table.is_guessed).map(|table| table.names.clone())
    }
}

enum RowContent<'a> {
    Cells(&'a Delimited, Cells<'a>),
    /// A JSON object, with its key if it is itself a member of an object.
    Object(Option<Text<'a>>, Members<'a>),
}

struct TableRow<'a> {
    table: &'a TableListing,
    number: usize,
    content: RowContent<'a>,
    /// The cells that `prepare` has replaced.
    edits: Option<Box<Members<'a>>>,
}

/// What a cell says of audio.
struct AudioPlace<'a> {
    path: Cow<'a, [u8]>,
    span: ClipSpan,
}

impl TableRow<'_> {
    fn cell(&self, name: &str) -> Result<Option<Value<'_>>> {
        if let Some(edits) =
            self.edits.as_ref().filter(|all| all.0.iter().any(|(own, _)| same_name(&own.0, name)))
        {
            return edits.find(|own| same_name(own, name)).map(json::value).transpose();
        }
        match &self.content {
            RowContent::Cells(table, cells) => table.value(cells, self.number, name),
            RowContent::Object(_, members) => members
                .get(name)
                .or_else(|| members.find(|own| same_name(own, name)))
                .map(json::value)
                .transpose(),
        }
    }

    fn frames(&self) -> Result<u64> {
        samples(&self.cell("n_frames")?.ok_or_else(|| lacks("n_frames"))?)
    }

    /// The path with this row's cell in place of each `{column}`.
    fn with_cells(&self, path: &Path) -> Result<PathBuf> {
        let mut path = Vec::from_path_lossy(path).into_owned();
        for name in &self.table.names {
            let braced = format!("{{{name}}}");
            if path.contains_str(&braced) {
                path = path.replace(braced, self.cell(name)?.ok_or_else(|| lacks(name))?.text()?);
            }
        }
        Ok(path.into_path_buf_lossy())
    }

    /// A path, or an object with one, as SpeechBrain and Hugging Face write it.
    fn place(&self, name: &str) -> Result<Option<AudioPlace<'_>>> {
        let Some(value) = self.cell(name)?.filter(|value| !value.is_blank()) else { return Ok(None) };
        if value.spelling == Spelling::String || !json::is_json(&value.bytes) {
            let is_trimmed = value.bytes.trim_ascii().len() == value.bytes.len();
            let path = if is_trimmed { value.bytes } else { value.bytes.trim_ascii().to_vec().into() };
            return Ok(Some(AudioPlace { path, span: ClipSpan::Whole }));
        }
        let members: Members<'_> = json::parse(&value.bytes)?;
        let Some(path) = members.value("file")?.or(members.value("path")?) else { return Ok(None) };
        let sample = |name| members.value(name)?.as_ref().map(samples).transpose();
        let seconds = |name| members.value(name)?.map_or(Ok(None), |own| own.number_if_given());
        let span = match (sample("start")?, sample("stop")?) {
            (None, None) => match (seconds("offset")?, seconds("duration")?) {
                (Some(offset), Some(duration)) => ClipSpan::Rounded(offset, duration),
                (Some(offset), None) => ClipSpan::Between(offset, None),
                (None, _) => ClipSpan::Whole,
            },
            (first, stop) => in_samples(first.unwrap_or(0), stop),
        };
        Ok(Some(AudioPlace { path: path.bytes.into_owned().into(), span }))
    }

    /// The key that all of its file would have, if the row is a stretch of that.
    fn key_of_cut_file(&self) -> Result<Option<Vec<u8>>> {
        let place = self.table.audio.as_ref().map(|audio| self.place(audio)).transpose()?.flatten();
        Ok(place.and_then(|AudioPlace { path, span }| match with_slice(&path) {
            Some((file, _)) => (!is_archive(file)).then(|| key_of(file, None)),
            None => (span != ClipSpan::Whole || self.table.times.cut_files()).then(|| key_of(&path, None)),
        }))
    }
}

impl Record for TableRow<'_> {
    fn key(&self) -> Result<Cow<'_, [u8]>> {
        let table = self.table;
        let filled = |name: Option<&String>| {
            Ok::<_, Error>(
                name.map(|name| self.cell(name)).transpose()?.flatten().filter(|value| !value.is_blank()),
            )
        };
        if let Some(id) = filled(table.id.as_ref())? {
            return Ok(id.bytes);
        }
        if let RowContent::Object(Some(key), _) = &self.content {
            return Ok(key.0.as_bytes().into());
        }
        let Some(audio) = &table.audio else {
            return filled(table.names.first())?
                .map(|first| first.bytes)
                .ok_or_else(|| Error::malformed("the row has no id"));
        };
        let place =
            self.place(audio)?.ok_or_else(|| Error::malformed(format!("the row has no `{audio}`")))?;
        let own_start = if let ClipSpan::Samples(first, _) = place.span { Some(first as f64) } else { None };
        Ok(key_of(&place.path, own_start.or_else(|| table.times.start(self))).into())
    }

    fn recording(&self) -> Result<Cow<'_, [u8]>> {
        self.key_of_cut_file()?.map_or_else(|| self.key(), |key| Ok(key.into()))
    }

    fn is_known_by_file(&self) -> bool {
        matches!(self.key_of_cut_file(), Ok(Some(_)))
    }

    fn value(&self, field: &str) -> Result<Option<Value<'_>>> {
        self.cell(field)
    }

    fn is_json(&self, _: &str) -> bool {
        self.table.delimited.is_none()
    }

    fn clip(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let Some(AudioPlace { path, span }) = self.place(field)? else { return Ok(None) };
        let (path, bytes, span) = match with_slice(&path) {
            Some((archive, bytes)) if is_archive(archive) => (archive, Some(bytes), span),
            Some((file, samples)) => (file, None, in_samples(samples.start, Some(samples.end))),
            None => (&*path, None, span),
        };
        if path.ends_with(b".npy") {
            let error = Error::config("a column of .npy files is not supported");
            return Err(error.note("a stream with format = \"npy\" reads them by key"));
        }
        let mut clip = Clip::new(match self.table.delimited.as_ref().and_then(|table| table.root.as_ref()) {
            Some(root) if !path.starts_with(b"/") => paths.resolve(&[root, &b"/"[..], path].concat()),
            _ => paths.resolve(path),
        });
        if paths.names_columns {
            clip.path = self.with_cells(&clip.path)?;
        }
        (clip.bytes, clip.span) = (bytes, span);
        self.table.channel.iter().try_for_each(|channel| channel.apply(self, &mut clip))?;
        self.table.times.apply(self, &mut clip).map(|()| Some(clip))
    }

    fn array(&self, field: &str, paths: &AudioPaths) -> Result<Option<StoredArray<Clip>>> {
        let (FEATURES, Some(column), Some(dim)) = (field, &self.table.audio, self.table.feature_dim) else {
            return Ok(None);
        };
        let shape = vec![self.frames()? as usize, dim];
        Ok(self.clip(column, paths)?.map(|file| StoredArray {
            file,
            encoding: ArrayEncoding::Npy,
            composite: None,
            shape,
            time: None,
        }))
    }

    fn array_fields(&self) -> Vec<String> {
        self.table.feature_dim.iter().map(|_| FEATURES.into()).collect()
    }

    fn fields(&self) -> Vec<String> {
        [self.table.names.clone(), self.array_fields()].concat()
    }
}

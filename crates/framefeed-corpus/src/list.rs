//! What a corpus format provides: lists of examples, any of which can be had at any time.

use std::borrow::Cow;
use std::ops::Range;

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Example, Field, Location, Place, Result, Supervision, TextFile};
use framefeed_io::Io;
use framefeed_io::files::{PathRules, StampedFile};
use serde::Serialize;

use crate::audio::Clip;
use crate::description::Description;

/// The field in which a list tells the names of an example's splits, one a line. No file can have this name.
pub const SPLITS: &str = "\0splits";
/// The field in which a list tells the seconds that it declares for an example.
pub const DURATION: &str = "\0duration";
/// The field in which a list tells the key of the recording that a row is a stretch of.
pub const RECORDING: &str = "\0recording";
/// The field in which a list tells the id of that recording, unless the recording is known only by its file.
pub const RECORDING_ID: &str = "\0recording id";
/// The field that comes with supervisions whose speakers' names hold only within one recording. It has its key.
pub const SPEAKER_SCOPE: &str = "\0speaker scope";
/// The name under which a list is asked for supervisions, and tells why an example's cannot be read.
pub const SUPERVISIONS: &str = "\0supervisions";

/// All the fields of one row, be they in its example or not.
pub trait RowFields {
    /// `None` if the row has no such field.
    fn get(&self, field: &str) -> Result<Option<Value<'_>>>;
}

/// A row that has no more than its example.
impl RowFields for () {
    fn get(&self, _: &str) -> Result<Option<Value<'_>>> {
        Ok(None)
    }
}

/// What is shown a row's [example](ExampleList::example) and its other fields.
pub type RowVisitor<'a> = dyn FnMut(&Result<Option<Example<'_, Clip>>>, &dyn RowFields) + 'a;

/// One file or folder of a corpus. Its examples have the fields that were asked for when it was opened.
pub trait ExampleList: Send + Sync {
    /// The number of rows.
    fn num_rows(&self) -> usize;

    /// Parses a row. `None` means that the list itself asks that it be passed over.
    ///
    /// An error of the kind `Config`, here or in a field, tells of something that is not supported, and ends the
    /// opening. Any other costs only this example.
    fn example(&self, row: usize) -> Result<Option<Example<'_, Clip>>>;

    /// All the fields and the supervisions of a row, asked for or not. `None` if its [`example`](Self::example) has all.
    fn describe(&self, _row: usize) -> Option<Result<Description>> {
        None
    }

    /// Parses a row and calls `visit` once. A selection so reads its fields where they lie, and copies none.
    fn visit(&self, row: usize, visit: &mut RowVisitor<'_>) {
        visit(&self.example(row), &());
    }

    /// The audio of a row that the list passes over, so that no window has that time.
    fn passed_over(&self, _row: usize) -> Option<Example<'_, Clip>> {
        None
    }

    /// The name under which the report counts a row that it passes over.
    fn own_filter(&self, _row: usize) -> &'static str {
        "the corpus"
    }

    /// Whether a recording without supervisions is known to be silent, and not just untranscribed.
    fn tells_silence(&self) -> bool {
        false
    }

    /// Where a row stands, for messages.
    fn locate(&self, row: usize) -> Location;

    /// What its examples depend on.
    fn identity(&self) -> ListIdentity;

    /// Those files of its [identity](Self::identity), or of another list's, that some rows depend on.
    fn files_of(&self, _rows: &[usize]) -> Vec<StampedFile> {
        self.identity().files
    }

    /// What the user should hear of, once every row has been parsed.
    fn warnings(&self) -> Vec<Error> {
        Vec::new()
    }

    /// Whether some of its audio lies in pieces that must be unpacked whole.
    fn has_pieces(&self) -> bool {
        false
    }

    /// Whether reading its examples in runs gains nothing, if its format tells. Otherwise its first rows do.
    fn is_scattered(&self) -> Option<bool> {
        None
    }

    /// Whether it is a shard, which the parts of a job do not divide.
    fn is_shard(&self) -> bool {
        false
    }

    /// Its rows in a part of a job, if the corpus has been divided by bytes.
    fn own_rows(&self) -> Option<OwnRows> {
        None
    }

    /// What has been concluded from a sample of its rows, by subject. Another sample may lead to something else.
    fn conclusions(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// The rows of a list that one part of a job has.
#[derive(Clone, Debug)]
pub struct OwnRows {
    /// The rows.
    pub rows: Range<usize>,
    /// Whether the scan passes over all the others.
    pub are_alone: bool,
}

/// The rows of a list that the scan goes through.
pub(crate) fn scanned_rows(list: &dyn ExampleList) -> Range<usize> {
    list.own_rows().filter(|own| own.are_alone).map_or(0..list.num_rows(), |own| own.rows)
}

/// The error of a part that cannot be scanned alone. It then scans the whole corpus.
pub fn needs_whole(cause: &str) -> Error {
    Error::config(format!("{cause} needs the whole corpus"))
}

/// All that a list's examples depend on. The index cache serves a scan only while this stays the same.
#[derive(Default, Serialize)]
pub struct ListIdentity {
    /// The files and folders that the rows come from.
    pub files: Vec<StampedFile>,
    /// Where the paths in those rows start.
    pub rules: Vec<PathRules>,
    /// Every other option, in any form that has no path.
    pub settings: String,
}

/// The value of a field that has a file of its own.
pub fn read_text_file(io: &Io, file: &TextFile) -> Result<Value<'static>> {
    (file.parse)(&io.read_text(&file.path)?)
}

/// The value of one of an example's fields, wherever it is.
pub(crate) fn value_of<'a>(
    io: &Io,
    example: &'a Example<'_, Clip>,
    field: &str,
) -> Result<Cow<'a, Value<'static>>> {
    match example.field(field)? {
        Field::Value(value) => Ok(Cow::Borrowed(value)),
        Field::File(file) => read_text_file(io, file).map(Cow::Owned),
        Field::Array(_) => Err(Error::config(format!("`{field}` is a stored array, and no text"))),
        Field::Fault(fault) => Err(fault.clone()),
    }
}

/// An example's supervisions, unless they cannot be read.
pub(crate) fn supervisions<'a>(example: &'a Example<'_, Clip>) -> Result<&'a [Supervision]> {
    match example.fields.iter().find(|(name, _)| *name == SUPERVISIONS) {
        Some((_, Field::Fault(fault))) => Err(fault.clone()),
        _ => Ok(&example.supervisions),
    }
}

/// The key of the recording within which the names of an example's speakers hold, unless they hold in its corpus.
pub(crate) fn speaker_scope<'a>(example: &'a Example<'_, Clip>) -> Option<&'a [u8]> {
    example.fields.iter().find_map(|(name, field)| match field {
        Field::Value(recording) if *name == SPEAKER_SCOPE => Some(&*recording.bytes),
        _ => None,
    })
}

/// The duration by the list, for an example none of whose streams has one. `purpose` tells what needs it.
pub(crate) fn declared_seconds(io: &Io, example: &Example<'_, Clip>, purpose: &str) -> Result<f64> {
    match value_of(io, example, DURATION) {
        Err(error) if error.kind() == ErrorKind::MissingKey => {
            Err(Error::config(format!("{purpose} need a duration"))
                .note("a stream of audio has one, and one of features with a `frame_period`"))
        }
        seconds => seconds?.number(),
    }
}

/// Adds to an error where its row stands.
pub(crate) fn listed_at(error: Error, at: Location) -> Error {
    match error.location() {
        _ if at.path.as_os_str().is_empty() => error,
        Some(own) if own.path != at.path => error.note(format_args!("listed in {at}")),
        _ => error.at(at),
    }
}

/// The key of a row whose own key cannot be read.
pub(crate) fn stand_in_key(at: &Location) -> Vec<u8> {
    let line = match at.place {
        Place::Line(place) | Place::Offset(place) => format!(":{place}"),
        _ => String::new(),
    };
    [at.path.file_name().unwrap_or_default().as_encoded_bytes(), line.as_bytes()].concat()
}

/// Up to 16 of a corpus's files, from all over it, which stand for all.
pub fn sample_of<T>(files: &[T]) -> impl Iterator<Item = &T> {
    files.iter().step_by(files.len() / 16 + 1)
}

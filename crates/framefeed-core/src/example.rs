//! The example: one small value that describes an utterance without holding its audio.

use std::path::PathBuf;

use smallvec::SmallVec;

use crate::value::Value;
use crate::{Error, ErrorKind, Result};

/// What every corpus format yields: a key, tracks of audio, and named fields.
///
/// `R` tells where a track's audio is, so this crate need know nothing of files.
#[derive(Clone)]
pub struct Example<'a, R> {
    /// The name by which it is selected, joined and reported.
    pub key: Vec<u8>,
    /// Its audio. Tracks of one field are added up.
    pub tracks: SmallVec<[Track<'a, R>; 1]>,
    /// All else that is known of it, by name.
    pub fields: SmallVec<[(&'a str, Field); 2]>,
}

/// A stretch of a recording, placed in an example.
#[derive(Clone)]
pub struct Track<'a, R> {
    /// The field that it belongs to, such as `audio`, or `clean` beside `noisy`.
    pub field: &'a str,
    /// The stretch of the recording.
    pub clip: R,
}

/// A field that is not audio.
#[derive(Clone)]
pub enum Field {
    /// Text, which may spell numbers.
    Value(Value<'static>),
    /// Text in a file of its own, which is read only when it is needed.
    File(TextFile),
    /// Why the field cannot be read. It costs the example only if a stream needs that field.
    Fault(Error),
}

/// A file that holds the value of one field of one example.
#[derive(Clone)]
pub struct TextFile {
    /// The file.
    pub path: PathBuf,
    /// What its text says.
    pub parse: fn(&[u8]) -> Result<Value<'static>>,
}

impl<'a, R> Example<'a, R> {
    /// An example with nothing but a key.
    pub fn new(key: impl Into<Vec<u8>>) -> Self {
        Self { key: key.into(), tracks: SmallVec::new(), fields: SmallVec::new() }
    }

    /// The field called `name`. It is an error if there is none, or if it could not be parsed.
    pub fn field(&self, name: &str) -> Result<&Field> {
        match self.fields.iter().find(|(own, _)| *own == name) {
            Some((_, Field::Fault(fault))) => Err(fault.clone()),
            Some((_, field)) => Ok(field),
            None => Err(lacks(name)),
        }
    }

    /// The tracks of a field. It is an error if there are none.
    pub fn tracks_of(&self, field: &str) -> Result<SmallVec<[&Track<'a, R>; 1]>> {
        let tracks: SmallVec<_> = self.tracks.iter().filter(|track| track.field == field).collect();
        if tracks.is_empty() {
            Err(self.field(field).err().unwrap_or_else(|| lacks(field)))
        } else {
            Ok(tracks)
        }
    }

    /// The files that its fields are in.
    pub fn text_files(&self) -> impl Iterator<Item = &TextFile> {
        self.fields
            .iter()
            .filter_map(|(_, field)| if let Field::File(file) = field { Some(file) } else { None })
    }
}

/// The error for an example without this field.
pub fn lacks(field: &str) -> Error {
    Error::new(ErrorKind::MissingKey, format!("the utterance has no `{field}`"))
}

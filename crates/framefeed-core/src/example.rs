//! The example: one small value that describes an utterance without holding its audio.

use std::ops::Range;
use std::path::PathBuf;

use smallvec::SmallVec;

use crate::error::{Error, ErrorKind, Result};
use crate::stored_array::StoredArray;
use crate::supervision::Supervision;
use crate::value::Value;

/// What every corpus format yields: a key, tracks of audio, supervisions and named fields.
///
/// `R` tells where a track's audio is, so this crate need know nothing of files. Nothing is read to crop or join
/// examples, and each of those gives another example.
///
/// ```
/// # use framefeed_core::{Example, Supervision, Track};
/// let mut call = Example::new("call");
/// call.tracks.push(Track::new("audio", "call.wav"));
/// call.supervisions.push(Supervision::new(31.0, 33.0).with("speaker", "ann"));
///
/// let window = call.cropped(30.0, 10.0);
/// assert_eq!((window.tracks[0].start, window.supervisions[0].start), (30.0, 1.0));
/// ```
#[derive(Clone)]
pub struct Example<'a, R> {
    /// The name by which it is selected, joined and reported.
    pub key: Vec<u8>,
    /// Its audio. Tracks of one field are added up.
    pub tracks: SmallVec<[Track<'a, R>; 1]>,
    /// Who speaks when, and what they say, in its own seconds. They are not clipped to it until it is rendered.
    /// An infinite end stands for the example's.
    pub supervisions: Vec<Supervision>,
    /// The stretches of it that count, if not all of it does.
    pub regions: Option<Vec<Range<f64>>>,
    /// Where it lies in its recording, if it is a window of one.
    pub window: Option<Box<WindowPlace>>,
    /// All else that is known of it, by name.
    pub fields: SmallVec<[(&'a str, Field<R>); 2]>,
}

/// Where a window lies in its recording.
#[derive(Clone)]
pub struct WindowPlace {
    /// The second of the recording at which it starts.
    pub start: f64,
    /// The second of the window from which on its supervisions count as cut by its end. No text may hold those.
    pub cut_from: Option<f64>,
    /// The last supervisions before it, in order.
    pub before: Vec<Supervision>,
}

/// A stretch of a recording, placed in an example.
#[derive(Clone)]
pub struct Track<'a, R> {
    /// The field that it belongs to, such as `audio`, or `clean` beside `noisy`.
    pub field: &'a str,
    /// The audio, as its corpus describes it.
    pub clip: R,
    /// The second of the clip at which the track starts.
    pub start: f64,
    /// The most seconds that it lasts. It ends with its clip at the latest.
    pub seconds: f64,
    /// The second of the example at which it starts.
    pub offset: f64,
    /// The factor on its samples.
    pub gain: f32,
}

impl<'a, R> Track<'a, R> {
    /// All of a clip, as it is, from the example's start.
    pub fn new(field: &'a str, clip: R) -> Self {
        Self { field, clip, start: 0.0, seconds: f64::INFINITY, offset: 0.0, gain: 1.0 }
    }

    /// Whether it is still as [`new`](Self::new) made it.
    pub fn is_whole_clip(&self) -> bool {
        (self.start, self.seconds, self.offset, self.gain) == (0.0, f64::INFINITY, 0.0, 1.0)
    }
}

/// A field that is not audio.
#[derive(Clone)]
pub enum Field<R> {
    /// Text, which may spell numbers.
    Value(Value<'static>),
    /// Text in a file of its own, which is read only when it is needed.
    File(TextFile),
    /// Numbers in a file, such as features.
    Array(Box<StoredArray<R>>),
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
        let (tracks, supervisions, fields) = Default::default();
        Self { key: key.into(), tracks, supervisions, regions: None, window: None, fields }
    }

    /// The supervisions that its text is made of: all but those that a window's end has cut.
    pub fn whole_supervisions(&self) -> impl Iterator<Item = &Supervision> {
        let end = self.window.as_ref().and_then(|window| window.cut_from).unwrap_or(f64::INFINITY);
        self.supervisions.iter().filter(move |own| own.start < end)
    }

    /// Up to `seconds` of it from `start` on. Its fields stay whole.
    pub fn cropped(mut self, start: f64, seconds: f64) -> Self {
        self.tracks.retain_mut(|track| {
            let cut = (start - track.offset).max(0.0);
            (track.start, track.offset) = (track.start + cut, (track.offset - start).max(0.0));
            track.seconds = (track.seconds - cut).min(seconds - track.offset);
            track.seconds > 0.0
        });
        let heard = self.supervisions.into_iter().filter(|own| own.is_heard_in(start..start + seconds));
        self.supervisions = heard.map(|own| own.shifted(-start)).collect();
        self.regions.iter_mut().flatten().for_each(|own| *own = own.start - start..own.end - start);
        self
    }

    /// It with all that `other` has, which starts `offset` seconds into it. Its own key and fields go first.
    pub fn joined(mut self, other: Self, offset: f64) -> Self {
        self.tracks
            .extend(other.tracks.into_iter().map(|track| Track { offset: track.offset + offset, ..track }));
        self.supervisions.extend(other.supervisions.into_iter().map(|own| own.shifted(offset)));
        self.fields.extend(other.fields);
        self
    }

    /// The field called `name`. It is an error if there is none, or if it could not be parsed.
    pub fn field(&self, name: &str) -> Result<&Field<R>> {
        match self.fields.iter().find(|(own, _)| *own == name) {
            Some((_, Field::Fault(fault))) => Err(fault.clone()),
            Some((_, field)) => Ok(field),
            None => Err(lacks(name)),
        }
    }

    /// The array in a field. It is an error if there is none.
    pub fn array(&self, field: &str) -> Result<&StoredArray<R>> {
        match self.field(field)? {
            Field::Array(array) => Ok(array),
            _ => Err(Error::new(ErrorKind::WrongKind, format!("`{field}` is no stored array"))),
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

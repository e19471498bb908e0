//! Turns a field of an example into a stream's length, and into its samples.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{
    Bytes, ClassSamples, DenseSamples, Error, ErrorKind, Example, Indexed, Rate, RawSamples, Result,
    StreamInfo, limits,
};
use framefeed_io::Io;
use framefeed_text::{Tokenizer, TokenizerKind, TokenizerOptions, Unit};
use serde::{Deserialize, Serialize};

use super::field_source::{FieldSource, Joining};
use super::part::CorpusPart;
use super::whisper_labels::WhisperLabels;
use crate::arrays::ArrayReader;
use crate::audio::{Clip, ClipReader};
use crate::draw::Draw;
use crate::list::supervisions;

/// What a stream makes of a field.
pub enum FieldReading {
    /// Waveforms.
    Audio(Arc<ClipReader>),
    /// Stored arrays, such as features.
    Array(Arc<ArrayReader>),
    /// The text as it stands.
    Strings,
    /// Class ids. Without a state list, labels must be whole numbers.
    Tokens(Box<TokenizerOptions>),
    /// One sample of so many numbers.
    Numbers(usize),
    /// The example's supervisions, as spans.
    Supervisions,
    /// Whisper's labels, of the field's text in each supervision.
    WhisperLabels(Arc<WhisperLabels>),
    /// The ids that Whisper's decoder is fed for those labels.
    WhisperInputs(Arc<WhisperLabels>),
    /// Nothing, since every corpus [joins](crate::StreamOrigin::Joined) the stream from other files.
    Joined,
}

/// A stream of [`Corpora`](crate::Corpora).
pub struct FieldStream {
    /// Its name.
    pub name: String,
    /// What it makes of its field.
    pub reading: FieldReading,
    /// Whether the index must have its true lengths. Opening then reads every audio file's header, or
    /// tokenises every text.
    pub exact_lengths: bool,
    /// Its samples in a second, if it is stored in files that do not tell.
    pub rate: Option<Rate>,
    /// Whether its field tells what is said. The texts of several supervisions then follow each other even if they
    /// are the same.
    pub is_transcript: bool,
    /// What stands between the texts of two supervisions where the speaker changes. Default: a space.
    pub separator: Option<String>,
    /// Whether it is of another stretch of time than its example, so that no composition cuts or joins it.
    pub has_own_time: bool,
}

impl FieldStream {
    /// A stream that costs as little as it can at open.
    pub fn new(name: impl Into<String>, reading: FieldReading) -> Self {
        Self {
            name: name.into(),
            reading,
            exact_lengths: false,
            rate: None,
            is_transcript: false,
            separator: None,
            has_own_time: false,
        }
    }

    /// Whether its examples must have their supervisions even if they have its field.
    pub fn needs_supervisions(&self) -> bool {
        self.separator.is_some()
            || matches!(self.reading, FieldReading::Supervisions)
            || self.whisper().is_some()
    }

    /// Whether it tells what is said, so that a window must keep its supervisions whole.
    pub fn reads_text(&self) -> bool {
        match self.reading {
            FieldReading::Strings | FieldReading::Tokens(_) => self.joining() == Joining::Transcript,
            _ => self.whisper().is_some(),
        }
    }

    fn whisper(&self) -> Option<&WhisperLabels> {
        match &self.reading {
            FieldReading::WhisperLabels(labels) | FieldReading::WhisperInputs(labels) => Some(labels),
            _ => None,
        }
    }

    pub(super) fn joining(&self) -> Joining {
        match &self.reading {
            FieldReading::Numbers(_) => Joining::Single,
            FieldReading::Tokens(own) if own.kind == TokenizerKind::Listed(Unit::Label) => Joining::Single,
            _ if self.is_transcript => Joining::Transcript,
            _ => Joining::Names,
        }
    }
}

/// What only all the examples together tell of a stream.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Census {
    last_id: u32,
    most_tracks: usize,
    has_declared: bool,
    /// Whether a file that an example names has been looked at.
    pub(super) has_read_files: bool,
}

impl Census {
    pub(super) fn merge(&mut self, other: Self) {
        self.last_id = self.last_id.max(other.last_id);
        self.most_tracks = self.most_tracks.max(other.most_tracks);
        self.has_declared |= other.has_declared;
        self.has_read_files |= other.has_read_files;
    }
}

/// A [`FieldStream`] with its tokenizer loaded.
pub(super) struct Column {
    pub(super) io: Io,
    pub(super) stream: FieldStream,
    tokenizer: Option<Arc<Tokenizer>>,
}

impl Column {
    pub(super) fn new(stream: FieldStream, io: &Io) -> Result<Self> {
        let column = Self { stream, tokenizer: None, io: io.clone() };
        let FieldReading::Tokens(options) = &column.stream.reading else { return Ok(column) };
        let tokenizer = Tokenizer::open(options).map_err(|error| column.named(error))?;
        Ok(Self { tokenizer: Some(Arc::new(tokenizer)), ..column })
    }

    pub(super) fn named(&self, error: Error) -> Error {
        error.context(format_args!("stream `{}`", self.stream.name))
    }

    pub(super) fn clip_reader(&self) -> Option<&Arc<ClipReader>> {
        if let FieldReading::Audio(reader) = &self.stream.reading { Some(reader) } else { None }
    }

    pub(super) fn array_reader(&self) -> Option<&Arc<ArrayReader>> {
        if let FieldReading::Array(reader) = &self.stream.reading { Some(reader) } else { None }
    }

    fn source<'a, 'e>(&'a self, example: &'a Example<'e, Clip>, field: &'a str) -> FieldSource<'a, 'e> {
        FieldSource { io: &self.io, example, field }
    }

    fn value<'a>(
        &'a self,
        example: &'a Example<'_, Clip>,
        field: &'a str,
    ) -> Result<Cow<'a, Value<'static>>> {
        self.source(example, field).value(self.stream.joining(), self.stream.separator.as_deref())
    }

    fn with_text<T>(
        &self,
        example: &Example<'_, Clip>,
        field: &str,
        work: impl FnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        work(self.value(example, field)?.text()?)
    }

    /// Whether its text is tokenised only when it is read.
    fn is_lazy(&self) -> bool {
        !self.stream.exact_lengths && self.tokenizer.as_ref().is_some_and(|tokenizer| tokenizer.is_subword())
    }

    /// Whether the scan reads the header of a clip's own file for its length.
    pub(super) fn reads_header(&self, clip: &Clip) -> bool {
        let is_needed = |reader: &Arc<ClipReader>| {
            self.stream.exact_lengths
                || reader.indexed_level().is_some()
                || reader.declared_length(clip).is_none()
        };
        clip.member.is_none() && self.clip_reader().is_some_and(is_needed)
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        let tokenizer = self.stream.whisper().map(|own| own.tokens.tokenizer()).or(self.tokenizer.as_deref());
        tokenizer.map_or_else(Vec::new, |tokenizer| tokenizer.files().to_vec())
    }

    /// All that a scan's result depends on, but for files.
    pub(super) fn identity(&self) -> String {
        let FieldStream { name, reading, exact_lengths, rate, is_transcript, separator, has_own_time } =
            &self.stream;
        let reading = match reading {
            FieldReading::Audio(reader) => format!("{reader:?}"),
            FieldReading::Array(reader) => format!("{reader:?}"),
            FieldReading::Tokens(options) => format!("{:?}", options.clone().base("")),
            FieldReading::Numbers(dim) => format!("{dim} numbers"),
            FieldReading::Strings => "strings".into(),
            FieldReading::Supervisions => "supervisions".into(),
            FieldReading::WhisperLabels(labels) | FieldReading::WhisperInputs(labels) => labels.identity(),
            FieldReading::Joined => "joined".into(),
        };
        format!("{name} {reading} {exact_lengths} {rate:?} {is_transcript} {separator:?} {has_own_time}")
    }

    /// Finds the largest id, if nothing else tells the number of classes, and the most tracks. It sees the examples
    /// that are not selected too, so that every selection from a corpus gets the same numbers.
    pub(super) fn count(&self, example: &Example<'_, Clip>, field: &str, census: &mut Census) {
        if self.clip_reader().is_some_and(|reader| reader.separate_tracks().is_some()) {
            let tracks = example.tracks.iter().filter(|track| track.field == field);
            census.most_tracks =
                tracks.map(|track| track.clip.num_tracks()).fold(census.most_tracks, usize::max);
        }
        if let Some(ids) = self.tokenizer.as_ref().filter(|ids| ids.classes().is_none()) {
            _ = self.with_text(example, field, |text| {
                ids.encode(text).map(|ids| census.last_id = ids.into_iter().fold(census.last_id, u32::max))
            });
        }
    }

    /// Takes in what the scan has found.
    pub(super) fn settle(&self, census: &Census) {
        self.clip_reader().inspect(|reader| reader.expect_tracks(census.most_tracks));
    }

    /// The length that the index is to have.
    pub(super) fn measure(
        &self,
        example: &Example<'_, Clip>,
        field: &str,
        census: &mut Census,
    ) -> Result<u32> {
        match &self.stream.reading {
            FieldReading::Audio(reader) => reader.length_of_tracks(
                &example.tracks_of(field)?,
                self.stream.exact_lengths,
                |clip, is_declared| {
                    census.has_read_files |= !is_declared && clip.files().any(|own| own.member.is_none());
                    census.has_declared |= is_declared;
                },
            ),
            FieldReading::Array(reader) => reader.length(example.array(field)?),
            FieldReading::Supervisions => {
                supervisions(example).and_then(|own| limits::sequence_length(own.len() as u64))
            }
            FieldReading::WhisperLabels(labels) if self.stream.exact_lengths => labels
                .check(self.source(example, field))
                .and_then(|()| labels.tokens_in(self.source(example, field))),
            FieldReading::WhisperLabels(labels) | FieldReading::WhisperInputs(labels) => {
                labels.check(self.source(example, field)).map(|()| 0)
            }
            FieldReading::Strings => {
                self.with_text(example, field, |text| limits::sequence_length(text.len() as u64))
            }
            _ if self.is_lazy() => self.with_text(example, field, |_| Ok(0)),
            _ if let Some(tokenizer) = &self.tokenizer => self.with_text(example, field, |text| {
                limits::sequence_length(tokenizer.encode(text)?.len() as u64)
            }),
            _ => Ok(self.open(example, field, Draw::default())?.len()),
        }
    }

    /// Whether its samples depend on the [`Draw`].
    pub(super) fn is_drawn(&self) -> bool {
        self.stream.whisper().is_some_and(WhisperLabels::are_drawn)
    }

    /// See [`FieldStream::reads_text`].
    pub(super) fn reads_text(&self) -> bool {
        self.stream.reads_text()
    }

    /// Whether it tells the times of what is said, so that a window's audio may go on past its last whole supervision.
    pub(super) fn gives_times(&self, draw: Draw) -> bool {
        self.stream.whisper().is_some_and(|labels| labels.have_times(draw))
    }

    /// Whether it needs the text before a window.
    pub(super) fn has_prompts(&self) -> bool {
        self.stream.whisper().is_some_and(WhisperLabels::has_prompts)
    }

    /// Whether it must be told how long the example lasts, which only the other streams know.
    pub(super) fn needs_seconds(&self) -> bool {
        self.stream.whisper().is_some()
    }

    /// As [`open`](Self::open), for an example that lasts `seconds` before any change of speed.
    pub(super) fn open_lasting(
        &self,
        example: &Example<'_, Clip>,
        field: &str,
        draw: Draw,
        seconds: f64,
    ) -> Result<RawSamples> {
        let ids = match &self.stream.reading {
            FieldReading::WhisperLabels(own) => own.labels(self.source(example, field), draw, seconds),
            FieldReading::WhisperInputs(own) => own.inputs(self.source(example, field), draw, seconds),
            _ => return self.open(example, field, draw),
        };
        ids.map(|ids| RawSamples::Ready(ids.into())).map_err(|error| self.named(error).skippable())
    }

    pub(super) fn open(&self, example: &Example<'_, Clip>, field: &str, draw: Draw) -> Result<RawSamples> {
        let classes = |ids: Vec<u32>| Ok(ClassSamples::from_ids(ids)?.into());
        let samples = match (&self.stream.reading, &self.tokenizer) {
            (FieldReading::Audio(reader), _) => return reader.open(&example.tracks_of(field)?),
            (FieldReading::Array(reader), _) => Ok(reader.read(example.array(field)?)?.into()),
            (FieldReading::Supervisions, _) => Ok(supervisions(example)?.to_vec().into()),
            (FieldReading::WhisperLabels(_) | FieldReading::WhisperInputs(_), _) => {
                return self.open_lasting(example, field, draw, f64::INFINITY);
            }
            (&FieldReading::Numbers(dim), _) => {
                let numbers = self.value(example, field)?.numbers();
                let numbers = numbers
                    .map_err(|error| error.note("tokenizer = \"none\" delivers a field as strings"))?;
                if numbers.len() != dim {
                    let message = format!("found {} numbers, expected {dim}", numbers.len());
                    return Err(Error::new(ErrorKind::Dimension, message));
                }
                Ok(DenseSamples::from_f64(numbers, dim)?.into())
            }
            (_, Some(tokenizer)) => self.with_text(example, field, |text| classes(tokenizer.encode(text)?)),
            (_, None) => self.with_text(example, field, |text| Ok(text.into())),
        };
        samples.map(RawSamples::Ready)
    }

    /// The audio file or the text that the stream is made from.
    pub(super) fn original(&self, example: &Example<'_, Clip>, field: &str) -> Option<Result<Bytes>> {
        match &self.stream.reading {
            FieldReading::Audio(reader) => match example.tracks_of(field).ok()?[..] {
                [only] if only.is_whole_clip() => reader.original(&only.clip),
                _ => None,
            },
            FieldReading::Strings | FieldReading::Tokens(_) => {
                Some(self.with_text(example, field, |text| Ok(text.to_owned().into())))
            }
            FieldReading::Array(_)
            | FieldReading::Numbers(_)
            | FieldReading::Supervisions
            | FieldReading::WhisperLabels(_)
            | FieldReading::WhisperInputs(_)
            | FieldReading::Joined => None,
        }
    }

    /// The stream as the fields give it, and as each corpus that joins it does, with that corpus's name.
    pub(super) fn forms<'a>(
        &self,
        parts: &'a [CorpusPart],
        number: usize,
        census: &Census,
    ) -> Vec<(&'a str, StreamInfo)> {
        let name = &self.stream.name;
        let own = match (&self.stream.reading, &self.tokenizer) {
            (FieldReading::Audio(reader), _) if census.has_declared => {
                Some(reader.stream(name).indexed(Indexed::AsDeclared))
            }
            (FieldReading::Audio(reader), _) => Some(reader.stream(name)),
            (FieldReading::Array(reader), _) => Some(reader.stream(name)),
            (FieldReading::Supervisions, _) => Some(StreamInfo::spans(name)),
            (FieldReading::WhisperLabels(own) | FieldReading::WhisperInputs(own), _) => {
                let classes = StreamInfo::classes(name, own.tokens.classes()).named(own.tokens.clone());
                Some(classes.annotation().indexed(Indexed::Not))
            }
            (FieldReading::Strings, _) => Some(StreamInfo::strings(name)),
            (&FieldReading::Numbers(dim), _) => Some(StreamInfo::dense(name, [dim]).annotation()),
            (_, Some(tokenizer)) => {
                let classes = tokenizer.classes().unwrap_or(census.last_id as usize + 1);
                let indexed = if self.is_lazy() { Indexed::Not } else { Indexed::Exactly };
                Some(
                    StreamInfo::classes(name, classes).annotation().named(tokenizer.clone()).indexed(indexed),
                )
            }
            (_, None) => None,
        };
        let joined = parts.iter().filter_map(|part| Some((&*part.name, part.joined_form(number)?)));
        let in_time = |(corpus, form): (_, StreamInfo)| (corpus, form.at_rate(self.stream.rate));
        own.map(|own| (&*parts[0].name, own)).into_iter().chain(joined).map(in_time).collect()
    }
}

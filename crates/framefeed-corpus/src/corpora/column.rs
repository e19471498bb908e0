//! Turns a field of an example into a stream's length, and into its samples.

use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{
    Bytes, DenseSamples, Error, ErrorKind, Example, Indexed, RawSamples, Result, StreamInfo, limits,
};
use framefeed_io::Io;
use serde::{Deserialize, Serialize};

use super::field_source::FieldSource;
use super::field_stream::{FieldReading, FieldStream};
use super::part::CorpusPart;
use super::whisper_labels::WhisperLabels;
use super::wording::NO_FIELD;
use crate::arrays::ArrayReader;
use crate::audio::{Clip, ClipReader};
use crate::draw::Draw;
use crate::list::supervisions;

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

/// A [`FieldStream`] that is ready to read.
pub(super) struct Column {
    pub(super) io: Io,
    pub(super) stream: FieldStream,
    /// The names of its `min_per_second` and `max_per_second` in a report.
    filter_keys: [String; 2],
}

impl Column {
    pub(super) fn new(mut stream: FieldStream, io: &Io) -> Self {
        if let FieldReading::Tokens(tokenizer) = &stream.reading {
            stream.wording = stream.wording.marked_by(tokenizer);
        }
        let filter_keys = ["min", "max"].map(|end| format!("streams.{}.{end}_per_second", stream.name));
        Self { stream, io: io.clone(), filter_keys }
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

    /// Whether its text is cleaned and tokenised only when it is read.
    fn is_lazy(&self) -> bool {
        let is_slow = match &self.stream.reading {
            FieldReading::Strings => !self.stream.wording.is_plain(),
            FieldReading::Tokens(tokenizer) => tokenizer.is_subword(),
            _ => false,
        };
        (is_slow && !self.stream.exact_lengths) || self.stream.inputs_of.is_some()
    }

    /// The key of its filter that leaves out an utterance of so many `seconds`, if one does.
    pub(super) fn leaves_out(
        &self,
        example: &Example<'_, Clip>,
        field: &str,
        seconds: f64,
    ) -> Result<Option<&str>> {
        // An utterance that is just at a limit stays, however its seconds are rounded.
        const SLACK: f64 = 1e-9;
        let len =
            self.stream.spoken_length(self.source(example, field)).map_err(|error| self.named(error))? as f64;
        let is_sparse = self.stream.min_per_second.is_some_and(|least| len < least * seconds - SLACK);
        let is_dense = self.stream.max_per_second.is_some_and(|most| len > most * seconds + SLACK);
        Ok(self
            .filter_keys
            .iter()
            .zip([is_sparse, is_dense])
            .find_map(|(key, holds)| holds.then_some(&**key)))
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
        self.stream.tokenizer().map_or_else(Vec::new, |tokenizer| tokenizer.files().to_vec())
    }

    /// All that a scan's result depends on, but for files.
    pub(super) fn identity(&self) -> String {
        let FieldStream {
            name, reading, exact_lengths, rate, is_transcript, separator, has_own_time, ..
        } = &self.stream;
        let FieldStream { wording, inputs, inputs_of, min_per_second, max_per_second, .. } = &self.stream;
        let text = (wording, inputs, inputs_of, min_per_second, max_per_second);
        let reading = match reading {
            FieldReading::Audio(reader) => format!("{reader:?}"),
            FieldReading::Array(reader) => format!("{reader:?}"),
            FieldReading::Tokens(tokenizer) => format!("{:?}", tokenizer.options().clone().base("")),
            FieldReading::Numbers(dim) => format!("{dim} numbers"),
            FieldReading::Strings => "strings".into(),
            FieldReading::Supervisions => "supervisions".into(),
            FieldReading::WhisperLabels(labels) => labels.identity(),
            FieldReading::Joined => "joined".into(),
        };
        format!(
            "{name} {reading} {exact_lengths} {rate:?} {is_transcript} {separator:?} {has_own_time} {text:?}"
        )
    }

    /// Finds the largest id, if nothing else tells the number of classes, and the most tracks. It sees the examples
    /// that are not selected too, so that every selection from a corpus gets the same numbers.
    pub(super) fn count(&self, example: &Example<'_, Clip>, field: &str, census: &mut Census) {
        if self.clip_reader().is_some_and(|reader| reader.separate_tracks().is_some()) {
            let tracks = example.tracks.iter().filter(|track| track.field == field);
            census.most_tracks =
                tracks.map(|track| track.clip.num_tracks()).fold(census.most_tracks, usize::max);
        }
        if let Some(tokenizer) = self.stream.tokenizer().filter(|own| own.classes().is_none())
            && let Ok(tokens) = self.stream.tokens(tokenizer, self.source(example, field))
        {
            census.last_id = tokens.ids.into_iter().fold(census.last_id, u32::max);
        }
    }

    /// Whether its dimension is what [`count`](Self::count) finds.
    pub(super) fn is_counted(&self) -> bool {
        self.clip_reader().is_some_and(|reader| reader.separate_tracks().is_some())
            || self.stream.tokenizer().is_some_and(|own| own.classes().is_none())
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
        let source = self.source(example, field);
        match &self.stream.reading {
            // Its labels have been checked.
            _ if self.stream.inputs_of.is_some() => Ok(0),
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
            FieldReading::WhisperLabels(labels) if self.stream.exact_lengths => {
                labels.check(source).and_then(|()| labels.tokens_in(source))
            }
            FieldReading::WhisperLabels(labels) => labels.check(source).map(|()| 0),
            _ if self.is_lazy() => self.stream.check_text(source).map(|()| 0),
            FieldReading::Strings => {
                self.stream.with_text(source, |text| limits::sequence_length(text.len() as u64))
            }
            FieldReading::Tokens(tokenizer) => {
                limits::sequence_length(self.stream.tokens(tokenizer, source)?.len() as u64)
            }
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
        self.stream.whisper().is_some_and(WhisperLabels::needs_text_before)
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
        let Some(labels) = self.stream.whisper() else { return self.open(example, field, draw) };
        let ids =
            self.stream.classes_of(labels.tokens_of_example(self.source(example, field), draw, seconds));
        ids.map(|ids| RawSamples::Ready(ids.into())).map_err(|error| self.named(error).skippable())
    }

    pub(super) fn open(&self, example: &Example<'_, Clip>, field: &str, draw: Draw) -> Result<RawSamples> {
        let (stream, source) = (&self.stream, self.source(example, field));
        let samples = match &stream.reading {
            FieldReading::Audio(reader) => return reader.open(&example.tracks_of(field)?),
            FieldReading::Array(reader) => Ok(reader.read(example.array(field)?)?.into()),
            FieldReading::Supervisions => {
                let all = supervisions(example)?.iter().map(|own| stream.wording.cleaned_supervision(own));
                Ok(Vec::from_iter(all).into())
            }
            FieldReading::WhisperLabels(_) => return self.open_lasting(example, field, draw, f64::INFINITY),
            &FieldReading::Numbers(dim) => {
                let numbers = stream.value(source)?.numbers();
                let numbers = numbers
                    .map_err(|error| error.note("tokenizer = \"none\" delivers a field as strings"))?;
                if numbers.len() != dim {
                    let message = format!("found {} numbers, expected {dim}", numbers.len());
                    return Err(Error::new(ErrorKind::Dimension, message));
                }
                Ok(DenseSamples::from_f64(numbers, dim)?.into())
            }
            FieldReading::Tokens(tokenizer) => {
                Ok(stream.classes_of(stream.tokens(tokenizer, source))?.into())
            }
            FieldReading::Strings | FieldReading::Joined => stream.with_text(source, |text| Ok(text.into())),
        };
        samples.map(RawSamples::Ready)
    }

    /// The audio file or the text that the stream is made from. A text is not cleaned, and in no template.
    pub(super) fn original(&self, example: &Example<'_, Clip>, field: &str) -> Option<Result<Bytes>> {
        match &self.stream.reading {
            FieldReading::Audio(reader) => match example.tracks_of(field).ok()?[..] {
                [only] if only.is_whole_clip() => reader.original(&only.clip),
                _ => None,
            },
            _ if field == NO_FIELD || self.stream.inputs_of.is_some() => None,
            FieldReading::Strings | FieldReading::Tokens(_) => {
                let value = self.stream.value(self.source(example, field));
                Some(value.and_then(|value| Ok(value.text()?.to_owned().into())))
            }
            FieldReading::Array(_)
            | FieldReading::Numbers(_)
            | FieldReading::Supervisions
            | FieldReading::WhisperLabels(_)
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
        let indexed = if self.is_lazy() { Indexed::Not } else { Indexed::Exactly };
        let own = match &self.stream.reading {
            FieldReading::Audio(reader) if census.has_declared => {
                Some(reader.stream(name).indexed(Indexed::AsDeclared))
            }
            FieldReading::Audio(reader) => Some(reader.stream(name)),
            FieldReading::Array(reader) => Some(reader.stream(name)),
            FieldReading::Supervisions => Some(StreamInfo::spans(name)),
            FieldReading::WhisperLabels(own) => {
                let classes = StreamInfo::classes(name, own.tokens.classes()).named(own.tokens.clone());
                Some(classes.annotation().indexed(Indexed::Not))
            }
            FieldReading::Strings => Some(StreamInfo::strings(name).indexed(indexed)),
            &FieldReading::Numbers(dim) => Some(StreamInfo::dense(name, [dim]).annotation()),
            FieldReading::Tokens(tokenizer) => {
                let classes = tokenizer.classes().unwrap_or(census.last_id as usize + 1);
                Some(
                    StreamInfo::classes(name, classes).annotation().named(tokenizer.clone()).indexed(indexed),
                )
            }
            FieldReading::Joined => None,
        };
        let joined = parts.iter().filter_map(|part| Some((&*part.name, part.joined_form(number)?)));
        let in_time = |(corpus, form): (_, StreamInfo)| (corpus, form.at_rate(self.stream.rate));
        own.map(|own| (&*parts[0].name, own)).into_iter().chain(joined).map(in_time).collect()
    }
}

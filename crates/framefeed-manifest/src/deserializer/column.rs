//! Turns a field of a record into a stream's length, and into its samples.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{
    Bytes, ClassSamples, DenseSamples, Error, ErrorKind, Indexed, Rate, Result, Samples, Storage, StreamInfo,
    limits,
};
use framefeed_corpus::{Clip, ClipReader};
use framefeed_io::files::remote;
use framefeed_text::{Tokenizer, TokenizerKind, TokenizerOptions, Unit};
use serde::{Deserialize, Serialize};

use super::piece::{Origin, Piece};
use super::{FieldStream, Input, Part, Reading};
use crate::audio_paths::AudioPaths;
use crate::classes;
use crate::listing::Record;
use crate::manifest::lacks;

/// What only all the utterances together tell of a stream.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Census {
    last_id: u32,
    has_declared: bool,
    /// Whether a file that an utterance names has been looked at.
    pub(super) has_read_files: bool,
}

impl Census {
    pub(super) fn merge(&mut self, other: Self) {
        self.last_id = self.last_id.max(other.last_id);
        self.has_declared |= other.has_declared;
        self.has_read_files |= other.has_read_files;
    }
}

pub(super) struct Column {
    stream: FieldStream,
    tokenizer: Option<Arc<Tokenizer>>,
}

fn with_text<T>(record: &dyn Record, field: &str, work: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    work(record.value(field)?.ok_or_else(|| lacks(field))?.text()?)
}

impl Column {
    /// `number` is the stream's place among the inputs of the `parts`.
    pub(super) fn new(mut stream: FieldStream, parts: &[Part], number: usize) -> Result<Self> {
        let fields = parts.iter().filter_map(|part| match &part.inputs[number] {
            Input::Field(field) => Some((&*part.manifest, field.as_str())),
            Input::Stored(_) => None,
        });
        let open = |options: &mut TokenizerOptions| {
            if options.kind == TokenizerKind::Listed(Unit::Label) && options.states.is_none() {
                options.states = classes::stated(&stream.name, fields)?;
            }
            Tokenizer::open(options).map(Arc::new)
        };
        let opened =
            if let Reading::Tokens(options) = &mut stream.reading { Some(open(options)) } else { None };
        let column = Self { stream, tokenizer: None };
        Ok(Self { tokenizer: opened.transpose().map_err(|error| column.named(error))?, ..column })
    }

    pub(super) fn named(&self, error: Error) -> Error {
        error.context(format_args!("stream `{}`", self.stream.name))
    }

    pub(super) fn refusal(&self, message: impl Into<String>) -> Error {
        self.named(Error::config(message))
    }

    pub(super) fn clip_reader(&self) -> Option<&ClipReader> {
        if let Reading::Audio(reader) = &self.stream.reading { Some(reader) } else { None }
    }

    /// Whether its text is tokenised only when it is read.
    fn is_lazy(&self) -> bool {
        !self.stream.exact_lengths && self.tokenizer.as_ref().is_some_and(|tokenizer| tokenizer.is_subword())
    }

    pub(super) fn reads_fields(&self) -> bool {
        !matches!(self.stream.reading, Reading::Stored)
    }

    pub(super) fn reads_header(&self, clip: &Clip) -> bool {
        let is_declared = || self.clip_reader().is_some_and(|reader| reader.declared_length(clip).is_some());
        clip.member.is_none() && (self.stream.exact_lengths || !is_declared())
    }

    pub(super) fn files(&self) -> Vec<PathBuf> {
        self.tokenizer.iter().flat_map(|tokenizer| tokenizer.files()).cloned().collect()
    }

    /// All that a scan's result depends on, but for files.
    pub(super) fn identity(&self) -> String {
        let FieldStream { name, reading, exact_lengths, rate } = &self.stream;
        let reading = match reading {
            Reading::Audio(reader) => format!("{reader:?}"),
            Reading::Tokens(options) => format!("{:?}", options.clone().base("")),
            Reading::Numbers(dim) => format!("{dim} numbers"),
            Reading::Strings => "strings".into(),
            Reading::Stored => "stored".into(),
        };
        format!("{name} {reading} {exact_lengths} {rate:?}")
    }

    /// Finds the largest id, if nothing else tells the number of classes. It sees the utterances that are not selected too, so that all the parts
    /// of a corpus get the same.
    pub(super) fn count(&self, record: &dyn Record, field: &str, census: &mut Census) {
        if let Some(ids) = self.tokenizer.as_ref().filter(|ids| ids.classes().is_none()) {
            _ = with_text(record, field, |text| {
                ids.encode(text).map(|ids| census.last_id = ids.into_iter().fold(census.last_id, u32::max))
            });
        }
    }

    /// The length that the index is to have.
    pub(super) fn measure(
        &self,
        record: &dyn Record,
        field: &str,
        paths: &AudioPaths,
        census: &mut Census,
    ) -> Result<u32> {
        match &self.stream.reading {
            Reading::Audio(reader) => {
                let clip = paths.clip(record, field)?.ok_or_else(|| lacks(field))?;
                remote::refuse_secrets(&clip.path)?;
                let reads_header = self.reads_header(&clip);
                let declared =
                    reader.declared_length(&clip).filter(|_| clip.member.is_none() && !reads_header);
                census.has_read_files |= reads_header;
                census.has_declared |= declared.is_some();
                declared.unwrap_or_else(|| reader.length(&clip))
            }
            Reading::Strings => with_text(record, field, |text| limits::sequence_length(text.len() as u64)),
            _ if self.is_lazy() => with_text(record, field, |_| Ok(0)),
            _ => limits::sequence_length(self.read(record, field, paths, |len| 0..len)?.len() as u64),
        }
    }

    /// Only audio asks `pick` which of its samples are wanted.
    pub(super) fn read(
        &self,
        record: &dyn Record,
        field: &str,
        paths: &AudioPaths,
        pick: impl FnOnce(u32) -> Range<u32>,
    ) -> Result<Samples> {
        let classes = |ids: Vec<u32>| Ok(ClassSamples::from_ids(ids)?.into());
        match (&self.stream.reading, &self.tokenizer) {
            (Reading::Audio(reader), _) => {
                Ok(reader.excerpt(&paths.clip(record, field)?.ok_or_else(|| lacks(field))?, pick)?.into())
            }
            (&Reading::Numbers(dim), _) => {
                let numbers = record.value(field)?.ok_or_else(|| lacks(field))?.numbers();
                let numbers = numbers
                    .map_err(|error| error.note("tokenizer = \"none\" delivers a field as strings"))?;
                if numbers.len() != dim {
                    let message = format!("found {} numbers, expected {dim}", numbers.len());
                    return Err(Error::new(ErrorKind::Dimension, message));
                }
                Ok(DenseSamples::from_f64(numbers, dim)?.into())
            }
            (_, Some(tokenizer)) => with_text(record, field, |text| classes(tokenizer.encode(text)?)),
            (_, None) => with_text(record, field, |text| classes(text.bytes().map(u32::from).collect())),
        }
    }

    /// The audio file or the text that the stream is made from.
    pub(super) fn original(
        &self,
        record: &dyn Record,
        field: &str,
        paths: &AudioPaths,
    ) -> Option<Result<Bytes>> {
        match &self.stream.reading {
            Reading::Audio(reader) => reader.original(&paths.clip(record, field).ok()??),
            Reading::Strings | Reading::Tokens(_) => {
                Some(with_text(record, field, |text| Ok(text.to_owned().into())))
            }
            Reading::Numbers(_) | Reading::Stored => None,
        }
    }

    /// The stream as the fields give it, and as each corpus that stores it elsewhere does.
    fn forms(&self, pieces: &[Piece], number: usize, census: &Census) -> Vec<StreamInfo> {
        let name = &self.stream.name;
        let own = match (&self.stream.reading, &self.tokenizer) {
            (Reading::Audio(reader), _) if census.has_declared => {
                Some(reader.stream(name).indexed(Indexed::AsDeclared))
            }
            (Reading::Audio(reader), _) => Some(reader.stream(name)),
            (Reading::Strings, _) => Some(StreamInfo::strings(name)),
            (&Reading::Numbers(dim), _) => Some(StreamInfo::dense(name, [dim]).annotation()),
            (_, Some(tokenizer)) => {
                let classes = tokenizer.classes().unwrap_or(census.last_id as usize + 1);
                let indexed = if self.is_lazy() { Indexed::Not } else { Indexed::Exactly };
                Some(
                    StreamInfo::classes(name, classes).annotation().named(tokenizer.clone()).indexed(indexed),
                )
            }
            (_, None) => None,
        };
        let stored = pieces.iter().filter_map(|piece| match &piece.origins[number] {
            Origin::Stored(stored) => stored.0.streams().pop(),
            Origin::Field(..) => None,
        });
        let in_time = |form| self.stream.rate.into_iter().fold(form, StreamInfo::at_rate);
        own.into_iter().chain(stored).map(in_time).collect()
    }

    /// The rate that the stream has in all the corpora.
    pub(super) fn rate(&self, pieces: &[Piece], number: usize) -> Result<Option<Rate>> {
        let forms = self.forms(pieces, number, &Census::default());
        let mut rates = forms.iter().filter_map(StreamInfo::rate);
        let first = rates.next();
        match first.zip(rates.find(|&other| Some(other) != first)) {
            Some((one, other)) => Err(self.refusal(format!(
                "one corpus has {} samples a second, another {}",
                one.hertz(),
                other.hertz()
            ))),
            None => Ok(first),
        }
    }

    /// The stream, now that all the utterances have been seen.
    pub(super) fn finish(&self, census: Census, pieces: &[Piece], number: usize) -> Result<StreamInfo> {
        let forms = self.forms(pieces, number, &census);
        let shown = |form: &StreamInfo| match form.storage {
            _ if form.is_strings() => "strings".into(),
            Storage::Classes => format!("{} classes", form.dim()),
            _ => format!("samples of {} values", form.dim()),
        };
        if let Some(other) =
            forms.iter().find(|other| shown(other) != shown(&forms[0]) || other.storage != forms[0].storage)
        {
            let error =
                self.refusal(format!("one corpus has {}, another {}", shown(&forms[0]), shown(other)));
            return Err(if other.storage == Storage::Classes {
                error.note("`dim` or `states` sets the classes")
            } else {
                error
            });
        }
        let mut stream = self.rate(pieces, number)?.into_iter().fold(forms[0].clone(), StreamInfo::at_rate);
        stream.name.clone_from(&self.stream.name);
        Ok(stream)
    }
}

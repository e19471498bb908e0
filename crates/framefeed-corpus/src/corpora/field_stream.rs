//! A stream of the corpora: what it makes of its field, and which other fields it needs.

use std::sync::Arc;

use framefeed_core::Rate;
use framefeed_text::{Tokenizer, TokenizerKind, Unit};

use super::field_source::Joining;
use super::prompted::ModelInputs;
use super::whisper_labels::WhisperLabels;
use super::wording::Wording;
use crate::arrays::ArrayReader;
use crate::audio::ClipReader;

/// What a stream makes of a field.
#[derive(Clone)]
pub enum FieldReading {
    /// Waveforms.
    Audio(Arc<ClipReader>),
    /// Stored arrays, such as features.
    Array(Arc<ArrayReader>),
    /// The text as it stands.
    Strings,
    /// Class ids. Without a state list, labels must be whole numbers.
    Tokens(Arc<Tokenizer>),
    /// One sample of so many numbers.
    Numbers(usize),
    /// The example's supervisions, as spans.
    Supervisions,
    /// Whisper's labels, of the field's text in each supervision.
    WhisperLabels(Arc<WhisperLabels>),
    /// Nothing, since every corpus [joins](crate::StreamOrigin::Joined) the stream from other files.
    Joined,
}

/// A stream of [`Corpora`](crate::Corpora).
#[derive(Clone)]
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
    /// A field in which another utterance agrees with the example. A reader takes this stream from that utterance, which
    /// is the same for all the streams with this field.
    pub other_of: Option<String>,
    /// What it makes of its texts. Whisper's labels go by that of their own options, which must be the same.
    pub wording: Wording,
    /// How its tokens are fed to a model, if [another stream](Self::into_inputs) is to deliver those inputs.
    pub inputs: Option<ModelInputs>,
    /// The number of the stream whose inputs it is.
    pub inputs_of: Option<usize>,
    /// Utterances with fewer tokens a second are left out. For strings it counts characters.
    pub min_per_second: Option<f64>,
    /// Utterances with more are left out.
    pub max_per_second: Option<f64>,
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
            other_of: None,
            wording: Wording::default(),
            inputs: None,
            inputs_of: None,
            min_per_second: None,
            max_per_second: None,
        }
    }

    /// The stream of the [`inputs`](field@Self::inputs) for these labels, which are the stream with this `number`.
    pub fn into_inputs(self, name: String, number: usize) -> Self {
        let (min_per_second, max_per_second) = (None, None);
        Self { name, inputs_of: Some(number), exact_lengths: false, min_per_second, max_per_second, ..self }
    }

    /// What cuts its text, if it is of tokens.
    pub fn tokenizer(&self) -> Option<&Tokenizer> {
        match &self.reading {
            FieldReading::Tokens(tokenizer) => Some(tokenizer),
            FieldReading::WhisperLabels(labels) => Some(labels.tokens.tokenizer()),
            _ => None,
        }
    }

    /// The fields that its templates, its prefix and its suffix name, besides its own.
    pub fn other_fields(&self) -> impl Iterator<Item = &str> {
        self.other_joinings().map(|(field, _)| field)
    }

    /// The same, each with how it takes the values of several supervisions.
    pub(super) fn other_joinings(&self) -> impl Iterator<Item = (&str, Joining)> {
        let in_tokens = self.tokenizer().into_iter().flat_map(Tokenizer::fields);
        self.wording.other_fields().chain(in_tokens.map(|field| (field, Joining::Single)))
    }

    /// Whether it leaves out utterances by their tokens a second.
    pub fn filters_by_seconds(&self) -> bool {
        self.min_per_second.or(self.max_per_second).is_some()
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

    pub(super) fn whisper(&self) -> Option<&WhisperLabels> {
        if let FieldReading::WhisperLabels(labels) = &self.reading { Some(labels) } else { None }
    }

    pub(super) fn joining(&self) -> Joining {
        match &self.reading {
            FieldReading::Numbers(_) => Joining::Single,
            FieldReading::Tokens(own) if own.options().kind == TokenizerKind::Listed(Unit::Label) => {
                Joining::Single
            }
            _ if self.is_transcript => Joining::Transcript,
            _ => Joining::Names,
        }
    }
}

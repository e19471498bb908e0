//! What becomes of each field that a stream reads, when examples are cut or joined.

use std::sync::Arc;

use framefeed_core::{Example, Supervision};

use crate::audio::{Clip, ClipReader};

/// A field of one corpus, and what its streams make of it.
#[derive(Clone)]
pub(crate) struct ReadField {
    pub(crate) name: String,
    pub(crate) role: FieldRole,
    /// What limits the text of one example, if labels are made of it.
    pub(crate) limits: Option<Arc<dyn LabelLimits>>,
}

/// Labels that hold only so many tokens, so that an example must be made to fit them.
pub(crate) trait LabelLimits: Send + Sync {
    /// The tokens that the texts of one example may take.
    fn token_room(&self) -> u32;

    /// The tokens that a supervision takes, whose text this is.
    fn tokens_of(&self, supervision: &Supervision, text: &str) -> u32;

    /// The token of a supervision's language, if they name that. An example can then have only one.
    fn language(&self, supervision: &Supervision) -> Option<u32>;
}

/// Judges the rows that windows are cut from, by how much they say in how long.
pub(crate) trait FilterBySeconds: Sync {
    /// The key of the filter that leaves out a row with so many `seconds` of speech, if one does.
    fn leaves_out(&self, example: &Example<'_, Clip>, seconds: f64) -> Option<&str>;
}

#[derive(Clone)]
pub(crate) enum FieldRole {
    /// Audio that keeps the example's time.
    Audio(Arc<ClipReader>),
    /// A stored array that keeps it.
    Frames,
    /// What is said, which comes from the supervisions that an example has whole.
    Transcript,
    /// A class, of which an example has only one.
    Label,
    /// Strings that are no transcript. An example may have several.
    Strings,
    /// Anything else, which stays as the first row has it.
    Kept,
}

impl FieldRole {
    /// Of two streams that read one field, the one with the lower rank decides.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Audio(_) | Self::Frames => 0,
            Self::Transcript => 1,
            Self::Label => 2,
            Self::Kept => 3,
            Self::Strings => 4,
        }
    }
}

impl ReadField {
    /// The tokens that a supervision takes in its labels.
    pub(crate) fn tokens_of(&self, supervision: &Supervision) -> u32 {
        let text = supervision.field(&self.name).map(str::trim).filter(|text| !text.is_empty());
        self.limits.as_ref().zip(text).map_or(0, |(limits, text)| limits.tokens_of(supervision, text))
    }

    pub(crate) fn clip_reader(&self) -> Option<&ClipReader> {
        if let FieldRole::Audio(reader) = &self.role { Some(reader) } else { None }
    }

    pub(crate) fn keeps_time(&self) -> bool {
        matches!(self.role, FieldRole::Audio(_) | FieldRole::Frames)
    }

    pub(crate) fn is_transcript(&self) -> bool {
        matches!(self.role, FieldRole::Transcript)
    }

    /// Whether an example of several rows reads it from its supervisions.
    pub(crate) fn is_joined(&self) -> bool {
        matches!(self.role, FieldRole::Transcript | FieldRole::Strings)
    }
}

//! One row of tokens as two streams: the labels, in which a prompt takes no loss, and the ids that the model is fed.

use framefeed_core::{ClassSamples, Result};
use serde::Deserialize;

/// How a model is fed the tokens that it learns. Each is called as the argument of Transformers' models is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ModelInputs {
    /// For a decoder alone, which shifts the labels itself: each input stands beside its own label.
    InputIds,
    /// For an encoder and a decoder: each input is the token before its label, so the first token is only fed.
    DecoderInputIds,
}

impl ModelInputs {
    /// The name of their stream.
    pub fn name(self) -> &'static str {
        match self {
            Self::InputIds => "input_ids",
            Self::DecoderInputIds => "decoder_input_ids",
        }
    }
}

/// All the tokens of one example.
pub(super) struct Prompted {
    pub(super) ids: Vec<u32>,
    /// So many of the first take no loss.
    pub(super) prompt_len: usize,
    pub(super) inputs: Option<ModelInputs>,
}

impl Prompted {
    fn shift(&self) -> usize {
        usize::from(self.inputs == Some(ModelInputs::DecoderInputIds)).min(self.ids.len())
    }

    /// The number of labels, and of inputs.
    pub(super) fn len(&self) -> usize {
        self.ids.len() - self.shift()
    }

    pub(super) fn into_labels(mut self) -> Result<ClassSamples> {
        let shift = self.shift();
        self.ids.drain(..shift);
        Ok(ClassSamples::from_ids(self.ids)?.with_prompt(self.prompt_len.saturating_sub(shift) as u32))
    }

    pub(super) fn into_inputs(mut self) -> Result<ClassSamples> {
        self.ids.truncate(self.len());
        ClassSamples::from_ids(self.ids)
    }
}

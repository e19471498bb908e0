//! A stream's `placeholder` table.

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_pipeline::{Placeholder, Subsampling};
use framefeed_text::Token;
use serde::Deserialize;

/// A token that is repeated once for each vector that a model's encoder makes of the audio. Exactly one of `ms`,
/// `frames` and `convolutions` tells how many those are.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct PlaceholderConfig {
    /// The token. It must stand once in the stream's prompt, template, prefix or suffix.
    pub token: Token,
    /// The stream that the encoder is given. Default: the only one of audio or features.
    #[setters(into)]
    pub of: Option<String>,
    /// One vector for each so many milliseconds that have begun.
    pub ms: Option<f64>,
    /// One vector for each so many frames or samples that have begun.
    pub frames: Option<u32>,
    /// The kernel, the stride and the padding of each of the encoder's convolutions and poolings.
    pub convolutions: Option<Vec<[u32; 3]>>,
    /// The frames that the encoder takes at a time, if it shortens each such chunk by itself.
    pub chunk: Option<u32>,
    /// The tokens for each vector. Default: 1.
    pub each: Option<u32>,
}

impl PlaceholderConfig {
    /// A table with only the token of this name.
    pub fn new(token: impl Into<String>) -> Self {
        let (of, ms, frames, convolutions, chunk, each) = Default::default();
        Self { token: Token::Name(token.into()), of, ms, frames, convolutions, chunk, each }
    }

    /// What the pipeline needs, given the token's `id`.
    pub(crate) fn with_id(&self, id: u32) -> Result<Placeholder> {
        let subsampling = match (self.ms, self.frames, &self.convolutions) {
            (Some(ms), None, None) => Subsampling::Milliseconds(ms),
            (None, Some(frames), None) => Subsampling::Convolutions(vec![[1, frames, 0]]),
            (None, None, Some(all)) => Subsampling::Convolutions(all.clone()),
            _ => {
                return Err(Error::config(
                    "placeholder needs exactly one of `ms`, `frames` and `convolutions`",
                ));
            }
        };
        let mut placeholder = Placeholder::new(id, subsampling).each(self.each.unwrap_or(1));
        (placeholder.of, placeholder.chunk) = (self.of.clone(), self.chunk);
        Ok(placeholder)
    }
}

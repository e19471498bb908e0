//! A token that is repeated once for each vector that a model's encoder makes of the audio.

use derive_setters::Setters;
use framefeed_core::{ClassSamples, Error, ErrorKind, Result};

/// Keeps a count that is whole, but for rounding, from being rounded up.
const NUDGE: f64 = 1e-6;

/// How an encoder shortens what it is given.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Subsampling {
    /// It gives one vector for each so many milliseconds that have begun.
    Milliseconds(f64),
    /// The kernel, the stride and the padding on each side of each of its convolutions and poolings.
    Convolutions(Vec<[u32; 3]>),
}

/// Repeats one token of a stream of classes, which must have it once. How often goes by the length that another
/// stream has in the minibatch, less its padding.
#[derive(Clone, Debug, PartialEq, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Placeholder {
    /// The token.
    pub id: u32,
    /// What the encoder makes of that length.
    pub subsampling: Subsampling,
    /// The stream that the encoder is given. Default: the only one of audio or features.
    #[setters(into)]
    pub of: Option<String>,
    /// The samples that it takes at a time, if it shortens each such chunk by itself.
    pub chunk: Option<u32>,
    /// The tokens for each vector that is then left. Default: 1.
    pub each: u32,
}

impl Placeholder {
    /// One token `id` for each vector.
    pub fn new(id: u32, subsampling: Subsampling) -> Self {
        Self { id, subsampling, of: None, chunk: None, each: 1 }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let fault = match &self.subsampling {
            Subsampling::Milliseconds(ms) if !(1.0..=60_000.0).contains(ms) => "ms must be from 1 to 60000",
            Subsampling::Convolutions(all)
                if all.iter().any(|&[kernel, stride, _]| kernel.min(stride) == 0) =>
            {
                "frames, a kernel and a stride must be at least 1"
            }
            Subsampling::Convolutions(all) if all.iter().any(|&[kernel, _, padding]| padding >= kernel) => {
                "a convolution is [kernel, stride, padding], and its padding is less than its kernel"
            }
            _ if self.chunk == Some(0) || self.each == 0 => "chunk and each must be at least 1",
            _ => return Ok(()),
        };
        Err(Error::config(format!("placeholder: {fault}")))
    }

    pub(crate) fn needs_rate(&self) -> bool {
        matches!(self.subsampling, Subsampling::Milliseconds(_))
    }

    /// The tokens for `len` samples, of which `hertz` make a second.
    pub(crate) fn count(&self, len: u32, hertz: f64) -> u32 {
        let vectors = |len: u32| match &self.subsampling {
            _ if len == 0 => 0,
            Subsampling::Milliseconds(ms) => (f64::from(len) * 1000.0 / (hertz * ms) - NUDGE).ceil() as u32,
            Subsampling::Convolutions(all) => all.iter().fold(len, |len, &[kernel, stride, padding]| {
                let padded = len.saturating_add(padding.saturating_mul(2));
                padded.checked_sub(kernel).map_or(0, |room| room / stride + 1)
            }),
        };
        let chunk = self.chunk.unwrap_or(u32::MAX);
        (len / chunk)
            .saturating_mul(vectors(chunk))
            .saturating_add(vectors(len % chunk))
            .saturating_mul(self.each)
    }

    /// The tokens with the placeholder repeated so that there are `len` in all.
    pub(crate) fn repeated_in(&self, tokens: &ClassSamples, len: u32) -> Result<ClassSamples> {
        let mut ids = tokens.to_vec();
        let places = Vec::from_iter((0..ids.len()).filter(|&at| ids[at] == self.id));
        let [at] = places[..] else {
            let message =
                format!("the placeholder stands {} times among the tokens, expected once", places.len());
            return Err(Error::new(ErrorKind::Ambiguous, message).skippable());
        };
        let (count, prompt) = ((len as usize + 1).saturating_sub(ids.len()), tokens.prompt_len());
        ids.splice(at..=at, std::iter::repeat_n(self.id, count));
        let prompt = if at < prompt { prompt + count - 1 } else { prompt };
        Ok(ClassSamples::from_ids(ids)?.with_prompt(prompt as u32))
    }
}

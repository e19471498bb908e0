//! Reverberation.

use crate::convolution::Convolution;
use crate::error::refuse;
use crate::waveform::{amplify, extremes};
use crate::{InstructionSet, Result, mean_square};

/// A room's impulse response, ready to be applied to any number of waveforms of its sample rate.
#[derive(Clone, Debug)]
pub struct Room {
    whole: Convolution,
    /// The start of the response, if only that is heard.
    early: Option<Convolution>,
    level: f64,
}

impl Room {
    /// The response must not be silent. Its level does not matter, and its highest sample is the direct sound.
    pub fn new(response: &[f32]) -> Result<Self> {
        Self::with_instructions(response, None, InstructionSet::default())
    }

    /// A room that is heard only for `samples` after the direct sound, at the level that those have in the whole room.
    /// So the two differ by just the late echoes.
    pub fn early(response: &[f32], samples: usize) -> Result<Self> {
        Self::with_instructions(response, Some(samples), InstructionSet::default())
    }

    /// As [`new`](Self::new) or [`early`](Self::early), on instructions other than the fastest.
    pub fn with_instructions(
        response: &[f32],
        early: Option<usize>,
        instructions: InstructionSet,
    ) -> Result<Self> {
        let power = mean_square(response);
        if !power.is_normal() {
            refuse!("the impulse response is silent, or is not finite");
        }
        let [_, highest] = extremes(response);
        let delay = response.iter().position(|&sample| sample == highest).unwrap_or(0);
        // At unit energy nothing overflows, whatever the response's level.
        let level = (power * response.len() as f64).sqrt();
        let up_to = |after_direct: usize| {
            let taps = &response[..response.len().min(after_direct.saturating_add(delay + 1))];
            Convolution::new(taps, level.recip(), delay, instructions)
        };
        Ok(Self { whole: up_to(usize::MAX), early: early.map(up_to), level })
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.whole.bytes() + self.early.as_ref().map_or(0, Convolution::bytes)
    }

    /// `samples` as they sound in the room, by Lhotse's rule: the direct sound keeps its time, the echoes past the
    /// end are cut off, and the power stays the same.
    pub fn reverberate(&self, samples: &[f32]) -> Vec<f32> {
        let whole = self.whole.apply(samples);
        let gain = (mean_square(samples) / mean_square(&whole)).sqrt() as f32;
        let mut heard = self.early.as_ref().map_or(whole, |early| early.apply(samples));
        if gain.is_finite() {
            amplify(&mut heard, gain);
        }
        heard
    }

    /// The root of the response's energy.
    pub fn level(&self) -> f64 {
        self.level
    }

    /// As [`reverberate`](Self::reverberate), but at the power that the response gives if its level is 1.
    pub fn convolve(&self, samples: &[f32]) -> Vec<f32> {
        self.early.as_ref().unwrap_or(&self.whole).apply(samples)
    }
}

//! A resampler that takes its audio piece by piece.

use super::Resampler;

/// Gives each sample as soon as its inputs have come, with the bits that [`Resampler::resample`] gives for all the audio.
#[derive(Clone, Debug)]
pub struct OnlineResampler {
    resampler: Resampler,
    /// The end of the input so far. It starts where samples of both rates fall together, so the filter keeps its phase.
    kept: Vec<f32>,
    /// The outputs from that start on that have been given.
    given: usize,
}

impl OnlineResampler {
    /// No samples have come yet.
    pub fn new(resampler: Resampler) -> Self {
        Self { resampler, kept: Vec::new(), given: 0 }
    }

    /// Takes the next samples, and gives those that no later one can change.
    pub fn push(&mut self, samples: &[f32]) -> Vec<f32> {
        self.kept.extend_from_slice(samples);
        let ((inputs, outputs), reach) = (self.resampler.period, self.resampler.reach());
        let out = self.give(self.kept.len().saturating_sub(reach + 1) * outputs / inputs);
        let periods = (self.given * inputs / outputs).saturating_sub(reach) / inputs;
        self.kept.drain(..periods * inputs);
        self.given -= periods * outputs;
        out
    }

    /// Ends the audio, and gives the samples that are left.
    pub fn finish(mut self) -> Vec<f32> {
        self.give(self.resampler.output_len(self.kept.len() as u64) as usize)
    }

    fn give(&mut self, end: usize) -> Vec<f32> {
        if end <= self.given {
            return Vec::new();
        }
        let mut out = vec![0.0; end];
        self.resampler.resample(&self.kept, &mut out);
        out.drain(..std::mem::replace(&mut self.given, end));
        out
    }
}

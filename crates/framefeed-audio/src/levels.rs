//! Tells audio that is too loud from audio that is not there.

/// The loudest value that µ-law can hold is just above this.
const FULL_SCALE: f32 = 0.98;
/// A recording that was only normalised touches full scale far more rarely.
const CLIPPED_SHARE: f64 = 0.001;
/// 60 dB below full scale.
const SILENCE: f32 = 0.001;

/// How loud some samples are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Levels {
    /// The largest magnitude.
    pub peak: f32,
    /// The samples at full scale.
    pub at_full_scale: u64,
    /// All the samples.
    pub samples: u64,
}

impl Levels {
    /// Takes in more samples.
    pub fn add(&mut self, samples: &[f32]) {
        self.peak = samples.iter().fold(self.peak, |peak, sample| peak.max(sample.abs()));
        self.at_full_scale += samples.iter().filter(|sample| sample.abs() >= FULL_SCALE).count() as u64;
        self.samples += samples.len() as u64;
    }

    /// The share of the samples that are at full scale.
    pub fn share_at_full_scale(&self) -> f64 {
        self.at_full_scale as f64 / self.samples.max(1) as f64
    }

    /// Whether more than one sample in a thousand is at full scale.
    pub fn is_clipped(&self) -> bool {
        self.share_at_full_scale() > CLIPPED_SHARE
    }

    /// Whether no sample comes within 60 dB of full scale.
    pub fn is_silent(&self) -> bool {
        self.peak < SILENCE
    }
}

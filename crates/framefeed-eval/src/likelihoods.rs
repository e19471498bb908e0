//! Turns a model's output into what a hybrid decoder takes: log posteriors minus log priors.
//!
//! Probabilities and their logs can be recognised, and every frame is checked. Logits cannot be told
//! from scores that already lack their priors, so the user must vouch for them.

use framefeed_core::{Error, ErrorKind, Result};

use crate::priors::{Priors, sums_to_one};

/// So many frames of logits do not all sum to 1 by chance.
const TELLING_FRAMES: usize = 100;

/// Turns a model's output into `ln(posterior) - ln(prior)`, which is what a hybrid decoder takes.
///
/// ```
/// use framefeed_eval::{Likelihoods, Priors};
///
/// let priors = Priors::from_numbers(vec![30.0, 10.0], 2)?;
/// let mut frames = [0.75, 0.25];
/// Likelihoods::of_posteriors(&priors).convert(&mut frames)?;
/// assert!(frames.iter().all(|value| value.abs() < 1e-6));
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Likelihoods {
    log_priors: Vec<f32>,
    from_logits: bool,
}

impl Likelihoods {
    /// For an output that holds probabilities or their logs.
    pub fn of_posteriors(priors: &Priors) -> Self {
        Self { log_priors: priors.floored_logs(), from_logits: false }
    }

    /// For an output that holds the scores before a softmax.
    pub fn of_logits(priors: &Priors) -> Self {
        Self { from_logits: true, ..Self::of_posteriors(priors) }
    }

    /// Converts some frames in place. For logits, add up the results to check that they are such.
    pub fn convert(&self, values: &mut [f32]) -> Result<LogitCheck> {
        let (found, classes) = (values.len(), self.log_priors.len());
        if !found.is_multiple_of(classes) {
            let message = format!("{found} values are no whole number of frames of {classes}");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        let mut check = LogitCheck::default();
        for (number, frame) in values.chunks_mut(self.log_priors.len()).enumerate() {
            let are_probabilities = frame.iter().all(|&value| value >= 0.0)
                && sums_to_one(frame.iter().map(|&value| value.into()));
            if self.from_logits {
                check.frames += 1;
                check.any_logits |= !are_probabilities;
                log_softmax(frame);
            } else if are_probabilities {
                // A softmax underflows to 0, and a decoder cannot add up infinities.
                frame.iter_mut().for_each(|value| *value = value.max(f32::MIN_POSITIVE).ln());
            } else if !sums_to_one(frame.iter().map(|value| value.exp().into())) {
                return Err(Error::config(format!(
                    "frame {number} holds neither probabilities nor their logs"
                )));
            }
            frame.iter_mut().zip(&self.log_priors).for_each(|(value, log_prior)| *value -= log_prior);
        }
        Ok(check)
    }
}

fn log_softmax(frame: &mut [f32]) {
    let largest = frame.iter().copied().fold(f32::MIN, f32::max);
    let log_sum = frame.iter().map(|value| f64::from((value - largest).exp())).sum::<f64>().ln() as f32;
    frame.iter_mut().for_each(|value| *value = (*value - largest) - log_sum);
}

/// Notices probabilities that are taken for logits, which would put them through a second softmax.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct LogitCheck {
    frames: usize,
    any_logits: bool,
}

impl LogitCheck {
    /// Takes in more frames, and fails once enough have all been probabilities.
    pub fn add(&mut self, other: Self) -> Result<()> {
        self.frames += other.frames;
        self.any_logits |= other.any_logits;
        if self.frames >= TELLING_FRAMES { self.finish() } else { Ok(()) }
    }

    /// Fails if all the frames were probabilities.
    pub fn finish(self) -> Result<()> {
        if self.frames > 0 && !self.any_logits {
            return Err(Error::config("the model's output holds probabilities, not logits"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Likelihoods;

    fn converted(mut values: [f32; 2], from_logits: bool) -> [f32; 2] {
        Likelihoods { log_priors: vec![-1.0, -2.0], from_logits }.convert(&mut values).unwrap();
        values
    }

    #[test]
    fn extreme_frames_stay_finite() {
        assert_eq!(converted([1.0, 0.0], false), [1.0, f32::MIN_POSITIVE.ln() + 2.0]);
        assert_eq!(converted([0.0, -500.0], false), [1.0, -498.0]);
        assert_eq!(converted([9000.0, 8500.0], true), [1.0, -498.0]);
    }
}

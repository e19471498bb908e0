//! The noise that stands for the frames which an encoder leaves out in a pause. It sounds like the last inactive ones.

use super::MOST_SAMPLES;
use super::envelope::Frequencies;
use super::filters::Resonator;
use super::fixed::{next_random, rough_root, scaled};
use super::frame::Shape;

pub(super) struct ComfortNoise {
    /// These two are running means.
    frequencies: Frequencies,
    gain: i32,
    /// The loudest subframe of each of the last frames, from the latest on.
    excitation: [i32; MOST_SAMPLES],
    resonator: Resonator,
    seed: i32,
}

impl ComfortNoise {
    pub fn new(shape: Shape) -> Self {
        let order = shape.book().order;
        let even = |at: usize| if at < order { ((at + 1) * (32_767 / (order + 1))) as i32 } else { 0 };
        let (frequencies, resonator) = (std::array::from_fn(even), Resonator::default());
        Self { frequencies, gain: 0, excitation: [0; _], resonator, seed: 3_176_576 }
    }

    pub fn learn(&mut self, shape: Shape, frequencies: &Frequencies, gains: &[i32], excitation: &[i32]) {
        self.frequencies
            .iter_mut()
            .zip(frequencies)
            .for_each(|(mean, new)| *mean += scaled(new - *mean, 16_348));
        let loudest = (0..gains.len()).rev().max_by_key(|&subframe| gains[subframe]).unwrap_or(0);
        let len = shape.subframe_len();
        self.excitation.copy_within(..shape.len() - len, len);
        self.excitation[..len].copy_from_slice(&excitation[loudest * len..][..len]);
        for &gain in gains {
            self.gain += scaled(gain - self.gain, 4634);
            // It follows a fall of over 3 dB at once.
            if scaled(self.gain, 46_396) > gain {
                self.gain = gain;
            }
        }
    }

    #[inline(always)]
    pub fn pause(&mut self) {
        self.resonator = Resonator::default();
    }

    /// Adds as much to a made-up frame as its own noise, which has the gain `present`, falls short of the mean.
    pub fn add(&mut self, shape: Shape, present: i32, samples: &mut [i16]) {
        let dropped = if present >= 1 << 21 || self.gain > 1 << 23 { 16 } else { 8 };
        let power = |gain: i32| if dropped == 16 { (gain >> 16).pow(2) } else { scaled(gain, gain) };
        let gain = rough_root(power(self.gain).saturating_sub(power(present).saturating_mul(32))) << dropped;
        let (book, pool) = (shape.book(), (1 << (shape.len() + 1).ilog2()).min(256));
        let (predictor, mut driving, mut noise) =
            (book.predictor(&self.frequencies), [0; MOST_SAMPLES], [0; MOST_SAMPLES]);
        for samples in samples.chunks_exact_mut(shape.subframe_len()) {
            let driving = &mut driving[..samples.len()];
            driving.fill_with(|| self.excitation[(next_random(&mut self.seed) >> 24) as usize % pool]);
            self.resonator.run((&predictor, book.order), driving, gain, &mut noise);
            samples.iter_mut().zip(noise).for_each(|(sample, noise)| *sample = sample.saturating_add(noise));
        }
    }
}

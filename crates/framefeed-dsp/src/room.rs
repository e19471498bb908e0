//! Reverberation, by a convolution in the frequency domain.
//!
//! The impulse response is cut into parts of one block each. A block of output is then the sum of each part's
//! spectrum times that of the input so many blocks earlier, so the transforms stay small enough for the cache.

use std::fmt;
use std::sync::{Arc, OnceLock};

use realfft::num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::error::refuse;
use crate::simd::{dispatch, vectorized};
use crate::waveform::copy_padded;
use crate::{InstructionSet, Result, mean_square};

const MIN_BLOCK: usize = 256;
const MAX_BLOCK: usize = 4096;

/// The transforms are two blocks long, and all rooms share them.
struct Transforms {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl Transforms {
    fn of(block: usize) -> &'static Self {
        static ALL: [OnceLock<Transforms>; MAX_BLOCK.ilog2() as usize + 1] = [const { OnceLock::new() }; _];
        ALL[block.ilog2() as usize].get_or_init(|| {
            let mut planner = RealFftPlanner::new();
            Self {
                forward: planner.plan_fft_forward(2 * block),
                inverse: planner.plan_fft_inverse(2 * block),
            }
        })
    }

    fn scratch(&self) -> Vec<Complex32> {
        vec![Complex32::ZERO; self.forward.get_scratch_len().max(self.inverse.get_scratch_len())]
    }
}

/// A room's impulse response, ready to be applied to any number of waveforms of its sample rate.
#[derive(Clone)]
pub struct Room {
    block: usize,
    /// The spectrum of each part of the response, with `block + 1` bins.
    spectra: Vec<Complex32>,
    /// Where the direct sound arrives.
    delay: usize,
    level: f64,
}

impl Room {
    /// The response must not be silent. Its level does not matter.
    pub fn new(response: &[f32]) -> Result<Self> {
        let power = mean_square(response);
        if !power.is_normal() {
            refuse!("the impulse response is silent, or is not finite");
        }
        let highest = response.iter().copied().fold(f32::MIN, f32::max);
        let delay = response.iter().position(|&sample| sample == highest).unwrap_or(0);

        let block = response.len().next_power_of_two().clamp(MIN_BLOCK, MAX_BLOCK);
        let transforms = Transforms::of(block);
        let (mut window, mut scratch) = (vec![0.0; 2 * block], transforms.scratch());
        let mut spectra = vec![Complex32::ZERO; response.len().div_ceil(block) * (block + 1)];
        // At unit energy nothing overflows, whatever the response's level.
        let level = (power * response.len() as f64).sqrt();
        let scale = level.recip() / window.len() as f64;
        for (part, spectrum) in response.chunks(block).zip(spectra.chunks_mut(block + 1)) {
            window.fill(0.0);
            window.iter_mut().zip(part).for_each(|(out, &sample)| *out = (f64::from(sample) * scale) as f32);
            transforms
                .forward
                .process_with_scratch(&mut window, spectrum, &mut scratch)
                .expect("the sizes fit");
        }
        Ok(Self { block, spectra, delay, level })
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.spectra[..])
    }

    /// `samples` as they sound in the room, by Lhotse's rule: the direct sound keeps its time, the echoes past the
    /// end are cut off, and the power stays the same.
    pub fn reverberate(&self, samples: &[f32]) -> Vec<f32> {
        let mut heard = self.convolve(samples);
        let gain = (mean_square(samples) / mean_square(&heard)).sqrt() as f32;
        if gain.is_finite() {
            heard.iter_mut().for_each(|sample| *sample *= gain);
        }
        heard
    }

    /// The root of the response's energy.
    pub fn level(&self) -> f64 {
        self.level
    }

    /// As [`reverberate`](Self::reverberate), but at the power that the response gives if its level is 1.
    pub fn convolve(&self, samples: &[f32]) -> Vec<f32> {
        let (block, bins, transforms) = (self.block, self.block + 1, Transforms::of(self.block));
        let (parts, wanted) = (self.spectra.len() / bins, self.delay..self.delay + samples.len());
        let (mut window, mut scratch) = (vec![0.0; 2 * block], transforms.scratch());
        // The input's latest spectra, each at its block's number modulo `parts`.
        let (mut recent, mut sum) = (vec![Complex32::ZERO; self.spectra.len()], vec![Complex32::ZERO; bins]);
        let mut heard = Vec::with_capacity(samples.len());
        for (number, start) in (0..wanted.end).step_by(block).enumerate() {
            copy_padded(samples, start as i64 - block as i64, &mut window);
            let spectrum = &mut recent[number % parts * bins..][..bins];
            transforms
                .forward
                .process_with_scratch(&mut window, spectrum, &mut scratch)
                .expect("the sizes fit");
            if start + block <= wanted.start {
                continue;
            }
            sum.fill(Complex32::ZERO);
            for (age, part) in self.spectra.chunks(bins).take(number + 1).enumerate() {
                add_products(&mut sum, part, &recent[(number - age) % parts * bins..][..bins]);
            }
            // Only samples that are not finite could leave these, which the transform refuses.
            (sum[0].im, sum[block].im) = (0.0, 0.0);
            transforms
                .inverse
                .process_with_scratch(&mut sum, &mut window, &mut scratch)
                .expect("the sizes fit");
            heard.extend(&window[block..][wanted.start.saturating_sub(start)..block.min(wanted.end - start)]);
        }
        heard
    }
}

fn add_products(sums: &mut [Complex32], one: &[Complex32], other: &[Complex32]) {
    dispatch!(InstructionSet::default(), simd => vectorized!(simd, {
        for ((sum, one), other) in sums.iter_mut().zip(one).zip(other) {
            *sum += one * other;
        }
    }));
}

impl fmt::Debug for Room {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Room({} parts of {})", self.spectra.len() / (self.block + 1), self.block)
    }
}

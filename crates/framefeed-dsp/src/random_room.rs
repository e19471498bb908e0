//! Simulates a room's impulse response from random reflections, as Lhotse's `FastRandomRIRGenerator` does.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::error::refuse;
use crate::numpy_random::NumpyRandom;
use crate::{Filter, Resampler, Result};

/// In metres a second.
const SOUND_SPEED: f64 = 340.0;
/// Reflections are placed at this many times the rate, and so between the samples.
const OVERSAMPLING: u32 = 8;
/// Lhotse places them at 64 times the rate, which sets their level.
const LEVEL: f64 = OVERSAMPLING as f64 / 64.0;
const HIGH_PASS_HZ: f64 = 80.0;

/// A room and a talker in it, both drawn from seeds.
///
/// The seeds give the same time of decay, reflectivity and distance as in Lhotse. The single reflections differ,
/// since Lhotse draws those without a seed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RandomRoom {
    /// The samples in a second.
    pub rate: u32,
    /// The most seconds in which the echoes fade by 60 dB. The least is 0.1.
    pub max_decay_seconds: f64,
    /// The root of how likely the earliest reflection is, against the latest.
    pub earliest_weight: f64,
    /// The least and the most that is added to a reflection's number of bounces.
    pub scatter: [f64; 2],
    /// The power of its path's length with which that grows.
    pub scatter_growth: f64,
    /// The seed of the room.
    pub room_seed: u64,
    /// The seed of the talker's place.
    pub source_seed: u64,
}

impl RandomRoom {
    /// The samples of its response. It is an error if a setting is out of range.
    pub fn response_len(&self) -> Result<usize> {
        if !(1000..=192_000).contains(&self.rate) {
            refuse!("a simulated room has a rate of {} Hz; expected 1000 to 192000", self.rate);
        }
        if !(0.1..=10.0).contains(&self.max_decay_seconds) {
            refuse!("a simulated room decays in up to {} s; expected 0.1 to 10", self.max_decay_seconds);
        }
        Ok((self.draw_room().0 * f64::from(self.rate)).ceil() as usize)
    }

    /// Its impulse response.
    pub fn response(&self) -> Result<Vec<f32>> {
        let mut response = vec![0.0; self.response_len()?];
        let (mut fine, fine_rate) =
            (vec![0.0; response.len() * OVERSAMPLING as usize], f64::from(self.rate * OVERSAMPLING));
        for (metres, amplitude) in self.paths() {
            let place = (metres / SOUND_SPEED * fine_rate).min(fine.len() as f64 - 2.0);
            fine[place as usize] += (LEVEL * amplitude * (1.0 - place.fract())) as f32;
            fine[place as usize + 1] += (LEVEL * amplitude * place.fract()) as f32;
        }
        high_pass(&mut fine, HIGH_PASS_HZ / fine_rate);
        Resampler::new(self.rate * OVERSAMPLING, self.rate, Filter::Kaldi)?.resample(&fine, &mut response);
        Ok(response)
    }

    /// Its time of decay in seconds, and what a wall leaves of a sound's amplitude.
    fn draw_room(&self) -> (f64, f64) {
        let mut random = NumpyRandom::new(self.room_seed);
        let decay = random.uniform(0.1, self.max_decay_seconds);
        let absorbed = 1.0 - (-0.16 * random.uniform(0.1, 1.2) / decay).exp();
        (decay, (1.0 - absorbed * absorbed).sqrt())
    }

    /// The length in metres and the amplitude of the direct sound, and of each reflection.
    fn paths(&self) -> Vec<(f64, f64)> {
        // Lhotse adds the precision of a float of 16 bits.
        const GUARD: f64 = 1.0 / 1024.0;
        let ((decay, reflectivity), mut random) = (self.draw_room(), NumpyRandom::new(self.source_seed));
        let (direct, longest) = (random.uniform(0.2, 12.0), SOUND_SPEED * decay);
        let most_bounces = ((longest / direct).log10() - 3.0) / (reflectivity + GUARD).log10();

        // There are as many draws as lengths to draw from, and a length counts once however often it is drawn.
        let count = 2 * self.rate as usize;
        let between =
            |low: f64, high: f64, step: usize| low + (high - low) * step as f64 / (count - 1) as f64;
        let weight = |step| between(self.earliest_weight, 1.0, step).powi(2);
        let mean_weight = (0..count).map(weight).sum::<f64>() / count as f64;
        let mut paths = vec![(direct, direct.recip())];
        for step in 1..count {
            if random.uniform(0.0, 1.0) < (-weight(step) / mean_weight).exp() {
                continue;
            }
            let ratio = between(1.0, longest / direct - 1.0, step);
            let scatter = random.uniform(self.scatter[0], self.scatter[1]) * ratio.powf(self.scatter_growth);
            let metres = direct * ratio;
            let bounces = (metres / longest).powi(2) * (most_bounces - 1.0) + 1.0 + scatter;
            paths.push((metres, reflectivity.powf(bounces.max(1.0)) / metres));
        }
        paths
    }
}

/// A Butterworth filter of the second order. `cutoff` is a share of the rate.
fn high_pass(samples: &mut [f32], cutoff: f64) {
    let (sin, cos) = (TAU * cutoff).sin_cos();
    let damping = sin * FRAC_1_SQRT_2;
    let (mut inputs, mut outputs) = ([0.0; 2], [0.0; 2]);
    for sample in samples {
        let input = f64::from(*sample);
        let fed = (1.0 + cos) / 2.0 * (input - 2.0 * inputs[0] + inputs[1]);
        let output = (fed + 2.0 * cos * outputs[0] - (1.0 - damping) * outputs[1]) / (1.0 + damping);
        (inputs, outputs, *sample) = ([input, inputs[0]], [output, outputs[0]], output as f32);
    }
}

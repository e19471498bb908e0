//! Adds recorded noises to an utterance.

use framefeed_audio::Channel;
use framefeed_core::Result;
use framefeed_dsp::{add_noise, mean_square};
use framefeed_io::MemoryCache;
use framefeed_randomizer::Random;

use super::sounds::Sounds;
use super::uniform;
use crate::{Config, SoundsConfig};

/// A noise is always decoded in pieces of so many samples. A long one then costs only what is played, and the
/// result does not depend on what is cached, as it would with a codec whose samples depend on where it starts.
const PIECE: usize = 1 << 16;
const DEFAULT_SNR_DB: [f64; 2] = [10.0, 20.0];

pub(super) struct Noises {
    sounds: Sounds,
    pieces: MemoryCache,
    snr_db: [f64; 2],
    random_start: bool,
    pub(super) probability: f64,
}

impl Noises {
    pub(super) fn open(config: &Config, table: &SoundsConfig, rate: u32, cache_mb: u64) -> Result<Self> {
        Ok(Self {
            sounds: Sounds::open(config, table, rate, Channel::Mix, f64::INFINITY)?,
            pieces: MemoryCache::new(cache_mb),
            snr_db: table.snr_db.unwrap_or(DEFAULT_SNR_DB),
            random_start: table.random_start.unwrap_or(true),
            probability: table.probability,
        })
    }

    /// Noises follow each other to the end of `samples`, each scaled by itself to the same ratio.
    pub(super) fn add(&self, mut samples: &mut [f32], random: &mut Random) -> Result<()> {
        let (power, snr_db) = (mean_square(samples), uniform(self.snr_db, random));
        let mut noise = Vec::with_capacity(samples.len());
        while !samples.is_empty() {
            self.sounds.draw(random, |sound, random| self.play(sound, samples.len(), random, &mut noise))?;
            add_noise(samples.split_off_mut(..noise.len()).expect("it is within"), &noise, power, snr_db);
        }
        Ok(())
    }

    /// Leaves up to `wanted` samples of a noise in `noise`.
    fn play(&self, sound: usize, wanted: usize, random: &mut Random, noise: &mut Vec<f32>) -> Result<()> {
        let whole = self.sounds.len(sound);
        let len = whole.min(wanted);
        let start = if self.random_start { random.below(whole - len + 1) } else { 0 };
        noise.clear();
        for number in start / PIECE..(start + len).div_ceil(PIECE) {
            let first = number * PIECE;
            let read = || self.sounds.read(sound, first..whole.min(first + PIECE));
            let piece = self.pieces.get(&(sound, number), read)?;
            noise
                .extend_from_slice(&piece[start.saturating_sub(first)..piece.len().min(start + len - first)]);
        }
        Ok(())
    }
}

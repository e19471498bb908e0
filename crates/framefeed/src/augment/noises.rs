//! Adds recorded noises to an utterance.

use std::ops::Range;
use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::{RawSamples, Result};
use framefeed_dsp::{add_noise, mean_square};
use framefeed_io::{Hints, MemoryCache};
use framefeed_randomizer::Random;

use super::sounds::Sounds;
use crate::{Config, SoundsConfig};

/// A noise is always decoded in pieces of so many samples. A long one then costs only what is played, and the
/// result does not depend on what is cached, as it would with a codec whose samples depend on where it starts.
const PIECE: usize = 1 << 16;
/// Where a piece costs no request and no run-up, shorter ones waste less on a crop.
const SHORT_PIECE: usize = 1 << 13;
const DEFAULT_SNR_DB: [f64; 2] = [10.0, 20.0];

pub(super) struct Noises {
    sounds: Arc<Sounds>,
    piece: usize,
    snr_db: [f64; 2],
    random_start: bool,
    pub(super) probability: f64,
}

impl Noises {
    /// Opens each set. They share one cache.
    pub(super) fn open_all(
        config: &Config,
        tables: &[SoundsConfig],
        rate: u32,
        cache_mb: u64,
    ) -> Result<Vec<Self>> {
        let cache = Arc::new(MemoryCache::new(cache_mb));
        let open = |(number, table): (usize, &SoundsConfig)| {
            let sounds =
                Sounds::open(config, table, rate, Channel::Mix, f64::INFINITY, (cache.clone(), number))?;
            Ok(Self {
                piece: if sounds.are_quick_to_seek() { SHORT_PIECE } else { PIECE },
                sounds: sounds.into(),
                snr_db: table.snr_db.unwrap_or(DEFAULT_SNR_DB),
                random_start: table.random_start.unwrap_or(true),
                probability: table.probability,
            })
        };
        tables.iter().enumerate().map(open).collect()
    }

    /// Noises follow each other to the end of `samples`, each scaled by itself to the same ratio.
    pub(super) fn add(&self, mut samples: &mut [f32], random: &mut Random) -> Result<()> {
        let (power, snr_db) = (mean_square(samples), random.between(self.snr_db));
        let mut noise = Vec::with_capacity(samples.len());
        while !samples.is_empty() {
            self.sounds.draw(random, |sound, random| self.play(sound, samples.len(), random, &mut noise))?;
            add_noise(samples.split_off_mut(..noise.len()).expect("it is within"), &noise, power, snr_db);
        }
        Ok(())
    }

    /// The first noise that [`add`](Self::add) plays, and the ratio of them all.
    pub(super) fn describe(&self, random: &mut Random) -> String {
        let snr_db = random.between(self.snr_db);
        format!("noise {} at {snr_db:.1} dB", self.sounds.describe(random))
    }

    /// Asks for the pieces that [`add`](Self::add) will play over `len` samples, unless a noise proves unusable.
    pub(super) fn read_ahead(&self, mut len: usize, random: &mut Random, hints: &mut Hints) {
        random.between(self.snr_db);
        while len > 0 {
            let sound = self.sounds.pick(random);
            let played = self.stretch(sound, len, random);
            len -= played.len();
            for number in self.pieces_of(&played) {
                let len = self.piece;
                self.sounds.read_ahead(&(sound, number), played.len().min(len), hints, move |sounds| {
                    piece(sounds, sound, number, len, &mut None)
                });
            }
        }
    }

    /// Draws up to `wanted` samples of a noise.
    fn stretch(&self, sound: usize, wanted: usize, random: &mut Random) -> Range<usize> {
        let whole = self.sounds.len(sound);
        let len = whole.min(wanted);
        let start = if self.random_start { random.below(whole - len + 1) } else { 0 };
        start..start + len
    }

    /// Leaves up to `wanted` samples of a noise in `noise`.
    fn play(&self, sound: usize, wanted: usize, random: &mut Random, noise: &mut Vec<f32>) -> Result<()> {
        let played = self.stretch(sound, wanted, random);
        noise.clear();
        let mut opened = None;
        for number in self.pieces_of(&played) {
            let (first, piece) =
                (number * self.piece, piece(&self.sounds, sound, number, self.piece, &mut opened)?);
            noise.extend_from_slice(
                &piece[played.start.saturating_sub(first)..piece.len().min(played.end - first)],
            );
        }
        Ok(())
    }

    fn pieces_of(&self, samples: &Range<usize>) -> Range<usize> {
        samples.start / self.piece..samples.end.div_ceil(self.piece)
    }
}

/// A piece of `len` samples. If the noise has to be opened for it, `opened` keeps that for the next piece.
fn piece(
    sounds: &Sounds,
    sound: usize,
    number: usize,
    len: usize,
    opened: &mut Option<RawSamples>,
) -> Result<Arc<Vec<f32>>> {
    sounds.cached(&(sound, number), || {
        // An object that is read on from where it stopped is fetched further than a piece needs.
        let audio =
            opened.take().filter(|_| !sounds.is_in_store).map_or_else(|| sounds.open_sound(sound), Ok)?;
        sounds.decode(sound, opened.insert(audio), number * len..sounds.len(sound).min((number + 1) * len))
    })
}

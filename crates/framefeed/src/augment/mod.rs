//! The step that a stream's `augment` table asks for.

mod noises;
mod rooms;
mod sounds;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{DenseSamples, Error, Result, StreamInfo, limits};
use framefeed_dsp::{Resampler, add_dither};
use framefeed_io::Hints;
use framefeed_pipeline::{SequenceContext, SequenceStep};
use framefeed_randomizer::Random;

use self::noises::Noises;
use self::rooms::Rooms;
use self::sounds::Sounds;
use crate::{AugmentConfig, Config, StreamConfig};

const DEFAULT_CACHE_MB: u64 = 256;

/// Each effect has random numbers of its own, so that adding one to a config leaves the others' draws alone.
#[derive(Clone, Copy)]
enum Effect {
    Reverb = 1,
    Noise = 2,
    Gain = 3,
    Dither = 4,
}

impl Effect {
    fn random(self, seed: u64) -> Random {
        Random::new(&[seed, self as u64])
    }

    /// Its generator, if its first draw says that it applies.
    fn chosen(self, seed: u64, probability: f64) -> Option<Random> {
        let mut random = self.random(seed);
        (random.fraction() < probability).then_some(random)
    }
}

struct Augment {
    /// Each speed but 1, with its resampler.
    resamplers: Vec<(f64, Resampler)>,
    rooms: Option<Rooms>,
    noises: Option<Noises>,
    /// The range of the gain, and the stream whose draw this one shares.
    gain_db: Option<([f64; 2], String)>,
    dither: f32,
}

impl Config {
    /// A stream's `augment` table, unless it is empty or turned off.
    pub(crate) fn augment_of<'a>(&self, stream: &'a StreamConfig) -> Option<&'a AugmentConfig> {
        Some(&stream.augment).filter(|table| self.augment && **table != AugmentConfig::default())
    }

    /// The streams whose draws hold for the stream `name` too: all that keep the example's time, or it alone.
    fn in_time_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a String, &'a AugmentConfig)> {
        let is_shared =
            |name: &str| self.streams[name].aligned != Some(false) && !self.streams[name].broadcast;
        let with = self
            .streams
            .iter()
            .filter(move |(other, _)| *other == name || (is_shared(name) && is_shared(other)));
        with.filter_map(|(name, stream)| Some((name, self.augment_of(stream)?)))
    }

    /// The speeds of a stream that is read as `read`: its own, or for audio those of the example.
    pub(crate) fn speeds_of<'a>(&'a self, read: &'a StreamInfo) -> &'a [f64] {
        let own = self.augment_of(&self.streams[&read.name]).map(AugmentConfig::speeds);
        let shared =
            self.in_time_with(&read.name).filter(|_| read.is_waveform()).map(|(_, table)| table.speeds());
        own.into_iter().chain(shared).find(|speeds| !speeds.is_empty()).unwrap_or_default()
    }

    /// The speeds of the streams that keep the example's time.
    pub(crate) fn example_speeds(&self) -> &[f64] {
        let shared =
            self.streams.values().filter(|stream| stream.aligned != Some(false) && !stream.broadcast);
        let mut speeds = shared.filter_map(|stream| self.augment_of(stream).map(AugmentConfig::speeds));
        speeds.find(|speeds| !speeds.is_empty()).unwrap_or_default()
    }

    /// The noises and the impulse responses of a stream.
    pub(crate) fn sound_files(&self, stream: &StreamConfig) -> Vec<PathBuf> {
        let tables = [&stream.augment.reverb, &stream.augment.noise].into_iter().flatten();
        tables.flat_map(|table| Sounds::files(self, table)).collect()
    }
}

/// The step for a stream whose waveforms have the form `read`, if it needs one.
pub(crate) fn step(config: &Config, read: &StreamInfo) -> Result<Option<Arc<dyn SequenceStep>>> {
    let (stream, speeds) = (&config.streams[&read.name], config.speeds_of(read));
    if config.augment_of(stream).is_none() && speeds.is_empty() {
        return Ok(None);
    }
    let table = &stream.augment;
    let first_alike = config.in_time_with(&read.name).find(|(_, other)| other.gain_db == table.gain_db);
    let rate = read.rate().ok_or_else(|| Error::config("`augment` needs audio"))?.hertz().round() as u32;
    let resampler = |&speed: &f64| {
        let resampler =
            Resampler::new((speed * f64::from(rate)).round() as u32, rate, stream.audio.resampler);
        Ok((speed, resampler.map_err(|error| Error::config(format!("augment.speed of {speed}: {error}")))?))
    };
    let cache_mb = table.cache_mb.unwrap_or(DEFAULT_CACHE_MB);
    let rooms = table.reverb.as_ref().map(|own| Rooms::open(config, own, rate, cache_mb)).transpose();
    let noises = table.noise.as_ref().map(|own| Noises::open(config, own, rate, cache_mb)).transpose();
    Ok(Some(Arc::new(Augment {
        resamplers: speeds.iter().filter(|speed| **speed != 1.0).map(resampler).collect::<Result<_>>()?,
        rooms: rooms.map_err(|error| error.context("augment.reverb"))?,
        noises: noises.map_err(|error| error.context("augment.noise"))?,
        gain_db: table.gain_db.zip(first_alike.map(|(name, _)| name.clone())),
        dither: table.dither as f32,
    })))
}

impl Augment {
    /// All the channels of an utterance get the same draws, but for dither.
    fn apply_to_channel<'a>(
        &self,
        mut samples: Cow<'a, [f32]>,
        channel: usize,
        context: &SequenceContext<'_>,
    ) -> Result<Cow<'a, [f32]>> {
        let seed = context.random().bits();
        if let Some((speed, resampler)) = self.resamplers.iter().find(|(speed, _)| *speed == context.speed())
        {
            let mut changed = vec![0.0; self.length_at(samples.len() as u32, *speed)? as usize];
            resampler.resample(&samples, &mut changed);
            samples = changed.into();
        }
        if let Some(rooms) = &self.rooms
            && let Some(mut random) = Effect::Reverb.chosen(seed, rooms.probability)
        {
            let room = rooms.draw(&mut random).map_err(|error| error.context("augment.reverb"))?;
            samples = room.0.reverberate(&samples).into();
        }
        if let Some(noises) = &self.noises
            && let Some(mut random) = Effect::Noise.chosen(seed, noises.probability)
        {
            noises.add(samples.to_mut(), &mut random).map_err(|error| error.context("augment.noise"))?;
        }
        if let Some((gain_db, stream)) = &self.gain_db {
            let mut random = Effect::Gain.random(context.random_of(stream).bits());
            let gain = 10_f64.powf(random.between(*gain_db) / 20.0) as f32;
            samples.to_mut().iter_mut().for_each(|sample| *sample *= gain);
        }
        if self.dither > 0.0 {
            add_dither(samples.to_mut(), self.dither, Effect::Dither.random(seed).bits() ^ channel as u64);
        }
        Ok(samples)
    }
}

impl SequenceStep for Augment {
    fn apply(&self, samples: DenseSamples, context: &SequenceContext<'_>) -> Result<DenseSamples> {
        let (values, channels) = (samples.values(), samples.dim());
        if channels == 1 {
            return match self.apply_to_channel(Cow::Borrowed(&values), 0, context)? {
                Cow::Borrowed(_) => Ok(samples.clone()),
                Cow::Owned(changed) => DenseSamples::from_f32(changed, 1),
            };
        }
        let mut all = vec![0.0; self.length_at(samples.len() as u32, context.speed())? as usize * channels];
        for channel in 0..channels {
            let own = values.iter().skip(channel).step_by(channels).copied().collect();
            let own = self.apply_to_channel(own, channel, context)?;
            all.iter_mut()
                .skip(channel)
                .step_by(channels)
                .zip(&*own)
                .for_each(|(out, &sample)| *out = sample);
        }
        DenseSamples::from_f32(all, channels)
    }

    fn read_ahead(&self, len: u32, context: &SequenceContext<'_>, hints: &mut Hints) {
        let seed = context.random().bits();
        if let Some(rooms) = &self.rooms
            && let Some(mut random) = Effect::Reverb.chosen(seed, rooms.probability)
        {
            rooms.read_ahead(&mut random, hints);
        }
        if let Some(noises) = &self.noises
            && let Some(mut random) = Effect::Noise.chosen(seed, noises.probability)
        {
            noises.read_ahead(self.length_at(len, context.speed()).unwrap_or(0) as usize, &mut random, hints);
        }
    }

    fn is_augmentation(&self) -> bool {
        true
    }

    fn length_at(&self, len: u32, speed: f64) -> Result<u32> {
        let speed = if self.resamplers.is_empty() { 1.0 } else { speed };
        limits::sequence_length(((f64::from(len) / speed).round() as u64).max(len.min(1).into()))
    }
}

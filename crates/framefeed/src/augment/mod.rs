//! The step that a stream's `augment` table asks for.

mod degradations;
mod noises;
mod rooms;
mod sounds;
mod streams;

use std::borrow::Cow;
use std::sync::Arc;

use framefeed_core::{DenseSamples, Error, Result, StreamInfo, limits};
use framefeed_dsp::{Resampler, add_dither, amplify};
use framefeed_io::Hints;
use framefeed_pipeline::{SequenceContext, SequenceStep};
use framefeed_randomizer::Random;

use self::degradations::{Codecs, clip, drop_parts};
use self::noises::Noises;
use self::rooms::Rooms;
use crate::{AugmentConfig, Config, Evaluate};

const DEFAULT_CACHE_MB: u64 = 256;

/// Each effect has random numbers of its own, so that adding one to a config leaves the others' draws alone.
#[derive(Clone, Copy)]
enum Effect {
    Reverb = 1,
    Noise = 2,
    Gain = 3,
    Dither = 4,
    SetOfNoises = 5,
    Clip = 6,
    Codec = 7,
    Drop = 8,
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
    stream: String,
    table: AugmentConfig,
    rate: u32,
    /// Whether an utterance gets the same draws in every run and sweep.
    is_fixed: bool,
    /// Each speed but 1, with its resampler.
    resamplers: Vec<(f64, Resampler)>,
    rooms: Option<Rooms>,
    noises: Vec<Noises>,
    gain_drawn_by: String,
    codecs: Option<Codecs>,
}

/// The step for a stream whose waveforms have the form `read`, if it needs one.
pub(crate) fn step(config: &Config, read: &StreamInfo) -> Result<Option<Arc<dyn SequenceStep>>> {
    let (name, speeds) = (&read.name, config.speeds_of(read));
    let (stream, table) = (&config.streams[name], config.applied_augment(name));
    if table == AugmentConfig::default() && speeds.is_empty() {
        return Ok(None);
    }
    let rate = read.rate().ok_or_else(|| Error::config("`augment` needs audio"))?.hertz().round() as u32;
    let resampler = |&speed: &f64| {
        let resampler =
            Resampler::new((speed * f64::from(rate)).round() as u32, rate, stream.audio.resampler);
        Ok((speed, resampler.map_err(|error| Error::config(format!("augment.speed of {speed}: {error}")))?))
    };
    let cache_mb = table.cache_mb.unwrap_or(DEFAULT_CACHE_MB);
    let codecs = table.codec.as_ref().map(|own| Codecs::new(own, rate)).transpose();
    Ok(Some(Arc::new(Augment {
        stream: name.clone(),
        rate,
        is_fixed: config.evaluate != Evaluate::No,
        resamplers: speeds.iter().filter(|speed| **speed != 1.0).map(resampler).collect::<Result<_>>()?,
        rooms: Rooms::open(config, name, &table, rate, cache_mb)?,
        noises: Noises::open_all(config, &table.noise, rate, cache_mb)
            .map_err(|error| error.context("augment.noise"))?,
        gain_drawn_by: config.first_with_gain_of(name).into(),
        codecs: codecs.map_err(|error| error.context("augment.codec"))?,
        table,
    })))
}

impl Augment {
    /// What all the draws of a stream's step come from.
    fn seed_of(&self, stream: &str, context: &SequenceContext<'_>) -> u64 {
        if self.is_fixed { context.fixed_random_of(stream) } else { context.random_of(stream) }.bits()
    }

    fn chosen_rooms(&self, context: &SequenceContext<'_>) -> Option<(&Rooms, Random)> {
        let rooms = self.rooms.as_ref()?;
        Some((rooms, Effect::Reverb.chosen(self.seed_of(&rooms.drawn_by, context), rooms.probability)?))
    }

    fn chosen_noises(&self, seed: u64) -> Option<(&Noises, Random)> {
        let noises = self.noises.get(Effect::SetOfNoises.random(seed).below(self.noises.len()))?;
        Some((noises, Effect::Noise.chosen(seed, noises.probability)?))
    }

    fn chosen_gain_db(&self, context: &SequenceContext<'_>) -> Option<f64> {
        let range = self.table.gain_db?;
        Some(Effect::Gain.random(self.seed_of(&self.gain_drawn_by, context)).between(range))
    }

    /// All the channels of an utterance get the same draws, but for dither.
    fn apply_to_channel<'a>(
        &self,
        mut samples: Cow<'a, [f32]>,
        channel: usize,
        context: &SequenceContext<'_>,
    ) -> Result<Cow<'a, [f32]>> {
        let (table, seed) = (&self.table, self.seed_of(&self.stream, context));
        if let Some((speed, resampler)) = self.resamplers.iter().find(|(speed, _)| *speed == context.speed())
        {
            let mut changed = vec![0.0; self.length_at(samples.len() as u32, *speed)? as usize];
            resampler.resample(&samples, &mut changed);
            samples = changed.into();
        }
        if let Some((rooms, mut random)) = self.chosen_rooms(context) {
            let room = rooms.draw(&mut random).map_err(|error| error.context("augment.reverb"))?;
            samples = room.0.reverberate(&samples).into();
        }
        if let Some((noises, mut random)) = self.chosen_noises(seed) {
            noises.add(samples.to_mut(), &mut random).map_err(|error| error.context("augment.noise"))?;
        }
        if let Some(gain_db) = self.chosen_gain_db(context) {
            amplify(samples.to_mut(), 10_f64.powf(gain_db / 20.0) as f32);
        }
        if let Some(own) = &table.clip
            && let Some(mut random) = Effect::Clip.chosen(seed, own.probability)
        {
            clip(own, samples.to_mut(), &mut random);
        }
        if let Some(codecs) = &self.codecs
            && let Some(mut random) = Effect::Codec.chosen(seed, codecs.table.probability)
        {
            codecs.apply(samples.to_mut(), &mut random).map_err(|error| error.context("augment.codec"))?;
        }
        if let Some(own) = &table.drop
            && let Some(mut random) = Effect::Drop.chosen(seed, own.probability)
        {
            drop_parts(own, self.rate, samples.to_mut(), &mut random);
        }
        if table.dither > 0.0 {
            add_dither(
                samples.to_mut(),
                table.dither as f32,
                Effect::Dither.random(seed).bits() ^ channel as u64,
            );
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
        if let Some((rooms, mut random)) = self.chosen_rooms(context) {
            rooms.read_ahead(&mut random, hints);
        }
        if let Some((noises, mut random)) = self.chosen_noises(self.seed_of(&self.stream, context)) {
            noises.read_ahead(self.length_at(len, context.speed()).unwrap_or(0) as usize, &mut random, hints);
        }
    }

    fn describe(&self, context: &SequenceContext<'_>) -> Vec<String> {
        let (table, seed) = (&self.table, self.seed_of(&self.stream, context));
        let through = |codecs: &Codecs| {
            let kinds = codecs.draw(&mut Effect::Codec.chosen(seed, codecs.table.probability)?);
            Some(Vec::from_iter(kinds.iter().map(ToString::to_string)).join(", "))
        };
        let all = [
            self.chosen_rooms(context).map(|(rooms, mut random)| rooms.describe(&mut random)),
            self.chosen_noises(seed).map(|(noises, mut random)| noises.describe(&mut random)),
            self.chosen_gain_db(context).map(|gain_db| format!("gain {gain_db:+.1} dB")),
            table
                .clip
                .as_ref()
                .and_then(|own| Effect::Clip.chosen(seed, own.probability))
                .map(|_| "clipped".into()),
            self.codecs.as_ref().and_then(through),
            table
                .drop
                .as_ref()
                .and_then(|own| Effect::Drop.chosen(seed, own.probability))
                .map(|_| "drops".into()),
        ];
        all.into_iter().flatten().collect()
    }

    fn is_augmentation(&self) -> bool {
        !self.is_fixed
    }

    fn is_simulation(&self) -> bool {
        true
    }

    fn length_at(&self, len: u32, speed: f64) -> Result<u32> {
        let speed = if self.resamplers.is_empty() { 1.0 } else { speed };
        limits::sequence_length(((f64::from(len) / speed).round() as u64).max(len.min(1).into()))
    }
}

//! A stream's `augment` table.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_io::files::config_paths;
use serde::Deserialize;

use super::degradations::{ClipConfig, CodecConfig, DropConfig};
use super::ranges::{always, check, check_interval, interval, one_or_more};
use crate::formats::Format;

/// Beyond this a level is inaudible or meaningless in an `f32`.
const DECIBELS: RangeInclusive<f64> = -200.0..=200.0;

/// The random changes to a stream's waveforms, in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct AugmentConfig {
    /// The speeds that each utterance goes through, one each time that it comes.
    #[setters(into)]
    pub speed: Vec<f64>,
    /// The impulse responses of rooms.
    pub reverb: Option<SoundsConfig>,
    /// In place of `reverb`, the early echoes of another stream's room.
    pub early_reverb: Option<EarlyReverbConfig>,
    /// The sets of noises, of which one is drawn.
    #[serde(deserialize_with = "one_or_more")]
    #[setters(skip)]
    pub noise: Vec<SoundsConfig>,
    /// The lowest and the highest change of volume.
    #[serde(deserialize_with = "interval")]
    pub gain_db: Option<[f64; 2]>,
    /// Cuts off the peaks.
    pub clip: Option<ClipConfig>,
    /// Sends the audio over a line.
    pub codec: Option<CodecConfig>,
    /// Silences stretches of time, and takes out bands of frequencies.
    pub drop: Option<DropConfig>,
    /// The standard deviation of Gaussian noise, for samples within ±1.
    pub dither: f64,
    /// Whether an evaluation gets all but the speed and the gain, with the same draws for an utterance each time.
    /// Default: false, with a warning if the stream is then the same as a clean one.
    pub in_validation: Option<bool>,
    /// The MiB in which decoded noises are kept, and as many again for responses. Default: 256.
    pub cache_mb: Option<u64>,
}

/// `augment.noise` or `augment.reverb`: the recordings to draw from, and how they are used.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct SoundsConfig {
    /// Audio files, folders, `wav.scp` scripts or globs; with a `format`, manifests.
    #[serde(deserialize_with = "config_paths::one_or_more")]
    pub path: Vec<PathBuf>,
    /// The format of the manifests.
    pub format: Option<Format>,
    /// Where the relative paths in a script or a manifest start.
    #[serde(default, deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub root: Option<PathBuf>,
    /// What is added to a name in a manifest that lacks an extension.
    #[setters(into)]
    pub extension: Option<String>,
    /// An old start of those paths, and the new one.
    pub replace_prefix: Option<(String, String)>,
    /// Kaldi's `segments`, whose lines cut the recordings of a script.
    #[serde(default, deserialize_with = "config_paths::optional")]
    #[setters(into)]
    pub segments: Option<PathBuf>,
    /// The share of the utterances that get one, of those that have drawn this set. Default: 1.
    #[serde(default = "always")]
    pub probability: f64,
    /// For noise, the lowest and the highest ratio of the signal's power to the noise's. Default: 10 to 20.
    #[serde(default, deserialize_with = "interval")]
    pub snr_db: Option<[f64; 2]>,
    /// For noise, whether it is played from a random place rather than from its start. Default: true.
    pub random_start: Option<bool>,
}

/// `augment.early_reverb`: the start of the room that another stream has drawn, at the level that it has there.
#[derive(Clone, Debug, PartialEq, Deserialize, Setters)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EarlyReverbConfig {
    /// The stream with the `reverb`.
    #[setters(skip)]
    pub of: String,
    /// How long after the direct sound the echoes are kept. Default: 0.05.
    #[serde(default = "early_seconds")]
    pub seconds: f64,
}

fn early_seconds() -> f64 {
    0.05
}

impl EarlyReverbConfig {
    /// The first 50 ms of the rooms of the stream `of`.
    pub fn new(of: impl Into<String>) -> Self {
        Self { of: of.into(), seconds: early_seconds() }
    }
}

impl AugmentConfig {
    /// Adds a set of noises.
    pub fn noise(mut self, noise: SoundsConfig) -> Self {
        self.noise.push(noise);
        self
    }

    /// Whether it makes the audio worse, and not only faster or louder.
    pub(crate) fn degrades(&self) -> bool {
        self.reverb.is_some()
            || !self.noise.is_empty()
            || self.clip.is_some()
            || self.codec.is_some()
            || self.drop.is_some()
            || self.dither > 0.0
    }

    /// The speeds, unless none changes anything.
    pub(crate) fn speeds(&self) -> &[f64] {
        if self.speed.iter().all(|&speed| speed == 1.0) { &[] } else { &self.speed }
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.speed.iter().try_for_each(|&speed| check("speed", speed, 0.1..=10.0))?;
        check_interval("gain_db", self.gain_db, DECIBELS)?;
        check("dither", self.dither, 0.0..=1.0)?;
        if self.reverb.as_ref().is_some_and(|reverb| reverb.snr_db.is_some() || reverb.random_start.is_some())
        {
            return Err(Error::config("`snr_db` and `random_start` apply only to augment.noise"));
        }
        if let Some(early) = &self.early_reverb {
            check("early_reverb.seconds", early.seconds, 0.0..=30.0)?;
            if self.reverb.is_some() {
                return Err(Error::config("augment takes `reverb` or `early_reverb`, not both"));
            }
        }
        self.clip.iter().try_for_each(ClipConfig::validate)?;
        self.codec.iter().try_for_each(CodecConfig::validate)?;
        self.drop.iter().try_for_each(DropConfig::validate)?;
        let noises = self.noise.iter().map(|noise| ("noise", noise));
        for (key, sounds) in self.reverb.iter().map(|reverb| ("reverb", reverb)).chain(noises) {
            check(&format!("{key}.probability"), sounds.probability, 0.0..=1.0)?;
            check_interval(&format!("{key}.snr_db"), sounds.snr_db, DECIBELS)?;
            Format::check_for_corpus(sounds.format, sounds.extension.as_ref().map(|_| "extension"))
                .map_err(|error| error.context(format_args!("augment.{key}")))?;
            if sounds.format.is_some() && sounds.segments.is_some() {
                return Err(Error::config(format!("augment.{key} takes `format` or `segments`, not both")));
            }
        }
        Ok(())
    }
}

impl SoundsConfig {
    /// The audio of one file, folder, script or glob, for every utterance.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: vec![path.into()],
            format: None,
            root: None,
            extension: None,
            replace_prefix: None,
            segments: None,
            probability: always(),
            snr_db: None,
            random_start: None,
        }
    }
}

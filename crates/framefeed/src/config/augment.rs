//! A stream's `augment` table.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_io::files::config_paths;
use serde::{Deserialize, Deserializer};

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
    /// The noises.
    pub noise: Option<SoundsConfig>,
    /// The lowest and the highest change of volume.
    #[serde(deserialize_with = "interval")]
    pub gain_db: Option<[f64; 2]>,
    /// The standard deviation of Gaussian noise, for samples within ±1.
    pub dither: f64,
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
    /// The share of the utterances that get one. Default: 1.
    #[serde(default = "always")]
    pub probability: f64,
    /// For noise, the lowest and the highest ratio of the signal's power to the noise's. Default: 10 to 20.
    #[serde(default, deserialize_with = "interval")]
    pub snr_db: Option<[f64; 2]>,
    /// For noise, whether it is played from a random place rather than from its start. Default: true.
    pub random_start: Option<bool>,
}

fn always() -> f64 {
    1.0
}

fn interval<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[f64; 2]>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number, or the lowest and the highest, such as [10, 20]")]
    enum Interval {
        One(f64),
        Two([f64; 2]),
    }

    Ok(Some(match Interval::deserialize(deserializer)? {
        Interval::One(value) => [value; 2],
        Interval::Two(ends) => ends,
    }))
}

fn check(key: &str, value: f64, range: RangeInclusive<f64>) -> Result<()> {
    let message =
        || format!("augment.{key} is {value}; it must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(()) } else { Err(Error::config(message())) }
}

fn check_decibels(key: &str, interval: Option<[f64; 2]>) -> Result<()> {
    let [low, high] = interval.unwrap_or_default();
    check(key, low, DECIBELS).and(check(key, high, DECIBELS))?;
    if low > high {
        return Err(Error::config(format!("augment.{key} is [{low}, {high}]; the lower must come first")));
    }
    Ok(())
}

impl AugmentConfig {
    /// The speeds, unless none changes anything.
    pub(crate) fn speeds(&self) -> &[f64] {
        if self.speed.iter().all(|&speed| speed == 1.0) { &[] } else { &self.speed }
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.speed.iter().try_for_each(|&speed| check("speed", speed, 0.1..=10.0))?;
        check_decibels("gain_db", self.gain_db)?;
        check("dither", self.dither, 0.0..=1.0)?;
        if self.reverb.as_ref().is_some_and(|reverb| reverb.snr_db.is_some() || reverb.random_start.is_some())
        {
            return Err(Error::config("`snr_db` and `random_start` apply only to augment.noise"));
        }
        for (key, sounds) in [("reverb", &self.reverb), ("noise", &self.noise)] {
            let Some(sounds) = sounds else { continue };
            check(&format!("{key}.probability"), sounds.probability, 0.0..=1.0)?;
            check_decibels(&format!("{key}.snr_db"), sounds.snr_db)?;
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

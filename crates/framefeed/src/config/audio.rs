//! A stream's `audio` table.

use derive_setters::Setters;
use framefeed_audio::Channel;
use framefeed_core::{Error, Result};
use framefeed_dsp::{Filter, Level};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

/// The form that a stream gives its waveforms.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct AudioConfig {
    /// The samples in a second, to which all files are resampled. Default: the rate that the features need,
    /// that of another stream of the same audio, the manifest's, or the one that all files share. If they differ, that is an error.
    pub rate: Option<u32>,
    /// Default: the segment's channel; the first in a Kaldi directory or with a `kaldi_conf`; or else the mean of all.
    #[serde(deserialize_with = "channel")]
    pub channel: Option<Channel>,
    /// The filter that resamples.
    pub resampler: Filter,
    /// The largest magnitude that each whole utterance is scaled to.
    pub peak: Option<f64>,
    /// The loudness that each whole utterance is scaled to, in LUFS by ITU-R BS.1770.
    pub loudness: Option<f64>,
    /// Whether each utterance gets a mean of 0 and a variance of 1, as wav2vec2 expects.
    pub normalize: bool,
    /// Whether each track of a mixture gets a channel of its own. They sum to the mixture.
    pub tracks: bool,
    /// The tracks that the stream has in training, if this one evaluates.
    #[serde(skip)]
    #[setters(skip)]
    pub(crate) trained_tracks: usize,
    /// Whether it is read a short stretch at a time, as noises are.
    #[serde(skip)]
    #[setters(skip)]
    pub(crate) in_stretches: bool,
}

impl AudioConfig {
    /// The level that `peak` or `loudness` asks for.
    pub fn level(&self) -> Option<Level> {
        self.peak.map(Level::Peak).or(self.loudness.map(Level::Loudness))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        Err(match (self.peak, self.loudness) {
            (Some(_), Some(_)) => Error::config("set only one of audio.peak and audio.loudness"),
            (Some(peak), _) if !(peak > 0.0 && peak <= 1.0) => {
                Error::config(format!("audio.peak is {peak}; it must be above 0 and at most 1"))
                    .note("it is the size of a sample, and not in decibels")
            }
            (_, Some(loudness)) if !(-70.0..=0.0).contains(&loudness) => {
                Error::config(format!("audio.loudness is {loudness}; it must be from -70 to 0 LUFS"))
            }
            _ => return Ok(()),
        })
    }
}

pub(crate) fn channel<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Channel>, D::Error> {
    let written = toml::Value::deserialize(deserializer)?;
    Ok(Some(match (written.as_str(), written.as_integer().map(usize::try_from)) {
        (Some("mix"), _) => Channel::Mix,
        (Some("all"), _) => Channel::All,
        (_, Some(Ok(index))) => Channel::One(index),
        _ => {
            return Err(D::Error::custom(format!(
                "expected a number from 0, \"mix\" or \"all\", found {written}"
            )));
        }
    }))
}

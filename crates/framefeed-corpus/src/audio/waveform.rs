//! Audio that a program holds, and how it gets the form that a stream gives its files.

use std::borrow::Cow;

use framefeed_audio::{Channel, check_signal};
use framefeed_core::{Error, ErrorKind, Result, limits, simd};
use framefeed_dsp::Resampler;

use super::header::{AudioShape, HeaderFacts};
use super::open_clip::selected;
use super::options::AudioOptions;
use super::route::{Route, resampler};

/// The values that are decoded or resampled for one call: 1 GiB, or over four hours at 16 kHz.
const MAX_VALUES: u64 = 1 << 28;

/// Samples in memory, with their rate.
#[derive(Clone, Debug, PartialEq)]
pub struct Waveform<'a> {
    /// The samples, which are within ±1. Channels take turns.
    pub samples: Cow<'a, [f32]>,
    /// The samples of each channel in a second.
    pub rate: u32,
    /// The number of channels.
    pub channels: usize,
}

impl<'a> Waveform<'a> {
    /// One channel.
    pub fn mono(samples: impl Into<Cow<'a, [f32]>>, rate: u32) -> Self {
        Self { samples: samples.into(), rate, channels: 1 }
    }

    /// Refuses a form that no audio has, and samples that are NaN or infinite.
    pub fn check(&self) -> Result<()> {
        let (len, channels) = (self.samples.len(), self.channels);
        check_signal(self.rate.into(), channels as u64)
            .map_err(|error| error.with_kind(ErrorKind::Config))?;
        if !len.is_multiple_of(channels) {
            let message = format!("{len} values are no whole number of samples of {channels} channels");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        if simd::all_finite(&self.samples) {
            return Ok(());
        }
        let at = self.samples.iter().position(|sample| !sample.is_finite()).unwrap_or(0);
        Err(Error::new(ErrorKind::NotFinite, format!("sample {} is {}", at / channels, self.samples[at])))
    }
}

/// Refuses more samples than one call makes.
pub(super) fn check_size(samples: u64, channels: usize) -> Result<()> {
    limits::check(
        "the number of samples in all the channels",
        samples.saturating_mul(channels as u64),
        MAX_VALUES,
    )
}

impl AudioOptions {
    /// Gives audio the channels, the rate and the level that a file with its samples would get. It copies none that stay as they are.
    pub fn convert<'a>(&self, audio: &'a Waveform<'_>) -> Result<Waveform<'a>> {
        audio.check()?;
        let mut converted = self.routed(audio)?;
        if let Some(level) = self.level {
            level.apply(converted.samples.to_mut(), converted.rate, converted.channels);
        }
        Ok(converted)
    }

    fn routed<'a>(&self, audio: &'a Waveform<'_>) -> Result<Waveform<'a>> {
        let (channels, len) = (audio.channels, (audio.samples.len() / audio.channels) as u64);
        let route = self.route_from(AudioShape { rate: audio.rate, channels, len })?;
        let AudioShape { rate, channels: kept, len } = route.shape;
        if (rate, kept) == (audio.rate, channels) || len == 0 {
            return Ok(Waveform { samples: Cow::Borrowed(&audio.samples), rate, channels: kept });
        }
        check_size(len, kept)?;
        let samples = route.read(0..len, &self.io, |range, channel| {
            let values = &audio.samples[range.start as usize * channels..range.end as usize * channels];
            Ok(selected(values.to_vec(), channels, channel))
        })?;
        Ok(Waveform { samples: samples.into(), rate, channels: kept })
    }

    /// The resampler that [`convert`](Self::convert) uses for audio at `rate`, if it needs one.
    pub fn resampler_from(&self, rate: u32) -> Result<Option<Resampler>> {
        Waveform::mono(Vec::new(), rate).check()?;
        let any_channel = Self { channel: Some(Channel::All), ..self.clone() };
        let to = any_channel.route_from(AudioShape { rate, channels: 1, len: 0 })?.shape.rate;
        (to != rate).then(|| resampler(&self.io, rate, to, self.resampler)).transpose()
    }

    fn route_from(&self, shape: AudioShape) -> Result<Route> {
        self.check()?;
        let mut route = Route::new(HeaderFacts { shape, in_sox: None, opus_rate: None }, &[])?;
        route.select(self.channel_for(None, false))?;
        let rate = self.rate.unwrap_or(shape.rate);
        self.check_form(&route, (rate, route.shape.channels))?;
        route.resample(rate, self.resampler);
        Ok(route)
    }
}

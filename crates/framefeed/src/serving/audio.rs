//! Decoding and resampling, as a stream does them.

use derive_setters::Setters;
use framefeed_audio::Channel;
use framefeed_core::Result;
use framefeed_corpus::{AudioFile, AudioOptions, Waveform};
use framefeed_dsp::Filter;
use framefeed_io::Io;
use serde::Deserialize;

use crate::Config;

/// What [`load`] reads of a file, and in which form.
#[derive(Clone, Debug, Default, Deserialize, Setters)]
#[serde(default, deny_unknown_fields)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct LoadOptions {
    /// The samples in a second. Default: the file's own.
    pub rate: Option<u32>,
    /// The second of the file at which to start.
    pub start: f64,
    /// The most seconds to read. Default: all.
    pub seconds: Option<f64>,
    /// Default: the mean of all, or the first if they cancel in it.
    #[serde(deserialize_with = "crate::config::channel")]
    pub channel: Option<Channel>,
    /// The filter that resamples.
    pub resampler: Filter,
    /// The store that URLs are read from, and the cache that keeps resamplers and seek tables from call to call.
    /// Default: a new one, as [`Config::io`] makes it.
    #[serde(skip)]
    pub io: Option<Io>,
}

/// Decodes an audio file, given by its path, its URL or its bytes. The samples are those that a stream would deliver.
///
/// ```
/// use framefeed::{Features, FrontEndOptions, LoadOptions, Preset};
///
/// # let file = framefeed_audio::wav_bytes(&[0.0; 24_000], 8000, 1)?;
/// let audio = framefeed::load(file, &LoadOptions::default().rate(16_000).start(1.0).seconds(2.0))?;
/// let features = Features::new(FrontEndOptions::new(Preset::Lhotse).bins(40))?;
/// assert_eq!(features.compute(&audio)?.dim(), (200, 40));
/// # Ok::<(), framefeed::Error>(())
/// ```
pub fn load(file: impl Into<AudioFile>, options: &LoadOptions) -> Result<Waveform<'static>> {
    let &LoadOptions { rate, start, seconds, channel, resampler, ref io } = options;
    let io = io.clone().unwrap_or_else(|| Config::default().io());
    AudioOptions { rate, channel, resampler, io, ..AudioOptions::default() }.load(file.into(), start, seconds)
}

/// Brings each channel to `rate`, as a stream does. The cache of `io` keeps the filter's weights for the next call.
pub fn resample<'a>(audio: &'a Waveform<'_>, rate: u32, resampler: Filter, io: &Io) -> Result<Waveform<'a>> {
    let (rate, channel, io) = (Some(rate), Some(Channel::All), io.clone());
    AudioOptions { rate, channel, resampler, io, ..AudioOptions::default() }.convert(audio)
}

//! A front end with the rules of a stream for rates and channels.

use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::ndarray::Array2;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::Waveform;
use framefeed_dsp::{FrontEnd, FrontEndOptions, Level, normalize_waveform};
use framefeed_io::Cached;

use super::online::OnlineFeatures;
use crate::audio_steps::features_of;
use crate::formats::audio::AudioForm;
use crate::{AudioConfig, Config, StreamConfig};

/// Computes the features of one utterance, with the bits that a stream with the same `features` has in validation. So it
/// never dithers. Any number of threads can share it.
///
/// ```
/// use framefeed::{Features, FrontEndOptions, Preset, Waveform};
///
/// let whisper = Features::new(FrontEndOptions::new(Preset::Whisper))?;
/// assert_eq!(whisper.compute(&Waveform::mono(vec![0.0; 800], 8000))?.dim(), (3000, 80));
/// # Ok::<(), framefeed::Error>(())
/// ```
pub struct Features {
    form: AudioForm<'static>,
    options: FrontEndOptions,
}

/// The front end for one rate.
struct AtRate(FrontEnd);

impl Cached for AtRate {
    fn bytes(&self) -> usize {
        // Its tables take a few floats for each sample of a window and each value of a frame.
        64 * (self.0.window_len() + self.0.dim())
    }
}

impl Features {
    /// The features of a stream's `features` table. Audio keeps its rate unless they have one of their own.
    pub fn new(features: FrontEndOptions) -> Result<Self> {
        Self::with_audio(features, AudioConfig::default())
    }

    /// The same, of audio that first gets the form of a stream's `audio` table.
    pub fn with_audio(features: FrontEndOptions, audio: AudioConfig) -> Result<Self> {
        audio.validate()?;
        let config = Config { augment: false, ..Config::default() };
        let form = AudioForm::new(&config, "", &StreamConfig::supplied().features(features).audio(audio))?;
        let features = Self { options: form.features.clone().expect("the stream has features"), form };
        // A mistake in the options is told now. It is one if no usual rate can have them.
        if let (None, Err(error)) = (features.form.options.rate, features.at_rate(16_000)) {
            [8000, 48_000, 384_000].iter().find_map(|&rate| features.at_rate(rate).ok()).ok_or(error)?;
        }
        Ok(features)
    }

    /// Its options, with what any `kaldi_conf` said in place of that file's name.
    pub fn options(&self) -> &FrontEndOptions {
        &self.options
    }

    /// What it takes of several channels.
    pub fn channel(&self) -> Channel {
        self.form.options.channel.unwrap_or(self.form.options.default_channel)
    }

    /// The features, one frame a row. Audio that is too short for a frame, or too long for a fixed size, is an error.
    pub fn compute(&self, audio: &Waveform<'_>) -> Result<Array2<f32>> {
        let mut audio = self.form.options.convert(audio)?;
        if self.form.normalizes {
            normalize_waveform(audio.samples.to_mut());
        }
        let front_end = &self.at_rate(audio.rate)?.0;
        if let Some(room) = front_end.fixed_frames()
            && front_end.frames_of_speech(audio.samples.len() as u64).is_ok_and(|frames| frames > room)
        {
            let [own, room] = [audio.samples.len(), room as usize * front_end.shift()]
                .map(|len| len as f64 / f64::from(audio.rate));
            let message = format!(
                "the audio's {} samples last {own:.2} s, but these features hold only {room} s",
                audio.samples.len()
            );
            return Err(Error::new(ErrorKind::Range, message)
                .note("split it, or set fixed_size = false for more frames"));
        }
        let values = features_of(front_end, &audio.samples, 0)?;
        Ok(Array2::from_shape_vec((values.len() / front_end.dim(), front_end.dim()), values)
            .expect("whole frames"))
    }

    /// Starts an utterance at `rate` that comes piece by piece. It is an error if a frame depends on all of it.
    pub fn online(&self, rate: u32) -> Result<OnlineFeatures> {
        let level = self
            .form
            .options
            .level
            .map(|level| if matches!(level, Level::Peak(_)) { "peak" } else { "loudness" });
        if let Some(key) = level.or(self.form.normalizes.then_some("normalize")) {
            return Err(Error::config(format!(
                "audio.{key} needs the whole utterance, and cannot take it piece by piece"
            )));
        }
        let (options, resampler) = (&self.form.options, self.form.options.resampler_from(rate)?);
        let front_end = self.at_rate(options.rate.unwrap_or(rate))?.0.clone();
        OnlineFeatures::new(front_end, resampler, (rate, self.channel()))
    }

    fn at_rate(&self, rate: u32) -> Result<Arc<AtRate>> {
        let make = || FrontEnd::new(&self.options, rate).map(AtRate);
        self.form
            .options
            .io
            .memory()
            .get(&rate, || make().map_err(|error| Error::config(format!("features: {error}"))))
    }
}

impl std::fmt::Debug for Features {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Features").field(&self.options.preset.unwrap_or_default()).finish_non_exhaustive()
    }
}

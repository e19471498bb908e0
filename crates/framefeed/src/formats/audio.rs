//! Audio, and the features that are computed from it.

use std::sync::Arc;

use framefeed_audio::{Channel, has_audio_extension};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use framefeed_corpus::AudioOptions;
use framefeed_dsp::{FrontEnd, FrontEndOptions};
use framefeed_manifest::WavScriptLine;
use framefeed_pipeline::SequenceStep;

use super::probe::{Evidence, Verdict};
use super::{FileKind, Probe};
use crate::audio_steps::{FeatureStep, NormalizeWaveform};
use crate::{Config, StreamConfig};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    let lists_audio =
        |line: WavScriptLine| line.offset.is_none() && has_audio_extension(&line.path.to_path_lossy());
    match probe.line() {
        _ if probe.extension != "scp" && framefeed_audio::recognize(probe.start()).is_some() => {
            Some((Evidence::Signature, FileKind::Single))
        }
        Some(_) if probe.path.ends_with("wav.scp") => Some((Evidence::Form, FileKind::Script)),
        Some(line) => {
            WavScriptLine::parse(line).is_ok_and(lists_audio).then_some((Evidence::Form, FileKind::Script))
        }
        None => has_audio_extension(&probe.path).then_some((Evidence::NameAlone, FileKind::Single)),
    }
}

/// What a stream's `audio` and `features` ask for, wherever its files are listed.
pub(crate) struct AudioForm<'a> {
    pub(crate) options: AudioOptions,
    pub(crate) features: Option<FrontEndOptions>,
    pub(crate) normalizes: bool,
    /// It is empty for features that are of no stream.
    name: &'a str,
}

impl<'a> AudioForm<'a> {
    pub(crate) fn new(config: &Config, name: &'a str, stream: &StreamConfig) -> Result<Self> {
        let features = front_end_options(config, stream)?;
        let features = features.map(|features| if config.augment { features } else { features.dither(0.0) });
        let mut options =
            AudioOptions::default().in_stretches(stream.audio.in_stretches).tracks(stream.audio.tracks);
        options.least_tracks =
            config.overlap.as_ref().map_or(stream.audio.trained_tracks, |overlap| overlap.talkers[1]);
        (options.rate, options.channel, options.resampler) =
            (stream.audio.rate, stream.audio.channel, stream.audio.resampler);
        options.is_cropped = config.is_cropped() || stream.crop_seconds.is_some();
        options.level = stream.audio.level();
        // Without a crop all the audio is decoded anyway, and a composed example is known only when it comes.
        options.indexes_level = options.is_cropped && (!config.composes() || stream.other_of.is_some());
        if let Some(features) = &features {
            let as_kaldi = config.kaldi_conf(stream).map(|_| 0);
            options.default_channel = features.channel().or(as_kaldi).map_or(Channel::Mix, Channel::One);
            if let (None, Some(rate)) = (options.rate, features.required_rate()) {
                options.rate = Some(rate);
                options.upsample = features.may_resample(rate.saturating_sub(1));
                options.downsample = features.may_resample(rate.saturating_add(1));
            }
        }
        let form = Self { options, features, normalizes: stream.audio.normalize, name };
        if form.features.is_some() && form.options.channel == Some(Channel::All) {
            return Err(form.refusal("features need one channel, but audio.channel is \"all\"".into()));
        }
        if form.features.is_some() && form.options.tracks {
            return Err(
                form.refusal("features need one channel, but audio.tracks gives one for each track".into())
            );
        }
        // A mistake in the table is told before a large corpus is scanned.
        form.options.rate.map(|rate| form.front_end(rate)).transpose()?;
        Ok(form)
    }

    /// What is computed from waveforms of this rate.
    pub(crate) fn steps(&self, rate: u32) -> Result<Vec<Arc<dyn SequenceStep>>> {
        let front_end = self.front_end(rate).map_err(|error| {
            error.note(format_args!("without audio.rate the rate is the files' own, {rate} Hz"))
        })?;
        let dithered = self.features.clone().filter(|_| front_end.as_ref().is_some_and(FrontEnd::is_random));
        let plain = dithered.map(|options| FrontEnd::new(&options.dither(0.0), rate)).transpose();
        let plain = plain.map_err(Error::external)?;
        let normalize = self.normalizes.then(|| Arc::new(NormalizeWaveform) as _);
        Ok(normalize
            .into_iter()
            .chain(front_end.map(|front_end| Arc::new(FeatureStep(front_end, plain)) as _))
            .collect())
    }

    fn front_end(&self, rate: u32) -> Result<Option<FrontEnd>> {
        let front_end = self.features.as_ref().map(|features| FrontEnd::new(features, rate)).transpose();
        front_end.map_err(|error| self.refusal(format!("features: {error}")))
    }

    fn refusal(&self, message: String) -> Error {
        let error = Error::config(message);
        if self.name.is_empty() { error } else { error.context(format_args!("stream `{}`", self.name)) }
    }
}

fn front_end_options(config: &Config, stream: &StreamConfig) -> Result<Option<FrontEndOptions>> {
    let (Some(features), Some(path)) = (&stream.features, config.kaldi_conf(stream)) else {
        return Ok(stream.features.clone());
    };
    let text = config.io().read_text(&path)?;
    features.clone().with_kaldi_conf(&text.to_str_lossy()).map(Some).map_err(|error| match error.line() {
        Some(line) => Error::config(error.to_string()).at_line(&path, line),
        None => Error::config(error.to_string()).in_file(&path),
    })
}

impl Config {
    /// The Kaldi configuration file that a stream's `features` name.
    pub(crate) fn kaldi_conf(&self, stream: &StreamConfig) -> Option<std::path::PathBuf> {
        let written = stream.features.as_ref()?.kaldi_conf.as_ref()?;
        Some(
            written
                .to_str()
                .map_or_else(|| self.base.join(written), |text| self.base.join(text.replace('\\', "/"))),
        )
    }
}

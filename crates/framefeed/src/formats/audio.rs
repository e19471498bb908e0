//! Audio, and the features that are computed from it.

use std::sync::Arc;

use framefeed_audio::{AudioDeserializer, AudioOptions, Channel, ScriptLine, has_audio_extension};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result, files};
use framefeed_dsp::{FrontEnd, FrontEndOptions};

use super::probe::{Evidence, Verdict};
use super::{FileKind, Opened, Probe, Request};
use crate::audio_steps::{Features, NormalizeWaveform};
use crate::{Config, StreamConfig};

pub(super) fn recognize(probe: &Probe) -> Option<Verdict> {
    let lists_audio =
        |line: ScriptLine| line.offset.is_none() && has_audio_extension(&line.path.to_path_lossy());
    match probe.line() {
        _ if probe.extension != "scp" && framefeed_audio::recognize(probe.start()).is_some() => {
            Some((Evidence::Signature, FileKind::Single))
        }
        Some(_) if probe.path.ends_with("wav.scp") => Some((Evidence::Form, FileKind::Script)),
        Some(line) => {
            ScriptLine::parse(line).is_ok_and(lists_audio).then_some((Evidence::Form, FileKind::Script))
        }
        None => has_audio_extension(&probe.path).then_some((Evidence::NameAlone, FileKind::Single)),
    }
}

pub(super) fn open(request: &Request<'_>) -> Result<Opened> {
    let stream = request.stream();
    let in_stream = |error: Error| error.context(format_args!("stream `{}`", request.name()));
    let unusable = |error: framefeed_dsp::Error| in_stream(Error::config(format!("features: {error}")));
    let features = front_end_options(request.config, stream)?;

    let mut options = AudioOptions::new("").paths(stream.path.clone()).cache(request.cache());
    (options.base, options.root, options.replace_prefix) = request.path_rules();
    (options.segments, options.resampler) = (stream.segments.clone(), stream.audio.resampler);
    (options.rate, options.channel) = (stream.audio.rate, stream.audio.channel);
    if let Some(features) = &features {
        options.default_channel = features.channel().map_or(Channel::Mix, Channel::One);
        if options.channel == Some(Channel::All) {
            return Err(in_stream(Error::config("features need one channel, but audio.channel is \"all\"")));
        }
        if let (None, Some(rate)) = (options.rate, features.required_rate()) {
            options.rate = Some(rate);
            options.upsample = features.may_resample(rate.saturating_sub(1));
            options.downsample = features.may_resample(rate.saturating_add(1));
        }
        // A mistake in the table is told before a large corpus is scanned.
        options.rate.map(|rate| FrontEnd::new(features, rate)).transpose().map_err(unusable)?;
    }

    let audio = AudioDeserializer::open(request.name(), &options)?;
    let front_end = features.map(|features| FrontEnd::new(&features, audio.rate())).transpose();
    let front_end = front_end.map_err(|error| {
        unusable(error)
            .note(format_args!("without audio.rate the rate is the first file's, {} Hz", audio.rate()))
    })?;
    let mut opened = Opened::new(audio);
    opened.steps.extend(stream.audio.normalize.then(|| Arc::new(NormalizeWaveform) as _));
    opened.steps.extend(front_end.map(|front_end| Arc::new(Features(front_end)) as _));
    Ok(opened)
}

fn front_end_options(config: &Config, stream: &StreamConfig) -> Result<Option<FrontEndOptions>> {
    let (Some(features), Some(path)) = (&stream.features, config.kaldi_conf(stream)) else {
        return Ok(stream.features.clone());
    };
    let text = files::read_text(&path)?;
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

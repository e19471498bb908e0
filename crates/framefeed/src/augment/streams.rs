//! Which `augment` tables hold for a config's streams, and what the streams share.

use std::path::PathBuf;

use framefeed_core::{Error, Result, StreamInfo};

use super::sounds::Sounds;
use crate::{AugmentConfig, Config, Evaluate, Format, SoundsConfig, StreamConfig};

impl Config {
    /// A stream's `augment` table, unless it is empty or turned off.
    fn augment_of<'a>(&self, stream: &'a StreamConfig) -> Option<&'a AugmentConfig> {
        Some(&stream.augment).filter(|table| self.augment && **table != AugmentConfig::default())
    }

    /// What is done to the waveforms of the stream `name`. In an evaluation that is at most a fixed degradation.
    pub fn applied_augment(&self, name: &str) -> AugmentConfig {
        let Some(table) = self.streams.get(name).map(|stream| &stream.augment) else {
            return Default::default();
        };
        if self.evaluate == Evaluate::No {
            return if self.augment { table.clone() } else { Default::default() };
        }
        let stays = |table: &AugmentConfig| table.in_validation == Some(true);
        let own = if stays(table) { table.clone() } else { Default::default() };
        let mut early_reverb = table.early_reverb.clone();
        early_reverb.take_if(|early| !self.streams.get(&early.of).is_some_and(|of| stays(&of.augment)));
        AugmentConfig { speed: Vec::new(), gain_db: None, early_reverb, ..own }
    }

    /// The streams whose draws hold for the stream `name` too: all that keep the same time.
    fn in_time_with<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a String, &'a StreamConfig)> {
        let time = |name: &'a str| (!self.streams[name].broadcast).then(|| self.timeline_of(name));
        self.streams
            .iter()
            .filter(move |(other, _)| *other == name || (time(name).is_some() && time(other) == time(name)))
    }

    /// The stream whose draw of the gain holds for the stream `name`.
    pub(super) fn first_with_gain_of<'a>(&'a self, name: &'a str) -> &'a str {
        let gain_db = self.streams[name].augment.gain_db;
        self.in_time_with(name)
            .find(|(_, other)| other.augment.gain_db == gain_db)
            .map_or(name, |(first, _)| first)
    }

    /// The speeds of a stream that is read as `read`: its own, or for audio those of the example.
    pub(crate) fn speeds_of<'a>(&'a self, read: &'a StreamInfo) -> &'a [f64] {
        let shared = self.in_time_with(&read.name).filter(|_| read.is_waveform()).map(|(_, stream)| stream);
        let tables =
            [&self.streams[&read.name]].into_iter().chain(shared).filter_map(|own| self.augment_of(own));
        tables.map(AugmentConfig::speeds).find(|speeds| !speeds.is_empty()).unwrap_or_default()
    }

    /// The speeds of the streams that keep the example's time.
    pub(crate) fn example_speeds(&self) -> &[f64] {
        let shared = self.streams.values().filter(|stream| !stream.has_own_time() && !stream.broadcast);
        let mut speeds = shared.filter_map(|stream| self.augment_of(stream).map(AugmentConfig::speeds));
        speeds.find(|speeds| !speeds.is_empty()).unwrap_or_default()
    }

    /// The speeds that make classes in the stream `name`. Validation has the same, so that its ids are training's.
    pub(crate) fn speeds_for_classes(&self, name: &str) -> Result<Vec<f64>> {
        let shared = self.streams.values().filter(|stream| !stream.has_own_time());
        let lists = shared.map(|stream| &stream.augment).filter(|table| !table.speed.is_empty());
        lists.min_by_key(|table| table.speeds().is_empty()).map(|table| table.speed.clone()).ok_or_else(|| {
            Error::config(format!("stream `{name}`: per_speed needs an augment.speed in a stream that keeps the example's time"))
        })
    }

    /// The noises and the impulse responses of a stream.
    pub(crate) fn sound_files(&self, stream: &StreamConfig) -> Vec<PathBuf> {
        let tables = stream.augment.reverb.iter().chain(&stream.augment.noise);
        tables.flat_map(|table| Sounds::files(self, table)).collect()
    }

    /// The rooms of the stream `of`, whose early echoes the stream `name` keeps.
    pub(super) fn rooms_of(&self, of: &str, name: &str) -> Result<&SoundsConfig> {
        let refusal = |why| Error::config(format!("augment.early_reverb.of is `{of}`, but {why}"));
        let stream = self.streams.get(of).ok_or_else(|| refusal("there is no such stream"))?;
        if !self.in_time_with(name).any(|(other, _)| other == of) {
            return Err(refusal("the two streams are not aligned"));
        }
        stream.augment.reverb.as_ref().ok_or_else(|| refusal("that stream has no augment.reverb"))
    }

    /// A stream that has the audio of the stream `name`, at the same times, and does not degrade it.
    pub(super) fn clean_twin_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let source = |name: &str| {
            let stream = &self.streams[name];
            let corpora = self.corpora.values().filter(|_| stream.format == Format::Supplied);
            let in_corpora = corpora.map(|corpus| match corpus.stream(name, stream).path {
                paths if paths.is_empty() => vec![self.field_of(corpus, name).into()],
                paths => paths,
            });
            let paths: Vec<PathBuf> = in_corpora.flatten().chain(stream.path.clone()).collect();
            (!paths.is_empty()).then_some((paths, &stream.segments, stream.audio.channel))
        };
        let own = source(name)?;
        let mut others =
            self.in_time_with(name).filter(|(other, stream)| *other != name && !stream.augment.degrades());
        others.find(|(other, _)| source(other).as_ref() == Some(&own)).map(|(other, _)| other.as_str())
    }

    /// A warning for each stream that has a clean target, and would be as clean as that in validation.
    pub fn clean_inputs_in_validation(&self) -> Vec<Error> {
        let is_unsaid = |table: &AugmentConfig| table.degrades() && table.in_validation.is_none();
        let unsaid = self.streams.iter().filter(|(_, stream)| is_unsaid(&stream.augment));
        let warning = |(name, _): (&String, _)| {
            let message = format!(
                "in validation `{name}` is not degraded, so it is as clean as `{}`",
                self.clean_twin_of(name)?
            );
            Some(Error::config(message).note(format_args!(
                "streams.{name}.augment.in_validation = true degrades it in the same way each time, and false keeps it clean"
            )))
        };
        unsaid.filter_map(warning).collect()
    }
}

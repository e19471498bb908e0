//! The audio of a cut of any kind, as Lhotse's `load_audio()` and `load_custom()` give it.

use framefeed_core::{Error, Result, lacks};
use framefeed_corpus::{Clip, Declared, MixedTrack};

use super::cut::{Cut, CutKind, ListedTrack};
use super::recording::{LhotseRecording, transformed};
use super::supervision::custom;
use crate::audio_paths::AudioPaths;
use crate::json;

impl Cut<'_> {
    /// Its own audio.
    pub(super) fn audio(&self, paths: &AudioPaths) -> Result<Option<Clip>> {
        let duration = self.duration()?;
        let cut = |recording: &LhotseRecording<'_>| {
            recording.clip(self.start, duration, &self.channel, paths, &|| self.member("recording")).map(Some)
        };
        match (self.kind()?, &self.recording, self.recordings) {
            (CutKind::Mixed, ..) => self.mixture(paths).map(Some),
            (CutKind::Padding, ..) => Ok(Some(Clip::silence(self.padding_rate()?, duration))),
            (_, Some(recording), _) => cut(recording),
            (_, None, Some(recordings)) => cut(&recordings.get(&self.supervisions[0].recording_id.0)?),
            (_, None, None) if self.features.is_some() => Err(Error::config("the cut has no recording")
                .note("[streams.features] with no keys for audio reads its stored features")),
            (_, None, None) => Ok(None),
        }
    }

    fn mixture(&self, paths: &AudioPaths) -> Result<Clip> {
        let track = |listed: &ListedTrack<'_>| {
            let clip = listed.cut.audio(paths)?.ok_or_else(|| lacks("audio"))?;
            Ok(MixedTrack {
                seconds: listed.cut.duration()?,
                snr_db: listed.snr,
                is_reference: listed.is_snr_reference,
                is_muted: listed.mute,
                ..MixedTrack::new(clip, listed.offset)
            })
        };
        let mixture = lasting(self.tracks.iter().map(track).collect::<Result<_>>()?, self.duration()?);
        let declared = mixture.declared;
        let transforms = self.transforms.as_deref().unwrap_or_default();
        Ok(Clip { declared, ..transformed(mixture, transforms, &self.id.0, paths)? })
    }

    /// A recording in `custom`, such as the target of enhancement. Those of a mixture's tracks are added up, each at
    /// its own level.
    pub(super) fn custom_audio(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        if self.kind()? != CutKind::Mixed {
            return self.own_custom_audio(field, paths);
        }
        let (mut tracks, mut seconds) = (Vec::new(), self.duration()?);
        for (offset, part) in self.parts() {
            let Some(clip) = part.own_custom_audio(field, paths)? else { continue };
            if let Some(Declared::Seconds(own)) = clip.declared {
                seconds = seconds.max(offset + own);
            }
            tracks.push(MixedTrack::new(clip, offset));
        }
        let Some(first) = tracks.first() else { return Ok(None) };
        tracks.push(MixedTrack::new(Clip::silence(first.clip.rate.unwrap_or(1), seconds), 0.0));
        Ok(Some(lasting(tracks, seconds)))
    }

    fn own_custom_audio(&self, field: &str, paths: &AudioPaths) -> Result<Option<Clip>> {
        let members = custom(self.custom)?;
        let Some(raw) = members.get(field).filter(|raw| raw.get().starts_with('{')) else { return Ok(None) };
        let Ok(recording) = json::parse::<LhotseRecording<'_>>(raw.get().as_bytes()) else { return Ok(None) };
        let is_apart = members.get(&format!("{field}_unaligned")).is_some_and(|flag| flag.get() == "true");
        let selector = members.get(&format!("{field}_channel_selector"));
        let channels = selector.map(|raw| json::parse(raw.get().as_bytes())).transpose()?.unwrap_or_default();
        let (start, duration) =
            if is_apart { (0.0, recording.duration) } else { (self.start, self.duration()?) };
        recording.clip(start, duration, &channels, paths, &|| self.member(field)).map(Some)
    }
}

/// The mixture of some tracks, at the rate of the first that is heard.
fn lasting(tracks: Vec<MixedTrack>, seconds: f64) -> Clip {
    match tracks.iter().find(|track| !track.is_muted).and_then(|first| first.clip.rate) {
        Some(rate) => Clip::mixed_at(rate, seconds, tracks),
        None => Clip { declared: Some(Declared::Seconds(seconds)), ..Clip::mixed(tracks) },
    }
}

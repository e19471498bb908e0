//! Reads one file by itself, as a stream would read it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed_audio::Recording;
use framefeed_core::{Bytes, Error, ErrorKind, Result};

use super::clip::Clip;
use super::file::{FileInput, OpenRecording};
use super::open_clip::{Access, Origin, in_file_of};
use super::opener::{Form, routed};
use super::options::AudioOptions;
use super::reach::Need;
use super::span::nearest_sample;
use super::waveform::{Waveform, check_size};

/// An audio file.
#[derive(Clone, Debug)]
pub enum AudioFile {
    /// Its path or its URL.
    Path(PathBuf),
    /// Its contents.
    Bytes(Bytes),
}

macro_rules! audio_file_from {
    ($($variant:ident($from:ty)),*) => {$(
        impl From<$from> for AudioFile {
            fn from(file: $from) -> Self {
                Self::$variant(file.into())
            }
        }
    )*};
}
audio_file_from!(
    Path(&str),
    Path(String),
    Path(&Path),
    Path(&PathBuf),
    Path(PathBuf),
    Bytes(Vec<u8>),
    Bytes(Bytes)
);

impl AudioOptions {
    /// Decodes so many `seconds` of a file from `start` on, or what it has of them. Each time is rounded to the nearest
    /// sample of the result.
    pub fn load(&self, file: AudioFile, start: f64, seconds: Option<f64>) -> Result<Waveform<'static>> {
        self.check()?;
        for (key, time) in [("start", start), ("seconds", seconds.unwrap_or(0.0))] {
            if time.is_nan() || time < 0.0 {
                return Err(Error::config(format!("`{key}` is {time}; expected 0 or more")));
            }
        }
        let (clip, bytes) = match file {
            AudioFile::Path(path) => (Clip::new(path), None),
            AudioFile::Bytes(bytes) => (Clip::default(), Some(bytes)),
        };
        self.load_clip(&clip, bytes, start, seconds).map_err(|error| in_file_of(&clip, error))
    }

    fn load_clip(
        &self,
        clip: &Clip,
        bytes: Option<Bytes>,
        start: f64,
        seconds: Option<f64>,
    ) -> Result<Waveform<'static>> {
        let access = Access::new(&self.io, true);
        let (stored, origin) = if let Some(bytes) = bytes {
            let recording = Recording::open(&bytes)?;
            ((&recording).into(), Origin::File(Arc::new(OpenRecording(recording)), FileInput::of(bytes)))
        } else {
            access.versions.trust(&clip.path);
            let is_whole = start == 0.0 && seconds.is_none();
            access.origin(clip, Form::Part(None), if is_whole { Need::Clip } else { Need::Excerpt })?
        };
        let mut route = clip.route(stored)?;
        route.select(self.channel_for(None, false))?;
        let (rate, channels) = (self.rate.unwrap_or(route.own_rate), route.shape.channels);
        let open = routed(clip, stored, origin, Form::Stream { options: self, rate, channels })?;

        let (sample, len) = (|time| nearest_sample(time, rate) as u64, open.len());
        let wanted = sample(start)
            ..seconds.map_or(len, |seconds| len.min(sample(start).saturating_add(sample(seconds))));
        if wanted.start >= len {
            let message = format!(
                "`start` is {start} s, but the recording has only {:.3} s",
                len as f64 / f64::from(rate)
            );
            return Err(Error::new(ErrorKind::Range, message));
        }
        check_size(wanted.end - wanted.start, channels)
            .map_err(|error| error.note("`start` and `seconds` read a part"))?;
        open.fetch(&access, wanted.clone())?;
        Ok(Waveform { samples: open.read(&access, wanted, None)?.into(), rate, channels })
    }
}

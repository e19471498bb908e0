//! The audio of one field of one example. It is opened and decoded once, however many streams read it.

use std::borrow::Borrow;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use framefeed_core::{AudioDecoder, DenseSamples, Error, RawSamples, Result, Track, limits};
use framefeed_dsp::Level;

use super::clip::Clip;
use super::clip_reader::ClipReader;
use super::held::HeldStretches;
use super::meter::blocks;
use super::open_clip::{MadeAudio, check_made, set_channel};
use super::shared_file::SharedFile;
use super::tracks::Mixer;

/// The tracks of a field in one reader's form, before any level.
struct OpenAudio {
    reader: Arc<ClipReader>,
    mixer: Mixer,
    len: u32,
    /// The tracks that can be heard alone.
    num_tracks: usize,
    is_shared: bool,
    held: RefCell<HeldStretches>,
    /// The last level that has been asked for, and its gain.
    measured: Cell<Option<(Level, f32)>>,
}

impl OpenAudio {
    fn new(reader: &Arc<ClipReader>, tracks: &[&Track<'_, Clip>], (mixer, len): (Mixer, u32)) -> Self {
        let num_tracks = tracks.iter().map(|track| track.clip.num_tracks()).max().unwrap_or(0);
        let (held, measured) = Default::default();
        Self { reader: reader.clone(), mixer, len, num_tracks, is_shared: false, held, measured }
    }

    fn read(&self, wanted: Range<u64>, track: Option<usize>) -> Result<Vec<f32>> {
        self.mixer.read(&self.reader.access, wanted, track)
    }

    /// Some of the sum of its tracks.
    fn sum(&self, wanted: Range<u64>, must_hold: bool) -> Result<DenseSamples> {
        let read = |range| DenseSamples::from_f32(self.read(range, None)?, self.reader.channels);
        let mut held = self.held.borrow_mut();
        if must_hold || self.is_shared || !held.is_unused() { held.get(wanted, read) } else { read(wanted) }
    }

    /// Some of each track, in so many channels.
    fn tracks(&self, wanted: Range<u64>, channels: usize) -> Result<DenseSamples> {
        check_made(wanted.end - wanted.start, channels).map_err(Error::skippable)?;
        let mut all = vec![0.0; (wanted.end - wanted.start) as usize * channels];
        for track in 0..channels {
            set_channel(&mut all, channels, track, &self.read(wanted.clone(), Some(track))?);
        }
        DenseSamples::from_f32(all, channels)
    }

    /// It decodes all of the sum, and holds that for the streams.
    fn gain(&self, level: Level) -> Result<f32> {
        if let Some((_, gain)) = self.measured.get().filter(|(own, _)| *own == level) {
            return Ok(gain);
        }
        let all = self.sum(0..self.len.into(), true)?;
        let gain = level.gain(&all.values(), self.reader.rate(), all.dim());
        self.measured.set(Some((level, gain)));
        Ok(gain)
    }
}

/// What one stream makes of an [`OpenAudio`], which it owns or shares.
struct StreamAudio<A> {
    audio: A,
    /// Its channels, if each is a track.
    separate_tracks: Option<usize>,
    level: Option<Level>,
    /// The gain to that level, if the index has it.
    known_gain: Option<f32>,
}

impl<A: Borrow<OpenAudio> + 'static> StreamAudio<A> {
    fn samples(audio: A, reader: &ClipReader, known_gain: Option<f32>) -> Result<RawSamples> {
        let (own, separate_tracks): (&OpenAudio, _) = (audio.borrow(), reader.separate_tracks());
        if let Some(channels) = separate_tracks {
            limits::check("the number of tracks", own.num_tracks as u64, channels as u64)
                .map_err(Error::skippable)?;
        }
        let first = own.mixer.only_track().map_or(0, |(clip, range)| clip.range.start + range.start);
        let (len, level) = (own.len, reader.options().level);
        let samples = RawSamples::from_decoder(len, Self { audio, separate_tracks, level, known_gain });
        Ok(samples.starting_at(first as f64 / f64::from(reader.rate())))
    }
}

impl<A: Borrow<OpenAudio>> AudioDecoder for StreamAudio<A> {
    fn decode(&self, wanted: Range<u32>) -> Result<DenseSamples> {
        let (audio, wanted): (&OpenAudio, _) = (self.audio.borrow(), wanted.start.into()..wanted.end.into());
        let gain =
            self.level.map(|level| self.known_gain.map_or_else(|| audio.gain(level), Ok)).transpose()?;
        let samples = match self.separate_tracks {
            Some(channels) => audio.tracks(wanted, channels)?,
            None => audio.sum(wanted, false)?,
        };
        let Some(gain) = gain else { return Ok(samples) };
        DenseSamples::from_f32(Vec::from_iter(samples.values().iter().map(|own| own * gain)), samples.dim())
    }

    fn decode_into(&self, out: &mut [f32]) -> Option<Result<()>> {
        let audio: &OpenAudio = self.audio.borrow();
        let (clip, range) = audio.mixer.unmixed_track()?;
        let is_plain = self.level.is_none() && self.separate_tracks.is_none() && !audio.is_shared;
        let fits = range.end - range.start == u64::from(audio.len)
            && clip.shape().channels == audio.reader.channels
            && out.len() == audio.len as usize * audio.reader.channels;
        (is_plain && fits).then(|| clip.read_into(&audio.reader.access, range, out))?
    }

    fn announce(&self, wanted: Range<u32>) {
        let (audio, wanted): (&OpenAudio, _) = (self.audio.borrow(), wanted.start.into()..wanted.end.into());
        audio.mixer.announce(&audio.reader.access, &wanted);
        if self.separate_tracks.is_none() {
            audio.held.borrow_mut().announce(wanted);
        }
    }
}

impl ClipReader {
    /// The tracks of one field, not yet decoded. Every error is [skippable](framefeed_core::Error::skippable),
    /// unless a file that is there cannot be read.
    pub fn open(self: &Arc<Self>, tracks: &[&Track<'_, Clip>]) -> Result<RawSamples> {
        self.open_with_gain(tracks, None)
    }

    /// As [`open`](Self::open). With what [`gain_of`](Self::gain_of) has found, a level needs no more decoding.
    pub(crate) fn open_with_gain(
        self: &Arc<Self>,
        tracks: &[&Track<'_, Clip>],
        gain: Option<f32>,
    ) -> Result<RawSamples> {
        StreamAudio::samples(OpenAudio::new(self, tracks, self.open_mixer(tracks, None)?), self, gain)
    }

    /// The gain that brings the tracks of one field to `level`. Long audio is decoded a block at a time.
    pub(crate) fn gain_of(&self, tracks: &[&Track<'_, Clip>], level: Level) -> Result<f32> {
        let ((mixer, len), mut meter) =
            (self.open_mixer(tracks, None)?, level.meter(self.rate(), self.channels));
        for block in blocks(0..len.into(), self.channels) {
            meter.add(&mixer.read(&self.access, block, None)?);
        }
        Ok(meter.gain())
    }
}

/// The fields of one example that several streams read, as far as they have been opened.
#[derive(Default)]
pub(crate) struct SharedFields<'a>(Vec<SharedField<'a>>);

struct SharedField<'a> {
    name: &'a str,
    audio: Rc<OpenAudio>,
    /// Its file, if it is a stretch of just one. A stream of another form then starts from that.
    file: Option<Arc<SharedFile>>,
}

impl<'a> SharedFields<'a> {
    /// As [`ClipReader::open_with_gain`], for the `tracks` of the field `name`.
    pub(crate) fn open(
        &mut self,
        name: &'a str,
        reader: &Arc<ClipReader>,
        tracks: &[&Track<'_, Clip>],
        gain: Option<f32>,
    ) -> Result<RawSamples> {
        let mut earlier = self.0.iter().filter(|own| own.name == name);
        if let Some(alike) = earlier.clone().find(|own| own.audio.reader.has_form_of(reader)) {
            return StreamAudio::samples(alike.audio.clone(), reader, gain);
        }
        let (mut mixer, len) = reader.open_mixer(tracks, earlier.find_map(|own| own.file.as_ref()))?;
        let file = mixer.share_file();
        let audio = Rc::new(OpenAudio { is_shared: true, ..OpenAudio::new(reader, tracks, (mixer, len)) });
        self.0.push(SharedField { name, audio: audio.clone(), file });
        StreamAudio::samples(audio, reader, gain)
    }
}

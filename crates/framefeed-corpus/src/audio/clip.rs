//! One utterance as a manifest tells of it: a file or other clips, a stretch of that, and what is done to it.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result, Track};
use framefeed_dsp::RandomRoom;

use super::effect::{Effect, MAX_EFFECTS};
use super::header::HeaderFacts;
use super::member::ShardMember;
use super::route::Route;
use super::span::ClipSpan;
use framefeed_audio::MAX_RATE;

/// How long a manifest says that an utterance is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Declared {
    /// In seconds.
    Seconds(f64),
    /// In samples at the file's own rate.
    Samples(u64),
}

impl Declared {
    pub(super) fn seconds(self, own_rate: u32) -> f64 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Samples(samples) => samples as f64 / f64::from(own_rate),
        }
    }
}

/// The audio of one utterance, which a [`ClipReader`](crate::ClipReader) reads.
#[derive(Clone, Debug, Default)]
pub struct Clip {
    /// The file. A composite is known by its first.
    pub path: PathBuf,
    /// The bytes of the file that are an audio file, if it is an archive.
    pub bytes: Option<Range<u64>>,
    /// Where it lies in that file, if that is a shard.
    pub member: Option<ShardMember>,
    /// What its file's header says, if that has been read already. Its length then costs no reading.
    pub header: Option<Box<HeaderFacts>>,
    /// The stretch of the audio.
    pub span: ClipSpan,
    /// The channel, counted from 0.
    pub channel: Option<usize>,
    /// Whether a mono file is taken to be that channel, split off already.
    pub may_be_split_off: bool,
    /// Whether it is the first channel, as in Kaldi, if nothing names one.
    pub prefers_first_channel: bool,
    /// The rate at which the manifest says that it is to be read.
    pub rate: Option<u32>,
    /// The rate that the manifest gives for the file. It counts only for Opus, whose header has no sure one.
    pub file_rate: Option<u32>,
    /// Its length by the manifest.
    pub declared: Option<Declared>,
    /// Where the audio starts, if the file is one of Kaldi's or ESPnet's archives.
    pub offset: Option<u64>,
    /// What is done to all of the audio before its span is taken.
    pub effects: Vec<Effect>,
    /// What it is made of, in place of a file.
    pub composite: Option<Arc<Composite>>,
}

/// Audio that is made of other clips. [`Clip::mixed`] and the functions beside it make it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Composite {
    /// A sum of tracks.
    Mixture {
        /// The tracks.
        tracks: Vec<MixedTrack>,
        /// The rate at which they are mixed and the seconds that the sum lasts, if a manifest says.
        exactly: Option<(u32, f64)>,
    },
    /// Zeros.
    Silence {
        /// Their rate, unless they are given another.
        rate: u32,
        /// How long they last.
        seconds: f64,
    },
    /// Channels side by side: each clip, with those that are wanted of it, or with none if all are.
    Stack(Vec<(Clip, Vec<usize>)>),
    /// A clip in a room.
    Reverberation {
        /// What sounds there.
        dry: Clip,
        /// The room's impulse response.
        response: Box<Clip>,
        /// Whether each channel is brought back to the power that it had.
        keeps_power: bool,
    },
    /// The impulse response of a simulated room.
    SimulatedResponse(RandomRoom),
    /// A clip at another tempo.
    Tempo {
        /// The clip.
        original: Clip,
        /// How many times as fast it is played.
        factor: f64,
    },
}

/// One track of a [mixture](Clip::mixed): a stretch of a clip, at a time and a level.
///
/// ```
/// # use framefeed_corpus::{Clip, MixedTrack};
/// let other = MixedTrack { snr_db: Some(5.0), ..MixedTrack::new(Clip::new("bob.flac"), 1.5) };
/// let overlap = Clip::mixed(vec![MixedTrack::new(Clip::new("ann.flac"), 0.0), other]);
/// assert_eq!(overlap.num_tracks(), 2);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct MixedTrack<C = Clip> {
    /// The audio, which may be a mixture itself.
    pub clip: C,
    /// The second of the clip at which the track starts.
    pub start: f64,
    /// The most seconds that it lasts. It ends with its clip at the latest.
    pub seconds: f64,
    /// The second of the mixture at which it starts.
    pub offset: f64,
    /// The factor on its samples, before any `snr_db`.
    pub gain: f32,
    /// How far its power lies below the reference's. Each power is the mean square of the track's own samples.
    pub snr_db: Option<f64>,
    /// Whether the levels of the other tracks count from it.
    pub is_reference: bool,
    /// Whether it is left out of the sum. It can still be the reference.
    pub is_muted: bool,
}

impl MixedTrack {
    /// All of a clip at its own level, `offset` seconds into the mixture.
    pub fn new(clip: Clip, offset: f64) -> Self {
        Self { offset, ..Track::new("", clip).into() }
    }

    pub(super) fn borrowed(&self) -> MixedTrack<&Clip> {
        let &Self { ref clip, start, seconds, offset, gain, snr_db, is_reference, is_muted } = self;
        MixedTrack { clip, start, seconds, offset, gain, snr_db, is_reference, is_muted }
    }
}

impl<'a> MixedTrack<&'a Clip> {
    pub(crate) fn of(&Track { field, ref clip, start, seconds, offset, gain }: &'a Track<'_, Clip>) -> Self {
        Track { field, clip, start, seconds, offset, gain }.into()
    }

    /// Whether it is one of the tracks that can be heard alone.
    pub(super) fn is_heard(&self) -> bool {
        !self.is_muted && !self.clip.is_silence()
    }
}

impl<C> From<Track<'_, C>> for MixedTrack<C> {
    fn from(Track { clip, start, seconds, offset, gain, .. }: Track<'_, C>) -> Self {
        Self { clip, start, seconds, offset, gain, snr_db: None, is_reference: false, is_muted: false }
    }
}

fn is_rate(rate: &u32) -> bool {
    (1..=MAX_RATE).contains(rate)
}

impl Clip {
    /// A whole file.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    /// A whole member of a shard.
    pub fn of_member(member: ShardMember) -> Self {
        Self { path: member.archive.file().path().into(), member: Some(member), ..Self::default() }
    }

    /// Its channel among so many.
    pub(super) fn channel_among(&self, channels: usize) -> Option<usize> {
        self.channel.filter(|_| channels > 1 || !self.may_be_split_off)
    }

    /// Whether it is all of its file, whatever length is declared for it.
    pub fn is_whole_file(&self) -> bool {
        matches!(self.span, ClipSpan::Whole | ClipSpan::WholeRounded(_)) && !self.is_trimmed()
    }

    pub(super) fn is_silence(&self) -> bool {
        matches!(self.composite.as_deref(), Some(Composite::Silence { .. }))
    }

    /// Whether it is made in whatever rate and channels are asked for.
    pub(super) fn takes_any_form(&self) -> bool {
        self.is_silence()
            || matches!(self.composite.as_deref(), Some(Composite::Mixture { exactly: None, .. }))
    }

    /// Whether a pipe cuts it out of its file.
    pub(super) fn is_trimmed(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::StartAt(_) | Effect::EndAt(_)))
    }

    /// The rate at which its times in samples count.
    pub(super) fn file_rate_of(&self, stored: HeaderFacts) -> u32 {
        stored.own_rate(self.file_rate.or(self.rate).filter(is_rate))
    }

    pub(super) fn stated_rate(&self) -> Option<u32> {
        self.rate.filter(is_rate)
    }

    /// The way from its file through its effects.
    pub(super) fn route(&self, stored: HeaderFacts) -> Result<Route> {
        let opus_rate = stored.opus_rate.map(|_| self.file_rate_of(stored));
        let mut route = Route::new(HeaderFacts { opus_rate, ..stored }, &self.effects)?;
        route.own_rate = self.stated_rate().unwrap_or(route.own_rate);
        Ok(route)
    }

    /// Plays it `factor` times as fast, as Lhotse's `Speed` does.
    pub fn change_speed(&mut self, factor: f64) -> Result<()> {
        self.add(Effect::LhotseSpeed(factor), (0.1..=10.0).contains(&factor), "a speed from 0.1 to 10")
    }

    /// Resamples it, as Lhotse's `Resample` does.
    pub fn change_rate(&mut self, rate: u32) -> Result<()> {
        self.add(Effect::LhotseRate(rate), is_rate(&rate), "a sample rate")
    }

    /// Multiplies its samples by `factor`.
    pub fn change_volume(&mut self, factor: f64) -> Result<()> {
        self.add(Effect::Volume(factor), factor.abs() <= 1e6, "a volume up to a million")
    }

    pub(super) fn check_transform(is_sound: bool, expected: &str) -> Result<()> {
        let message = || format!("a transform is out of range: expected {expected}");
        if is_sound { Ok(()) } else { Err(Error::new(ErrorKind::Range, message())) }
    }

    fn add(&mut self, effect: Effect, is_sound: bool, expected: &str) -> Result<()> {
        Self::check_transform(is_sound, expected)?;
        self.effects.push(effect);
        framefeed_core::limits::check(
            "the number of transforms",
            self.effects.len() as u64,
            MAX_EFFECTS as u64,
        )
    }
}

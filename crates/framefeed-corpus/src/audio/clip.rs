//! One utterance as a manifest tells of it: a file, a stretch of it, and what is done to it.

use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Result};

use super::listing::ScriptLine;
use super::pipe::{Effect, MAX_EFFECTS};
use super::route::{Route, Shape, Stored};
use super::segments::Segment;
use super::{Member, SLACK_SECONDS};
use framefeed_audio::MAX_RATE;

/// Rounding a length at each of a few changes of rate moves it by less than this.
const ROUNDING_SECONDS: f64 = 1e-3;

/// A stretch of a recording, after any change of its speed. Each tool turns seconds into samples by a rule of
/// its own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Span {
    /// All of it.
    #[default]
    Whole,
    /// All of it, but for what rounding has added beyond this many seconds.
    WholeRounded(f64),
    /// All of it, unless it is over half a second longer than this many seconds. Then those are meant.
    WholeOrFirst(f64),
    /// From a start to an end in seconds, each rounded to the nearest sample, as in Kaldi.
    Between(f64, Option<f64>),
    /// A start and a duration in seconds, each rounded to the nearest sample, as in Lhotse.
    Rounded(f64, f64),
    /// A start and a duration in seconds, each rounded down, as in NeMo.
    Truncated(f64, f64),
    /// From a first sample to the one after the last, at the file's own rate.
    Samples(u64, Option<u64>),
}

impl Span {
    /// Its samples in `audio`, whose file has `own_rate`.
    pub(super) fn samples(self, audio: Shape, own_rate: u32) -> Result<Range<u64>> {
        let rate = f64::from(audio.rate);
        let lasting = |start: f64, duration: f64, sample: &dyn Fn(f64) -> f64| {
            (sample(start) / rate, Some((sample(start) + sample(duration)) / rate))
        };
        let seconds = |sample: u64| sample as f64 / f64::from(own_rate);
        let beyond = |duration: f64| audio.len as f64 / rate - duration;
        let (start, end) = match self {
            Self::WholeRounded(duration) if beyond(duration).abs() <= ROUNDING_SECONDS => {
                return Self::Rounded(0.0, duration).samples(audio, own_rate);
            }
            Self::WholeOrFirst(duration) if beyond(duration) > SLACK_SECONDS => {
                return Self::Truncated(0.0, duration).samples(audio, own_rate);
            }
            Self::Whole | Self::WholeRounded(_) | Self::WholeOrFirst(_) => (0.0, None),
            Self::Between(start, end) => (start, end),
            // Eight decimals first, so that a half that is stored as a little less is still rounded up.
            Self::Rounded(start, duration) => {
                lasting(start, duration, &|time| ((time * rate * 1e8).round() / 1e8).round())
            }
            Self::Truncated(start, duration) => lasting(start, duration, &|time| (time * rate).trunc()),
            Self::Samples(first, end) => (seconds(first), end.map(seconds)),
        };
        Segment::new(start, end, None)?.samples(audio)
    }
}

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

/// The audio of one utterance, which a [`ClipReader`](super::ClipReader) reads.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Clip {
    /// The file.
    pub path: PathBuf,
    /// The bytes of the file that are an audio file, if it is an archive.
    pub bytes: Option<Range<u64>>,
    /// Where it lies in that file, if that is a shard.
    pub member: Option<Member>,
    /// The stretch of the audio.
    pub span: Span,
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
    /// In a Kaldi archive.
    pub(super) offset: Option<u64>,
    pub(super) effects: Vec<Effect>,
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
    pub fn of_member(member: Member) -> Self {
        Self { path: member.archive.file().path().into(), member: Some(member), ..Self::default() }
    }

    /// What a line of a `wav.scp` gives. `resolve` finds the file for a path as it is written.
    pub fn of_line(line: ScriptLine, resolve: impl FnOnce(&[u8]) -> PathBuf) -> Self {
        Self { offset: line.offset, effects: line.effects, ..Self::new(resolve(&line.path)) }
    }

    /// Its channel among so many.
    pub(super) fn channel_among(&self, channels: usize) -> Option<usize> {
        self.channel.filter(|_| channels > 1 || !self.may_be_split_off)
    }

    /// Whether it is all of its file, whatever length is declared for it.
    pub fn is_whole_file(&self) -> bool {
        matches!(self.span, Span::Whole | Span::WholeRounded(_))
    }

    /// The rate at which its times in samples count.
    pub(super) fn file_rate_of(&self, stored: Stored) -> u32 {
        stored.own_rate(self.file_rate.or(self.rate).filter(is_rate))
    }

    pub(super) fn stated_rate(&self) -> Option<u32> {
        self.rate.filter(is_rate)
    }

    /// The way from its file through its effects.
    pub(super) fn route(&self, stored: Stored) -> Result<Route> {
        let opus_rate = stored.opus_rate.map(|_| self.file_rate_of(stored));
        let mut route = Route::new(Stored { opus_rate, ..stored }, &self.effects)?;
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

    fn add(&mut self, effect: Effect, is_sound: bool, expected: &str) -> Result<()> {
        if !is_sound {
            return Err(Error::new(
                ErrorKind::Range,
                format!("a transform is out of range: expected {expected}"),
            ));
        }
        self.effects.push(effect);
        framefeed_core::limits::check(
            "the number of transforms",
            self.effects.len() as u64,
            MAX_EFFECTS as u64,
        )
    }
}

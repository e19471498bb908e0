//! One utterance as a manifest tells of it: a file, a stretch of it, and what is done to it.

use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{Error, ErrorKind, Result};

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
    /// The file.
    pub path: PathBuf,
    /// The bytes of the file that are an audio file, if it is an archive.
    pub bytes: Option<Range<u64>>,
    /// Where it lies in that file, if that is a shard.
    pub member: Option<ShardMember>,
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

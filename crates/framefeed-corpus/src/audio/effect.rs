//! What a manifest, or a pipe in a `wav.scp`, asks to be done to its audio.

/// The most effects that a clip can have.
pub const MAX_EFFECTS: usize = 32;

/// One thing that a command does to audio.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// SoX decodes the file. Recipes' times and alignments count the padding that it leaves in an MP3.
    SoxDecodes,
    /// Keeps this channel, counted from 0.
    Pick(usize),
    /// Asks for this many channels. One is the mean of all.
    Channels(usize),
    /// Says that the input has this many channels.
    Has(usize),
    /// Asks FFmpeg for one channel, which is the mean only of two.
    Downmix,
    /// Resamples to this rate, with SoX's filter.
    Rate(u32),
    /// Plays so many times as fast, with SoX's filter.
    Speed(f64),
    /// Multiplies the samples.
    Volume(f64),
    /// The samples become integers, so what is too loud is clipped.
    Clip,
    /// As `Rate`, but with Kaldi's filter, which is also Lhotse's.
    LhotseRate(u32),
    /// As `Speed`, with that filter.
    LhotseSpeed(f64),
    /// Drops what comes before this place.
    StartAt(TrimPoint),
    /// Drops what comes after this place.
    EndAt(TrimPoint),
}

/// A place at which a command cuts its audio.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrimPoint {
    /// So many seconds after the start.
    Seconds(f64),
    /// So many samples after the start.
    Samples(u64),
    /// So many seconds before the end.
    SecondsLeft(f64),
    /// So many samples before the end.
    SamplesLeft(u64),
}

impl TrimPoint {
    /// The nearest sample in audio of this rate and length.
    pub(super) fn sample(self, rate: u32, len: u64) -> u64 {
        let samples = |seconds: f64| (seconds * f64::from(rate)).round() as u64;
        match self {
            Self::Seconds(seconds) => samples(seconds).min(len),
            Self::Samples(samples) => samples.min(len),
            Self::SecondsLeft(seconds) => len.saturating_sub(samples(seconds)),
            Self::SamplesLeft(samples) => len.saturating_sub(samples),
        }
    }
}

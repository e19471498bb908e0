//! What a recording is: its container, codec, rate, channels and length.

use std::fmt;

use framefeed_core::{Error, Result, limits};

use crate::faults::no_samples;

/// The highest sample rate that is read or written.
pub const MAX_RATE: u32 = 1_536_000;
/// The most channels that are read or written.
pub const MAX_CHANNELS: usize = 256;

/// A kind of audio file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Container {
    /// RIFF, RIFX or RF64.
    Wav,
    /// Native FLAC.
    Flac,
    /// A stream of MPEG audio frames.
    Mp3,
    /// Ogg, with Vorbis, Opus or FLAC.
    Ogg,
    /// MPEG-4, whole or in fragments.
    M4a,
    /// NIST SPHERE.
    Sphere,
    /// AIFF or AIFF-C.
    Aiff,
    /// A stream of AAC frames.
    Adts,
    /// The subset of Matroska that browsers write.
    WebM,
    /// Matroska.
    Matroska,
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Wav => "WAV",
            Self::Flac => "FLAC",
            Self::Mp3 => "MP3",
            Self::Ogg => "Ogg",
            Self::M4a => "M4A",
            Self::Sphere => "SPHERE",
            Self::Aiff => "AIFF",
            Self::Adts => "ADTS",
            Self::WebM => "WebM",
            Self::Matroska => "Matroska",
        })
    }
}

/// How the samples are coded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Codec {
    /// Plain integers of this many bits.
    Pcm(u8),
    /// Plain floats of this many bits.
    Float(u8),
    /// G.711 A-law.
    ALaw,
    /// G.711 µ-law.
    MuLaw,
    /// FLAC, of integers of this many bits.
    Flac(u8),
    /// Shorten, of integers or of µ-law.
    Shorten,
    /// MPEG-1, 2 or 2.5, layer III.
    Mp3,
    /// Vorbis.
    Vorbis,
    /// Opus.
    Opus,
    /// AAC-LC.
    Aac,
    /// Apple's lossless codec, of integers of this many bits.
    Alac(u8),
    /// IMA ADPCM, in WAV's blocks or in QuickTime's.
    ImaAdpcm,
    /// Microsoft ADPCM.
    MicrosoftAdpcm,
    /// GSM 06.10, at full rate.
    Gsm,
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pcm(bits) => f.pad(&format!("{bits}-bit PCM")),
            Self::Float(bits) => f.pad(&format!("{bits}-bit float")),
            Self::Flac(bits) => f.pad(&format!("{bits}-bit FLAC")),
            Self::Alac(bits) => f.pad(&format!("{bits}-bit ALAC")),
            Self::ALaw => f.pad("A-law"),
            Self::MuLaw => f.pad("µ-law"),
            Self::Shorten => f.pad("shorten"),
            Self::Mp3 => f.pad("MP3"),
            Self::Vorbis => f.pad("Vorbis"),
            Self::Opus => f.pad("Opus"),
            Self::Aac => f.pad("AAC"),
            Self::ImaAdpcm => f.pad("IMA ADPCM"),
            Self::MicrosoftAdpcm => f.pad("Microsoft ADPCM"),
            Self::Gsm => f.pad("GSM"),
        }
    }
}

/// The facts of a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AudioInfo {
    /// The kind of file.
    pub container: Container,
    /// How its samples are coded.
    pub codec: Codec,
    /// Samples a second. Opus is always decoded at 48,000; see [`Recording::opus_rate`](crate::Recording::opus_rate).
    pub rate: u32,
    /// The number of channels.
    pub channels: usize,
    /// Samples in each channel, without the encoder's delay and padding. Never 0.
    pub len: u64,
}

impl AudioInfo {
    /// The length in seconds.
    pub fn seconds(&self) -> f64 {
        self.len as f64 / f64::from(self.rate)
    }

    pub(crate) fn check(&self) -> Result<()> {
        check_signal(self.rate.into(), self.channels as u64)?;
        if self.len == 0 { Err(no_samples()) } else { Ok(()) }
    }
}

/// Refuses a rate or a number of channels that is 0 or past its limit.
pub fn check_signal(rate: u64, channels: u64) -> Result<()> {
    for (what, value, limit) in [
        ("the sample rate", rate, MAX_RATE.into()),
        ("the number of channels", channels, MAX_CHANNELS as u64),
    ] {
        if value == 0 {
            return Err(Error::malformed(format!("{what} is 0")));
        }
        limits::check(what, value, limit)?;
    }
    Ok(())
}

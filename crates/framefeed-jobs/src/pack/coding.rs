//! The form in which a shard gets audio that is not copied.

use framefeed_audio::Compression;

/// What a [`PackJob`](crate::PackJob) makes of the audio.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum PackedCodec {
    /// Whole files as they are, and all other audio as WAV
    #[default]
    Copy,
    /// WAV, at the stream's rate and with its channels
    Wav,
    /// The same as FLAC
    Flac,
    /// The same as Opus
    Opus,
}

/// How a [`PackJob`](crate::PackJob) writes audio.
#[derive(Clone, Copy, Debug)]
pub struct AudioCoding {
    /// The codec.
    pub codec: PackedCodec,
    /// Whether audio that is not copied is rounded to 16 bits, even if that changes it.
    pub pcm16: bool,
    /// For Opus, the bits in a second of each channel.
    pub bit_rate: u32,
}

/// What it takes to hold some samples.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    #[default]
    SixteenBits,
    WithinFullScale,
    Floats,
}

pub(super) enum Written {
    Wav { has_16_bits: bool },
    Compressed(Compression),
}

impl AudioCoding {
    pub(super) fn copies(self) -> bool {
        self.codec == PackedCodec::Copy
    }

    pub(super) fn depth_of(self, samples: &[f32]) -> Depth {
        if self.pcm16 || samples.iter().all(|value| f32::from((value * 32768.0) as i16) == value * 32768.0) {
            Depth::SixteenBits
        } else if samples.iter().all(|value| value.abs() <= 1.0) {
            Depth::WithinFullScale
        } else {
            Depth::Floats
        }
    }

    /// FLAC would clip what goes beyond full scale, so that stays in floats.
    pub(super) fn written(self, depth: Depth) -> Written {
        match (self.codec, depth) {
            (PackedCodec::Opus, _) => Written::Compressed(Compression::Opus(self.bit_rate)),
            (PackedCodec::Flac, Depth::SixteenBits) => Written::Compressed(Compression::Flac16),
            (PackedCodec::Flac, Depth::WithinFullScale) => Written::Compressed(Compression::Flac24),
            _ => Written::Wav { has_16_bits: depth == Depth::SixteenBits },
        }
    }
}

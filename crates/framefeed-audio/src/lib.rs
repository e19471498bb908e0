//! Audio files: their exact lengths, and any stretch of their samples.
//!
//! - A [`Recording`] is an opened file. It tells the [`AudioInfo`] and decodes ranges of samples.
//! - An [`AudioInput`] supplies its bytes.
//! - [`recognize`] tells audio from other files, by their contents.
//! - A [`Compression`] writes FLAC or Opus.
//! - [`OpusRoundTrip`] and [`mu_law_round_trip`] degrade audio as those codecs do.
//!
//! ```
//! use framefeed_audio::{Channel, Recording, wav_bytes};
//! use framefeed_core::Bytes;
//!
//! let file = Bytes::from(wav_bytes(&[0.0, 0.5, 0.25, 0.75, -1.0, 0.0], 16_000, 2)?);
//! let recording = Recording::open(&file)?;
//! assert_eq!(recording.info().len, 3);
//!
//! let mut samples = Vec::new();
//! recording.read(&file, 1..3, Channel::Mix, &mut samples)?;
//! assert_eq!(samples, [0.5, -0.5]);
//! # Ok::<(), framefeed_core::Error>(())
//! ```
#![forbid(unsafe_code)]

mod adpcm;
mod adts;
mod aiff;
mod cancellation;
mod chunks;
mod codecs;
mod damage;
mod encode;
mod extensions;
mod faults;
mod flac;
mod format;
mod gsm;
mod info;
mod input;
mod joined;
mod levels;
mod library;
mod m4a;
mod matroska;
mod mp3;
mod ogg;
mod output;
mod pcm;
mod recognize;
mod recording;
mod round_trip;
mod seek_table;
mod sphere;
mod tags;
mod track;
mod wav;

pub use cancellation::audible_mean;
pub use encode::Compression;
pub use extensions::{AUDIO_EXTENSIONS, has_audio_extension};
pub use format::Padded;
pub use info::{AudioInfo, Codec, Container, MAX_CHANNELS, MAX_RATE, check_signal};
pub use input::AudioInput;
pub use levels::Levels;
pub use output::Channel;
pub use recognize::{HEAD_BYTES, recognize};
pub use recording::Recording;
pub use round_trip::{OpusRoundTrip, mu_law_round_trip};
pub use wav::{BareSamples, SampleType, SamplesAsWav, float_wav_bytes, wav_bytes};

//! Resampling and speech features, on slices of samples.
//!
//! - [`FrontEnd`] turns a waveform into filter-bank or cepstral features. A [`Preset`] makes them those of
//!   Kaldi, Lhotse, Whisper, NeMo, ESPnet, torchaudio, librosa or a vocoder, and [`FrontEndOptions`] changes any step.
//! - [`Resampler`] changes the sample rate, and [`Tempo`] the tempo.
//! - [`normalize_waveform`] prepares a waveform for wav2vec2, and a [`Level`] sets its peak or its [`loudness`].
//! - [`OnlineFrontEnd`] and [`OnlineResampler`] take audio piece by piece.
//! - A [`Room`] adds reverberation, a [`RandomRoom`] simulates one, and [`add_noise`] and [`add_dither`] add noise.
//! - [`remove_bands`] filters without a delay.
//! - [`Imdct`], [`linear_predictor`] and the module [`simd`] serve the codecs.
//!
//! ```
//! use framefeed_dsp::{Filter, FrontEnd, FrontEndOptions, Preset, Resampler};
//!
//! let recording = vec![0.0; 48_000];
//! let resampler = Resampler::new(48_000, 16_000, Filter::Kaldi)?;
//! let mut samples = vec![0.0; resampler.output_len(48_000) as usize];
//! resampler.resample(&recording, &mut samples);
//!
//! let front_end = FrontEnd::new(&FrontEndOptions::new(Preset::Lhotse).bins(40), 16_000)?;
//! let frames = front_end.num_frames(samples.len() as u64)? as usize;
//! let mut features = vec![0.0; frames * front_end.dim()];
//! front_end.compute(&samples, 0, &mut features)?;
//! assert_eq!((frames, front_end.dim()), (100, 40));
//! # Ok::<(), framefeed_dsp::Error>(())
//! ```
#![forbid(unsafe_code)]

mod bands;
mod convolution;
mod error;
mod fft;
mod front;
mod level;
mod noise;
mod numpy_random;
mod options;
mod prediction;
mod random_room;
mod resample;
mod room;
pub mod simd;
mod tempo;
mod waveform;

pub use bands::remove_bands;
pub use error::{Error, Result};
pub use fft::Imdct;
pub use front::FrontEnd;
pub use front::online::OnlineFrontEnd;
pub use level::{Level, LevelMeter, loudness};
pub use noise::{add_dither, add_noise};
pub use options::{
    Edges, Finish, FrontEndOptions, Log, LogGuard, MelScale, Preset, Scope, Triangles, Window,
};
pub use prediction::linear_predictor;
pub use random_room::RandomRoom;
pub use resample::online::OnlineResampler;
pub use resample::{Filter, Resampler};
pub use room::Room;
pub use simd::InstructionSet;
pub use tempo::Tempo;
pub use waveform::{amplify, extremes, mean_square, normalize_waveform};

/// The highest sample rate, in Hz, that anything here accepts.
pub const MAX_RATE: u32 = 1_536_000;

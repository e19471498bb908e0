//! Decoders of lossy audio, which take packets and know no container.
//!
//! Each [`Decoder`] unpacks the bits of several frames, and then transforms them side by side in the lanes of a vector.
//!
//! ```
//! use framefeed_codecs::{Decoder, opus::OpusDecoder};
//!
//! let mut decoder = OpusDecoder::new(1, 0, &[0], 0, Default::default())?;
//! decoder.push(&[0xF8, 0xFF, 0xFE])?; // This is 20 ms of silence.
//! assert_eq!(decoder.synthesize(), 960);
//! assert!(decoder.plane(0).iter().all(|sample| sample.abs() < 1e-6));
//! # Ok::<(), framefeed_codecs::Fault>(())
//! ```
#![forbid(unsafe_code)]

pub mod aac;
pub mod bits;
mod fault;
mod lapped;
pub mod mp3;
mod noise;
pub mod opus;
mod power_law;
mod prefix;
pub mod vorbis;

pub use fault::Fault;
pub use prefix::{BitOrder, PrefixCode};

/// Takes a stream's packets in their order, and gives their samples some packets later.
pub trait Decoder {
    /// Tells where the next packet ends in its stream. That seeds any noise which stands for some of its bands, so that
    /// it is the same wherever decoding starts.
    fn locate(&mut self, _end: u64) {}

    /// Unpacks the next packet. After a fault the decoder is of no more use.
    fn push(&mut self, packet: &[u8]) -> Result<(), Fault>;

    /// Whether it holds enough to fill the lanes. It must then [synthesize](Self::synthesize) before the next packet.
    fn is_full(&self) -> bool;

    /// Turns what it holds into samples, and returns how many each channel has. They end where the last packet does,
    /// and do not depend on when this is called.
    fn synthesize(&mut self) -> usize;

    /// One channel of what has just been synthesized. Full scale is ±1, and nothing is clipped.
    fn plane(&self, channel: usize) -> &[f32];
}

/// Compiles `$body` once for each instruction set, and runs that for `$set`. Scalar code gains too, from quicker shifts.
macro_rules! accelerated {
    ($set:expr, $body:expr) => {
        framefeed_dsp::simd::dispatch!($set, simd => framefeed_dsp::simd::vectorized!(simd, $body))
    };
}
use accelerated;

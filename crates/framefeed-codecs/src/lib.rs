//! Decoders of lossy audio, which take packets and know no container.
//!
//! Each unpacks the bits of several frames, and then transforms them side by side in the lanes of a vector.
#![forbid(unsafe_code)]

pub mod bits;
mod fault;
mod prefix;

pub use fault::Fault;
pub use prefix::{BitOrder, Codeword, PrefixCode};

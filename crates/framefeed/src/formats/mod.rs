//! The formats. Configs, Python's sources and the commands all go through their one registry.
//!
//! To add a format, give it a [`Format`] and an entry in the registry. A format of streams also gets a module
//! here, which maps a [`StreamConfig`](crate::StreamConfig) to its crate's options.

pub(crate) mod audio;
#[cfg(feature = "ctf")]
mod cntk;
mod format;
#[cfg(feature = "htk")]
mod htk;
mod intervals;
mod kaldi;
mod mlf;
#[cfg(feature = "npy")]
mod npy;
mod opening;
mod probe;
mod registry;
mod search;

pub use self::format::Format;
pub use self::opening::Opened;
pub(crate) use self::opening::Request;
pub use self::probe::{FileKind, Probe};

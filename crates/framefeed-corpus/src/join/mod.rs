//! The join by key: how an example finds what other files hold for it.

mod key_hints;
mod loaded_chunks;
mod partner;

pub use loaded_chunks::LoadedChunks;
pub use partner::Partner;

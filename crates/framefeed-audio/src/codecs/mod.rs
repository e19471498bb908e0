//! The codecs whose packets more than one container can hold.

pub(crate) mod aac;
mod alac;
pub(crate) mod batched;
pub(crate) mod feed;
mod mp3;
pub(crate) mod opus;
pub(crate) mod packet;
mod plain;
pub(crate) mod setup;
pub(crate) mod vorbis;

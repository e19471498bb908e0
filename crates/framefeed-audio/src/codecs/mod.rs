//! The codecs whose packets more than one container can hold.

pub(crate) mod opus;
pub(crate) mod packet;
pub(crate) mod vorbis;

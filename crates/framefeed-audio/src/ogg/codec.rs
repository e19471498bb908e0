//! The headers with which each codec starts an Ogg stream.

use framefeed_core::{Error, Result};

use crate::codecs::opus::Opus;
use crate::codecs::packet::{PacketCodec, PacketSignal};
use crate::codecs::vorbis::Vorbis;

pub(super) trait OggCodec: PacketCodec {
    /// Packets before the audio.
    const HEADERS: usize;

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)>;
}

impl OggCodec for Opus {
    const HEADERS: usize = 2;

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)> {
        let has_tags = headers[1].starts_with(b"OpusTags");
        Self::new(&headers[0]).and_then(|opus| {
            has_tags.then_some(opus).ok_or_else(|| Error::malformed("the Opus header is damaged"))
        })
    }
}

impl OggCodec for Vorbis {
    const HEADERS: usize = 3;

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)> {
        Self::new(&headers[0], &headers[2])
    }
}

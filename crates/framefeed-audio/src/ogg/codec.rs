//! The headers with which each codec starts an Ogg stream.

use framefeed_core::{Error, Result};

use crate::codecs::opus::Opus;
use crate::codecs::packet::{PacketCodec, PacketSignal};
use crate::codecs::vorbis::Vorbis;
use crate::flac::FlacStream;

pub(super) const FLAC_MAGIC: &[u8] = b"\x7FFLAC";
/// In the first packet, a version, a count and `fLaC` stand between that and the first block of metadata.
const FLAC_BLOCK_AT: usize = 13;

pub(super) trait OggCodec: PacketCodec {
    /// Whether granules tell of samples at the ends that are not audio.
    const IS_TRIMMED: bool = true;

    /// Whether audio follows these first packets.
    fn are_all(headers: &[Vec<u8>]) -> bool;

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)>;
}

impl OggCodec for Opus {
    fn are_all(headers: &[Vec<u8>]) -> bool {
        headers.len() == 2
    }

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)> {
        let has_tags = headers[1].starts_with(b"OpusTags");
        Self::new(&headers[0]).and_then(|opus| {
            has_tags.then_some(opus).ok_or_else(|| Error::malformed("the Opus header is damaged"))
        })
    }
}

impl OggCodec for Vorbis {
    fn are_all(headers: &[Vec<u8>]) -> bool {
        headers.len() == 3
    }

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)> {
        Self::new(&headers[0], &headers[2])
    }
}

impl OggCodec for FlacStream {
    const IS_TRIMMED: bool = false;

    /// Each is a block of metadata, whose first bit marks the last.
    fn are_all(headers: &[Vec<u8>]) -> bool {
        let at = if headers.len() == 1 { FLAC_BLOCK_AT } else { 0 };
        headers.last().is_some_and(|header| header.get(at).is_none_or(|&kind| kind >= 0x80))
    }

    fn parse(headers: &[Vec<u8>]) -> Result<(Self, PacketSignal)> {
        Self::of_packets(headers[0].get(FLAC_BLOCK_AT..).unwrap_or_default())
    }
}

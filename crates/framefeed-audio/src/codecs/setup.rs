//! The codec of a track in Matroska or MPEG-4, from the header that the container keeps for it.

use framefeed_core::{ByteOrder, Result};

use super::aac::Aac;
use super::alac::Alac;
use super::mp3::Mp3;
use super::opus::Opus;
use super::packet::{PacketCodec, PacketSignal};
use super::plain::PlainPackets;
use super::vorbis::Vorbis;
use crate::flac::FlacStream;
use crate::format::Opened;
use crate::pcm::Coding;

#[derive(PartialEq, Eq)]
pub(crate) enum CodecSetup {
    /// The AudioSpecificConfig.
    Aac(Vec<u8>),
    /// The ALACSpecificConfig.
    Alac(Vec<u8>),
    /// The blocks of metadata.
    Flac(Vec<u8>),
    /// Its packets describe themselves.
    Mp3,
    /// The header that it has in Ogg.
    Opus(Vec<u8>),
    Pcm {
        coding: Coding,
        order: ByteOrder,
        rate: u32,
        channels: usize,
    },
    Vorbis {
        ident: Vec<u8>,
        setup: Vec<u8>,
    },
}

/// A container's track, which can be opened with any codec.
pub(crate) trait TrackOpener {
    fn first_packet(&mut self) -> Result<&[u8]>;

    fn open<C: PacketCodec>(self, codec: (C, PacketSignal)) -> Result<Opened>;
}

impl CodecSetup {
    pub fn open(&self, mut track: impl TrackOpener) -> Result<Opened> {
        match self {
            Self::Aac(config) => track.open(Aac::new(config)?),
            Self::Alac(config) => track.open(Alac::new(config)?),
            Self::Flac(blocks) => track.open(FlacStream::of_packets(blocks)?),
            Self::Mp3 => {
                let codec = Mp3::new(track.first_packet()?)?;
                track.open(codec)
            }
            Self::Opus(header) => track.open(Opus::new(header)?),
            &Self::Pcm { coding, order, rate, channels } => {
                let signal = PacketSignal { rate, channels, pre_skip: 0, pre_roll: 0 };
                track.open((PlainPackets { coding, order, channels }, signal))
            }
            Self::Vorbis { ident, setup } => track.open(Vorbis::new(ident, setup)?),
        }
    }
}

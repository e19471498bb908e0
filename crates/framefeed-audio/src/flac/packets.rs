//! FLAC in other containers, where each packet is a frame.

use framefeed_core::{Error, Result};

use super::crc::is_intact;
use super::decoder::FrameDecoder;
use super::frame::Frame;
use super::header::{BLOCK_HEADER, MAGIC};
use super::stream::FlacStream;
use crate::codecs::packet::{PacketCodec, PacketDecoder, PacketSignal, Positions};
use crate::faults::{malformed, wrong_checksum};
use crate::info::Codec;
use crate::output::SampleSink;

impl FlacStream {
    /// From the start of a FLAC file's header, with or without its `fLaC`.
    pub fn of_packets(header: &[u8]) -> Result<(Self, PacketSignal)> {
        let blocks = header.strip_prefix(MAGIC).unwrap_or(header);
        let info = blocks.get(BLOCK_HEADER..).and_then(<[u8]>::first_chunk);
        let stream = Self::parse(info.ok_or_else(|| Error::malformed("the FLAC header is damaged"))?)?;
        let (rate, channels) = (stream.signal.rate, stream.signal.channels);
        Ok((stream, PacketSignal { rate, channels, pre_skip: 0, pre_roll: 0 }))
    }
}

impl PacketCodec for FlacStream {
    type Decoder = FrameDecoder;

    fn codec(&self) -> Codec {
        Codec::Flac(self.signal.bits as u8)
    }

    fn duration(&self, packet: &[u8], _: &mut u64) -> Option<u64> {
        Frame::parse(packet, self).map(|frame| frame.len as u64)
    }

    fn decoder(&self) -> Result<FrameDecoder> {
        Ok(FrameDecoder::new(self))
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl PacketDecoder for FrameDecoder {
    fn decode(&mut self, packet: &[u8], offset: u64, span: Positions, output: &mut SampleSink) -> Result<()> {
        let frame =
            Frame::parse(packet, &self.stream).ok_or_else(|| malformed(offset, "expected a FLAC frame"))?;
        let size =
            || is_intact(packet).then_some(packet.len()).ok_or_else(|| wrong_checksum(offset, "FLAC frame"));
        FrameDecoder::decode(self, Frame { first: span.start, ..frame }, packet, offset, size, output)
            .map(drop)
    }
}

//! MP3 frames as the packets of another container.

use framefeed_codecs::mp3::{FrameHeader, Mp3Decoder};
use framefeed_core::{Error, Result};

use super::batched::Batched;
use super::packet::{PacketCodec, PacketSignal};
use crate::faults::unsupported;
use crate::info::Codec;

#[derive(Clone)]
pub(crate) struct Mp3 {
    first: FrameHeader,
}

impl Mp3 {
    pub fn new(packet: &[u8]) -> Result<(Self, PacketSignal)> {
        let first = FrameHeader::parse(packet).ok_or_else(|| match packet {
            [0xFF, kind, ..] if kind & 0xF6 == 0xF4 => unsupported("MPEG audio layer II (MP2)"),
            _ => Error::malformed("expected an MP3 frame"),
        })?;
        // The bit reservoir spans the most frames at the lowest bit rate. Two more fill the filter bank.
        let (reservoir, least_bits) = if first.granules() == 2 { (511u64, 32_000) } else { (255, 8000) };
        let least_size = first.samples() * least_bits / 8 / u64::from(first.rate);
        let frames = reservoir.div_ceil(least_size - first.payload_start() as u64) + 2;
        let (rate, channels) = (first.rate, first.channels());
        Ok((Self { first }, PacketSignal { rate, channels, pre_skip: 0, pre_roll: frames * first.samples() }))
    }
}

impl PacketCodec for Mp3 {
    type Decoder = Batched<Mp3Decoder>;

    fn codec(&self) -> Codec {
        Codec::Mp3
    }

    fn duration(&self, packet: &[u8], _: &mut u64) -> Option<u64> {
        let header = FrameHeader::parse(packet)?;
        (header.size == packet.len() && header.same_signal(&self.first)).then_some(header.samples())
    }

    fn full_len(&self) -> Option<u64> {
        Some(self.first.samples())
    }

    fn decoder(&self) -> Result<Self::Decoder> {
        Ok(Batched::new(Mp3Decoder::new(self.first.channels(), Default::default()), "MP3 frame"))
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

//! PCM in packets, as Matroska holds it.

use framefeed_core::{ByteOrder, Result};

use super::packet::{PacketCodec, PacketDecoder, Positions};
use crate::info::Codec;
use crate::output::SampleSink;
use crate::pcm::Coding;

#[derive(Clone)]
pub(crate) struct PlainPackets {
    pub coding: Coding,
    pub order: ByteOrder,
    pub channels: usize,
}

impl PacketCodec for PlainPackets {
    type Decoder = Self;

    fn codec(&self) -> Codec {
        self.coding.codec()
    }

    fn duration(&self, packet: &[u8], _: &mut u64) -> Option<u64> {
        let (bytes, row_bytes) = (packet.len() as u64, self.coding.bytes() * self.channels as u64);
        bytes.is_multiple_of(row_bytes).then_some(bytes / row_bytes)
    }

    fn decoder(&self) -> Result<Self> {
        Ok(self.clone())
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl PacketDecoder for PlainPackets {
    fn decode(&mut self, packet: &[u8], _: u64, span: Positions, output: &mut SampleSink) -> Result<()> {
        self.coding.decode(self.order, span.start, packet, output)
    }
}

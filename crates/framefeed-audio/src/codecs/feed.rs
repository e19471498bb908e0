//! Times a stream's packets from a known place on, and decodes those that a segment needs.

use framefeed_core::Result;

use super::packet::{PacketCodec, PacketDecoder};
use crate::faults::malformed;
use crate::output::SampleSink;

/// The samples that the `packet` at `offset` adds. `previous` is the codec's own note of the packet before.
pub(crate) fn packet_len<C: PacketCodec>(
    codec: &C,
    packet: &[u8],
    offset: u64,
    previous: &mut u64,
) -> Result<u64> {
    // Some writers end a stream with an empty packet.
    let len = if packet.is_empty() { Some(0) } else { codec.duration(packet, previous) };
    len.ok_or_else(|| malformed(offset, format!("the {} packet is damaged", codec.codec())))
}

pub(crate) struct PacketFeed<'a, C: PacketCodec> {
    codec: &'a C,
    decoder: C::Decoder,
    /// The position after the last packet, or before any is fed, after the first.
    end: u64,
    is_first: bool,
    previous: u64,
    /// The samples that must be decoded before the wanted ones.
    lead: u64,
    has_started: bool,
}

impl<'a, C: PacketCodec> PacketFeed<'a, C> {
    /// `end` is the position after the first packet that it will get.
    pub fn new(codec: &'a C, end: u64, lead: u64) -> Result<Self> {
        Ok(Self {
            codec,
            decoder: codec.decoder()?,
            end,
            is_first: true,
            previous: 0,
            lead,
            has_started: false,
        })
    }

    #[inline]
    pub fn push(&mut self, packet: &[u8], offset: u64, output: &mut SampleSink) -> Result<()> {
        let len = packet_len(self.codec, packet, offset, &mut self.previous)?;
        self.end += if std::mem::take(&mut self.is_first) { 0 } else { len };
        let (end, start) = (self.end, output.wanted().start);
        self.has_started |= end + self.lead > start && !C::settles_within(packet, start.saturating_sub(end));
        if !self.has_started || packet.is_empty() {
            return Ok(());
        }
        self.decoder.decode(packet, offset, end.saturating_sub(len)..end, output)
    }

    /// Whether the packets so far end before the wanted samples do.
    pub fn needs_more(&self, output: &SampleSink) -> bool {
        !output.is_full() && (self.is_first || self.end < output.wanted().end)
    }

    /// Hands over what the decoder still holds.
    pub fn finish(mut self, output: &mut SampleSink) -> Result<()> {
        self.decoder.flush(output)
    }
}

//! What a codec tells the walk over its packets, whatever their container.

use std::ops::Range;

use framefeed_core::Result;

use crate::info::Codec;
use crate::output::SampleSink;

/// What the walk over the packets needs to know of a codec.
pub(crate) trait PacketCodec: Clone + Send + Sync + 'static {
    type Decoder: PacketDecoder;
    /// The samples in every packet, if they need not be read to know that.
    const FIXED_LEN: Option<u64> = None;
    /// The packets that [`vet`](Self::vet) wants to see.
    const VETTED: usize = 0;

    fn codec(&self) -> Codec;

    /// The samples that `packet` adds. `previous` is the codec's own note of the packet before, at first 0.
    fn duration(&self, packet: &[u8], previous: &mut u64) -> Option<u64>;

    /// The samples in a packet that is not the short end of a stream, if all those are alike.
    fn full_len(&self) -> Option<u64> {
        Self::FIXED_LEN
    }

    /// Refuses what only its `packets` show a stream to be.
    fn vet(&self, _packets: &[Vec<u8>]) -> Result<()> {
        Ok(())
    }

    /// Whether a decoder that starts after `packet` is right within `samples`, less than the pre-roll.
    fn settles_within(_packet: &[u8], _samples: u64) -> bool {
        false
    }

    fn opus_rate(&self) -> Option<u32> {
        None
    }

    fn decoder(&self) -> Result<Self::Decoder>;

    fn heap_bytes(&self) -> usize;
}

pub(crate) trait PacketDecoder {
    /// Decodes a packet that stands at `offset`, and hands over the samples of `span`, now or with later packets.
    fn decode(&mut self, packet: &[u8], offset: u64, span: Positions, output: &mut SampleSink) -> Result<()>;

    /// Hands over the samples of the packets that were held back to be transformed together.
    fn flush(&mut self, _output: &mut SampleSink) -> Result<()> {
        Ok(())
    }
}

/// Positions in the decoded stream, which count the samples that are trimmed.
pub(crate) type Positions = Range<u64>;

#[derive(Clone, Copy)]
pub(crate) struct PacketSignal {
    pub rate: u32,
    pub channels: usize,
    /// Samples to drop at the start.
    pub pre_skip: u64,
    /// The most samples that a fresh decoder needs before it is right.
    pub pre_roll: u64,
}

//! Apple's lossless codec: its header, the length of a packet, and the decoder.

use framefeed_codecs::bits::Bits;
use framefeed_core::{Error, Result, limits};
use symphonia::core::codecs::audio::well_known::CODEC_ID_ALAC;
use symphonia::default::codecs::AlacDecoder;

use super::packet::{PacketCodec, PacketDecoder, PacketSignal, Positions};
use crate::faults::malformed;
use crate::info::Codec;
use crate::input::big_endian;
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

const CONFIG_BYTES: usize = 24;
const BITS_AT: usize = 5;
const CHANNELS_AT: usize = 9;
/// Encoders use 4,096 samples, and the decoder reserves room for a whole packet.
const LONGEST_PACKET: u64 = 1 << 16;

#[derive(Clone)]
pub(crate) struct Alac {
    config: [u8; CONFIG_BYTES],
    full_len: u64,
}

pub(crate) struct AlacState {
    inner: SymphoniaDecoder,
    /// Symphonia's channel for each of the output's.
    sources: [usize; 8],
}

impl Alac {
    pub fn new(config: &[u8]) -> Result<(Self, PacketSignal)> {
        let config: [u8; CONFIG_BYTES] =
            *config.first_chunk().ok_or_else(|| Error::malformed("the ALAC header is damaged"))?;
        let (full_len, rate) = (big_endian(&config[..4]), big_endian(&config[20..]) as u32);
        limits::check("the length of an ALAC packet", full_len, LONGEST_PACKET)?;
        let signal = PacketSignal { rate, channels: config[CHANNELS_AT].into(), pre_skip: 0, pre_roll: 0 };
        Ok((Self { config, full_len }, signal))
    }
}

impl PacketCodec for Alac {
    type Decoder = AlacState;

    fn codec(&self) -> Codec {
        Codec::Alac(self.config[BITS_AT])
    }

    /// The first channel's header counts its samples, unless the packet is full.
    fn duration(&self, packet: &[u8], _: &mut u64) -> Option<u64> {
        let is_partial = Bits::new(packet, 19).unsigned(1) == 1;
        let len = if is_partial { Bits::new(packet, 23).unsigned(32).into() } else { self.full_len };
        (1..=self.full_len).contains(&len).then_some(len)
    }

    fn full_len(&self) -> Option<u64> {
        Some(self.full_len)
    }

    fn decoder(&self) -> Result<AlacState> {
        // Symphonia puts the surround pair at the sides, and FFmpeg, which numbers the channels for most users, at the back.
        let sources = match self.config[CHANNELS_AT] {
            7 => [0, 1, 2, 3, 5, 6, 4, 7],
            8 => [0, 1, 2, 3, 6, 7, 4, 5],
            _ => std::array::from_fn(|channel| channel),
        };
        Ok(AlacState {
            inner: SymphoniaDecoder::new::<AlacDecoder>(CODEC_ID_ALAC, &self.config, "ALAC packet")?,
            sources,
        })
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

impl PacketDecoder for AlacState {
    fn decode(&mut self, packet: &[u8], offset: u64, span: Positions, output: &mut SampleSink) -> Result<()> {
        if self.inner.decode(packet, offset)? as u64 != span.end - span.start {
            return Err(malformed(offset, "the ALAC packet is damaged: its channels differ in length"));
        }
        self.inner.emit_in_order(span.start, |channel| self.sources[channel], output)
    }
}

//! AAC-LC: its header, how HE-AAC is told from it, and the decoder.

use framefeed_codecs::aac::{self, AacDecoder};
use framefeed_codecs::bits::Bits;
use framefeed_codecs::{Decoder, Fault};
use framefeed_core::{Error, Result};

use super::batched::Batched;
use super::packet::{PacketCodec, PacketSignal};
use crate::faults::unsupported;
use crate::info::Codec;

const PACKET: u64 = aac::PACKET as u64;
const RATES: [u32; 13] =
    [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
const LOW_COMPLEXITY: u32 = 2;
const BAND_REPLICATION: u32 = 5;
const PARAMETRIC_STEREO: u32 = 29;
const EXTENSION_MARK: u32 = 0x2B7;
const EXPLICIT_RATE: u32 = 15;

#[derive(Clone)]
pub(crate) struct Aac {
    rate: u32,
    channels: usize,
}

/// The AudioSpecificConfig of AAC-LC, for containers that leave it out.
pub(crate) fn plain_config(rate: u32, channels: usize) -> Vec<u8> {
    let index = RATES.iter().position(|&own| own == rate).unwrap_or(RATES.len());
    ((LOW_COMPLEXITY as u16) << 11 | (index as u16) << 7 | (channels.min(15) as u16) << 3)
        .to_be_bytes()
        .into()
}

impl Aac {
    pub fn new(config: &[u8]) -> Result<(Self, PacketSignal)> {
        let mut bits = Bits::new(config, 0);
        let kind = bits.unsigned(5);
        let rate = match bits.unsigned(4) {
            EXPLICIT_RATE => bits.unsigned(24),
            index => RATES.get(index as usize).copied().unwrap_or(0),
        };
        let (channels, has_short_frames) = (bits.unsigned(4) as usize, bits.unsigned(1) == 1);
        if bits.is_overrun() {
            return Err(Error::malformed("the AAC header is damaged"));
        }
        bits.position += if bits.unsigned(1) == 1 { 15 } else { 1 };
        let extension = [bits.unsigned(11), bits.unsigned(5), bits.unsigned(1)];
        if matches!(kind, BAND_REPLICATION | PARAMETRIC_STEREO)
            || extension == [EXTENSION_MARK, BAND_REPLICATION, 1]
        {
            Err(unsupported("HE-AAC"))
        } else if kind != LOW_COMPLEXITY {
            Err(unsupported(format_args!("AAC of object type {kind}, which is not AAC-LC,")))
        } else if !matches!(channels, 1 | 2) {
            Err(unsupported("AAC that is neither mono nor stereo"))
        } else if has_short_frames {
            Err(unsupported("AAC with frames of 960 samples"))
        } else {
            // A packet overlaps the one before.
            Ok((Self { rate, channels }, PacketSignal { rate, channels, pre_skip: 0, pre_roll: PACKET }))
        }
    }
}

impl PacketCodec for Aac {
    type Decoder = Batched<AacDecoder>;
    const FIXED_LEN: Option<u64> = Some(PACKET);
    const VETTED: usize = 2;

    fn codec(&self) -> Codec {
        Codec::Aac
    }

    fn duration(&self, _: &[u8], _: &mut u64) -> Option<u64> {
        Some(PACKET)
    }

    /// The header need not announce HE-AAC, but each packet has its high band. Damage is left for a read to find.
    fn vet(&self, packets: &[Vec<u8>]) -> Result<()> {
        let faults = packets.iter().map(|packet| Ok(self.decoder()?.decoder.push(packet).err()));
        match faults.collect::<Result<Vec<_>>>()?[..] {
            [Some(Fault::Unsupported(feature))] | [Some(Fault::Unsupported(feature)), Some(_)] => {
                Err(unsupported(feature))
            }
            _ => Ok(()),
        }
    }

    fn decoder(&self) -> Result<Self::Decoder> {
        Ok(Batched::new(AacDecoder::new(self.rate, self.channels, Default::default()), "AAC packet"))
    }

    fn heap_bytes(&self) -> usize {
        0
    }
}

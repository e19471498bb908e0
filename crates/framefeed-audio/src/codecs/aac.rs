//! AAC-LC: its header, how HE-AAC is told from it, and the decoder.

use framefeed_core::{Error, Result};
use symphonia::core::codecs::audio::well_known::CODEC_ID_AAC;
use symphonia::default::codecs::AacDecoder;

use super::packet::{PacketCodec, PacketSignal, Positions};
use crate::bits::Bits;
use crate::faults::unsupported;
use crate::info::Codec;
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

/// Samples in a packet.
const PACKET: u64 = 1024;
const RATES: [u32; 13] =
    [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
const LOW_COMPLEXITY: u32 = 2;
const BAND_REPLICATION: u32 = 5;
const PARAMETRIC_STEREO: u32 = 29;
const EXTENSION_MARK: u32 = 0x2B7;
const EXPLICIT_RATE: u32 = 15;
/// The bits of the element that ends a packet. All are set.
const END_BITS: usize = 3;

#[derive(Clone)]
pub(crate) struct Aac {
    /// The AudioSpecificConfig.
    config: Vec<u8>,
}

pub(crate) struct AacState {
    codec: Aac,
    inner: SymphoniaDecoder,
    is_fresh: bool,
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
            Ok((
                Self { config: config.to_vec() },
                PacketSignal { rate, channels, pre_skip: 0, pre_roll: PACKET },
            ))
        }
    }

    fn library(&self) -> Result<SymphoniaDecoder> {
        SymphoniaDecoder::new::<AacDecoder>(CODEC_ID_AAC, &self.config, "AAC packet")
    }

    /// Whether `packet` still decodes if it is ended at this bit, so that no channel's data reaches further.
    fn is_complete_at(&self, packet: &[u8], bit: usize) -> bool {
        let (whole, used) = (bit / 8, bit % 8);
        let last = u16::from(packet[whole]) << 8 & !(u16::MAX >> used) | !(u16::MAX >> END_BITS) >> used;
        let ended = [&packet[..whole], &last.to_be_bytes()[..(used + END_BITS).div_ceil(8)]].concat();
        self.library().and_then(|mut library| library.decode(&ended, 0)).is_ok()
    }
}

impl PacketCodec for Aac {
    type Decoder = AacState;
    const FIXED_LEN: Option<u64> = Some(PACKET);
    /// AAC fills some bands with random noise, which only a fresh decoder repeats.
    const RESTART: u64 = 64 * PACKET;
    const VETTED: usize = 24;

    fn codec(&self) -> Codec {
        Codec::Aac
    }

    fn duration(&self, _: &[u8], _: &mut u64) -> Option<u64> {
        Some(PACKET)
    }

    /// The header need not announce HE-AAC's high band. The decoder would pass over it, and give half the bandwidth.
    fn vet(&self, packets: &[Vec<u8>]) -> Result<()> {
        let enough = packets.len().div_ceil(3);
        let suspects: Vec<_> =
            packets.iter().filter_map(|packet| Some((packet, high_band_start(packet)?))).collect();
        // About one plain packet in 60 looks the same by chance, and in silence all packets are alike.
        let mut proven = suspects.iter().filter(|&&(packet, start)| self.is_complete_at(packet, start));
        match suspects.len() >= enough && proven.nth(enough.saturating_sub(1)).is_some() {
            true => Err(unsupported("HE-AAC")),
            false => Ok(()),
        }
    }

    fn decoder(&self) -> Result<AacState> {
        Ok(AacState { codec: self.clone(), inner: self.library()?, is_fresh: true })
    }

    fn decode(
        decoder: &mut AacState,
        packet: &[u8],
        offset: u64,
        span: Positions,
        output: &mut SampleSink,
    ) -> Result<()> {
        decoder.inner.decode(packet, offset)?;
        decoder.inner.emit(span.start, output)?;
        if !std::mem::take(&mut decoder.is_fresh) && span.end.is_multiple_of(Self::RESTART) {
            decoder.inner = decoder.codec.library()?;
            decoder.inner.decode(packet, offset)?;
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.config.len()
    }
}

/// The bit at which a fill element with HE-AAC's high band seems to start. Only elements of padding follow it.
fn high_band_start(packet: &[u8]) -> Option<usize> {
    /// Padding is of zeros, or of this pattern.
    const PATTERN: u32 = 0xA5;
    const MOST_PADDINGS: usize = 8;
    let last = packet.iter().rposition(|&byte| byte != 0)?;
    let mut end = (8 * (last + 1) - packet[last].trailing_zeros() as usize).checked_sub(END_BITS)?;
    for _ in 0..MOST_PADDINGS {
        let fills = || (0..270).filter_map(move |len| fill_before(packet, end, len));
        let payload = |start| Bits::new(packet, start);
        if let Some((start, _)) =
            fills().find(|&(_, at)| at < end && matches!(payload(at).unsigned(4), 13 | 14))
        {
            return Some(start);
        }
        let is_padding = |at: usize| {
            (at..end).step_by(8).all(|bit| matches!(payload(bit).unsigned(8), 0 | 0x10 | PATTERN))
        };
        end = fills().rfind(|&(_, at)| is_padding(at))?.0;
    }
    None
}

/// Where a fill element and its payload start, if one with `len` bytes of that ends at the bit `end`.
fn fill_before(packet: &[u8], end: usize, len: u32) -> Option<(usize, usize)> {
    const FILL: u32 = 6;
    let (header, header_bits) =
        if len < 15 { (FILL << 4 | len, 7) } else { ((FILL << 4 | 15) << 8 | (len - 14), 15) };
    let start = end.checked_sub((8 * len + header_bits) as usize)?;
    (Bits::new(packet, start).unsigned(header_bits) == header)
        .then_some((start, start + header_bits as usize))
}

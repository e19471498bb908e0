//! Opus: its header, the length of a packet, and the decoder.

use framefeed_codecs::opus::{OpusDecoder, packet_len};
use framefeed_core::{Error, Result};

use super::batched::{Batched, error_of};
use super::packet::{PacketCodec, PacketSignal};
use crate::faults::unsupported;
use crate::info::Codec;
use crate::input::little_endian;

pub(crate) const MAGIC: &[u8] = b"OpusHead";
pub(crate) const RATE: u32 = 48_000;
// These are how it is encoded.
pub(crate) const PACKETS_A_SECOND: usize = 50;
pub(crate) const MAX_PACKET_BYTES: usize = 1276;
/// The middle of Opus's range. The top takes twice as long.
pub(crate) const COMPLEXITY: u8 = 5;
/// The rates at which Opus codes audio.
pub(crate) const OWN_RATES: [u32; 5] = [8000, 12_000, 16_000, 24_000, RATE];
/// The standard's 80 ms leave errors of 0.05 in voiced speech. SILK's pitch predictor runs on integers,
/// and can keep an error of about 0.001 for seconds.
const SILK_PRE_ROLL: u64 = 2 * RATE as u64;
const CELT_PRE_ROLL: u64 = RATE as u64 / 2;

#[derive(Clone)]
pub(crate) struct Opus {
    streams: u8,
    stereo_streams: u8,
    /// For each channel, the decoded channel that it takes.
    sources: Vec<u8>,
    /// The gain that the header asks for, in 256ths of a decibel.
    gain: i16,
    /// The rate of what was encoded, rounded up to one of [`OWN_RATES`].
    own_rate: u32,
}

impl Opus {
    /// Reads the header that starts with [`MAGIC`].
    pub fn new(header: &[u8]) -> Result<(Self, PacketSignal)> {
        let damaged = || Error::malformed("the Opus header is damaged");
        let (head, table) = header.split_first_chunk::<19>().ok_or_else(damaged)?;
        let (version, channels, family) = (head[8], usize::from(head[9]), head[18]);
        if version >= 16 {
            return Err(unsupported(format_args!("version {version} of Opus")));
        }
        let (streams, stereo_streams, sources) = match (family, table) {
            (0, _) if channels <= 2 => (1, u8::from(channels == 2), &[0, 1][..channels]),
            (1 | 2 | 255, [streams, stereo, sources @ ..]) if sources.len() >= channels => {
                (*streams, *stereo, &sources[..channels])
            }
            (0..=2 | 255, _) => return Err(damaged()),
            _ => return Err(unsupported(format_args!("Opus with channel mapping family {family}"))),
        };
        let sources = if family == 1 { in_wav_order(sources) } else { sources.to_vec() };
        // An input rate of 0 is unknown.
        let input_rate = little_endian(&head[12..16]);
        let own_rate =
            OWN_RATES.into_iter().find(|&own| (1..=own.into()).contains(&input_rate)).unwrap_or(RATE);
        let opus =
            Self { streams, stereo_streams, sources, gain: little_endian(&head[16..18]) as i16, own_rate };
        Ok((
            opus,
            PacketSignal {
                rate: RATE,
                channels,
                pre_skip: little_endian(&head[10..12]),
                pre_roll: SILK_PRE_ROLL,
            },
        ))
    }
}

impl PacketCodec for Opus {
    type Decoder = Batched<OpusDecoder>;

    fn codec(&self) -> Codec {
        Codec::Opus
    }

    fn duration(&self, packet: &[u8], _: &mut u64) -> Option<u64> {
        packet_len(packet).map(|len| len as u64)
    }

    fn settles_within(packet: &[u8], samples: u64) -> bool {
        let is_celt = packet.first().is_some_and(|&mode| mode >= 0x80);
        is_celt && samples >= CELT_PRE_ROLL
    }

    fn opus_rate(&self) -> Option<u32> {
        Some(self.own_rate)
    }

    fn decoder(&self) -> Result<Self::Decoder> {
        let decoder =
            OpusDecoder::new(self.streams, self.stereo_streams, &self.sources, self.gain, Default::default());
        Ok(Batched::new(decoder.map_err(|fault| error_of(fault, "Opus header"))?, "Opus packet"))
    }

    fn heap_bytes(&self) -> usize {
        self.sources.len()
    }
}

/// Ogg puts the centre between left and right, and the low frequencies last.
pub(super) fn in_wav_order(sources: &[u8]) -> Vec<u8> {
    let order: &[usize] = match sources.len() {
        3 => &[0, 2, 1],
        5 => &[0, 2, 1, 3, 4],
        6 => &[0, 2, 1, 5, 3, 4],
        7 => &[0, 2, 1, 6, 5, 3, 4],
        8 => &[0, 2, 1, 7, 5, 6, 3, 4],
        _ => return sources.to_vec(),
    };
    order.iter().map(|&at| sources[at]).collect()
}

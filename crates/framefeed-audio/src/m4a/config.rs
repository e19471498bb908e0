//! Which codec a track has, and for AAC its rate and channels.

use framefeed_core::Result;

use super::boxes::BoxContents;
use crate::bits::Bits;
use crate::faults::unsupported;

const RATES: [u32; 13] =
    [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
const LOW_COMPLEXITY: u32 = 2;
const BAND_REPLICATION: u32 = 5;
const PARAMETRIC_STEREO: u32 = 29;
const EXTENSION_MARK: u32 = 0x2B7;

pub(super) struct AacConfig {
    /// The AudioSpecificConfig.
    pub bytes: Vec<u8>,
    pub rate: u32,
    pub channels: usize,
}

impl AacConfig {
    /// Reads the `stsd` box.
    pub fn parse(descriptions: BoxContents) -> Result<Self> {
        let entry = descriptions.after(8)?.children().next().ok_or_else(|| descriptions.damaged())?;
        if &entry.name != b"mp4a" {
            let name = match &entry.name {
                b"alac" => "ALAC".into(),
                b"samr" | b"sawb" => "AMR".into(),
                b"enca" | b"drms" => "encrypted audio".into(),
                name => format!("the codec {}", name.escape_ascii()),
            };
            return Err(unsupported(format_args!("{name} in M4A")));
        }
        // QuickTime's versions of the entry are longer, and nest the descriptors deeper.
        let fields = [28, 44, 64].get(entry.number(8, 2)? as usize).ok_or_else(|| entry.damaged())?;
        let boxes = entry.after(*fields)?;
        let descriptors = boxes.find(&[b"wave"]).unwrap_or(boxes).child(b"esds")?;
        match decoder_config(descriptors.bytes).ok_or_else(|| descriptors.damaged())? {
            [0x40 | 0x67, rest @ ..] => {
                let config = rest.get(12..).and_then(|rest| descriptor(rest, 5));
                Self::from_bytes(
                    config.filter(|bytes| bytes.len() >= 2).ok_or_else(|| descriptors.damaged())?,
                )
            }
            [0x69 | 0x6B, ..] => Err(unsupported("MP3 in M4A")),
            _ => Err(unsupported("a codec other than AAC-LC in M4A")),
        }
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut bits = Bits::new(bytes, 0);
        let kind = bits.unsigned(5);
        let rate = match bits.unsigned(4) {
            15 => bits.unsigned(24),
            index => RATES.get(index as usize).copied().unwrap_or(0),
        };
        let (channels, has_short_frames) = (bits.unsigned(4) as usize, bits.unsigned(1) == 1);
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
            Ok(Self { bytes: bytes.to_vec(), rate, channels })
        }
    }
}

fn decoder_config(esds: &[u8]) -> Option<&[u8]> {
    let stream = descriptor(esds.get(4..)?, 3)?;
    let has = |flag: u8| usize::from(stream.get(2).is_some_and(|flags| flags & flag != 0));
    let url_at = 3 + 2 * has(0x80);
    let url_len = has(0x40) * (1 + usize::from(*stream.get(url_at)?));
    descriptor(stream.get(url_at + url_len + 2 * has(0x20)..)?, 4)
}

/// The contents of the descriptor that `bytes` starts with, if it has this `tag`.
fn descriptor(bytes: &[u8], tag: u8) -> Option<&[u8]> {
    let rest = bytes.strip_prefix(&[tag])?;
    let (size, rest) = rest.split_at(1 + rest.iter().take(4).position(|&byte| byte < 0x80)?);
    let size = size.iter().fold(0, |size, &byte| size << 7 | usize::from(byte & 0x7F));
    Some(&rest[..size.min(rest.len())])
}

/// Whether `packet` seems to end in a fill element with HE-AAC's high band.
///
/// The header need not announce those, and the decoder would pass over them and give half the
/// bandwidth. About one plain packet in 60 looks like this by chance, so ask several.
pub(super) fn ends_in_high_band(packet: &[u8]) -> bool {
    const FILL: u32 = 6;
    const END_BITS: usize = 3;
    let Some(last) = packet.iter().rposition(|&byte| byte != 0) else { return false };
    let end = (8 * (last + 1) - packet[last].trailing_zeros() as usize).saturating_sub(END_BITS);
    // Other fill elements may follow, but encoders seldom need them in every packet.
    (1..270).any(|len: u32| {
        let (header, header_bits) =
            if len < 15 { (FILL << 4 | len, 7) } else { ((FILL << 4 | 15) << 8 | (len - 14), 15) };
        end.checked_sub((8 * len + header_bits) as usize).is_some_and(|start| {
            let mut bits = Bits::new(packet, start);
            bits.unsigned(header_bits) == header && matches!(bits.unsigned(4), 13 | 14)
        })
    })
}

//! Which track of a Matroska file is the audio, and which codec it has.

use framefeed_core::{ByteOrder, Error, ErrorKind, Result};

use super::elements::{child, children};
use super::walk::xiph_size;
use crate::codecs::aac::plain_config;
use crate::codecs::setup::CodecSetup;
use crate::faults::unsupported;
use crate::input::big_endian;
use crate::pcm::Coding;

const TRACK_ENTRY: u32 = 0xAE;
const TRACK_NUMBER: u32 = 0xD7;
const TRACK_TYPE: u32 = 0x83;
const IS_DEFAULT: u32 = 0x88;
const CODEC_ID: u32 = 0x86;
const CODEC_PRIVATE: u32 = 0x63A2;
const CODEC_DELAY: u32 = 0x56AA;
const CONTENT_ENCODINGS: u32 = 0x6D80;
const AUDIO: u32 = 0xE1;
const RATE: u32 = 0xB5;
const OUTPUT_RATE: u32 = 0x78B5;
const CHANNELS: u32 = 0x9F;
const BIT_DEPTH: u32 = 0x6264;
const AUDIO_TYPE: u64 = 2;

#[derive(PartialEq, Eq)]
pub(super) struct AudioTrack {
    pub number: u64,
    pub setup: CodecSetup,
    /// The nanoseconds that the encoder put before the audio.
    pub delay: u64,
}

fn integer(parent: &[u8], id: u32) -> Option<u64> {
    child(parent, id).map(big_endian)
}

fn float(parent: &[u8], id: u32) -> Option<f64> {
    let bytes = child(parent, id)?;
    let bits = big_endian(bytes);
    Some(if bytes.len() == 4 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) })
}

impl AudioTrack {
    /// The first audio track that is marked as a default, or else the first.
    pub fn among(tracks: &[u8]) -> Result<Self> {
        let entries = children(tracks).filter(|&(id, _)| id == TRACK_ENTRY).map(|(_, entry)| entry);
        let entry = entries
            .filter(|entry| integer(entry, TRACK_TYPE) == Some(AUDIO_TYPE))
            .min_by_key(|entry| integer(entry, IS_DEFAULT) == Some(0))
            .ok_or_else(|| Error::new(ErrorKind::WrongKind, "the Matroska file has no audio track"))?;
        if child(entry, CONTENT_ENCODINGS).is_some() {
            return Err(unsupported("a Matroska track that is encrypted or compressed again"));
        }
        let number = integer(entry, TRACK_NUMBER).ok_or_else(damaged)?;
        Ok(Self { number, setup: codec_setup(entry)?, delay: integer(entry, CODEC_DELAY).unwrap_or(0) })
    }
}

fn damaged() -> Error {
    Error::malformed("the header of the Matroska track is damaged")
}

fn codec_setup(entry: &[u8]) -> Result<CodecSetup> {
    let [id, private, audio] =
        [CODEC_ID, CODEC_PRIVATE, AUDIO].map(|id| child(entry, id).unwrap_or_default());
    // A string may be padded with zeros.
    let id = id.split(|&byte| byte == 0).next().unwrap_or(id);
    let rate = float(audio, RATE).unwrap_or(8000.0).round() as u32;
    let channels = integer(audio, CHANNELS).unwrap_or(1) as usize;
    let bits = integer(audio, BIT_DEPTH).unwrap_or(16);
    let pcm = |coding, order| CodecSetup::Pcm { coding, order, rate, channels };
    let doubles_rate = float(audio, OUTPUT_RATE).is_some_and(|output| output > 1.5 * f64::from(rate));
    Ok(match id {
        b"A_OPUS" => CodecSetup::Opus(private.into()),
        b"A_VORBIS" => vorbis_setup(private).ok_or_else(damaged)?,
        _ if id.starts_with(b"A_AAC") && (id.ends_with(b"/SBR") || doubles_rate) => {
            return Err(unsupported("HE-AAC"));
        }
        b"A_AAC" | b"A_AAC/MPEG2/LC" | b"A_AAC/MPEG4/LC" => {
            CodecSetup::Aac(if private.is_empty() { plain_config(rate, channels) } else { private.into() })
        }
        b"A_ALAC" => CodecSetup::Alac(private.into()),
        b"A_FLAC" => CodecSetup::Flac(private.into()),
        b"A_MPEG/L3" | b"A_MPEG/L2" => CodecSetup::Mp3,
        b"A_PCM/INT/LIT" | b"A_PCM/INT/BIG" => {
            let order = if id.ends_with(b"BIG") { ByteOrder::Big } else { ByteOrder::Little };
            let coding = if bits == 8 { Some(Coding::U8) } else { Coding::signed(bits) };
            pcm(coding.ok_or_else(damaged)?, order)
        }
        b"A_PCM/FLOAT/IEEE" => pcm(if bits == 64 { Coding::F64 } else { Coding::F32 }, ByteOrder::Little),
        _ => return Err(unsupported(format_args!("the codec {} in Matroska", id.escape_ascii()))),
    })
}

/// The three headers are laced as packets are.
fn vorbis_setup(private: &[u8]) -> Option<CodecSetup> {
    let mut rest = private.strip_prefix(&[2])?;
    let (ident, comments) = (xiph_size(&mut rest)?, xiph_size(&mut rest)?);
    Some(CodecSetup::Vorbis { ident: rest.get(..ident)?.into(), setup: rest.get(ident + comments..)?.into() })
}

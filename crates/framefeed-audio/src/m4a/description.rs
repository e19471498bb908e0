//! Which track of a movie is the audio, and which codec it has.

use framefeed_core::{Error, ErrorKind, Result};

use super::boxes::BoxContents;
use crate::codecs::setup::CodecSetup;
use crate::faults::unsupported;

pub(super) fn audio_track(movie: BoxContents) -> Result<BoxContents> {
    let is_sound = |track: &BoxContents| {
        track.find(&[b"mdia", b"hdlr"]).is_some_and(|handler| handler.bytes.get(8..12) == Some(b"soun"))
    };
    let track = movie.all(b"trak").find(is_sound);
    track.ok_or_else(|| Error::new(ErrorKind::WrongKind, "the MPEG-4 file has no audio track"))
}

pub(super) fn sample_tables(track: BoxContents) -> Result<BoxContents> {
    track.child(b"mdia")?.child(b"minf")?.child(b"stbl")
}

pub(super) fn codec_setup(track: BoxContents) -> Result<CodecSetup> {
    let descriptions = sample_tables(track)?.child(b"stsd")?;
    let mut entries = descriptions.after(8)?.children().map(parse_entry);
    let first = entries.next().ok_or_else(|| descriptions.damaged())??;
    if entries.any(|other| other.is_ok_and(|other| other != first)) {
        return Err(changing_codec());
    }
    Ok(first)
}

pub(super) fn changing_codec() -> Error {
    unsupported("MPEG-4 that changes its codec, rate or channels")
}

fn parse_entry(entry: BoxContents) -> Result<CodecSetup> {
    let setup = |name| {
        // QuickTime's versions of the entry are longer, and nest the codec's box deeper.
        let fields = [28, 44, 64].get(entry.number(8, 2)? as usize).ok_or_else(|| entry.damaged())?;
        let boxes = entry.after(*fields)?;
        boxes.find(&[b"wave"]).unwrap_or(boxes).child(name)
    };
    let name = match &entry.name {
        b"mp4a" => return mpeg_setup(setup(b"esds")?),
        b".mp3" => return Ok(CodecSetup::Mp3),
        b"alac" => return Ok(CodecSetup::Alac(setup(b"alac")?.after(4)?.bytes.into())),
        b"fLaC" => return Ok(CodecSetup::Flac(setup(b"dfLa")?.after(4)?.bytes.into())),
        b"Opus" => return opus_head(setup(b"dOps")?).map(CodecSetup::Opus),
        b"samr" | b"sawb" => "AMR".into(),
        b"ac-3" | b"ec-3" => "AC-3".into(),
        b"sowt" | b"twos" | b"lpcm" | b"ipcm" | b"fpcm" | b"in24" | b"in32" | b"fl32" => "PCM".into(),
        b"enca" | b"drms" => "encrypted audio".into(),
        name => format!("the codec {}", name.escape_ascii()),
    };
    Err(unsupported(format_args!("{name} in M4A")))
}

fn mpeg_setup(descriptors: BoxContents) -> Result<CodecSetup> {
    match decoder_config(descriptors.bytes).ok_or_else(|| descriptors.damaged())? {
        [0x40 | 0x66..=0x68, rest @ ..] => {
            let config = rest.get(12..).and_then(|rest| descriptor(rest, 5));
            Ok(CodecSetup::Aac(config.ok_or_else(|| descriptors.damaged())?.into()))
        }
        [0x69 | 0x6B, ..] => Ok(CodecSetup::Mp3),
        [0xDD, ..] => Err(unsupported("Vorbis in M4A")),
        _ => Err(unsupported("an MPEG-4 codec other than AAC-LC and MP3")),
    }
}

/// The `dOps` box has the fields of Ogg's header, in the other byte order.
fn opus_head(fields: BoxContents) -> Result<Vec<u8>> {
    let mut head = [b"OpusHead", fields.bytes].concat();
    for field in [10..12, 12..16, 16..18] {
        head.get_mut(field).ok_or_else(|| fields.damaged())?.reverse();
    }
    Ok(head)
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

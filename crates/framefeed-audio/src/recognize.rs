//! Tells a file's format from its first bytes.

use framefeed_core::{Error, ErrorKind, Result, quoted};

use crate::faults::{cut, unsupported};
use crate::info::Container;
use crate::input::ByteWindow;
use crate::mp3::{starts_inside_frame, starts_with_frames};
use crate::tags::{ID3_HEADER, id3v2_len};
use crate::{adts, matroska};

/// How many of a file's first bytes [`recognize`] needs.
pub const HEAD_BYTES: usize = 4096;

/// The container of a file that starts with `head`: its first [`HEAD_BYTES`], or all of a shorter file.
///
/// An ID3 tag that reaches past `head` is taken for MP3.
/// [`Recording::open`](crate::Recording::open) looks behind it, and may find FLAC.
pub fn recognize(head: &[u8]) -> Option<Container> {
    match id3v2_len(head) {
        Some(len) => head.get(len as usize..).and_then(untagged).or(Some(Container::Mp3)),
        None => untagged(head),
    }
}

fn untagged(head: &[u8]) -> Option<Container> {
    let at = |offset: usize, magic: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(magic));
    if [b"RIFF", b"RIFX", b"RF64", b"BW64"].iter().any(|magic| at(0, *magic)) && at(8, b"WAVE") {
        Some(Container::Wav)
    } else if at(0, b"FORM") && (at(8, b"AIFF") || at(8, b"AIFC")) {
        Some(Container::Aiff)
    } else if at(0, b"fLaC") {
        Some(Container::Flac)
    } else if at(0, b"OggS\0") {
        Some(Container::Ogg)
    } else if at(0, b"NIST_1A") {
        Some(Container::Sphere)
    } else if at(0, b"\0\0") && at(4, b"ftyp") {
        Some(Container::M4a)
    } else if at(0, matroska::MAGIC) {
        Some(matroska::container(head))
    } else if adts::starts_with_frames(head) {
        Some(Container::Adts)
    } else {
        starts_with_frames(head).then_some(Container::Mp3)
    }
}

/// The container, and the offset at which it starts, after any ID3 tags.
pub(crate) fn locate(window: &mut ByteWindow) -> Result<(Container, u64)> {
    if window.size() == 0 {
        return Err(Error::new(ErrorKind::Empty, "the file is empty"));
    }
    let mut start = 0;
    while let Some(len) = id3v2_len(window.up_to(start, ID3_HEADER)?) {
        if start + len > window.size() {
            return Err(cut(start, "inside an ID3 tag"));
        }
        start += len;
    }
    let head = window.up_to(start, HEAD_BYTES)?;
    if let Some(container) = untagged(head) {
        return Ok((container, start));
    }
    if let Some(name) = foreign_format(head) {
        return Err(unsupported(name));
    }
    if let Some(offset) = adts::first_frame(head) {
        return Ok((Container::Adts, start + offset as u64));
    }
    // A damaged stream gets a better message from its own reader.
    if matches!(head, [0xFF, second, ..] if second & 0xF6 == 0xF0) {
        return Ok((Container::Adts, start));
    }
    if start > 0 || matches!(head, [0xFF, second, ..] if second & 0xE6 == 0xE2) {
        return Ok((Container::Mp3, start));
    }
    let found = quoted(&head[..head.len().min(12)]);
    // An archive of MP3 files looks the same, so `recognize` does not go by this.
    if starts_inside_frame(window, start)? {
        return Ok((Container::Mp3, start));
    }
    let message = format!(
        "expected WAV, FLAC, MP3, Ogg, M4A, WebM, AIFF, ADTS or SPHERE audio, but the file starts with {found}"
    );
    Err(Error::new(ErrorKind::WrongKind, message))
}

fn foreign_format(head: &[u8]) -> Option<&'static str> {
    const MAGICS: [(&[u8], &str); 10] = [
        (b".snd", "Sun AU"),
        (b"caff", "CAF"),
        (b"riff", "Wave64"),
        (b"#!AMR", "AMR"),
        (b"wvpk", "WavPack"),
        (b"MAC ", "Monkey's Audio"),
        (b"ajkg", "shorten outside a SPHERE file"),
        (b"ADIF", "AAC in ADIF"),
        (b"\x30\x26\xB2\x75", "WMA"),
        (b"\x0B\x77", "AC-3"),
    ];
    match head {
        [0xFF, second, ..] if second & 0xF6 == 0xF4 => Some("MPEG audio layer II (MP2)"),
        _ => MAGICS.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, name)| name),
    }
}

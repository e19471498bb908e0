//! The sizes of the tags that may stand before and after the audio.

use framefeed_core::Result;

use crate::input::{ByteWindow, little_endian};

/// Bytes in the header of an ID3v2 tag.
pub(crate) const ID3_HEADER: usize = 10;
const ID3V1_BYTES: u64 = 128;
const ID3V1_EXTENDED_BYTES: u64 = 227;
const APE_MAGIC: &[u8] = b"APETAGEX";
const APE_FOOTER: u64 = 32;
const LYRICS_FOOTER: u64 = 15;

/// The whole size of the ID3v2 tag that `bytes` starts with.
pub(crate) fn id3v2_len(bytes: &[u8]) -> Option<u64> {
    let &[b'I', b'D', b'3', 2..=4, _, flags, ref size @ ..] = bytes.first_chunk::<ID3_HEADER>()? else {
        return None;
    };
    let body = size.iter().try_fold(0, |size, &byte| (byte < 128).then_some(size << 7 | u64::from(byte)))?;
    let has_footer = flags & 0x10 != 0;
    Some(body + ID3_HEADER as u64 * (1 + u64::from(has_footer)))
}

/// The size of the ID3 tag, of either version, that `bytes` starts with.
pub(crate) fn id3_len(bytes: &[u8]) -> Option<u64> {
    id3v2_len(bytes).or(bytes.starts_with(b"TAG").then_some(ID3V1_BYTES))
}

pub(crate) fn starts_with_tag(bytes: &[u8]) -> bool {
    id3_len(bytes).is_some() || bytes.starts_with(APE_MAGIC) || bytes.starts_with(b"LYRICSBEGIN")
}

/// Where the tags at the end of the file start: ID3v1, APE and Lyrics3, in any order.
pub(crate) fn trailing_tags_start(window: &mut ByteWindow) -> Result<u64> {
    let mut end = window.size();
    loop {
        let start = end.saturating_sub(ID3V1_EXTENDED_BYTES);
        let tail = window.up_to(start, (end - start) as usize)?;
        let last = |len: u64| tail.len().checked_sub(len as usize).map_or(&[][..], |at| &tail[at..]);
        let len = if let Some(footer) = last(APE_FOOTER).strip_prefix(APE_MAGIC) {
            let has_header = footer[15] >= 0x80;
            little_endian(&footer[4..8]) + APE_FOOTER * u64::from(has_header)
        } else if let Some(digits) = last(LYRICS_FOOTER).strip_suffix(b"LYRICS200") {
            str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0) + LYRICS_FOOTER
        } else if last(ID3V1_BYTES).starts_with(b"TAG") {
            ID3V1_BYTES
        } else if last(ID3V1_EXTENDED_BYTES).starts_with(b"TAG+") {
            ID3V1_EXTENDED_BYTES
        } else {
            0
        };
        if len == 0 || len > end {
            return Ok(end);
        }
        end -= len;
    }
}

//! The sizes of the tags that may stand before, after and within the audio.

use framefeed_core::Result;

use crate::input::{ByteWindow, little_endian};

/// Bytes in the header of an ID3v2 tag.
pub(crate) const ID3_HEADER: usize = 10;
const ID3V1_BYTES: u64 = 128;
const ID3V1_EXTENDED_BYTES: u64 = 227;
const APE_MAGIC: &[u8] = b"APETAGEX";
const APE_FOOTER: u64 = 32;
const LYRICS_MAGIC: &[u8] = b"LYRICS200";
const LYRICS_FOOTER: u64 = 15;
/// More zeros than this after the audio are a download that never finished.
pub(crate) const MOST_PADDING: u64 = 2048;
/// So far is the footer looked for of a tag that has no header with its size.
const MOST_SEARCHED: usize = 1 << 16;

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
fn id3_len(bytes: &[u8]) -> Option<u64> {
    id3v2_len(bytes).or(bytes.starts_with(b"TAG").then_some(ID3V1_BYTES))
}

pub(crate) fn starts_with_tag(bytes: &[u8]) -> bool {
    id3_len(bytes).is_some() || bytes.starts_with(APE_MAGIC) || bytes.starts_with(b"LYRICSBEGIN")
}

/// Passes over the tags at `offset`, which end or start a file that was joined to another. If the last is cut, the
/// result lies beyond the end.
pub(crate) fn skip_tags(window: &mut ByteWindow, mut offset: u64) -> Result<u64> {
    while let Some(len) = tag_len(window, offset)? {
        offset += len;
    }
    Ok(offset)
}

fn tag_len(window: &mut ByteWindow, offset: u64) -> Result<Option<u64>> {
    const IS_HEADER: u8 = 0x20;
    let bytes = window.up_to(offset, APE_FOOTER as usize)?;
    if let Some(fields) = bytes.strip_prefix(APE_MAGIC).and_then(<[u8]>::first_chunk::<16>) {
        let rest = if fields[15] & IS_HEADER == 0 { 0 } else { little_endian(&fields[4..8]) };
        return Ok(Some(APE_FOOTER + rest));
    }
    // The title in a plain ID3v1 tag may start with a plus too.
    if bytes.starts_with(b"TAG+") {
        let is_extended = window.up_to(offset + ID3V1_EXTENDED_BYTES, 3)? == b"TAG";
        return Ok(Some(if is_extended { ID3V1_EXTENDED_BYTES } else { ID3V1_BYTES }));
    }
    // Frames, pages and headers are the common case, and need no search.
    let is_audio =
        matches!(bytes, [] | [0xFF, ..] | [b'O', b'g', b'g', b'S', ..] | [b'f', b'L', b'a', b'C', ..]);
    if is_audio || id3_len(bytes).is_some() {
        return Ok(id3_len(bytes));
    }
    let bytes = window.up_to(offset, MOST_SEARCHED)?;
    let mut ends = [(APE_MAGIC, APE_FOOTER as usize), (LYRICS_MAGIC, LYRICS_MAGIC.len())]
        .into_iter()
        .filter_map(|(magic, len)| Some(memchr::memmem::find(bytes, magic)? + len));
    Ok(ends.find(|&end| bytes.get(..end).map(last_tag_len) == Some(end as u64)).map(|end| end as u64))
}

/// Whether the file ends at `offset`, but for a few zeros.
pub(crate) fn only_padding_follows(window: &mut ByteWindow, offset: u64) -> Result<bool> {
    let len = window.size().saturating_sub(offset);
    Ok(len <= MOST_PADDING && window.up_to(offset, len as usize)?.iter().all(|&byte| byte == 0))
}

/// Where the tags at the end of the file start: ID3v1, APE and Lyrics3, in any order.
pub(crate) fn trailing_tags_start(window: &mut ByteWindow) -> Result<u64> {
    let mut end = window.size();
    loop {
        let start = end.saturating_sub(ID3V1_EXTENDED_BYTES);
        let len = last_tag_len(window.up_to(start, (end - start) as usize)?);
        if len == 0 || len > end {
            return Ok(end);
        }
        end -= len;
    }
}

/// The size of the tag that ends where `bytes` end, or 0.
fn last_tag_len(bytes: &[u8]) -> u64 {
    let last = |len: u64| bytes.len().checked_sub(len as usize).map_or(&[][..], |at| &bytes[at..]);
    if let Some(footer) = last(APE_FOOTER).strip_prefix(APE_MAGIC) {
        let has_header = footer[15] >= 0x80;
        little_endian(&footer[4..8]) + APE_FOOTER * u64::from(has_header)
    } else if let Some(digits) = last(LYRICS_FOOTER).strip_suffix(LYRICS_MAGIC) {
        str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).unwrap_or(0) + LYRICS_FOOTER
    } else if last(ID3V1_BYTES).starts_with(b"TAG") {
        ID3V1_BYTES
    } else if last(ID3V1_EXTENDED_BYTES).starts_with(b"TAG+") {
        ID3V1_EXTENDED_BYTES
    } else {
        0
    }
}

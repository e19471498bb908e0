//! The sizes of the tags that may stand before and after the audio.

/// Bytes in the header of an ID3v2 tag.
pub(crate) const ID3_HEADER: usize = 10;

/// The whole size of the ID3v2 tag that `bytes` starts with.
pub(crate) fn id3v2_len(bytes: &[u8]) -> Option<u64> {
    let &[b'I', b'D', b'3', 2..=4, _, flags, ref size @ ..] = bytes.first_chunk::<ID3_HEADER>()? else {
        return None;
    };
    let body = size.iter().try_fold(0, |size, &byte| (byte < 128).then_some(size << 7 | u64::from(byte)))?;
    let has_footer = flags & 0x10 != 0;
    Some(body + ID3_HEADER as u64 * (1 + u64::from(has_footer)))
}

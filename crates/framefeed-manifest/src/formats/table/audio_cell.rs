//! Tells the cells that name audio.

use std::ops::Range;

use framefeed_core::bstr::ByteSlice;

/// fairseq's `archive.zip:offset:length`.
pub(super) fn in_archive(written: &[u8]) -> Option<(&[u8], Range<u64>)> {
    let mut parts = written.rsplitn_str(3, ":");
    let mut number = || parts.next()?.to_str().ok()?.parse::<u64>().ok();
    let (len, start) = (number()?, number()?);
    Some((parts.next().filter(|path| path.ends_with(b".zip"))?, start..start.checked_add(len)?))
}

pub(super) fn names_audio(written: &[u8]) -> bool {
    framefeed_corpus::names_audio(written) || in_archive(written).is_some()
}

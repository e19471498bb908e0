//! Tells the cells that name audio.

use std::ops::Range;

use framefeed_core::bstr::ByteSlice;

/// fairseq's `file:offset:length`. It counts the bytes of a ZIP file, or the samples of an audio file.
pub(super) fn with_slice(written: &[u8]) -> Option<(&[u8], Range<u64>)> {
    let mut parts =
        written.last().filter(|last| last.is_ascii_digit()).map(|_| written.rsplitn_str(3, ":"))?;
    let mut number = || parts.next()?.to_str().ok()?.parse::<u64>().ok();
    let (len, start) = (number()?, number()?);
    let path = parts.next().filter(|path| is_archive(path) || framefeed_corpus::names_audio(path))?;
    Some((path, start..start.checked_add(len)?))
}

pub(super) fn is_archive(path: &[u8]) -> bool {
    path.ends_with(b".zip")
}

pub(super) fn names_audio(written: &[u8]) -> bool {
    framefeed_corpus::names_audio(written) || with_slice(written).is_some()
}

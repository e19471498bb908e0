//! Finds MP3 frames among tags, padding and the rest of a frame that was cut.

use std::ops::Range;

use framefeed_codecs::mp3::{FrameHeader, HEADER_BYTES, LONGEST_FRAME};
use framefeed_core::{Error, Result};

use crate::faults::{cut, malformed, no_samples, unsupported};
use crate::input::ByteWindow;
use crate::tags::skip_tags;

/// The bytes that are searched at once, and those beyond them that a chain of frames needs.
const SEARCHED: usize = 1 << 14;
const CHAIN_BYTES: usize = 2 * LONGEST_FRAME + HEADER_BYTES;

/// Whether `head` starts with a chain of frames: one header alone is too easily met by chance.
pub(crate) fn starts_with_frames(head: &[u8]) -> bool {
    let Some(first) = FrameHeader::parse(head) else { return false };
    let after = |offset: usize| {
        let header = FrameHeader::parse(head.get(offset..)?).filter(|header| header.same_signal(&first))?;
        Some(offset + header.size)
    };
    match after(first.size) {
        Some(third) => after(third).is_some() || head.len() < third + HEADER_BYTES,
        None => head.len() == first.size,
    }
}

/// Whether frames follow less than one frame after `start`, as in a stream that was recorded from some moment on.
pub(crate) fn starts_inside_frame(window: &mut ByteWindow, start: u64) -> Result<bool> {
    Ok(find_frames(window, start..start + LONGEST_FRAME as u64)?.is_some())
}

/// The first chain of frames that starts `within` these bytes.
pub(super) fn find_frames(window: &mut ByteWindow, within: Range<u64>) -> Result<Option<(u64, FrameHeader)>> {
    for start in within.clone().step_by(SEARCHED) {
        let len = SEARCHED.min((within.end - start) as usize);
        let bytes = window.up_to(start, len + CHAIN_BYTES)?;
        let found = memchr::memchr_iter(0xFF, &bytes[..len.min(bytes.len())]).find_map(|at| {
            let header = FrameHeader::parse(&bytes[at..])?;
            let is_alone = at + header.size == bytes.len();
            (starts_with_frames(&bytes[at..]) && !is_alone).then_some((start + at as u64, header))
        });
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}

/// The offset of the first frame of a file whose tags end at `start`.
pub(super) fn first_frame(window: &mut ByteWindow, start: u64) -> Result<u64> {
    let start = skip_filler(window, start)?;
    let own = FrameHeader::parse(window.up_to(start, HEADER_BYTES)?);
    match (own, find_frames(window, start..start + LONGEST_FRAME as u64)?) {
        // What looks like a header may be a part of the frame that was cut.
        (Some(own), Some((offset, found))) if own.rate == found.rate && start + own.size as u64 <= offset => {
            Ok(start)
        }
        (_, Some((offset, _))) => Ok(offset),
        (Some(_), None) => Ok(start),
        (None, None) => Err(no_frame(window, start)?),
    }
}

/// The frame at `offset`, or after the tags that stand there in files that were joined.
#[inline]
pub(super) fn next_frame(window: &mut ByteWindow, offset: u64) -> Result<Option<(u64, FrameHeader)>> {
    let bytes = window.up_to(offset, HEADER_BYTES)?;
    if bytes.first().is_none_or(|&byte| byte == 0xFF) {
        return Ok(FrameHeader::parse(bytes).map(|header| (offset, header)));
    }
    // Zeros in place of a frame are more likely a hole than padding.
    let after_tags = skip_tags(window, offset)?;
    if after_tags == offset {
        return Ok(None);
    }
    let offset = skip_filler(window, after_tags)?;
    Ok(FrameHeader::parse(window.up_to(offset, HEADER_BYTES)?).map(|header| (offset, header)))
}

pub(super) fn skip_zeros(window: &mut ByteWindow, mut offset: u64) -> Result<u64> {
    loop {
        match window.up_to(offset, 64)?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(offset),
            len => offset += len as u64,
        }
    }
}

/// Passes over tags and zeros.
pub(super) fn skip_filler(window: &mut ByteWindow, mut offset: u64) -> Result<u64> {
    loop {
        let after_zeros = skip_zeros(window, offset)?;
        offset = skip_tags(window, after_zeros)?;
        if offset == after_zeros {
            return Ok(offset);
        }
    }
}

/// Why no frame stands at `start`.
pub(super) fn no_frame(window: &mut ByteWindow, start: u64) -> Result<Error> {
    let offset = skip_filler(window, start)?;
    Ok(match window.up_to(offset, HEADER_BYTES)? {
        [] => no_samples(),
        bytes if FrameHeader::parse(bytes).is_some() => {
            malformed(start, "expected an MP3 frame, but found zeros")
        }
        bytes if FrameHeader::is_free_format(bytes) => unsupported("MP3 of a free bit rate"),
        bytes if bytes.len() < HEADER_BYTES => cut(offset, "inside an MP3 frame"),
        _ => malformed(offset, "expected an MP3 frame"),
    })
}

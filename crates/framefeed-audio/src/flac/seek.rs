//! Finds a FLAC frame by its samples, and the length of a stream that declares none.
//!
//! Frames carry their positions, so a few probes find one; a seek table would save little.

use framefeed_core::Result;

use super::frame::Frame;
use super::stream::FlacStream;
use crate::faults::{cut, no_samples};
use crate::input::ByteWindow;

/// Passing over this many frames costs less than another probe.
pub(super) const NEAR_FRAMES: u64 = 6;

/// Where a frame starts.
#[derive(Clone, Copy)]
pub(super) struct FrameStart {
    pub offset: u64,
    pub sample: u64,
}

/// A frame that starts at `target`, or shortly before.
pub(super) fn frame_before(
    window: &mut ByteWindow,
    stream: &FlacStream,
    len: u64,
    target: u64,
) -> Result<FrameStart> {
    let block = stream.longest_block as u64;
    let mut low = FrameStart { offset: stream.start, sample: 0 };
    let mut high = FrameStart { offset: window.size(), sample: len };
    for round in 0.. {
        let span = high.offset.saturating_sub(low.offset);
        if target - low.sample <= NEAR_FRAMES * block || span <= stream.longest_frame as u64 {
            break;
        }
        // Halving now and then bounds the search where the bit rate is very uneven.
        let share = (target - 2 * block - low.sample) as f64 / (high.sample - low.sample) as f64;
        let guess = low.offset + ((span as f64 * if round % 4 == 3 { 0.5 } else { share }) as u64).max(1);
        match probe(window, stream, guess)? {
            Some(found) if (low.sample + 1..=target).contains(&found.sample) => low = found,
            Some(found) if found.sample > target => high = FrameStart { offset: guess, ..found },
            _ => high.offset = guess,
        }
    }
    Ok(low)
}

/// The first intact frame from `offset` on.
fn probe(window: &mut ByteWindow, stream: &FlacStream, offset: u64) -> Result<Option<FrameStart>> {
    let bytes = window.up_to(offset, 2 * stream.longest_frame)?;
    Ok(Frame::candidates(bytes, stream)
        .find(|(at, frame)| frame.size_up_to_next(&bytes[*at..], stream).is_some())
        .map(|(at, frame)| FrameStart { offset: offset + at as u64, sample: frame.first }))
}

/// The position after the last frame's samples.
pub(super) fn measure(window: &mut ByteWindow, stream: &FlacStream) -> Result<u64> {
    let size = window.size();
    if size == stream.start {
        return Err(no_samples());
    }
    let offset = size.saturating_sub(3 * stream.longest_frame as u64).max(stream.start);
    let tail = window.up_to(offset, (size - offset) as usize)?;
    // Samples can look like a header, so the last frame is the one after the last that is proven.
    let proven = Frame::candidates(tail, stream)
        .rev()
        .find_map(|(at, frame)| Some(at + frame.size_up_to_next(&tail[at..], stream)?));
    let at = proven.unwrap_or(0);
    let is_last = |frame: &Frame| {
        frame.size_as_last(&tail[at..]).is_some_and(|size| {
            let rest = &tail[at + size..];
            rest.first().is_none_or(|&byte| byte != 0xFF) && Frame::candidates(rest, stream).next().is_none()
        })
    };
    match Frame::parse(&tail[at..], stream).filter(is_last) {
        Some(frame) => Ok(frame.end()),
        None => Err(cut(offset + at as u64, "in a FLAC frame that is cut or damaged")),
    }
}

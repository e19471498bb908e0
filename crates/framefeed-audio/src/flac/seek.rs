//! Finds a FLAC frame by its samples, and the last frame of a file.
//!
//! Frames carry their positions, so a few probes find one; a seek table would save little.

use std::ops::Range;

use framefeed_core::Result;

use super::frame::Frame;
use super::stream::FlacStream;
use crate::input::ByteWindow;

/// Passing over this many frames costs less than another probe.
pub(super) const NEAR_FRAMES: u64 = 6;
/// Probes that look for a place where the numbers start again.
const PROBES: u64 = 7;

/// Where a frame starts.
#[derive(Clone, Copy)]
pub(super) struct FrameStart {
    pub offset: u64,
    pub sample: u64,
}

/// A frame of the run from `low` to `high` that starts at `target`, or shortly before.
pub(super) fn frame_before(
    window: &mut ByteWindow,
    stream: &FlacStream,
    [mut low, mut high]: [FrameStart; 2],
    target: u64,
) -> Result<FrameStart> {
    let (block, end) = (stream.longest_block as u64, high.offset);
    for round in 0.. {
        let span = high.offset.saturating_sub(low.offset);
        if target - low.sample <= NEAR_FRAMES * block || span <= stream.longest_frame as u64 {
            break;
        }
        // Halving now and then bounds the search where the bit rate is very uneven.
        let share = (target - 2 * block - low.sample) as f64 / (high.sample - low.sample) as f64;
        let guess = low.offset + ((span as f64 * if round % 4 == 3 { 0.5 } else { share }) as u64).max(1);
        match probe(window, stream, guess..end)? {
            Some(found) if (low.sample + 1..=target).contains(&found.sample) => low = found,
            Some(found) if found.sample > target => high = FrameStart { offset: guess, ..found },
            _ => high.offset = guess,
        }
    }
    Ok(low)
}

/// The first intact frame `within` these bytes.
fn probe(window: &mut ByteWindow, stream: &FlacStream, within: Range<u64>) -> Result<Option<FrameStart>> {
    let bytes = window.between(within.start, within.end, 2 * stream.longest_frame)?;
    Ok(Frame::candidates(bytes, stream)
        .find(|(at, frame)| frame.size_up_to_next(&bytes[*at..], stream).is_some())
        .map(|(at, frame)| FrameStart { offset: within.start + at as u64, sample: frame.first }))
}

/// Whether the positions rise from `start` to `end`, as far as a few probes show.
pub(super) fn ascends(
    window: &mut ByteWindow,
    stream: &FlacStream,
    [start, end]: [FrameStart; 2],
) -> Result<bool> {
    let (step, mut reached) = ((end.offset - start.offset) / (PROBES + 1), start.sample);
    for offset in (1..=PROBES).map(|number| start.offset + number * step) {
        match probe(window, stream, offset..end.offset)? {
            Some(found) if (reached..end.sample).contains(&found.sample) => reached = found.sample,
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Whether each thing that looks like a frame in `bytes`, which start with one, has the number after the one before.
pub(super) fn is_consecutive(bytes: &[u8], stream: &FlacStream) -> bool {
    let starts = memchr::memmem::find_iter(bytes, &bytes[..2]);
    let mut frames = starts.filter_map(|at| Frame::parse_any(&bytes[at..], stream));
    let follow = |last: Frame, (frame, signal): (Frame, _)| {
        (frame.first == last.end() && frame.agrees(signal, stream)).then_some(frame)
    };
    frames.next().is_some_and(|(first, _)| frames.try_fold(first, follow).is_some())
}

/// The position after the last thing that looks like a frame, of those from `start` on.
pub(super) fn last_numbered(window: &mut ByteWindow, stream: &FlacStream, start: u64) -> Result<Option<u64>> {
    let offset = window.size().saturating_sub(stream.longest_frame as u64).max(start);
    let tail = window.up_to(offset, stream.longest_frame)?;
    Ok(Frame::candidates(tail, stream).next_back().map(|(_, frame)| frame.end()))
}

/// The position after the last frame from `start` on, if that is intact and ends the file.
pub(super) fn last_proven(window: &mut ByteWindow, stream: &FlacStream, start: u64) -> Result<Option<u64>> {
    let size = window.size();
    let offset = size.saturating_sub(3 * stream.longest_frame as u64).max(start);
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
    Ok(Frame::parse(&tail[at..], stream).filter(is_last).map(|frame| frame.end()))
}

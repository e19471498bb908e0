//! Walks through a FLAC file that was cut, joined or streamed, and finds its runs of frames without decoding them.
//!
//! A tool cuts between frames, and a download that stops nearly always does so inside one. So every run must end with
//! a frame whose checksum holds.

use framefeed_core::Result;

use super::crc::is_intact;
use super::frame::{Frame, MOST_TRIES, size_at_seam};
use super::header::{FlacHeader, MAGIC};
use super::run::FrameRun;
use super::seek::FrameStart;
use super::stream::{FlacStream, LONGEST_HEADER};
use crate::faults::{cut, false_length, malformed, wrong_checksum};
use crate::format::Opened;
use crate::input::{ByteWindow, LONG_READ};
use crate::tags::{skip_tags, trailing_tags_start};

/// Adds the runs that follow the file's `first` header to `runs`, up to any damage.
pub(super) fn find_runs(window: &mut ByteWindow, first: &FlacHeader, runs: &mut Vec<Opened>) -> Result<()> {
    let end = trailing_tags_start(window)?;
    window.read_ahead(LONG_READ);
    let (mut offset, mut later) = (first.start, None);
    while offset < end {
        if window.up_to(offset, MAGIC.len())? == MAGIC {
            offset = later.insert(FlacHeader::read(window, offset)?).start;
            continue;
        }
        let header = later.as_ref().unwrap_or(first);
        let (mut run, last) = Walk { window, header, end }.run_at(offset)?;
        offset = skip_tags(window, run.end.offset)?;
        // Only the last frame of a stream is shorter than the others.
        let stops_early = last.end() < header.len && last.len >= header.shortest_block;
        run.may_be_cut = stops_early && run.start.sample == 0 && run.start.offset == header.start;
        if run.may_be_cut && header.is_final && offset >= end {
            return Err(false_length(run.end.offset, "samples", header.len, last.end()));
        }
        runs.push(run.opened());
    }
    if offset > window.size() { Err(cut(window.size(), "inside a tag")) } else { Ok(()) }
}

/// The `stream`, with the step that the numbers of the first two frames in `bytes` show.
///
/// Before 2007 no flag told that blocks vary in size and that numbers count samples. And a header that gives a range of
/// sizes may still have blocks of one.
pub(super) fn with_step_of(bytes: &[u8], stream: FlacStream) -> FlacStream {
    let numbered = FlacStream { step: 1, ..stream };
    let step = Frame::parse(bytes, &numbered).and_then(|first| {
        let step_to = |next: &Frame| match next.first {
            number if number == first.end() => Some(1),
            number => (number == first.first + 1).then_some(first.len as u64),
        };
        let mut successors =
            Frame::candidates(bytes, &numbered).filter_map(|(at, next)| Some((at, step_to(&next)?)));
        successors.by_ref().take(MOST_TRIES).find(|(at, _)| is_intact(&bytes[..*at])).map(|(_, step)| step)
    });
    FlacStream { step: step.unwrap_or(stream.step), ..stream }
}

struct Walk<'a, 'input> {
    window: &'a mut ByteWindow<'input>,
    header: &'a FlacHeader,
    /// Where the file ends, but for its tags.
    end: u64,
}

impl Walk<'_, '_> {
    /// The run that starts at `offset`, and its last frame.
    fn run_at(&mut self, mut offset: u64) -> Result<(FrameRun, Frame)> {
        let (stream, mut frame) = self.stream_at(offset)?;
        let start = FrameStart { offset, sample: frame.first };
        loop {
            let bytes = self.window.between(offset, self.end, stream.longest_frame)?;
            let reaches_end = offset + bytes.len() as u64 == self.end;
            let is_next = |next: &Frame| next.first == frame.end();
            let nearest = Frame::candidates(bytes, &stream).nth(1);
            let size = nearest
                .filter(|(at, next)| is_next(next) && is_intact(&bytes[..*at]))
                .map(|(at, _)| at)
                .or_else(|| size_at_seam(bytes, &stream, reaches_end, self.header.len == 0))
                // A damaged frame spoils only the reads that need it.
                .or_else(|| {
                    Frame::candidates(bytes, &stream).find(|(_, next)| is_next(next)).map(|(at, _)| at)
                });
            let Some(size) = size else {
                return Err(match reaches_end && nearest.is_none() {
                    true => cut(offset, "in a FLAC frame that is cut or damaged"),
                    false => wrong_checksum(offset, "FLAC frame"),
                });
            };
            offset += size as u64;
            match Frame::parse(self.window.between(offset, self.end, LONGEST_HEADER)?, &stream)
                .filter(is_next)
            {
                Some(next) => frame = next,
                None => {
                    let end = FrameStart { offset, sample: frame.end() };
                    return Ok((FrameRun { stream, start, end, may_be_cut: false }, frame));
                }
            }
        }
    }

    /// What the frames from `offset` on are like, and the first of them. The header may be that of other frames.
    fn stream_at(&mut self, offset: u64) -> Result<(FlacStream, Frame)> {
        let (declared, bytes) = (self.header.stream, self.window.between(offset, self.end, LONGEST_HEADER)?);
        let no_frame = || malformed(offset, "expected a FLAC frame");
        let stream = match Frame::parse_any(bytes, &declared) {
            Some((frame, signal)) if frame.agrees(signal, &declared) => declared,
            Some((frame, signal)) => FlacStream::new(signal, frame.len.max(declared.longest_block), 0),
            None if bytes.len() < LONGEST_HEADER => return Err(cut(offset, "inside a FLAC frame")),
            None => return Err(no_frame()),
        };
        let bytes = self.window.between(offset, self.end, stream.longest_frame)?;
        let stream = with_step_of(bytes, stream);
        Ok((stream, Frame::parse(bytes, &stream).ok_or_else(no_frame)?))
    }
}

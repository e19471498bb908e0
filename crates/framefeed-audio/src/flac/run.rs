//! Reads any samples of a run of FLAC frames whose numbers follow each other. Most files are one run.

use std::ops::Range;

use framefeed_core::{Error, Result};

use super::decoder::FrameDecoder;
use super::frame::{Frame, size_at_seam};
use super::header::{FlacHeader, MAGIC};
use super::seek::{self, FrameStart, NEAR_FRAMES};
use super::stream::{FlacStream, LONGEST_HEADER};
use crate::faults::{false_length, malformed, wrong_checksum};
use crate::format::{AudioFormat, Opened};
use crate::info::AudioInfo;
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::tags::skip_tags;

/// Some joins leave the header and both ends of a file in agreement, and so show only when it is decoded.
const IF_JOINED: &str = "if pieces were joined without decoding them, encode the file again";

pub(super) struct FrameRun {
    pub stream: FlacStream,
    /// Its first frame, which need not have the number 0.
    pub start: FrameStart,
    pub end: FrameStart,
    pub may_be_cut: bool,
}

impl AudioFormat for FrameRun {
    fn extent(&self, _: &AudioInfo, window: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        let samples = self.start.sample + samples.start..self.start.sample + samples.end;
        let (_, likely) = self.approach(window, &samples)?;
        // The bit rate of these samples may be above the mean.
        let beyond = samples.end + (NEAR_FRAMES + 1) * self.stream.longest_block as u64;
        let end = match beyond < self.end.sample {
            true => self.frame_before(window, beyond)?.offset + self.stream.longest_frame as u64,
            false => self.end.offset,
        };
        Ok(likely.start..likely.end.max(end))
    }

    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.start.sample);
        let wanted = output.wanted();
        let (mut next, likely) = self.approach(window, &wanted)?;
        window.expect(likely);

        let mut decoder = FrameDecoder::new(&self.stream);
        while next.sample < wanted.end {
            let bytes = window.between(next.offset, self.end.offset, self.stream.longest_frame)?;
            let frame = match self.frame_at(next, bytes) {
                Ok(frame) => frame,
                Err(error) => {
                    next.offset = self.behind_seam(window, next.offset)?.ok_or(error)?;
                    continue;
                }
            };
            let intact_size = || self.frame_size(&frame, next.offset, bytes);
            let size = match frame.end() <= wanted.start {
                true => intact_size()?,
                false => decoder.decode(frame, bytes, next.offset, intact_size, output)?,
            };
            next = FrameStart { offset: next.offset + size as u64, sample: frame.end() };
        }
        if next.sample == self.end.sample && next.offset < self.end.offset {
            let offset = skip_tags(window, next.offset)?;
            let rest = window.between(offset, self.end.offset, LONGEST_HEADER)?;
            if rest.starts_with(MAGIC) || Frame::parse_any(rest, &self.stream).is_some() {
                return Err(false_length(offset, "samples", self.end.sample, u64::MAX).note(IF_JOINED));
            }
        }
        Ok(())
    }

    fn may_be_cut(&self) -> bool {
        self.may_be_cut
    }
}

impl FrameRun {
    pub fn opened(self) -> Opened {
        (self.stream.info(self.end.sample - self.start.sample), Box::new(self))
    }

    fn frame_before(&self, window: &mut ByteWindow, sample: u64) -> Result<FrameStart> {
        seek::frame_before(window, &self.stream, [self.start, self.end], sample)
    }

    /// A frame shortly before some samples, and the bytes from there on that they take at the mean bit rate.
    fn approach(&self, window: &mut ByteWindow, wanted: &Range<u64>) -> Result<(FrameStart, Range<u64>)> {
        let (point, start, end) = (self.frame_before(window, wanted.start)?, self.start, self.end);
        let samples = wanted.end - point.sample + NEAR_FRAMES * self.stream.longest_block as u64;
        let likely_bytes =
            (end.offset - start.offset) as f64 * samples as f64 / (end.sample - start.sample) as f64;
        Ok((point, point.offset..end.offset.min(point.offset.saturating_add((1.2 * likely_bytes) as u64))))
    }

    /// The frame that must stand at `point`, where `bytes` start.
    fn frame_at(&self, point: FrameStart, bytes: &[u8]) -> Result<Frame> {
        let (FrameStart { offset, sample }, len) = (point, self.end.sample);
        match Frame::parse(bytes, &self.stream) {
            None if bytes.len() < LONGEST_HEADER => Err(false_length(offset, "samples", len, sample)),
            None if Frame::parse_any(bytes, &self.stream).is_some() => {
                Err(malformed(offset, "the FLAC frame is of another stream than its header").note(IF_JOINED))
            }
            None => Err(malformed(offset, format!("expected the FLAC frame for sample {sample} of {len}"))),
            Some(Frame { first, .. }) if first != sample => {
                let message = format!("the FLAC frame starts at sample {first}, expected {sample}");
                Err(malformed(offset, message).note(IF_JOINED))
            }
            Some(frame) if frame.end() > len => Err(false_length(offset, "samples", len, frame.end())),
            Some(frame) => Ok(frame),
        }
    }

    /// Where the frames go on after the tags or the header at `offset`. The pieces of a file that was split have those,
    /// and can be joined again.
    #[cold]
    fn behind_seam(&self, window: &mut ByteWindow, offset: u64) -> Result<Option<u64>> {
        let mut next = skip_tags(window, offset)?;
        if window.between(next, self.end.offset, MAGIC.len())? == MAGIC {
            next = FlacHeader::read(window, next)?.start;
        }
        Ok(Some(next).filter(|&next| offset < next && next < self.end.offset))
    }

    /// The size of an intact frame, found without decoding it.
    fn frame_size(&self, frame: &Frame, offset: u64, bytes: &[u8]) -> Result<usize> {
        let size = frame
            .size_up_to_next(bytes, &self.stream)
            .or_else(|| (frame.end() == self.end.sample).then(|| frame.size_as_last(bytes))?)
            .or_else(|| size_at_seam(bytes, &self.stream, false, false));
        size.ok_or_else(|| self.damage(frame, offset, bytes))
    }

    fn damage(&self, frame: &Frame, offset: u64, bytes: &[u8]) -> Error {
        let is_final = bytes.len() < self.stream.longest_frame
            && Frame::candidates(bytes, &self.stream).nth(1).is_none();
        match (is_final, frame.end() < self.end.sample) {
            (true, true) => false_length(offset, "samples", self.end.sample, frame.first),
            (true, false) => wrong_checksum(offset, "last FLAC frame").note("the file may be cut"),
            (false, _) => wrong_checksum(offset, "FLAC frame"),
        }
    }
}

//! Walks through an MP3 file, and parts it wherever a decoder must start afresh.
//!
//! Where files were joined, the timeline is FFmpeg's, since the times of segments were found with such a decoder: only
//! the first delay is trimmed, and a later summary is a frame of silence unless a tag stands before it.

use std::ops::Range;

use framefeed_codecs::mp3::{FrameHeader, HEADER_BYTES, LONGEST_FRAME, RESERVOIR_BYTES, Usage};
use framefeed_core::{Error, Result};

use super::stream::Mp3Stream;
use super::summary::SummaryFrame;
use super::sync::{find_frames, first_frame, next_frame, no_frame, skip_filler, skip_zeros};
use crate::faults::{cut, false_length, malformed};
use crate::format::{Opened, Padded};
use crate::info::Container;
use crate::input::{ByteWindow, LONG_READ};
use crate::joined::join;
use crate::tags::{MOST_PADDING, trailing_tags_start};

/// The bytes that SoX's decoder, libmad, needs to see after a frame.
const SOX_GUARD: u64 = 8;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    window.read_ahead(LONG_READ);
    let start = first_frame(window, start)?;
    let mut walk = Walk { start, end: start, ..Walk::default() };
    while walk.pass_frames(window).and_then(|()| walk.resume(window))? {}
    walk.finish(window.size())
}

/// A stream whose frames are being counted.
struct Part {
    stream: Mp3Stream,
    frames: u64,
    /// The bytes that its frames have put into the reservoir, and those of them that no frame has used.
    payloads: usize,
    unread: usize,
    least_payload: usize,
}

impl Part {
    fn new(first: FrameHeader) -> Self {
        Self {
            stream: Mp3Stream::new(first),
            frames: 0,
            payloads: 0,
            unread: 0,
            least_payload: RESERVOIR_BYTES,
        }
    }

    /// Whether a frame was cut out of another stream: it is sound in itself, but borrows bytes that are in use here.
    fn is_foreign(&self, usage: &Usage) -> bool {
        usage.len > 0 && usage.fits() && (self.unread + 1..=self.payloads).contains(&usage.borrowed)
    }

    fn add(&mut self, offset: u64, header: &FrameHeader, usage: &Usage) {
        let stream = &mut self.stream;
        if usage.borrowed > self.payloads {
            stream.lead_in = self.frames + 1;
        }
        if self.frames.is_multiple_of(stream.spacing) {
            stream.offsets.push(offset);
        }
        stream.end = offset + header.size as u64;
        stream.changes_channels |= header.channels() != stream.first.channels();
        (self.frames, self.payloads) = (self.frames + 1, self.payloads.saturating_add(usage.payload));
        (self.unread, self.least_payload) =
            (usage.leaves(self.unread), self.least_payload.min(usage.payload));
    }
}

/// A summary, and the frames that have followed it.
struct Promise {
    summary: SummaryFrame,
    offset: u64,
    frames: u64,
}

impl Promise {
    /// Whether the frames up to `end` are just those that it tells of. Some encoders count the summary's own frame.
    fn is_kept(&self, end: u64) -> bool {
        let SummaryFrame { frames, bytes, .. } = self.summary;
        let has_all_bytes = bytes.is_some_and(|bytes| bytes <= end - self.offset);
        frames == Some(self.frames)
            || frames == Some(self.frames + 1) && has_all_bytes
            || bytes == Some(end - self.offset)
    }
}

#[derive(Default)]
struct Walk {
    parts: Vec<Part>,
    /// Whether the next frame may belong to the last of the `parts`.
    continues: bool,
    /// The offset of the first frame, and the one after the last so far.
    start: u64,
    end: u64,
    last: Option<(u64, FrameHeader)>,
    /// That of the latest summary.
    promise: Option<Promise>,
    /// The samples of the first frame if it is a summary, and the delay that it records.
    lead: u64,
    delay: u64,
    /// The samples of all frames, summaries too.
    decoded: u64,
    is_ragged: bool,
}

impl Walk {
    /// Goes on for as long as whole frames follow.
    fn pass_frames(&mut self, window: &mut ByteWindow) -> Result<()> {
        while let Some((offset, header)) = next_frame(window, self.end)? {
            let frame = window.up_to(offset, header.size)?;
            if frame.len() < header.size {
                break;
            }
            let usage = header.usage(frame);
            let may_be_summary = usage.len == 0 || offset == self.start;
            if let Some(summary) = may_be_summary.then(|| SummaryFrame::parse(&header, frame)).flatten() {
                self.add_summary(offset, header, summary);
            } else {
                self.check_signal(window, offset, &header)?;
                self.add_audio(offset, header, &usage);
            }
            (self.end, self.decoded) = (offset + header.size as u64, self.decoded + header.samples());
        }
        Ok(())
    }

    fn add_summary(&mut self, offset: u64, header: FrameHeader, summary: SummaryFrame) {
        if offset == self.start {
            (self.lead, self.delay) = (header.samples(), summary.delay);
        } else if offset == self.end {
            let mut part = Part::new(header);
            part.add(offset, &header, &Usage { borrowed: 0, len: 0, payload: RESERVOIR_BYTES });
            part.stream.is_summary = true;
            self.parts.push(part);
        }
        (self.promise, self.continues, self.last) =
            (Some(Promise { summary, offset, frames: 0 }), false, None);
    }

    fn add_audio(&mut self, offset: u64, header: FrameHeader, usage: &Usage) {
        let takes_it = |part: &Part| part.stream.first.rate == header.rate && !part.is_foreign(usage);
        if !(self.continues && self.parts.last().is_some_and(takes_it)) {
            self.parts.push(Part::new(header));
        }
        self.parts.last_mut().expect("one has just been found or added").add(offset, &header, usage);
        if let Some(promise) = &mut self.promise {
            promise.frames += 1;
        }
        (self.continues, self.last) = (true, Some((offset, header)));
    }

    /// A change of rate or channels that lasts for only one frame is a damaged header.
    fn check_signal(&self, window: &mut ByteWindow, offset: u64, header: &FrameHeader) -> Result<()> {
        let Some((_, last)) = self.last.filter(|(_, last)| !last.same_signal(header)) else { return Ok(()) };
        if next_frame(window, offset + header.size as u64)?.is_some_and(|(_, next)| next.same_signal(header))
        {
            return Ok(());
        }
        let [before, after] =
            [&last, header].map(|header| format!("{} Hz with {} channel(s)", header.rate, header.channels()));
        Err(malformed(offset, format!("the MP3 stream changes from {before} to {after} for one frame")))
    }

    /// Tells whether another file follows where the frames stop, and makes sure that they do not stop at damage.
    fn resume(&mut self, window: &mut ByteWindow) -> Result<bool> {
        let (size, end) = (window.size(), self.end);
        let (after_zeros, rest) = (skip_zeros(window, end)?, skip_filler(window, end)?);
        let is_whole = self.promise.as_ref().is_some_and(|promise| promise.is_kept(end));
        if !is_whole && after_zeros - end > MOST_PADDING {
            return Err(malformed(end, "expected an MP3 frame, but found zeros"));
        }
        let is_tagged = rest > after_zeros;
        let searched = match (is_whole, is_tagged) {
            (true, _) => rest..size,
            (false, true) => rest..size.min(rest + LONGEST_FRAME as u64),
            (false, false) => Range::default(),
        };
        if let Some((offset, _)) = find_frames(window, searched)? {
            (self.end, self.continues, self.last) = (offset, false, None);
            return Ok(true);
        }
        if is_whole {
            // Another file had begun if its tag is cut, or the frame behind that tag, or its summary.
            let is_in_tag = rest > size && window.up_to(after_zeros, 3)? == b"ID3";
            let bytes = window.up_to(rest, LONGEST_FRAME)?;
            let header = FrameHeader::parse(bytes).filter(|header| header.size > bytes.len());
            let is_summary = |header| SummaryFrame::parse(&header, bytes).is_some();
            if is_in_tag || header.is_some_and(|header| is_tagged || is_summary(header)) {
                return Err(cut(end, "inside the start of an MP3 file that was joined to another"));
            }
            self.is_ragged = rest != size;
            return Ok(false);
        }
        let tags = trailing_tags_start(window)?;
        let is_clean = rest >= size || (end..=rest).contains(&tags);
        self.is_ragged = !is_clean;
        if self.is_ragged && !self.drop_cut_frame(window, rest, tags)? {
            return Err(no_frame(window, end)?);
        }
        // A tag right after a whole frame shows that the file's end has arrived, and that its summary is stale.
        let has_its_end = is_clean && end == tags && tags < size;
        self.shortfall(rest).filter(|_| !has_its_end).map_or(Ok(false), Err)
    }

    /// Whether the audio, which ends where the `tags` start, does so inside a frame. The walk has got to `rest`.
    fn drop_cut_frame(&mut self, window: &mut ByteWindow, rest: u64, tags: u64) -> Result<bool> {
        if let Some((_, header)) = self.last.filter(|(offset, _)| (*offset..self.end).contains(&tags)) {
            // The start of the tags was taken for the end of the last frame.
            self.parts.last_mut().expect("the last frame is in one").frames -= 1;
            self.promise.iter_mut().for_each(|promise| promise.frames -= 1);
            self.decoded -= header.samples();
            return Ok(true);
        }
        let bytes = window.between(rest, tags, HEADER_BYTES)?;
        Ok(match FrameHeader::parse(bytes) {
            Some(header) => rest + header.size as u64 > tags,
            None => bytes.len() < HEADER_BYTES && bytes.starts_with(&[0xFF]),
        })
    }

    /// The error, if frames are missing that a summary declares, or if not even one is whole.
    fn shortfall(&self, offset: u64) -> Option<Error> {
        match &self.promise {
            Some(Promise { summary: SummaryFrame { frames: Some(declared), .. }, frames, .. }) => {
                (frames < declared).then(|| false_length(self.end, "MP3 frames", *declared, *frames))
            }
            _ => (self.is_ragged && self.decoded == 0).then(|| cut(offset, "inside an MP3 frame")),
        }
    }

    fn finish(self, size: u64) -> Result<Opened> {
        let own = self.promise.as_ref().filter(|promise| promise.offset == self.start);
        let own = own.filter(|promise| promise.is_kept(self.end) || promise.summary.frames.is_none());
        let padding = own.map_or(0, |promise| promise.summary.padding);
        // SoX decodes a summary as silence, trims nothing, and loses a frame that no bytes follow.
        let lost = self.last.filter(|_| size - self.end < SOX_GUARD).map_or(0, |(_, last)| last.samples());
        let in_sox = Padded { lead: (self.lead + self.delay) as u32, len: self.decoded.saturating_sub(lost) };

        let all: u64 = self.parts.iter().map(|part| part.frames * part.stream.first.samples()).sum();
        let (audio, mut position) = (self.delay..all.saturating_sub(padding), 0);
        let opened = |Part { mut stream, frames, least_payload, .. }: Part| -> Opened {
            let span = position..position + frames * stream.first.samples();
            position = span.end;
            stream.offsets.shrink_to_fit();
            stream.reach = RESERVOIR_BYTES.div_ceil(least_payload) as u64;
            stream.delay = audio.start.saturating_sub(span.start);
            (stream.in_sox, stream.may_be_cut) = (Some(in_sox), self.is_ragged);
            let len = audio.end.min(span.end).saturating_sub(span.start + stream.delay);
            stream.opened(len, Container::Mp3)
        };
        join(self.parts.into_iter().map(opened).collect())
    }
}

//! MP3: counts the frames, remembers where some start, and decodes from any of them.

mod frame;
mod summary;

use std::ops::Range;

pub(crate) use frame::starts_with_frames;
use frame::{FrameHeader, HEADER_BYTES, RESERVOIR_BYTES};
use framefeed_core::{Error, Place, Result};
use summary::SummaryFrame;
use symphonia::core::codecs::audio::well_known::CODEC_ID_MP3;
use symphonia::default::codecs::MpaDecoder;

use crate::faults::{cut, false_length, malformed, no_samples, unsupported};
use crate::format::{AudioFormat, Opened, Padded};
use crate::info::{AudioInfo, Codec, Container};
use crate::input::{ByteWindow, LONG_READ};
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;
use crate::tags::{ID3_HEADER, id3_len, trailing_tags_start};

/// Frames from one remembered offset to the next, until the table is thinned.
const SPACING: u64 = 32;
/// More zeros than this after the last frame are a download that never finished.
const MOST_PADDING: u64 = 2048;
/// The bytes that SoX's decoder, libmad, needs to see after a frame.
const SOX_GUARD: u64 = 8;

struct Mp3Stream {
    first: FrameHeader,
    /// Frames from one of the `offsets` to the next.
    spacing: u64,
    offsets: Vec<u64>,
    delay: u64,
    /// The most frames that a full reservoir can span.
    reach: u64,
    /// A stream that was cut out of another starts with this many frames that may lack their data.
    lead_in: u64,
    in_sox: Option<Padded>,
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    window.read_ahead(LONG_READ);
    let start = skip_filler(window, start)?;
    let Some((start, first)) = next_frame(window, start)? else { return Err(no_frame(window, start)?) };
    let summary = SummaryFrame::parse(&first, window.exactly(start, first.size, "an MP3 frame")?);
    let mut end = start + if summary.is_some() { first.size as u64 } else { 0 };
    let (has_summary, summary) = (summary.is_some(), summary.unwrap_or_default());

    let mut stream = Mp3Stream {
        first,
        spacing: SPACING,
        offsets: Vec::new(),
        delay: summary.delay,
        reach: 0,
        lead_in: 0,
        in_sox: None,
    };
    let (mut frames, mut payloads, mut least_payload) = (0u64, 0, RESERVOIR_BYTES);
    while let Some((offset, header)) = next_frame(window, end)? {
        if frames == 0 {
            stream.first = header;
        }
        stream.check_signal(&header, offset)?;
        let frame = window.exactly(offset, header.size, "an MP3 frame")?;
        if let Some(feature) = header.misread_feature(frame) {
            return Err(unsupported(feature).at_place(Place::Offset(offset)));
        }
        let payload = header.size - header.payload_start();
        if payloads < RESERVOIR_BYTES {
            if header.usage(frame).borrowed > payloads {
                stream.lead_in = frames + 1;
            }
            payloads += payload;
        }
        if frames.is_multiple_of(SPACING) {
            stream.offsets.push(offset);
        }
        (frames, end, least_payload) = (frames + 1, offset + header.size as u64, least_payload.min(payload));
    }
    check_end(window, &summary, frames, start..end)?;
    stream.reach = RESERVOIR_BYTES.div_ceil(least_payload) as u64;
    stream.offsets.shrink_to_fit();

    let first = stream.first;
    // SoX decodes the summary as silence, trims nothing, and loses a frame that no bytes follow.
    let decoded = (frames + u64::from(has_summary)).saturating_sub((window.size() - end < SOX_GUARD).into());
    let lead = (u64::from(has_summary) * first.samples() + summary.delay) as u32;
    stream.in_sox = Some(Padded { lead, len: decoded * first.samples() });
    let len = (frames * first.samples()).saturating_sub(summary.delay + summary.padding);
    let (rate, channels) = (first.rate, first.channels());
    Ok((AudioInfo { container: Container::Mp3, codec: Codec::Mp3, rate, channels, len }, Box::new(stream)))
}

/// The frame at `offset`, or after the ID3 tag that stands there, as it does in files that were joined.
#[inline]
fn next_frame(window: &mut ByteWindow, offset: u64) -> Result<Option<(u64, FrameHeader)>> {
    let bytes = window.up_to(offset, HEADER_BYTES)?;
    // Zeros in place of a frame are more likely a hole than padding.
    if bytes.first().is_none_or(|&byte| byte == 0 || byte == 0xFF) {
        return Ok(FrameHeader::parse(bytes).map(|header| (offset, header)));
    }
    let offset = skip_filler(window, offset)?;
    Ok(FrameHeader::parse(window.up_to(offset, HEADER_BYTES)?).map(|header| (offset, header)))
}

/// Passes over ID3 tags and zeros.
fn skip_filler(window: &mut ByteWindow, mut offset: u64) -> Result<u64> {
    loop {
        let bytes = window.up_to(offset, ID3_HEADER)?;
        match id3_len(bytes).unwrap_or(bytes.iter().take_while(|&&byte| byte == 0).count() as u64) {
            0 => return Ok(offset),
            len => offset += len,
        }
    }
}

fn no_frame(window: &mut ByteWindow, start: u64) -> Result<Error> {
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

/// Makes sure that the walk over `span` stopped where the audio ends, and not at damage.
fn check_end(window: &mut ByteWindow, summary: &SummaryFrame, frames: u64, span: Range<u64>) -> Result<()> {
    // Some encoders count the summary's own frame.
    let has_all_bytes = summary.bytes.is_some_and(|bytes| bytes <= span.end - span.start);
    if summary.frames == Some(frames) || summary.frames == Some(frames + 1) && has_all_bytes {
        return Ok(());
    }
    let rest = skip_filler(window, span.end)?;
    if rest - span.end > MOST_PADDING && window.up_to(span.end, 1)? == [0] {
        return Err(malformed(span.end, "expected an MP3 frame, but found zeros"));
    }
    if rest < window.size() && !(span.end..=rest).contains(&trailing_tags_start(window)?) {
        return Err(no_frame(window, span.end)?);
    }
    summary.frames.map_or(Ok(()), |declared| Err(false_length(span.end, "MP3 frames", declared, frames)))
}

impl Mp3Stream {
    /// For samples that count the delay: the first frame to decode, the frame at which the walk to it starts, and the
    /// bytes from there on.
    fn approach(&self, wanted: &Range<u64>) -> (u64, u64, Range<u64>) {
        let samples = self.first.samples();
        // A granule overlaps the one before, and the filter bank remembers most of another.
        let first_decoded = (wanted.start / samples).saturating_sub(2 / self.first.granules() as u64);
        let first_decoded = if first_decoded < self.lead_in { 0 } else { first_decoded };
        let entry = first_decoded.saturating_sub(self.reach) / self.spacing;
        let end = self.offsets.get(wanted.end.div_ceil(samples * self.spacing) as usize);
        (first_decoded, entry * self.spacing, self.offsets[entry as usize]..end.copied().unwrap_or(u64::MAX))
    }

    fn check_signal(&self, header: &FrameHeader, offset: u64) -> Result<()> {
        if header.same_signal(&self.first) {
            return Ok(());
        }
        let [before, after] = [&self.first, header]
            .map(|header| format!("{} Hz with {} channel(s)", header.rate, header.channels()));
        Err(malformed(offset, format!("the MP3 stream changes from {before} to {after}")))
    }
}

impl AudioFormat for Mp3Stream {
    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let (wanted, samples) = (output.wanted(), self.first.samples());
        let (first_decoded, first_walked, bytes) = self.approach(&wanted);
        let mut end = bytes.start;
        window.expect(bytes);

        let mut decoder = SymphoniaDecoder::new::<MpaDecoder>(CODEC_ID_MP3, &[], "MP3 frame")?;
        let (mut reservoir, mut unread) = (Vec::new(), 0);
        for index in first_walked..wanted.end.div_ceil(samples) {
            let Some((offset, header)) = next_frame(window, end)? else { break };
            self.check_signal(&header, offset)?;
            let frame = window.exactly(offset, header.size, "an MP3 frame")?;
            end = offset + header.size as u64;
            if index + self.reach < first_decoded {
                continue;
            }
            let payload = &frame[header.payload_start()..];

            let usage = header.usage(frame);
            let available = usage.borrowed.min(unread) + payload.len();
            // The decoder would put silence in place of the missing data.
            let is_sound = usage.len == 0 || usage.borrowed <= unread && usage.len <= available;
            if index < first_decoded {
                reservoir.extend(payload);
                unread = reservoir.len();
                continue;
            }
            if !is_sound && index >= self.lead_in {
                return Err(malformed(
                    offset,
                    "the MP3 frame is damaged: its data is not in the bit reservoir",
                ));
            }
            let lacking = usage.borrowed.saturating_sub(unread);
            unread = available.saturating_sub(usage.len.saturating_sub(lacking));
            if index == first_decoded && index > 0 {
                decoder.decode(&header.carrier_of(&reservoir), offset)?;
            }
            decoder.decode(frame, offset)?;
            decoder.emit(index * samples, output)?;
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.offsets)
    }

    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.approach(&(samples.start + self.delay..samples.end + self.delay)).2)
    }

    fn thinned(&self, step: usize) -> Option<Box<dyn AudioFormat>> {
        let offsets: Vec<_> = self.offsets.iter().copied().step_by(step).collect();
        let spacing = self.spacing * step as u64;
        (offsets.len() > 1).then(|| Box::new(Self { spacing, offsets, ..*self }) as _)
    }

    fn in_sox(&self) -> Option<Padded> {
        self.in_sox
    }
}

//! Decodes any samples of MP3 frames that share one bit reservoir. Most files are one such stream.

use std::ops::Range;

use framefeed_codecs::mp3::{FrameHeader, Mp3Decoder};
use framefeed_core::Result;

use super::sync::next_frame;
use crate::codecs::batched::Batched;
use crate::codecs::packet::PacketDecoder;
use crate::faults::malformed;
use crate::format::{AudioFormat, Opened, Padded};
use crate::info::{AudioInfo, Codec, Container};
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::seek_table::{SavedLayout, SavedStream, SeekTable, misfit};

/// Frames from one remembered offset to the next, until the table is thinned.
const SPACING: u64 = 32;

pub(super) struct Mp3Stream {
    pub first: FrameHeader,
    /// Frames from one of the `offsets` to the next.
    pub spacing: u64,
    pub offsets: Vec<u64>,
    /// The offset after the last frame.
    pub end: u64,
    pub delay: u64,
    /// The most frames that a full reservoir can span.
    pub reach: u64,
    /// A stream that was cut out of another starts with this many frames that may lack their data.
    pub lead_in: u64,
    /// Whether it has frames of both mono and stereo.
    pub changes_channels: bool,
    /// Whether it is only the summary of a file that was joined to another, which is heard as silence.
    pub is_summary: bool,
    pub may_be_cut: bool,
    pub in_sox: Option<Padded>,
}

impl Mp3Stream {
    /// One that has no frames yet.
    pub fn new(first: FrameHeader) -> Self {
        Self {
            first,
            spacing: SPACING,
            offsets: Vec::new(),
            end: 0,
            delay: 0,
            reach: 0,
            lead_in: 0,
            changes_channels: false,
            is_summary: false,
            may_be_cut: false,
            in_sox: None,
        }
    }

    /// The recording of its first `len` samples after the delay.
    pub fn opened(self, len: u64, container: Container) -> Opened {
        let channels = if self.changes_channels { 2 } else { self.first.channels() };
        (AudioInfo { container, codec: Codec::Mp3, rate: self.first.rate, channels, len }, Box::new(self))
    }

    /// For samples that count the delay: the first frame to decode, the frame at which the walk to it starts, and the
    /// bytes from there on.
    fn approach(&self, wanted: &Range<u64>) -> (u64, u64, Range<u64>) {
        let samples = self.first.samples();
        // A granule overlaps the one before, and the filter bank remembers most of another.
        let first_decoded = (wanted.start / samples).saturating_sub(2 / self.first.granules() as u64);
        let first_decoded = if first_decoded < self.lead_in { 0 } else { first_decoded };
        let entry = first_decoded.saturating_sub(self.reach) / self.spacing;
        let end = self.offsets.get(wanted.end.div_ceil(samples * self.spacing) as usize);
        (first_decoded, entry * self.spacing, self.offsets[entry as usize]..end.copied().unwrap_or(self.end))
    }
}

/// A stream as it was [saved](AudioFormat::save).
pub(crate) fn restore(saved: SavedStream, container: Container) -> Result<Opened> {
    let SavedStream { len, delay, may_be_cut, layout } = saved;
    let SavedLayout::Mp3 {
        first,
        spacing,
        offsets,
        end,
        reach,
        lead_in,
        changes_channels,
        is_summary,
        in_sox,
    } = layout
    else {
        return Err(misfit());
    };
    let (first, spacing, reach) =
        (FrameHeader::parse(&first).ok_or_else(misfit)?, u64::from(spacing), reach.into());
    if (delay + len).div_ceil(first.samples()) > spacing.saturating_mul(offsets.len() as u64) {
        return Err(misfit());
    }
    let in_sox = in_sox.map(|(lead, len)| Padded { lead, len });
    let stream = Mp3Stream {
        first,
        spacing,
        offsets,
        end,
        delay,
        reach,
        lead_in,
        changes_channels,
        is_summary,
        may_be_cut,
        in_sox,
    };
    Ok(stream.opened(len, container))
}

impl AudioFormat for Mp3Stream {
    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let (wanted, samples) = (output.wanted(), self.first.samples());
        if self.is_summary {
            return output.push_planes(0, samples as usize, |_| &[0.0; 1152], |value| value);
        }
        let (first_decoded, first_walked, bytes) = self.approach(&wanted);
        let mut end = bytes.start;
        window.expect(bytes);

        let mut batched = Batched::new(Mp3Decoder::new(info.channels, Default::default()), "MP3 frame");
        let mut unread = 0;
        for index in first_walked..wanted.end.div_ceil(samples) {
            let Some((offset, header)) = next_frame(window, end)? else { break };
            if header.rate != self.first.rate || !self.changes_channels && !header.same_signal(&self.first) {
                return Err(malformed(offset, "the MP3 frame has changed since the file was opened"));
            }
            let frame = window.exactly(offset, header.size, "an MP3 frame")?;
            end = offset + header.size as u64;
            if index + self.reach < first_decoded {
                continue;
            }
            let payload = &frame[header.payload_start()..];
            if index < first_decoded {
                batched.decoder.remember(payload);
                unread += payload.len();
                continue;
            }
            // The decoder would put silence in place of the missing data.
            let usage = header.usage(frame);
            let is_sound = usage.len == 0 || usage.borrowed <= unread && usage.fits();
            if !is_sound && index >= self.lead_in {
                return Err(malformed(
                    offset,
                    "the MP3 frame is damaged: its data is not in the bit reservoir",
                ));
            }
            unread = usage.leaves(unread);
            batched.decode(frame, offset, index * samples..(index + 1) * samples, output)?;
        }
        batched.flush(output)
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

    fn save(&self, len: u64, table: &mut SeekTable) -> bool {
        let layout = SavedLayout::Mp3 {
            first: self.first.bytes,
            spacing: self.spacing as u32,
            offsets: self.offsets.clone(),
            end: self.end,
            reach: self.reach as u16,
            lead_in: self.lead_in,
            changes_channels: self.changes_channels,
            is_summary: self.is_summary,
            in_sox: self.in_sox.map(|Padded { lead, len }| (lead, len)),
        };
        table.streams.push(SavedStream { len, delay: self.delay, may_be_cut: self.may_be_cut, layout });
        true
    }

    fn in_sox(&self) -> Option<Padded> {
        self.in_sox
    }

    fn may_be_cut(&self) -> bool {
        self.may_be_cut
    }
}

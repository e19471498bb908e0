//! One stream of audio in Ogg: times every packet, remembers where some start, and decodes from any of them.
//!
//! Positions come from the packets themselves. The pages' granules only tell how much to trim at each end.

use std::ops::Range;

use framefeed_core::Result;

use super::codec::OggCodec;
use super::granules::Granules;
use super::packets::{PacketCursor, Packets};
use crate::codecs::feed::{PacketFeed, packet_len};
use crate::codecs::packet::{PacketSignal, Positions};
use crate::faults::cut;
use crate::format::{AudioFormat, Opened};
use crate::info::{AudioInfo, Container, check_signal};
use crate::input::ByteWindow;
use crate::output::SampleSink;
use crate::seek_table::{SavedLayout, SavedStream, SeekTable, misfit};

/// Where a stream is.
pub(super) struct Link {
    /// The offset of its first page.
    pub start: u64,
    /// The serial numbers of the streams whose pages take turns with its own.
    pub others: Vec<u32>,
}

/// A packet, and the position after its samples.
#[derive(Clone, Copy)]
struct PacketPoint {
    cursor: PacketCursor,
    end: u64,
}

struct OggStream<M> {
    mapping: M,
    /// The offset of its first page.
    start: u64,
    others: Vec<u32>,
    /// The offset after its last page.
    end: u64,
    /// Whether that page is marked as the last.
    is_marked: bool,
    /// From the first packet of audio on, about a second apart until the table is thinned.
    points: Vec<PacketPoint>,
    delay: u64,
    pre_roll: u64,
}

/// Gives the stream's codec, and its packets of audio.
fn read_headers<'a, M: OggCodec>(
    window: &mut ByteWindow,
    link: &'a Link,
) -> Result<(M, PacketSignal, Packets<'a>)> {
    let mut packets = Packets::at(window, PacketCursor { page: link.start, segment: 0 }, &link.others)?;
    let mut headers = Vec::new();
    while !M::are_all(&headers) {
        let header = packets.next(window)?.map(|packet| packet.bytes.to_vec());
        headers.push(header.ok_or_else(|| cut(packets.end(), "inside the headers of an Ogg stream"))?);
    }
    packets.may_jump = true;
    let (mapping, signal) = M::parse(&headers)?;
    check_signal(signal.rate.into(), signal.channels as u64)?;
    Ok((mapping, signal, packets))
}

/// Gives the audio, and the offset of the next link.
pub(super) fn open_stream<M: OggCodec>(window: &mut ByteWindow, link: Link) -> Result<(Opened, Option<u64>)> {
    let (mapping, PacketSignal { rate, channels, pre_skip, pre_roll }, mut packets) =
        read_headers::<M>(window, &link)?;
    let (mut points, mut pages) = (Vec::<PacketPoint>::new(), Granules::default());
    let (mut end, mut previous) = (0, 0);
    while let Some(packet) = packets.next(window)? {
        end += packet_len(&mapping, packet.bytes, packet.start.page, &mut previous)?;
        if !packet.bytes.is_empty() && points.last().is_none_or(|last| end >= last.end + u64::from(rate)) {
            points.push(PacketPoint { cursor: packet.start, end });
        }
        if let Some(granule) = packet.granule.filter(|_| M::IS_TRIMMED) {
            pages.note(granule, end);
        }
    }
    points.shrink_to_fit();
    let audio = pages.audio(end, rate);
    let delay = audio.start + pre_skip;
    let len = audio.end.saturating_sub(delay);
    let info = AudioInfo { container: Container::Ogg, codec: mapping.codec(), rate, channels, len };
    let (end, is_marked, next_link) = (packets.end(), packets.is_marked(), packets.next_link);
    let stream = OggStream {
        mapping,
        start: link.start,
        others: link.others,
        end,
        is_marked,
        points,
        delay,
        pre_roll,
    };
    Ok(((info, Box::new(stream)), next_link))
}

/// A stream as it was [saved](AudioFormat::save). Only its headers are read.
pub(super) fn restore_stream<M: OggCodec>(window: &mut ByteWindow, saved: SavedStream) -> Result<Opened> {
    let SavedStream { len, delay, may_be_cut, layout } = saved;
    let SavedLayout::Ogg { start, others, end, points } = layout else { return Err(misfit()) };
    if points.is_empty() {
        return Err(misfit());
    }
    let link = Link { start, others };
    let (mapping, PacketSignal { rate, channels, pre_roll, .. }, _) = read_headers::<M>(window, &link)?;
    let info = AudioInfo { container: Container::Ogg, codec: mapping.codec(), rate, channels, len };
    let point = |(page, segment, end)| PacketPoint { cursor: PacketCursor { page, segment }, end };
    let (points, is_marked) = (points.into_iter().map(point).collect(), !may_be_cut);
    Ok((
        info,
        Box::new(OggStream { mapping, start, others: link.others, end, is_marked, points, delay, pre_roll }),
    ))
}

impl<M> OggStream<M> {
    /// Whether the decoder can do without a packet that ends at this position.
    fn is_too_early(&self, end: u64, wanted: &Positions) -> bool {
        end + self.pre_roll <= wanted.start
    }

    /// For samples that count the delay: the point at which the walk to them starts, and the bytes from there on.
    fn approach(&self, wanted: &Positions) -> (&PacketPoint, Range<u64>) {
        let points = &self.points;
        let point =
            &points[points.partition_point(|point| self.is_too_early(point.end, wanted)).saturating_sub(1)];
        // The page of a later point may hold the last packets.
        let last_page = points.get(points.partition_point(|point| point.end < wanted.end));
        let beyond = last_page.and_then(|last| {
            points.get(points.partition_point(|point| point.cursor.page <= last.cursor.page))
        });
        (point, point.cursor.page..beyond.map_or(self.end, |beyond| beyond.cursor.page))
    }
}

impl<M: OggCodec> AudioFormat for OggStream<M> {
    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let wanted = output.wanted();
        let (point, bytes) = self.approach(&wanted);
        window.expect(bytes);

        let mut packets = Packets::at(window, point.cursor, &self.others)?;
        let mut feed = PacketFeed::new(&self.mapping, point.end, self.pre_roll)?;
        while feed.needs_more(output)
            && let Some(packet) = packets.next(window)?
        {
            feed.push(packet.bytes, packet.start.page, output)?;
        }
        feed.finish(output)
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.points) + self.mapping.heap_bytes()
    }

    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.approach(&(samples.start + self.delay..samples.end + self.delay)).1)
    }

    fn thinned(&self, step: usize) -> Option<Box<dyn AudioFormat>> {
        let points: Vec<_> = self.points.iter().copied().step_by(step).collect();
        let (mapping, others) = (self.mapping.clone(), self.others.clone());
        (points.len() > 1).then(|| Box::new(Self { mapping, others, points, ..*self }) as _)
    }

    fn save(&self, len: u64, table: &mut SeekTable) -> bool {
        let points =
            self.points.iter().map(|point| (point.cursor.page, point.cursor.segment, point.end)).collect();
        let layout =
            SavedLayout::Ogg { start: self.start, others: self.others.clone(), end: self.end, points };
        table.streams.push(SavedStream { len, delay: self.delay, may_be_cut: !self.is_marked, layout });
        true
    }

    fn opus_rate(&self) -> Option<u32> {
        self.mapping.opus_rate()
    }

    fn may_be_cut(&self) -> bool {
        !self.is_marked
    }
}

//! Ogg: times every packet, remembers where some start, and decodes from any of them.
//!
//! Positions come from the packets themselves. The pages' granules, which remuxing leaves inexact,
//! only tell how much to trim at each end.

mod codec;
mod packets;

use std::ops::Range;

use codec::OggCodec;
use framefeed_core::Result;
use packets::{Packet, PacketCursor, Packets};

use crate::codecs::opus::{self, Opus};
use crate::codecs::packet::{PacketSignal, Positions};
use crate::codecs::vorbis::{self, Vorbis};
use crate::faults::{malformed, no_samples, unsupported};
use crate::format::{AudioFormat, Opened};
use crate::info::{AudioInfo, Container, check_signal};
use crate::input::{ByteWindow, LONG_READ};
use crate::output::SampleSink;

/// A packet, and the position after its samples.
#[derive(Clone, Copy)]
struct PacketPoint {
    cursor: PacketCursor,
    end: u64,
}

struct OggStream<M> {
    mapping: M,
    /// From the first packet of audio on, about a second apart until the table is thinned.
    points: Vec<PacketPoint>,
    delay: u64,
    pre_roll: u64,
}

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let mut packets = Packets::at(window, PacketCursor { page: start, segment: 0 })?;
    let first = packets.next(window)?.ok_or_else(no_samples)?.bytes;
    if first.starts_with(opus::MAGIC) {
        return open_as::<Opus>(window, start);
    }
    if first.starts_with(vorbis::MAGIC) {
        return open_as::<Vorbis>(window, start);
    }
    let others: [(&[u8], &str); 4] =
        [(b"\x7FFLAC", "FLAC"), (b"Speex", "Speex"), (b"\x80theora", "Theora"), (b"fishead", "Skeleton")];
    let name = others.iter().find(|(magic, _)| first.starts_with(magic)).map(|&(_, name)| name);
    Err(unsupported(format_args!("{} in Ogg", name.unwrap_or("a codec other than Vorbis and Opus"))))
}

fn open_as<M: OggCodec>(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    window.read_ahead(LONG_READ);
    let mut packets = Packets::at(window, PacketCursor { page: start, segment: 0 })?;
    let headers = (0..M::HEADERS).map(|_| Ok(packets.next(window)?.ok_or_else(no_samples)?.bytes.to_vec()));
    let (mapping, signal) = M::parse(&headers.collect::<Result<Vec<_>>>()?)?;
    let PacketSignal { rate, channels, pre_skip, pre_roll } = signal;
    check_signal(rate.into(), channels as u64)?;

    let (mut points, mut pages) = (Vec::<PacketPoint>::new(), Granules::default());
    let (mut end, mut previous) = (0, 0);
    while let Some(packet) = packets.next(window)? {
        end += duration(&mapping, &packet, &mut previous)?;
        if !packet.bytes.is_empty() && points.last().is_none_or(|last| end >= last.end + u64::from(rate)) {
            points.push(PacketPoint { cursor: packet.start, end });
        }
        if let Some(granule) = packet.granule {
            pages.note(granule, end);
        }
    }
    points.shrink_to_fit();
    let audio = pages.audio(end, rate, packets.offset())?;
    let delay = audio.start + pre_skip;
    let len = audio.end.saturating_sub(delay);
    let info = AudioInfo { container: Container::Ogg, codec: mapping.codec(), rate, channels, len };
    Ok((info, Box::new(OggStream { mapping, points, delay, pre_roll })))
}

fn duration<M: OggCodec>(mapping: &M, packet: &Packet, previous: &mut u64) -> Result<u64> {
    let duration = mapping.duration(packet.bytes, previous);
    duration.ok_or_else(|| malformed(packet.start.page, format!("the {} packet is damaged", mapping.codec())))
}

/// What the first and the last pages of audio say of the positions.
#[derive(Default)]
struct Granules {
    count: u64,
    /// The granule of the first decoded sample.
    origin: i128,
    last_granule: i128,
    /// The decoded samples of the last page.
    last: Positions,
}

impl Granules {
    fn note(&mut self, granule: i64, end: u64) {
        if self.count == 0 {
            self.origin = i128::from(granule) - i128::from(end);
        }
        (self.count, self.last_granule, self.last) = (self.count + 1, granule.into(), self.last.end..end);
    }

    /// The part of the `decoded` samples that is audio.
    fn audio(&self, decoded: u64, rate: u32, offset: u64) -> Result<Positions> {
        // A first page that counts too few samples trims the start, unless it is also the last.
        let origin = if self.count == 1 { self.origin.max(0) } else { self.origin };
        let to_position = |granule: i128| (granule - origin).clamp(0, u64::MAX.into()) as u64;
        let (start, end) = (to_position(0), to_position(self.last_granule));
        // Streams that were remuxed from WebM are timed in whole milliseconds.
        let slack = u64::from(rate) / 500;
        if end > decoded + slack || end + slack < self.last.start || self.last.end < decoded {
            return Err(malformed(
                offset,
                format!("the last Ogg page declares {end} samples, but the packets hold {decoded}"),
            ));
        }
        Ok(start.min(decoded)..end.min(decoded))
    }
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
        (point, point.cursor.page..beyond.map_or(u64::MAX, |beyond| beyond.cursor.page))
    }
}

impl<M: OggCodec> AudioFormat for OggStream<M> {
    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let wanted = output.wanted();
        let (point, bytes) = self.approach(&wanted);
        window.expect(bytes);

        let mut packets = Packets::at(window, point.cursor)?;
        let mut decoder = self.mapping.decoder()?;
        let (mut position, mut previous, mut has_started) = (None, 0, false);
        while !output.is_full()
            && let Some(packet) = packets.next(window)?
        {
            let len = duration(&self.mapping, &packet, &mut previous)?;
            let end = *position.insert(position.map_or(point.end, |start| start + len));
            has_started |= !self.is_too_early(end, &wanted)
                && !M::settles_within(packet.bytes, wanted.start.saturating_sub(end));
            if has_started && !packet.bytes.is_empty() {
                M::decode(
                    &mut decoder,
                    packet.bytes,
                    packet.start.page,
                    end.saturating_sub(len)..end,
                    output,
                )?;
            }
        }
        self.mapping.release(decoder);
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.points) + self.mapping.heap_bytes()
    }

    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.approach(&(samples.start + self.delay..samples.end + self.delay)).1)
    }

    fn thinned(&self, step: usize) -> Option<Box<dyn AudioFormat>> {
        let points: Vec<_> = self.points.iter().copied().step_by(step).collect();
        (points.len() > 1).then(|| Box::new(Self { mapping: self.mapping.clone(), points, ..*self }) as _)
    }

    fn opus_rate(&self) -> Option<u32> {
        self.mapping.opus_rate()
    }
}

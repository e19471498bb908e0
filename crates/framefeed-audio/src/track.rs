//! A track of packets that lie whole in their file: times them, remembers where some start, and decodes from any of those.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::Result;

use crate::codecs::feed::{PacketFeed, packet_len};
use crate::codecs::packet::{PacketCodec, PacketSignal, Positions};
use crate::codecs::setup::TrackOpener;
use crate::faults::no_samples;
use crate::format::{AudioFormat, Opened};
use crate::info::{AudioInfo, Container, check_signal};
use crate::input::ByteWindow;
use crate::joined::join;
use crate::output::SampleSink;
use crate::seek_table::{SavedLayout, SavedStream, SeekTable, misfit};

/// How a container finds its packets again. A *cursor* is its own name for a place from which it can go on.
pub(crate) trait PacketSource: Clone + Send + Sync + 'static {
    /// Whether a cursor is the number of a packet. Packets of one length then need no seek table.
    const COUNTS_PACKETS: bool = false;

    /// Replaces `packets` with the bytes of the next few, and moves the cursor past them. False at the end.
    fn next(&self, window: &mut ByteWindow, cursor: &mut u64, packets: &mut Vec<Range<u64>>) -> Result<bool>;

    /// The byte at which a cursor stands.
    fn offset(&self, cursor: u64) -> u64 {
        cursor
    }

    /// Adds to a `table` what it takes to make this source again without a walk.
    fn save(&self, _table: &mut SeekTable) {}

    fn heap_bytes(&self) -> usize {
        0
    }
}

/// A packet, and the position after its samples.
#[derive(Clone, Copy)]
struct Point {
    cursor: u64,
    end: u64,
}

/// Gathers what opening a file learns of its packets.
pub(crate) struct TrackIndex<S, C> {
    track: Track<S, C>,
    signal: PacketSignal,
    end: u64,
    /// The codec's own note of the last packet.
    previous: u64,
}

#[derive(Clone)]
struct Track<S, C> {
    source: S,
    /// The parts of a recording share it.
    codec: Arc<C>,
    /// From the first packet on, about a second apart until the table is thinned.
    points: Vec<Point>,
    /// The most samples in a packet.
    longest: u64,
    /// The decoded samples before the audio.
    delay: u64,
    pre_roll: u64,
    may_be_cut: bool,
}

impl<S: PacketSource, C: PacketCodec> TrackIndex<S, C> {
    pub fn new(source: S, (codec, signal): (C, PacketSignal)) -> Result<Self> {
        check_signal(signal.rate.into(), signal.channels as u64)?;
        let (codec, pre_roll) = (Arc::new(codec), signal.pre_roll);
        let track =
            Track { source, codec, points: Vec::new(), longest: 0, delay: 0, pre_roll, may_be_cut: false };
        Ok(Self { track, signal, end: 0, previous: 0 })
    }

    /// The samples so far.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// Adds the packet that has these `bytes`, and returns its samples' number. It has a `cursor` if a walk can start there.
    pub fn push(&mut self, cursor: Option<u64>, bytes: Range<u64>, window: &mut ByteWindow) -> Result<u64> {
        let len = match C::FIXED_LEN {
            Some(len) => len,
            None => {
                packet_len(&*self.track.codec, packet_at(window, &bytes)?, bytes.start, &mut self.previous)?
            }
        };
        Ok(self.push_unread(cursor, len))
    }

    /// Adds a packet that is known to have `len` samples, and returns that.
    pub fn push_unread(&mut self, cursor: Option<u64>, len: u64) -> u64 {
        let Track { points, longest, .. } = &mut self.track;
        (self.end, *longest) = (self.end + len, len.max(*longest));
        if let Some(cursor) = cursor
            && Track::<S, C>::EVEN_LEN.is_none()
            && points.last().is_none_or(|last| self.end >= last.end + u64::from(self.signal.rate))
        {
            points.push(Point { cursor, end: self.end });
        }
        len
    }

    /// Notes that nothing in the file tells where it should end.
    pub fn mark_open_end(&mut self) {
        self.track.may_be_cut = true;
    }

    /// The recording that consists of these `spans` of the decoded samples.
    pub fn finish(
        mut self,
        container: Container,
        spans: impl IntoIterator<Item = Positions>,
        window: &mut ByteWindow,
    ) -> Result<Opened> {
        if self.end == 0 {
            return Err(no_samples());
        }
        self.vet(window)?;
        let (points, PacketSignal { rate, channels, .. }) =
            (std::mem::take(&mut self.track.points), self.signal);
        let part = |span: Positions| -> Opened {
            let info = AudioInfo {
                container,
                codec: self.track.codec.codec(),
                rate,
                channels,
                len: span.end - span.start,
            };
            let needed = self.track.points_for(&points, &span);
            let points = points[needed.start..points.len().min(needed.end + 1)].to_vec();
            (info, Box::new(Track { points, delay: span.start, ..self.track.clone() }))
        };
        join(spans.into_iter().filter(|span| !span.is_empty()).map(part).collect())
    }

    /// Shows the codec some packets from the middle.
    fn vet(&self, window: &mut ByteWindow) -> Result<()> {
        if C::VETTED == 0 {
            return Ok(());
        }
        let start = (self.end / 2).saturating_sub(C::VETTED as u64 * self.track.longest / 2);
        let wanted = start..self.end.min(start + C::VETTED as u64 * self.track.longest);
        let mut cursor =
            Track::<S, C>::even_point(start).unwrap_or_else(|| self.track.approach(&wanted).0).cursor;
        let (mut next, mut packets) = (Vec::new(), Vec::new());
        window.read_ahead(1 << 14);
        while packets.len() < C::VETTED && self.track.source.next(window, &mut cursor, &mut next)? {
            for bytes in next.iter().take(C::VETTED - packets.len()) {
                packets.push(packet_at(window, bytes)?.to_vec());
            }
        }
        self.track.codec.vet(&packets)
    }
}

/// The parts of a track as they were [saved](AudioFormat::save). They lack only their codec.
pub(crate) struct SavedTrack<'a, 'b, S> {
    pub window: &'a mut ByteWindow<'b>,
    pub source: S,
    /// The cursor of its first packet.
    pub first: u64,
    pub container: Container,
    pub parts: Vec<SavedStream>,
}

impl<S: PacketSource> TrackOpener for SavedTrack<'_, '_, S> {
    fn first_packet(&mut self) -> Result<&[u8]> {
        let mut packets = Vec::new();
        self.source.next(self.window, &mut self.first.clone(), &mut packets)?;
        packet_at(self.window, packets.first().ok_or_else(no_samples)?)
    }

    fn open<C: PacketCodec>(self, (codec, signal): (C, PacketSignal)) -> Result<Opened> {
        let (PacketSignal { rate, channels, pre_roll, .. }, codec) = (signal, Arc::new(codec));
        let part = |SavedStream { len, delay, may_be_cut, layout }| -> Result<Opened> {
            let SavedLayout::Packets { longest, points } = layout else { return Err(misfit()) };
            if longest == 0 || points.is_empty() != Track::<S, C>::EVEN_LEN.is_some() {
                return Err(misfit());
            }
            let points = points.into_iter().map(|(cursor, end)| Point { cursor, end }).collect();
            let info = AudioInfo { container: self.container, codec: codec.codec(), rate, channels, len };
            let (source, codec, longest) = (self.source.clone(), codec.clone(), longest.into());
            Ok((info, Box::new(Track { source, codec, points, longest, delay, pre_roll, may_be_cut })))
        };
        join(self.parts.into_iter().map(part).collect::<Result<_>>()?)
    }
}

pub(crate) fn packet_at<'a>(window: &'a mut ByteWindow, bytes: &Range<u64>) -> Result<&'a [u8]> {
    window.exactly(bytes.start, (bytes.end - bytes.start) as usize, "a packet")
}

impl<S: PacketSource, C: PacketCodec> Track<S, C> {
    /// The length of every packet, if that is all it takes to find one.
    const EVEN_LEN: Option<u64> = if S::COUNTS_PACKETS { C::FIXED_LEN } else { None };

    /// The packet that has the sample at `position`.
    fn even_point(position: u64) -> Option<Point> {
        Self::EVEN_LEN.map(|len| Point { cursor: position / len, end: (position / len + 1) * len })
    }

    /// From the last of the `points` that is early enough for the `wanted` samples, to the first that is past them.
    fn points_for(&self, points: &[Point], wanted: &Positions) -> Range<usize> {
        let first = points
            .partition_point(|point| point.end + self.pre_roll <= wanted.start + C::FIXED_LEN.unwrap_or(0));
        first.saturating_sub(1)..points.partition_point(|point| point.end < wanted.end + self.longest)
    }

    /// For samples that count the delay: the point at which the walk to them starts, and the bytes from there on.
    fn approach(&self, wanted: &Positions) -> (Point, Range<u64>) {
        let (first, beyond) = match Self::even_point(wanted.start.saturating_sub(self.pre_roll)) {
            Some(first) => (first, Self::even_point(wanted.end + self.longest - 1)),
            None => {
                let Range { start, end } = self.points_for(&self.points, wanted);
                (self.points[start], self.points.get(end).copied())
            }
        };
        let end = beyond.map_or(u64::MAX, |beyond| self.source.offset(beyond.cursor));
        (first, self.source.offset(first.cursor)..end)
    }
}

impl<S: PacketSource, C: PacketCodec> AudioFormat for Track<S, C> {
    fn read(&self, _: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        output.delay_by(self.delay);
        let wanted = output.wanted();
        let (Point { mut cursor, end }, bytes) = self.approach(&wanted);
        window.expect(bytes);

        let (mut feed, mut packets) = (PacketFeed::new(&*self.codec, end, self.pre_roll)?, Vec::new());
        while feed.needs_more(output) && self.source.next(window, &mut cursor, &mut packets)? {
            for bytes in &packets {
                if !feed.needs_more(output) {
                    break;
                }
                feed.push(packet_at(window, bytes)?, bytes.start, output)?;
            }
        }
        feed.finish(output)
    }

    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.approach(&(samples.start + self.delay..samples.end + self.delay)).1)
    }

    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.points) + self.source.heap_bytes() + self.codec.heap_bytes()
    }

    fn thinned(&self, step: usize) -> Option<Box<dyn AudioFormat>> {
        let points: Vec<_> = self.points.iter().copied().step_by(step).collect();
        // A source's own table does not shrink.
        (points.len() > 1 && self.source.heap_bytes() == 0).then(|| {
            Box::new(Self { source: self.source.clone(), codec: self.codec.clone(), points, ..*self }) as _
        })
    }

    fn save(&self, len: u64, table: &mut SeekTable) -> bool {
        // Its own tables tell all of a file that is whole and whose packets are alike.
        if S::COUNTS_PACKETS && !self.may_be_cut && self.codec.full_len().is_some() {
            return false;
        }
        if table.streams.is_empty() {
            self.source.save(table);
        }
        let points = self.points.iter().map(|point| (point.cursor, point.end)).collect();
        let layout = SavedLayout::Packets { longest: self.longest as u32, points };
        table.streams.push(SavedStream { len, delay: self.delay, may_be_cut: self.may_be_cut, layout });
        true
    }

    fn opus_rate(&self) -> Option<u32> {
        self.codec.opus_rate()
    }

    fn may_be_cut(&self) -> bool {
        self.may_be_cut
    }
}

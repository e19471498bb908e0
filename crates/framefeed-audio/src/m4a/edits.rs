//! Which of a track's decoded samples are audio, and not the encoder's delay, its padding, or edited out.

use std::ops::Range;

use framefeed_core::Result;

use super::boxes::BoxContents;
use crate::input::big_endian;

/// No encoder pads its last packets with more samples.
const MOST_PADDING: u64 = 8192;

#[derive(Clone, Copy)]
struct TickClock {
    ticks_per_second: u64,
}

impl TickClock {
    /// Reads an `mvhd` or `mdhd` box.
    fn new(header: BoxContents) -> Result<Self> {
        match header.number(4 + 2 * header.time_bytes(), 4)? {
            0 => Err(header.damaged()),
            ticks_per_second => Ok(Self { ticks_per_second }),
        }
    }

    fn samples(self, ticks: u64, rate: u32) -> u64 {
        ticks.saturating_mul(rate.into()).saturating_add(self.ticks_per_second / 2) / self.ticks_per_second
    }
}

/// Maps a track's times to its decoded samples. The two drift apart where files were joined or packets were lost.
#[derive(Default)]
pub(super) struct Timeline {
    /// The tick and the position of each packet that does not follow on from the one before.
    anchors: Vec<(u64, u64)>,
    ticks: u64,
    decoded: u64,
    /// Whether the last packet's duration leaves out its padding.
    pub trims_end: bool,
}

impl Timeline {
    /// Adds a packet that is said to last `ticks`, and has `len` samples.
    pub fn push(&mut self, ticks: u64, len: u64) {
        if self.anchors.last().is_none_or(|&(tick, position)| self.ticks - tick != self.decoded - position) {
            self.anchors.push((self.ticks, self.decoded));
        }
        (self.ticks, self.decoded) = (self.ticks.saturating_add(ticks), self.decoded + len);
    }

    /// The position at a `time` that is counted in samples.
    fn position(&self, time: u64, in_samples: impl Fn(u64) -> u64) -> u64 {
        let next = self.anchors.partition_point(|&(tick, _)| in_samples(tick) <= time);
        let (tick, position) = self.anchors[..next].last().copied().unwrap_or_default();
        let limit = self.anchors.get(next).map_or(self.decoded, |&(_, position)| position);
        position.saturating_add(time - in_samples(tick)).min(limit)
    }
}

struct Edit {
    /// In the track's ticks.
    start: u64,
    /// In the movie's ticks, or 0 for all the rest.
    len: u64,
}

pub(super) struct Edits {
    track_clock: TickClock,
    list: Option<(TickClock, Vec<Edit>)>,
    itunes_span: Option<Range<u64>>,
}

impl Edits {
    pub fn parse(movie: BoxContents, track: BoxContents) -> Result<Self> {
        let track_clock = TickClock::new(track.child(b"mdia")?.child(b"mdhd")?)?;
        let mut all = Self { track_clock, list: None, itunes_span: itunes_span(movie) };
        let Some(list) = track.find(&[b"edts", b"elst"]) else { return Ok(all) };
        let width = list.time_bytes();
        // An edit with a negative start only delays the track.
        let edits = list.rows(4, 2 * width + 4)?.filter(|edit| edit[width] < 0x80);
        let edit =
            |row: &[u8]| Edit { start: big_endian(&row[width..2 * width]), len: big_endian(&row[..width]) };
        let edits: Vec<_> = edits.map(edit).collect();
        if !edits.is_empty() {
            all.list = Some((TickClock::new(movie.child(b"mvhd")?)?, edits));
        }
        Ok(all)
    }

    /// A list that was written before the fragments cannot know their end, and so tells only the delay.
    pub fn keep_only_start(&mut self, first_tick: u64) {
        if let Some((_, edits)) = &mut self.list {
            *edits = vec![Edit { start: edits[0].start.saturating_sub(first_tick), len: 0 }];
        }
    }

    /// The stretches of audio. None starts within the codec's own `delay`.
    pub fn spans(&self, timeline: &Timeline, rate: u32, delay: u64) -> Vec<Range<u64>> {
        let in_samples = |ticks| self.track_clock.samples(ticks, rate);
        let (end, position) = (in_samples(timeline.ticks), |time| timeline.position(time, in_samples));
        let last = if timeline.trims_end { position(end) } else { timeline.decoded };
        // A tool that cuts or joins may copy a tag that no longer fits.
        let fits = |span: &Range<u64>| {
            timeline.decoded.checked_sub(span.end).is_some_and(|rest| rest <= MOST_PADDING)
        };
        let only = |span| Vec::from_iter([span]);
        if let Some(span) = self.itunes_span.clone().filter(fits) {
            return only(span);
        }
        let Some((movie_clock, edits)) = &self.list else { return only(delay..last) };
        let span = |&Edit { start, len }: &Edit| {
            let start = in_samples(start);
            // The edit's length is in the movie's coarse ticks, so it counts only where it clearly cuts the track.
            let cuts =
                len > 0 && start.saturating_add(movie_clock.samples(len.saturating_add(1), rate)) <= end;
            position(start).max(delay)..if cuts {
                position(start + movie_clock.samples(len, rate))
            } else {
                last
            }
        };
        edits.iter().map(span).collect()
    }
}

/// Apple's encoders note the delay, the padding and the length in a tag.
fn itunes_span(movie: BoxContents) -> Option<Range<u64>> {
    let tags = movie.find(&[b"udta", b"meta"])?.after(4).ok()?.find(&[b"ilst"])?;
    let tag = tags
        .children()
        .find(|tag| tag.find(&[b"name"]).is_some_and(|name| name.bytes.ends_with(b"iTunSMPB")))?;
    let text = str::from_utf8(tag.find(&[b"data"])?.bytes.get(8..)?).ok()?;
    let mut fields = text.split_ascii_whitespace().map(|field| u64::from_str_radix(field, 16).ok());
    let (delay, len) = (fields.nth(1)??, fields.nth(1)??);
    (len > 0).then_some(delay..delay.checked_add(len)?)
}

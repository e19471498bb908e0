//! A shorten stream: its header, and the points from which decoding can start again.
//!
//! Each block depends on those before it, and nothing marks where one starts. So the first read of a
//! stretch decodes all that precedes it, and leaves restart points for later reads.

use std::ops::Range;
use std::sync::Mutex;

use framefeed_codecs::bits::Bits;
use framefeed_core::Result;
use framefeed_core::sync::lock;

use super::blocks::{Fault, LONGEST_BLOCK, MOST_HISTORY, SampleKind, ShortenLayout, ShortenState, long};
use crate::faults::{cut, false_length, malformed, unsupported};
use crate::format::AudioFormat;
use crate::info::AudioInfo;
use crate::input::{ByteWindow, LONG_READ};
use crate::output::SampleSink;
use crate::recognize::HEAD_BYTES;

pub(super) const MAGIC: &[u8] = b"ajkg";
/// Samples from one restart point to the next.
const SPACING: u64 = 8192;
const MOST_MEANS: usize = 64;

#[derive(Clone)]
struct RestartPoint {
    /// The bit of the file at which its block starts.
    bit: u64,
    sample: u64,
    state: ShortenState,
}

pub(crate) struct Shorten {
    layout: ShortenLayout,
    points: Mutex<Vec<RestartPoint>>,
    /// What the points will take once the whole stream has been read.
    heap_bytes: usize,
}

impl Shorten {
    pub(super) fn open(window: &mut ByteWindow, start: u64, channels: usize, len: u64) -> Result<Self> {
        let size = window.size();
        let bytes = window.up_to(start, HEAD_BYTES / 2)?;
        let version = match bytes.strip_prefix(MAGIC) {
            Some(&[version @ (1 | 2), ..]) => version,
            Some([version, ..]) => return Err(unsupported(format_args!("version {version} of shorten"))),
            _ if bytes.len() <= MAGIC.len() => return Err(cut(start, "inside the shorten header")),
            _ => return Err(malformed(start, "expected a shorten stream, which starts with \"ajkg\"")),
        };
        let mut bits = Bits::new(bytes, 8 * (MAGIC.len() + 1));
        let fields: Result<Vec<usize>, Fault> = (0..6).map(|_| long(&mut bits)).collect();
        if bits.is_overrun() {
            return Err(cut(start, "inside the shorten header"));
        }
        let Ok(
            &[
                kind,
                own_channels,
                block @ 1..=LONGEST_BLOCK,
                order @ 0..=MOST_HISTORY,
                means @ 0..=MOST_MEANS,
                0,
            ],
        ) = fields.as_deref()
        else {
            return Err(malformed(start, "the shorten header is damaged"));
        };
        if own_channels != channels {
            let message =
                format!("the shorten stream has {own_channels} channels, but the header says {channels}");
            return Err(malformed(start, message));
        }
        let (kind, zero) = match kind {
            0 | 8 => (SampleKind::MuLaw { has_two_zeros: kind == 8 }, 0),
            1..=6 => {
                let bits = if kind <= 2 { 8 } else { 16 };
                let zero = if kind % 2 == 0 { 1 << (bits - 1) } else { 0 };
                (SampleKind::Linear { bits, zero }, zero)
            }
            7 => return Err(unsupported("shorten of lossy µ-law")),
            9 | 10 => return Err(unsupported("shorten of A-law")),
            _ => return Err(unsupported(format_args!("shorten of sample type {kind}"))),
        };
        let layout = ShortenLayout { version, kind, history: order.max(3), means };
        let memory = [vec![0; layout.history], vec![zero; means]].concat().repeat(channels);
        let point_bytes = size_of::<RestartPoint>() + size_of_val(&*memory);
        let heap_bytes = point_bytes * (1 + (len / SPACING).min(size) as usize);
        let first = RestartPoint {
            bit: 8 * start + bits.position as u64,
            sample: 0,
            state: ShortenState { block, shift: 0, memory },
        };
        Ok(Self { layout, points: Mutex::new(vec![first]), heap_bytes })
    }

    /// The last restart point before some samples, and the bytes from there on.
    fn approach(&self, wanted: Range<u64>) -> (RestartPoint, Range<u64>) {
        let points = lock(&self.points);
        let point = &points[points.partition_point(|point| point.sample <= wanted.start) - 1];
        let last = points.get(points.partition_point(|point| point.sample < wanted.end) + 1);
        (point.clone(), point.bit / 8..last.map_or(u64::MAX, |last| last.bit / 8))
    }

    /// Decodes a block of each channel, and moves `point` past them. False at the end of the stream.
    fn advance(
        &self,
        window: &mut ByteWindow,
        point: &mut RestartPoint,
        planes: &mut [Vec<i32>],
    ) -> Result<bool> {
        for (channel, plane) in planes.iter_mut().enumerate() {
            let (offset, left) = (point.bit / 8, window.size() - point.bit / 8);
            // A block's size shows only in decoding it. This is ample, and the rare longer one gets more.
            let mut tried = 4 * point.state.block + 1024;
            let before = (point.state.block, point.state.shift);
            loop {
                let mut bits = Bits::new(window.up_to(offset, tried)?, (point.bit % 8) as usize);
                let result = self.layout.next_block(&mut bits, &mut point.state, channel, plane);
                point.bit = if bits.is_overrun() { point.bit } else { 8 * offset + bits.position as u64 };
                match result {
                    _ if bits.is_overrun() && tried as u64 >= left => {
                        return Err(cut(offset, "inside a shorten block"));
                    }
                    _ if bits.is_overrun() && tried < LONG_READ as usize => tried *= 4,
                    Ok(true) => break,
                    Ok(false) => return Ok(false),
                    Err(fault) => {
                        return Err(malformed(offset, format!("the shorten stream is damaged: {fault}")));
                    }
                }
                (point.state.block, point.state.shift) = before;
            }
        }
        point.sample += point.state.block as u64;
        Ok(true)
    }
}

impl AudioFormat for Shorten {
    fn extent(&self, _: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        Ok(self.approach(samples).1)
    }

    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        let (mut point, bytes) = self.approach(output.wanted());
        window.expect(bytes);
        let mut planes = vec![Vec::new(); info.channels];
        while !output.is_full() {
            let first = point.sample;
            if !self.advance(window, &mut point, &mut planes)? || point.sample > info.len {
                return Err(false_length(point.bit / 8, "samples", info.len, point.sample));
            }
            output.push_planes(
                first,
                point.state.block,
                |at| &planes[at],
                |sample| sample as f32 / 32768.0,
            )?;
            if point.sample / SPACING > first / SPACING {
                let mut points = lock(&self.points);
                if points.last().is_some_and(|last| last.sample < point.sample) {
                    points.push(point.clone());
                }
            }
        }
        if point.sample == info.len && self.advance(window, &mut point, &mut planes)? {
            return Err(false_length(point.bit / 8, "samples", info.len, point.sample));
        }
        Ok(())
    }

    fn heap_bytes(&self) -> usize {
        self.heap_bytes
    }
}

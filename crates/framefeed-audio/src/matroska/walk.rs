//! Walks over the segments and clusters of a Matroska file, and takes a track's packets out of its blocks.

use std::ops::Range;

use framefeed_core::Result;

use super::elements::{Element, number};
use crate::faults::{malformed, wrong_checksum};
use crate::input::{ByteWindow, LONG_READ, big_endian, little_endian};
use crate::tags::only_padding_follows;
use crate::track::PacketSource;

const EBML: u32 = 0x1A45_DFA3;
const SEGMENT: u32 = 0x1853_8067;
const TRACKS: u32 = 0x1654_AE6B;
const CLUSTER: u32 = 0x1F43_B675;
const SIMPLE_BLOCK: u32 = 0xA3;
const BLOCK_GROUP: u32 = 0xA0;
const BLOCK: u32 = 0xA1;
const DISCARD_PADDING: u32 = 0x75A2;
const UNKNOWN: u64 = u64::MAX;

pub(super) enum Found {
    Tracks(Element),
    Block(Block),
}

pub(super) struct Block {
    /// Where the block, or its group, starts.
    pub offset: u64,
    contents: Range<u64>,
    /// The nanoseconds at its end that are no audio, or if negative at its start.
    pub padding: i64,
}

pub(super) struct Walk {
    offset: u64,
    segment_end: u64,
    cluster_end: u64,
    verifies: bool,
    is_streamed: bool,
}

impl Walk {
    /// A walk over a whole file, which verifies the clusters' checksums.
    pub fn verifying(offset: u64) -> Self {
        Self { offset, segment_end: UNKNOWN, cluster_end: UNKNOWN, verifies: true, is_streamed: false }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Whether the last segment does not tell its size.
    pub fn has_open_end(&self) -> bool {
        self.is_streamed
    }

    pub fn next(&mut self, window: &mut ByteWindow) -> Result<Option<Found>> {
        while !self.is_at_end(window)? {
            let element = Element::at(window, self.offset, self.segment_end.min(self.cluster_end))?;
            self.offset = match element.id {
                SEGMENT | CLUSTER => element.body,
                _ => element.contents()?.end,
            };
            match element.id {
                SEGMENT => {
                    (self.segment_end, self.is_streamed) =
                        (element.end.unwrap_or(UNKNOWN), element.end.is_none())
                }
                CLUSTER => {
                    self.cluster_end = element.end.unwrap_or(UNKNOWN);
                    if self.verifies && element.end.is_some() {
                        verify(window, element.contents()?)?;
                    }
                }
                TRACKS => return Ok(Some(Found::Tracks(element))),
                SIMPLE_BLOCK => {
                    let block = Block { offset: element.offset, contents: element.contents()?, padding: 0 };
                    return Ok(Some(Found::Block(block)));
                }
                BLOCK_GROUP => {
                    return Block::in_group(window, &element).map(|block| Some(Found::Block(block)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn is_at_end(&mut self, window: &mut ByteWindow) -> Result<bool> {
        if self.offset == self.cluster_end {
            self.cluster_end = UNKNOWN;
        }
        let next = window.up_to(self.offset, 4)?;
        if self.offset == self.segment_end {
            // More follows in files that were joined, or that grew after their size was written.
            self.segment_end = UNKNOWN;
            return Ok(!matches!(big_endian(next) as u32, EBML | CLUSTER));
        }
        match next {
            [] => Ok(true),
            [0, ..] if self.is_streamed => only_padding_follows(window, self.offset),
            // Chrome hands over a recording in pieces, which end after the first byte of an element.
            _ => Ok(self.is_streamed && next.len() == 1),
        }
    }
}

/// A cluster may start with a checksum of the rest.
fn verify(window: &mut ByteWindow, cluster: Range<u64>) -> Result<()> {
    const CHECKSUM: u8 = 0xBF;
    if cluster.is_empty() || window.up_to(cluster.start, 1)? != [CHECKSUM] {
        return Ok(());
    }
    let checksum = Element::at(window, cluster.start, cluster.end)?;
    let (expected, mut crc) = (little_endian(checksum.read(window)?), crc32fast::Hasher::new());
    // Reading from the cluster's start leaves the window where the walk goes on.
    let mut skipped = (checksum.contents()?.end - cluster.start) as usize;
    for offset in cluster.clone().step_by(LONG_READ as usize) {
        let bytes = window.between(offset, cluster.end, LONG_READ as usize)?;
        crc.update(bytes.get(std::mem::take(&mut skipped)..).unwrap_or_default());
    }
    match u64::from(crc.finalize()) == expected {
        true => Ok(()),
        false => Err(wrong_checksum(cluster.start, "Matroska cluster")),
    }
}

impl Block {
    fn in_group(window: &mut ByteWindow, group: &Element) -> Result<Self> {
        let (mut rest, mut contents, mut padding) = (group.contents()?, None, 0);
        while !rest.is_empty() {
            let element = Element::at(window, rest.start, rest.end)?;
            rest.start = element.contents()?.end;
            match element.id {
                BLOCK => contents = Some(element.contents()?),
                DISCARD_PADDING => {
                    let bytes = element.read(window)?;
                    let sign = bytes.first().map_or(0, |&first| i64::from(first as i8 >> 7));
                    padding = bytes.iter().fold(sign, |number, &byte| number << 8 | i64::from(byte));
                }
                _ => {}
            }
        }
        let contents = contents.ok_or_else(|| malformed(group.offset, "the Matroska group has no block"))?;
        Ok(Self { offset: group.offset, contents, padding })
    }

    /// Puts the bytes of its packets into `packets`. It has none if it belongs to another track.
    pub fn unlace(&self, window: &mut ByteWindow, track: u64, packets: &mut Vec<Range<u64>>) -> Result<()> {
        let damaged = || malformed(self.offset, "the Matroska block is damaged");
        let Range { start, end } = self.contents;
        packets.clear();
        let (own, len) = number(window.up_to(start, (end - start).min(8) as usize)?).ok_or_else(damaged)?;
        if own != track {
            return Ok(());
        }
        // A time of two bytes follows the track.
        let laced = window.up_to(start, (end - start) as usize)?.get(len + 2..).ok_or_else(damaged)?;
        split(laced, end, packets).ok_or_else(damaged)?;
        packets.retain(|packet| !packet.is_empty());
        Ok(())
    }
}

/// Splits a block from its flags on. A lace tells the sizes of all its packets but the last, in one of three ways.
fn split(mut bytes: &[u8], end: u64, packets: &mut Vec<Range<u64>>) -> Option<()> {
    const XIPH: u8 = 2;
    const FIXED: u8 = 4;
    let lacing = bytes.split_off_first()? & 6;
    let count = if lacing == 0 { 1 } else { u64::from(*bytes.split_off_first()?) + 1 };
    let (mut used, mut size) = (0, 0u64);
    for index in 1..count {
        size = match lacing {
            XIPH => xiph_size(&mut bytes)? as u64,
            FIXED => Some(bytes.len() as u64).filter(|len| len % count == 0)? / count,
            _ => {
                let (value, len) = number(bytes)?;
                bytes = &bytes[len..];
                // Each size after the first is a difference, offset by half its range.
                if index == 1 { value } else { (size + value).checked_sub((1 << (7 * len - 1)) - 1)? }
            }
        };
        packets.push(used..used + size);
        used = Some(used + size).filter(|&used| used <= bytes.len() as u64)?;
    }
    packets.push(used..bytes.len() as u64);
    let start = end - bytes.len() as u64;
    packets.iter_mut().for_each(|packet| *packet = start + packet.start..start + packet.end);
    Some(())
}

/// Takes a size that is the sum of bytes up to the first below 255.
pub(super) fn xiph_size(bytes: &mut &[u8]) -> Option<usize> {
    let full = bytes.iter().position(|&byte| byte < 255)?;
    Some(255 * full + usize::from(bytes.split_off(..=full)?[full]))
}

/// The packets of the track with this number. A cursor is the offset of a block.
#[derive(Clone)]
pub(super) struct TrackBlocks(pub u64);

impl PacketSource for TrackBlocks {
    fn next(&self, window: &mut ByteWindow, cursor: &mut u64, packets: &mut Vec<Range<u64>>) -> Result<bool> {
        let mut walk = Walk { verifies: false, ..Walk::verifying(*cursor) };
        packets.clear();
        while packets.is_empty()
            && let Some(found) = walk.next(window)?
        {
            if let Found::Block(block) = found {
                block.unlace(window, self.0, packets)?;
            }
        }
        *cursor = walk.offset;
        Ok(!packets.is_empty())
    }
}

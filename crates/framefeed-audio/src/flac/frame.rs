//! The header of a FLAC frame, and where a frame ends.

use super::crc::{crc8, is_intact};
use super::header::MAGIC;
use super::stream::{FlacSignal, FlacStream};
use crate::input::big_endian;
use crate::tags::starts_with_tag;

/// A writer that fails to seek back in a pipe appends what it meant to put in the header.
const STRAY_BYTES: usize = 34;
/// The places that are tried as a frame's end. Its samples hardly ever imitate even one.
pub(super) const MOST_TRIES: usize = 16;
const RATES: [u32; 11] = [88200, 176400, 192000, 8000, 16000, 22050, 24000, 32000, 44100, 48000, 96000];

/// What a frame's subframes hold. The side is left minus right, and has one more bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stereo {
    Independent,
    LeftSide,
    SideRight,
    MidSide,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// The position of its first sample.
    pub first: u64,
    pub len: usize,
    pub stereo: Stereo,
    pub header_bytes: usize,
}

impl Frame {
    /// The frame that `bytes` starts with, if its header is sound and agrees with the stream's.
    pub fn parse(bytes: &[u8], stream: &FlacStream) -> Option<Self> {
        let (frame, signal) = Self::parse_any(bytes, stream)?;
        frame.agrees(signal, stream).then_some(frame)
    }

    /// Whether it can be one of the `stream`'s, if it has this `signal`.
    pub fn agrees(&self, signal: FlacSignal, stream: &FlacStream) -> bool {
        signal == stream.signal && self.len <= stream.longest_block
    }

    /// The frame that `bytes` starts with, if its header is sound. The `stream` only fills in what that leaves open.
    #[inline(always)]
    pub fn parse_any(bytes: &[u8], stream: &FlacStream) -> Option<(Self, FlacSignal)> {
        let &[0xFF, sync @ (0xF8 | 0xF9), sizes, layout, lead, ..] = bytes else { return None };
        let mut at = 5;
        let mut take = |len: usize| {
            at += len;
            bytes.get(at - len..at)
        };
        // The number is coded as UTF-8 codes a character.
        let number = match lead.leading_ones() {
            0 => u64::from(lead),
            ones @ 2..=7 => take(ones as usize - 1)?
                .iter()
                .try_fold(u64::from(lead & 0x7F >> ones), |number, &byte| {
                    (byte >> 6 == 2).then_some(number << 6 | u64::from(byte & 0x3F))
                })?,
            _ => return None,
        };
        let len = match usize::from(sizes >> 4) {
            0 => return None,
            1 => 192,
            code @ 2..=5 => 144 << code,
            code @ (6 | 7) => big_endian(take(code - 5)?) as usize + 1,
            code => 1 << code,
        };
        let rate = match usize::from(sizes & 15) {
            0 => stream.signal.rate,
            12 => big_endian(take(1)?) as u32 * 1000,
            13 => big_endian(take(2)?) as u32,
            14 => big_endian(take(2)?) as u32 * 10,
            code => *RATES.get(code - 1)?,
        };
        let (channels, stereo) = match layout >> 4 {
            code @ 0..8 => (usize::from(code) + 1, Stereo::Independent),
            8 => (2, Stereo::LeftSide),
            9 => (2, Stereo::SideRight),
            10 => (2, Stereo::MidSide),
            _ => return None,
        };
        let bits = [stream.signal.bits, 8, 12, 0, 16, 20, 24, 32][usize::from(layout >> 1 & 7)];
        take(1)?;
        let first = if sync == 0xF9 { number } else { number * stream.step };
        (bits > 0 && layout & 1 == 0 && crc8(&bytes[..at]) == 0)
            .then_some((Self { first, len, stereo, header_bytes: at }, FlacSignal { rate, channels, bits }))
    }

    /// Everything in `bytes` that looks like a frame, with its offset.
    pub fn candidates(bytes: &[u8], stream: &FlacStream) -> impl DoubleEndedIterator<Item = (usize, Self)> {
        memchr::memchr_iter(0xFF, bytes).filter_map(|at| Some((at, Self::parse(&bytes[at..], stream)?)))
    }

    /// The position after its last sample.
    pub fn end(&self) -> u64 {
        self.first + self.len as u64
    }

    /// The size of this frame, which `bytes` starts with, if it is intact and its successor follows.
    pub fn size_up_to_next(&self, bytes: &[u8], stream: &FlacStream) -> Option<usize> {
        Self::candidates(bytes, stream)
            .find(|(at, next)| next.first == self.end() && is_intact(&bytes[..*at]))
            .map(|(at, _)| at)
    }

    /// The size of this frame, if it is intact and no other follows.
    pub fn size_as_last(&self, bytes: &[u8]) -> Option<usize> {
        // The checksum matches somewhere by chance, so what is left over must be explained.
        let may_end = |size: usize| bytes.len() - size <= STRAY_BYTES || starts_with_tag(&bytes[size..]);
        (self.header_bytes + 1..=bytes.len()).rev().find(|&size| may_end(size) && is_intact(&bytes[..size]))
    }
}

/// The size of the intact frame that `bytes` starts with, if any frame, header or tag follows it, or the file ends.
/// After a frame that `was_piped` it includes the stray bytes.
pub(super) fn size_at_seam(
    bytes: &[u8],
    stream: &FlacStream,
    reaches_end: bool,
    was_piped: bool,
) -> Option<usize> {
    let stray = if was_piped { STRAY_BYTES } else { 0 };
    let stray_before = |at: usize| match &bytes[at..] {
        [] => reaches_end.then_some(stray),
        rest if rest.starts_with(MAGIC) || starts_with_tag(rest) => Some(stray),
        rest => Frame::parse_any(rest, stream).map(|_| 0),
    };
    let ends_by = |&(at, stray): &(usize, usize)| {
        let is_end = |size: usize| (size == at || bytes[size] != 0xFF) && is_intact(&bytes[..size]);
        // Zeros keep a checksum whole, but they are a hole in the file.
        !bytes[..at].ends_with(&[0; STRAY_BYTES + 4])
            && (at.saturating_sub(stray).max(1)..=at).rev().any(is_end)
    };
    let seams = (1..=bytes.len()).filter_map(|at| Some((at, stray_before(at)?)));
    seams.take(MOST_TRIES).find(ends_by).map(|(at, _)| at)
}

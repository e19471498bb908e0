//! ADTS: packets of AAC, each behind a small header.

use std::ops::Range;

use framefeed_core::{Place, Result};

use crate::codecs::aac::Aac;
use crate::codecs::setup::TrackOpener;
use crate::faults::{cut, malformed, unsupported};
use crate::format::Opened;
use crate::info::Container;
use crate::input::{ByteWindow, LONG_READ, big_endian};
use crate::joined::join;
use crate::seek_table::{SavedLayout, SavedStream, misfit};
use crate::tags::{only_padding_follows, skip_tags};
use crate::track::{PacketSource, SavedTrack, TrackIndex};

const HEADER_BYTES: usize = 7;
const CHECKSUM_BYTES: usize = 2;

#[derive(Clone, Copy)]
struct AdtsHeader {
    /// The AudioSpecificConfig that its fields amount to.
    config: [u8; 2],
    len: usize,
    /// The bytes of the whole frame.
    size: usize,
    has_one_packet: bool,
}

impl AdtsHeader {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let fields = big_endian(bytes.get(..HEADER_BYTES)?);
        let field = |shift: u32, len: u32| (fields >> shift & ((1 << len) - 1)) as u16;
        let (profile, rate_index, channels) = (field(38, 2), field(34, 4), field(30, 3));
        let config = ((profile + 1) << 11 | rate_index << 7 | channels << 3).to_be_bytes();
        let len = HEADER_BYTES + if field(40, 1) == 0 { CHECKSUM_BYTES } else { 0 };
        let size = usize::from(field(13, 13));
        let is_sound = field(44, 12) == 0xFFF && field(41, 2) == 0 && size > len;
        is_sound.then_some(Self { config, len, size, has_one_packet: field(0, 2) == 0 })
    }
}

/// How many frames of one signal follow each other from the start of `head`, and whether they fill it.
fn chain(head: &[u8]) -> (usize, bool) {
    let (mut frames, mut offset, first) = (0, 0, AdtsHeader::parse(head).map(|first| first.config));
    while let Some(header) = head.get(offset..).and_then(AdtsHeader::parse)
        && Some(header.config) == first
    {
        (frames, offset) = (frames + 1, offset + header.size);
    }
    (frames, offset == head.len() || frames > 1 && offset + HEADER_BYTES > head.len())
}

/// Whether `head` starts with a chain of frames: one header alone is too easily met by chance.
pub(crate) fn starts_with_frames(head: &[u8]) -> bool {
    matches!(chain(head), (1.., true) | (3.., _))
}

/// Where the first whole frame starts in a stream that was picked up within a frame.
pub(crate) fn first_frame(head: &[u8]) -> Option<usize> {
    /// No frame of two channels is longer.
    const LONGEST_FRAME: usize = 1545;
    memchr::memchr_iter(0xFF, &head[..head.len().min(LONGEST_FRAME)])
        .find(|&at| matches!(chain(&head[at..]), (3.., true)))
}

/// The frame at `offset`, or after the tags that stand there, as they do in a stream's joined pieces.
fn next_frame(window: &mut ByteWindow, offset: u64) -> Result<(u64, Option<AdtsHeader>)> {
    if let Some(header) = AdtsHeader::parse(window.up_to(offset, HEADER_BYTES)?) {
        return Ok((offset, Some(header)));
    }
    let offset = skip_tags(window, offset)?;
    Ok((offset, AdtsHeader::parse(window.up_to(offset, HEADER_BYTES)?)))
}

/// Each run of frames with one rate and one number of channels is a part.
pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    window.read_ahead(LONG_READ);
    let (mut runs, mut end) = (Vec::new(), start);
    while let (_, Some(first)) = next_frame(window, end)? {
        let mut index = TrackIndex::new(AdtsFrames, Aac::new(&first.config)?)?;
        while let (offset, Some(header)) = next_frame(window, end)?
            && header.config == first.config
        {
            if !header.has_one_packet {
                return Err(
                    unsupported("ADTS with several packets in a frame").at_place(Place::Offset(offset))
                );
            }
            end = offset + header.size as u64;
            if end > window.size() {
                return Err(cut(offset, "inside an ADTS frame"));
            }
            index.push(Some(offset), offset + header.len as u64..end, window)?;
        }
        index.mark_open_end();
        runs.push(index);
    }
    let (rest, _) = next_frame(window, end)?;
    let is_cut_header =
        matches!(window.up_to(rest, HEADER_BYTES)?, rest @ [0xFF, ..] if rest.len() < HEADER_BYTES);
    if !is_cut_header && !only_padding_follows(window, rest)? {
        return Err(malformed(rest, "expected an ADTS frame"));
    }
    let part = |index: TrackIndex<_, _>| {
        let all = 0..index.end();
        index.finish(Container::Adts, [all], window)
    };
    join(runs.into_iter().map(part).collect::<Result<_>>()?)
}

/// One run of frames as it was saved.
pub(crate) fn restore(window: &mut ByteWindow, saved: SavedStream) -> Result<Opened> {
    let SavedLayout::Packets { points, .. } = &saved.layout else { return Err(misfit()) };
    let &(first, _) = points.first().ok_or_else(misfit)?;
    let codec = Aac::new(&next_frame(window, first)?.1.ok_or_else(misfit)?.config)?;
    SavedTrack { window, source: AdtsFrames, first, container: Container::Adts, parts: vec![saved] }
        .open(codec)
}

/// A cursor is the offset of a frame.
#[derive(Clone)]
struct AdtsFrames;

impl PacketSource for AdtsFrames {
    fn next(&self, window: &mut ByteWindow, cursor: &mut u64, packets: &mut Vec<Range<u64>>) -> Result<bool> {
        packets.clear();
        if let (offset, Some(header)) = next_frame(window, *cursor)? {
            *cursor = offset + header.size as u64;
            packets.push(offset + header.len as u64..*cursor);
        }
        Ok(!packets.is_empty())
    }
}

//! Takes the packets of one logical stream out of Ogg pages.

use framefeed_core::Result;

use super::page::{CONTINUED, FIRST, LAST, Page, next_page};
use crate::faults::malformed;
use crate::input::ByteWindow;

/// A segment of this size does not end its packet.
const FULL: u8 = 255;

/// Where a packet starts.
#[derive(Clone, Copy)]
pub(super) struct PacketCursor {
    pub page: u64,
    pub segment: u8,
}

pub(super) struct Packet<'a> {
    pub bytes: &'a [u8],
    pub start: PacketCursor,
    /// The stream's position after it, if it is the last to end on its page.
    pub granule: Option<i64>,
}

pub(super) struct Packets<'a> {
    /// The serial numbers of the streams whose pages take turns with this one's.
    others: &'a [u32],
    offset: u64,
    page: Vec<u8>,
    segment: usize,
    /// Where that segment starts in the page.
    position: usize,
    packet: Vec<u8>,
    /// Whether pages may be missing before the next. A server sends a new listener the headers, and then what is on air.
    pub may_jump: bool,
    /// Whether the start of the packet at hand was on such a page.
    is_fragment: bool,
    /// Where the next link of a chain starts, once this one's packets have run out.
    pub next_link: Option<u64>,
}

impl<'a> Packets<'a> {
    pub fn at(window: &mut ByteWindow, cursor: PacketCursor, others: &'a [u32]) -> Result<Self> {
        let (page, segment) = (Page::read(window, cursor.page)?, cursor.segment.into());
        Ok(Self {
            others,
            offset: cursor.page,
            page: page.0.to_vec(),
            segment,
            position: page.position(segment),
            packet: Vec::new(),
            may_jump: false,
            is_fragment: false,
            next_link: None,
        })
    }

    /// `None` after the stream's last whole packet.
    pub fn next(&mut self, window: &mut ByteWindow) -> Result<Option<Packet<'_>>> {
        self.packet.clear();
        let mut begun = None;
        loop {
            let page = Page(&self.page);
            let Some(&size) = page.sizes().get(self.segment) else {
                if self.turn_page(window, begun.is_some() || self.is_fragment)? {
                    continue;
                }
                return Ok(None);
            };
            let (cursor, bytes) =
                (PacketCursor { page: self.offset, segment: self.segment as u8 }, self.position);
            (self.segment, self.position) = (self.segment + 1, self.position + usize::from(size));
            if self.is_fragment {
                self.is_fragment = size == FULL;
                continue;
            }
            let start = *begun.get_or_insert(cursor);
            self.packet.extend(&self.page[bytes..self.position]);
            if size < FULL {
                let is_last = page.sizes()[self.segment..].iter().all(|&size| size == FULL);
                return Ok(Some(Packet {
                    bytes: &self.packet,
                    start,
                    granule: page.granule().filter(|_| is_last),
                }));
            }
        }
    }

    /// The offset after the page that was read last.
    pub fn end(&self) -> u64 {
        self.offset + self.page.len() as u64
    }

    /// Whether that page is marked as the stream's last.
    pub fn is_marked(&self) -> bool {
        Page(&self.page).has(LAST)
    }

    fn turn_page(&mut self, window: &mut ByteWindow, inside_packet: bool) -> Result<bool> {
        let (before, mut end) = (Page(&self.page), self.end());
        while let Some(offset) = next_page(window, end, before.has(LAST))? {
            let page = Page::read(window, offset)?;
            // The first pages of streams that take turns stand together.
            if self.others.contains(&page.serial()) && (!page.has(FIRST) || before.has(FIRST)) {
                end = offset + page.0.len() as u64;
                continue;
            }
            if page.has(FIRST) {
                self.next_link = Some(offset);
                break;
            }
            if page.serial() != before.serial() {
                return Err(malformed(offset, "the Ogg page belongs to a stream whose headers are missing"));
            }
            let jumps = page.number() != before.number().wrapping_add(1);
            if jumps && (!self.may_jump || inside_packet) {
                return Err(malformed(
                    offset,
                    format!("Ogg page {} follows page {}", page.number(), before.number()),
                ));
            }
            if !jumps && page.has(CONTINUED) != inside_packet {
                return Err(malformed(offset, "the Ogg page does not go on where the one before ends"));
            }
            self.is_fragment |= jumps && page.has(CONTINUED);
            (self.offset, self.segment, self.position, self.may_jump) = (offset, 0, page.position(0), false);
            page.0.clone_into(&mut self.page);
            return Ok(true);
        }
        if inside_packet && before.has(LAST) {
            return Err(malformed(self.offset, "the last Ogg page ends inside a packet"));
        }
        Ok(false)
    }
}

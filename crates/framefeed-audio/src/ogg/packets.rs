//! Takes the packets of one logical stream out of Ogg pages, and checks each page.

use framefeed_core::Result;
use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

use crate::faults::{cut, malformed, unsupported, wrong_checksum};
use crate::input::{ByteWindow, little_endian};

const MAGIC: &[u8] = b"OggS\0";
const HEADER_BYTES: usize = 27;
const CONTINUED: u8 = 1;
const FIRST: u8 = 2;
const LAST: u8 = 4;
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

pub(super) struct Packets {
    offset: u64,
    page: Vec<u8>,
    segment: usize,
    /// Where that segment starts in the page.
    position: usize,
    packet: Vec<u8>,
}

impl Packets {
    pub fn at(window: &mut ByteWindow, cursor: PacketCursor) -> Result<Self> {
        let mut packets = Self { offset: 0, page: Vec::new(), segment: 0, position: 0, packet: Vec::new() };
        packets.load(window, cursor.page)?;
        packets.position += total(packets.sizes().iter().take(cursor.segment.into()));
        packets.segment = cursor.segment.into();
        Ok(packets)
    }

    /// `None` after the page that is marked as the last.
    pub fn next(&mut self, window: &mut ByteWindow) -> Result<Option<Packet<'_>>> {
        self.packet.clear();
        let mut begun = None;
        loop {
            let Some(&size) = self.sizes().get(self.segment) else {
                if self.turn_page(window, begun.is_some())? {
                    continue;
                }
                return Ok(None);
            };
            let start = *begun.get_or_insert(PacketCursor { page: self.offset, segment: self.segment as u8 });
            self.packet.extend(&self.page[self.position..][..size.into()]);
            (self.segment, self.position) = (self.segment + 1, self.position + usize::from(size));
            if size < FULL {
                let is_last = self.sizes()[self.segment..].iter().all(|&size| size == FULL);
                let granule = Some(little_endian(&self.page[6..14]) as i64).filter(|&at| is_last && at != -1);
                return Ok(Some(Packet { bytes: &self.packet, start, granule }));
            }
        }
    }

    /// The offset of the page that was read last.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn sizes(&self) -> &[u8] {
        &self.page[HEADER_BYTES..][..self.page[HEADER_BYTES - 1].into()]
    }

    fn has(&self, flag: u8) -> bool {
        self.page[5] & flag != 0
    }

    fn serial_and_number(&self) -> (u64, u32) {
        (little_endian(&self.page[14..18]), little_endian(&self.page[18..22]) as u32)
    }

    fn turn_page(&mut self, window: &mut ByteWindow, inside_packet: bool) -> Result<bool> {
        let offset = self.offset + self.page.len() as u64;
        if self.has(LAST) {
            if inside_packet {
                return Err(malformed(self.offset, "the last Ogg page ends inside a packet"));
            }
            if window.up_to(offset, MAGIC.len())? == MAGIC {
                return Err(unsupported("chained Ogg, with one stream after another,"));
            }
            return Ok(false);
        }
        if offset == window.size() {
            return Err(cut(offset, "before the Ogg page that is marked as the last"));
        }
        let (serial, number) = self.serial_and_number();
        self.load(window, offset)?;
        let (next_serial, next_number) = self.serial_and_number();
        if next_serial != serial || self.has(FIRST) {
            return Err(unsupported("Ogg with more than one stream"));
        }
        if next_number != number.wrapping_add(1) {
            return Err(malformed(offset, format!("Ogg page {next_number} follows page {number}")));
        }
        if self.has(CONTINUED) != inside_packet {
            return Err(malformed(offset, "the Ogg page does not go on where the one before ends"));
        }
        Ok(true)
    }

    fn load(&mut self, window: &mut ByteWindow, offset: u64) -> Result<()> {
        let header = window.exactly(offset, HEADER_BYTES, "an Ogg page")?;
        if !header.starts_with(MAGIC) {
            return Err(malformed(offset, "expected an Ogg page"));
        }
        let body = HEADER_BYTES + usize::from(header[HEADER_BYTES - 1]);
        let size = body + total(&window.exactly(offset, body, "an Ogg page")?[HEADER_BYTES..]);
        let page = window.exactly(offset, size, "an Ogg page")?;
        let mut crc = Crc32::new(0);
        for part in [&page[..22], &[0; 4], &page[26..]] {
            crc.process_buf_bytes(part);
        }
        if u64::from(crc.crc()) != little_endian(&page[22..26]) {
            return Err(wrong_checksum(offset, "Ogg page"));
        }
        page.clone_into(&mut self.page);
        (self.offset, self.segment, self.position) = (offset, 0, body);
        Ok(())
    }
}

fn total<'a>(sizes: impl IntoIterator<Item = &'a u8>) -> usize {
    sizes.into_iter().map(|&size| usize::from(size)).sum()
}

//! Finds Ogg pages, and checks each.

use framefeed_core::{Result, simd};

use crate::faults::{malformed, wrong_checksum};
use crate::input::{ByteWindow, LONG_READ, little_endian};
use crate::tags::skip_tags;

const MAGIC: &[u8] = b"OggS\0";
const HEADER_BYTES: usize = 27;
pub(super) const CONTINUED: u8 = 1;
pub(super) const FIRST: u8 = 2;
pub(super) const LAST: u8 = 4;

/// The bytes of a whole page whose checksum holds.
#[derive(Clone, Copy)]
pub(super) struct Page<'a>(pub &'a [u8]);

impl<'a> Page<'a> {
    pub fn read(window: &'a mut ByteWindow, offset: u64) -> Result<Self> {
        let header = window.exactly(offset, HEADER_BYTES, "an Ogg page")?;
        if !header.starts_with(MAGIC) {
            return Err(malformed(offset, "expected an Ogg page"));
        }
        let body = HEADER_BYTES + usize::from(header[HEADER_BYTES - 1]);
        let size = body + total(&window.exactly(offset, body, "an Ogg page")?[HEADER_BYTES..]);
        let page = window.exactly(offset, size, "an Ogg page")?;
        if u64::from(checksum(page)) != little_endian(&page[22..26]) {
            return Err(wrong_checksum(offset, "Ogg page"));
        }
        Ok(Self(page))
    }

    pub fn has(self, flag: u8) -> bool {
        self.0[5] & flag != 0
    }

    /// The stream's position after the last packet that ends on it, if any does.
    pub fn granule(self) -> Option<i64> {
        Some(little_endian(&self.0[6..14]) as i64).filter(|&granule| granule != -1)
    }

    /// The number of its logical stream.
    pub fn serial(self) -> u32 {
        little_endian(&self.0[14..18]) as u32
    }

    pub fn number(self) -> u32 {
        little_endian(&self.0[18..22]) as u32
    }

    /// The sizes of its segments.
    pub fn sizes(self) -> &'a [u8] {
        &self.0[HEADER_BYTES..][..self.0[HEADER_BYTES - 1].into()]
    }

    /// Where in the page a segment starts.
    pub fn position(self, segment: usize) -> usize {
        HEADER_BYTES + self.sizes().len() + total(self.sizes().iter().take(segment))
    }
}

/// Ogg's checksum is zlib's with the order of all bits reversed, and that one has instructions of its own.
pub(super) fn checksum(page: &[u8]) -> u32 {
    let mut reversed = page.to_vec();
    reversed[22..26].fill(0);
    simd::vectorized(|| reversed.iter_mut().for_each(|byte| *byte = byte.reverse_bits()));
    let mut hasher = crc32fast::Hasher::new_with_initial(u32::MAX);
    hasher.update(&reversed);
    (!hasher.finalize()).reverse_bits()
}

fn total<'a>(sizes: impl IntoIterator<Item = &'a u8>) -> usize {
    sizes.into_iter().map(|&size| usize::from(size)).sum()
}

/// Whether a page that is marked as a stream's first seems to stand at `offset`.
pub(super) fn starts_stream(window: &mut ByteWindow, offset: u64) -> Result<bool> {
    let header = window.up_to(offset, MAGIC.len() + 1)?;
    Ok(matches!(header.strip_prefix(MAGIC), Some([flags]) if flags & FIRST != 0))
}

/// Where the next page must stand, if the last ends at `offset` and is not the file's last. Tags may come between them,
/// and anything else if a stream `has_ended`.
pub(super) fn next_page(window: &mut ByteWindow, offset: u64, has_ended: bool) -> Result<Option<u64>> {
    let (offset, size) = (skip_tags(window, offset)?, window.size());
    if offset >= size {
        return Ok(None);
    }
    if !has_ended || MAGIC.starts_with(window.up_to(offset, MAGIC.len())?) {
        return Ok(Some(offset));
    }
    for start in (offset..size).step_by(LONG_READ as usize) {
        if let Some(at) = memchr::memmem::find(window.up_to(start, LONG_READ as usize + MAGIC.len())?, MAGIC)
        {
            return Ok(Some(start + at as u64));
        }
    }
    Ok(None)
}

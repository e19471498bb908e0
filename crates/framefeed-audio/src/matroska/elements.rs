//! The nested elements of EBML, in a file and in memory.

use std::ops::Range;

use framefeed_core::Result;

use crate::faults::{cut, malformed};
use crate::input::{ByteWindow, big_endian};

const LONGEST_ID: usize = 4;
const LONGEST_NUMBER: usize = 8;

/// A number whose leading zeros tell its length, and that length.
pub(super) fn number(bytes: &[u8]) -> Option<(u64, usize)> {
    let len = bytes.first()?.checked_ilog2().map(|top| LONGEST_NUMBER - top as usize)?;
    Some((big_endian(bytes.get(..len)?) ^ 1 << (7 * len), len))
}

/// An element's id, the bytes of its header, and the size of its body unless that is unknown.
fn header(bytes: &[u8]) -> Option<(u32, usize, Option<u64>)> {
    let (_, id_len) = number(bytes).filter(|&(_, len)| len <= LONGEST_ID)?;
    let (size, size_len) = number(&bytes[id_len..])?;
    let is_known = size + 1 < 1 << (7 * size_len);
    Some((big_endian(&bytes[..id_len]) as u32, id_len + size_len, is_known.then_some(size)))
}

pub(super) struct Element {
    pub id: u32,
    pub offset: u64,
    pub body: u64,
    /// A writer that cannot seek leaves this unknown.
    pub end: Option<u64>,
}

impl Element {
    /// The element at `offset`, which must end within the file and by `parent_end`.
    pub fn at(window: &mut ByteWindow, offset: u64, parent_end: u64) -> Result<Self> {
        let bytes = window.up_to(offset, LONGEST_ID + LONGEST_NUMBER)?;
        let Some((id, len, size)) = header(bytes) else {
            return Err(match bytes.len() < LONGEST_ID + LONGEST_NUMBER {
                true => cut(offset, "inside a Matroska element"),
                false => malformed(offset, "expected a Matroska element"),
            });
        };
        let body = offset + len as u64;
        let end = body + size.unwrap_or(0);
        if end > parent_end {
            return Err(malformed(offset, "the Matroska element is larger than the one that holds it"));
        }
        if end > window.size() {
            return Err(cut(
                window.size(),
                format_args!("inside a Matroska element that goes on to byte {end}"),
            ));
        }
        Ok(Self { id, offset, body, end: size.map(|_| end) })
    }

    pub fn contents(&self) -> Result<Range<u64>> {
        let end = self.end.ok_or_else(|| malformed(self.offset, "the Matroska element has no size"))?;
        Ok(self.body..end)
    }

    pub fn read<'a>(&self, window: &'a mut ByteWindow) -> Result<&'a [u8]> {
        window.up_to(self.body, (self.contents()?.end - self.body) as usize)
    }
}

/// The id and the body of each element in `bytes`.
pub(super) fn children(mut bytes: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    std::iter::from_fn(move || {
        let (id, len, size) = header(bytes)?;
        Some((id, &bytes.split_off(..len.checked_add(usize::try_from(size?).ok()?)?)?[len..]))
    })
}

pub(super) fn child(bytes: &[u8], id: u32) -> Option<&[u8]> {
    children(bytes).find(|&(own, _)| own == id).map(|(_, body)| body)
}

//! The nested boxes of an MPEG-4 file, and the fields in them.

use framefeed_core::{Error, Result};

use crate::faults::{cut, malformed};
use crate::input::{ByteWindow, big_endian};

const LONGEST_HEADER: usize = 16;

/// The contents of a box.
#[derive(Clone, Copy)]
pub(super) struct BoxContents<'a> {
    pub name: [u8; 4],
    pub bytes: &'a [u8],
}

/// A box's name, the size of its header, and its whole size. The last box may claim all that is `left`.
fn header(bytes: &[u8], left: u64) -> Option<([u8; 4], usize, u64)> {
    let (len, size) = match big_endian(bytes.get(..4)?) {
        0 => (8, left),
        1 => (LONGEST_HEADER, big_endian(bytes.get(8..LONGEST_HEADER)?)),
        size => (8, size),
    };
    (size >= len as u64).then_some((*bytes[4..].first_chunk()?, len, size))
}

/// A box that no other holds.
pub(super) struct TopBox {
    pub name: [u8; 4],
    pub offset: u64,
    body: u64,
    pub end: u64,
}

impl TopBox {
    pub fn at(window: &mut ByteWindow, offset: u64) -> Result<Self> {
        let (left, bytes) = (window.size() - offset, window.up_to(offset, LONGEST_HEADER)?);
        let Some((name, len, size)) = header(bytes, left) else {
            return Err(match bytes.len() < LONGEST_HEADER {
                true => cut(offset, "inside the header of a box"),
                false => malformed(offset, "expected an MPEG-4 box"),
            });
        };
        if size > left {
            return Err(cut(offset, format_args!("inside its {} box", name.escape_ascii())));
        }
        Ok(Self { name, offset, body: offset + len as u64, end: offset + size })
    }

    /// Finds the `moov` box, which describes the tracks and may come before or after their data.
    pub fn movie(window: &mut ByteWindow, mut offset: u64) -> Result<Self> {
        loop {
            if window.size() - offset < LONGEST_HEADER as u64 {
                return Err(cut(offset, "before its moov box"));
            }
            match Self::at(window, offset)? {
                movie if &movie.name == b"moov" => return Ok(movie),
                other => offset = other.end,
            }
        }
    }

    pub fn read<'a>(&self, window: &'a mut ByteWindow) -> Result<BoxContents<'a>> {
        Ok(BoxContents { name: self.name, bytes: window.up_to(self.body, (self.end - self.body) as usize)? })
    }
}

impl<'a> BoxContents<'a> {
    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.bytes;
        std::iter::from_fn(move || {
            let (name, len, size) = header(rest, rest.len() as u64)?;
            Some(Self { name, bytes: &rest.split_off(..usize::try_from(size).ok()?)?[len..] })
        })
    }

    pub fn all(self, name: &[u8; 4]) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| &child.name == name)
    }

    /// The first box down a `path` of names.
    pub fn find(self, path: &[&[u8; 4]]) -> Option<Self> {
        path.iter().try_fold(self, |parent, &name| parent.children().find(|child| &child.name == name))
    }

    pub fn child(self, name: &[u8; 4]) -> Result<Self> {
        let [parent, child] = [&self.name, name].map(|name| name.escape_ascii());
        self.find(&[name]).ok_or_else(|| Error::malformed(format!("the {parent} box has no {child} box")))
    }

    /// What follows the first `len` bytes.
    pub fn after(self, len: usize) -> Result<Self> {
        Ok(Self { bytes: self.bytes.get(len..).ok_or_else(|| self.damaged())?, ..self })
    }

    pub fn number(self, offset: usize, len: usize) -> Result<u64> {
        self.bytes.get(offset..offset + len).map(big_endian).ok_or_else(|| self.damaged())
    }

    /// The bytes of a time or a duration, which version 1 of a box widens.
    pub fn time_bytes(self) -> usize {
        if self.bytes.first() == Some(&1) { 8 } else { 4 }
    }

    /// The rows of `width` bytes that follow their count, which stands at `offset`.
    pub fn rows(self, offset: usize, width: usize) -> Result<std::slice::ChunksExact<'a, u8>> {
        let len = (self.number(offset, 4)? as usize).saturating_mul(width);
        Ok(self.bytes[offset + 4..].get(..len).ok_or_else(|| self.damaged())?.chunks_exact(width))
    }

    pub fn damaged(self) -> Error {
        Error::malformed(format!("the {} box is damaged", self.name.escape_ascii()))
    }
}

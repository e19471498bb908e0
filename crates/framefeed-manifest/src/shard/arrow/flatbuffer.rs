//! The tables of FlatBuffers, in which Arrow writes its messages. A field is known by its *slot*, which is its
//! place in the table's definition.

use framefeed_core::{Error, Result};

pub(super) fn damaged(what: &str) -> Error {
    Error::malformed(format!("the Arrow file is damaged: {what}"))
}

fn astray() -> Error {
    damaged("a message points outside itself")
}

#[derive(Clone, Copy)]
pub(super) struct FlatTable<'a> {
    bytes: &'a [u8],
    start: usize,
}

impl<'a> FlatTable<'a> {
    pub(super) fn root(bytes: &'a [u8]) -> Result<Self> {
        Self { bytes, start: 0 }.table_at(0)
    }

    fn read<const N: usize>(self, at: usize) -> Result<[u8; N]> {
        self.bytes.get(at..).and_then(<[u8]>::first_chunk).copied().ok_or_else(astray)
    }

    /// Where the offset at `at` leads.
    fn follow(self, at: usize) -> Result<usize> {
        at.checked_add(u32::from_le_bytes(self.read(at)?) as usize).ok_or_else(astray)
    }

    fn table_at(self, at: usize) -> Result<Self> {
        Ok(Self { start: self.follow(at)?, ..self })
    }

    /// Where a field stands, unless it is left out.
    fn place_of(self, slot: usize) -> Result<Option<usize>> {
        let back = i32::from_le_bytes(self.read(self.start)?) as isize;
        let slots = self.start.checked_sub_signed(back).ok_or_else(astray)?;
        let number = |at: usize| self.read(slots + at).map(|own| usize::from(u16::from_le_bytes(own)));
        let entry = 4 + 2 * slot;
        let offset = if entry < number(0)? { number(entry)? } else { 0 };
        Ok((offset > 0).then_some(self.start + offset))
    }

    /// A number of `N` bytes without a sign, or a truth value. One that is left out is 0.
    pub(super) fn number<const N: usize>(self, slot: usize) -> Result<u64> {
        self.place_of(slot)?.map_or(Ok(0), |at| self.read::<N>(at).map(|bytes| little_endian(&bytes)))
    }

    pub(super) fn table(self, slot: usize) -> Result<Option<Self>> {
        self.place_of(slot)?.map(|at| self.table_at(at)).transpose()
    }

    /// The start and the bytes of a vector whose items have this size. One that is left out is empty.
    fn vector(self, slot: usize, size: usize) -> Result<(usize, &'a [u8])> {
        let Some(at) = self.place_of(slot)?.map(|at| self.follow(at)).transpose()? else {
            return Ok((0, &[]));
        };
        let len = (u32::from_le_bytes(self.read(at)?) as usize).saturating_mul(size);
        Ok((at + 4, self.bytes[at + 4..].get(..len).ok_or_else(astray)?))
    }

    pub(super) fn string(self, slot: usize) -> Result<&'a [u8]> {
        self.vector(slot, 1).map(|(_, bytes)| bytes)
    }

    pub(super) fn tables(self, slot: usize) -> Result<impl Iterator<Item = Result<Self>>> {
        let (start, offsets) = self.vector(slot, 4)?;
        Ok((start..start + offsets.len()).step_by(4).map(move |at| self.table_at(at)))
    }

    /// A vector of structs that each hold `N` numbers of 8 bytes.
    pub(super) fn structs<const N: usize>(self, slot: usize) -> Result<impl Iterator<Item = [u64; N]>> {
        let items = self.vector(slot, 8 * N)?.1.chunks_exact(8 * N);
        Ok(items.map(|item| std::array::from_fn(|number| little_endian(&item[8 * number..][..8]))))
    }
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

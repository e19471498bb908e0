//! Reads bits as Vorbis packs them, from the least significant on.

use crate::bits::eight_bytes;

/// Past the end it reads zeros.
#[derive(Clone, Copy)]
pub(super) struct LowBits<'a> {
    bytes: &'a [u8],
    /// The bits that have been read.
    pub position: usize,
}

impl<'a> LowBits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    #[inline(always)]
    pub fn is_overrun(&self) -> bool {
        self.position > 8 * self.bytes.len()
    }

    /// The next bits, from the bottom of the word up. At least 57 of them are there.
    #[inline(always)]
    pub fn peek(&self) -> u64 {
        u64::from_le_bytes(eight_bytes(self.bytes, self.position / 8)) >> (self.position % 8)
    }

    /// A number of up to 32 bits.
    #[inline(always)]
    pub fn number(&mut self, len: u32) -> usize {
        let value = self.peek() & ((1 << len) - 1);
        self.position += len as usize;
        value as usize
    }

    pub fn flag(&mut self) -> bool {
        self.number(1) == 1
    }

    /// A number that is stored less one.
    pub fn count(&mut self, len: u32) -> usize {
        self.number(len) + 1
    }

    /// So many items, as a number of `len` bits tells.
    pub fn list<T, E>(
        &mut self,
        len: u32,
        mut item: impl FnMut(&mut Self) -> Result<T, E>,
    ) -> Result<Vec<T>, E> {
        (0..self.count(len)).map(|_| item(self)).collect()
    }
}

/// The bits that it takes to write a number.
pub(super) fn bits_of(number: usize) -> u32 {
    usize::BITS - number.leading_zeros()
}

//! Where a recording's bytes come from, and a window that reads them in few calls.

use std::ops::Range;

use framefeed_core::{Bytes, Result};

use crate::faults::cut;

/// The most that is read ahead at once, so that a long recording is never in memory whole.
pub(crate) const LONG_READ: u64 = 1 << 20;

/// Where a recording's bytes come from: a file, memory, or an object store.
pub trait AudioInput: Sync {
    /// The number of bytes.
    fn size(&self) -> u64;

    /// Exactly the bytes of `range`, which lies within the size.
    fn read(&self, range: Range<u64>) -> Result<Bytes>;
}

impl AudioInput for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(cut(self.size(), format_args!("before byte {}", range.end)));
        }
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

/// The part of an input that was read last.
pub(crate) struct ByteWindow<'a> {
    input: &'a dyn AudioInput,
    size: u64,
    start: u64,
    bytes: Bytes,
    ahead: u64,
    /// Reading ahead stops here, unless the bytes that are asked for lie beyond.
    expected_end: u64,
}

impl<'a> ByteWindow<'a> {
    pub fn new(input: &'a dyn AudioInput) -> Self {
        Self { input, size: input.size(), start: 0, bytes: Bytes::new(), ahead: 0, expected_end: 0 }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// From here on, the input is taken to end at `end`.
    pub fn end_at(&mut self, end: u64) {
        self.size = self.size.min(end);
    }

    /// Makes each later read of the input at least this long, up to [`LONG_READ`].
    pub fn read_ahead(&mut self, bytes: u64) {
        self.ahead = bytes.min(LONG_READ);
    }

    /// Reads `bytes` in as few calls as can be, and reads no further unless it is asked to.
    pub fn expect(&mut self, bytes: Range<u64>) {
        self.read_ahead(bytes.end.saturating_sub(bytes.start));
        self.expected_end = bytes.end.min(self.size);
    }

    /// The `len` bytes at `offset`, or fewer where the file ends.
    #[inline]
    pub fn up_to(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let len = self.size.saturating_sub(offset).min(len as u64);
        if len == 0 {
            return Ok(&[]);
        }
        if offset < self.start || offset + len > self.start + self.bytes.len() as u64 {
            let limit = if offset + len <= self.expected_end { self.expected_end } else { self.size };
            self.load(offset..limit.min(offset + len.max(self.ahead)))?;
        }
        Ok(&self.bytes[(offset - self.start) as usize..][..len as usize])
    }

    /// As [`up_to`](Self::up_to), but none from `end` on.
    #[inline]
    pub fn between(&mut self, offset: u64, end: u64, len: usize) -> Result<&[u8]> {
        self.up_to(offset, end.saturating_sub(offset).min(len as u64) as usize)
    }

    /// The `len` bytes at `offset`; `what` names them if the file ends first.
    pub fn exactly(&mut self, offset: u64, len: usize, what: &str) -> Result<&[u8]> {
        if self.size.saturating_sub(offset) < len as u64 {
            return Err(cut(offset.min(self.size), format_args!("inside {what}")));
        }
        self.up_to(offset, len)
    }

    fn load(&mut self, range: Range<u64>) -> Result<()> {
        let bytes = self.input.read(range.clone())?;
        if (bytes.len() as u64) < range.end - range.start {
            return Err(cut(range.start + bytes.len() as u64, format_args!("before byte {}", range.end)));
        }
        (self.start, self.bytes) = (range.start, bytes);
        Ok(())
    }
}

/// The number that up to eight bytes hold, most significant first.
pub(crate) fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// The number that up to eight bytes hold, least significant first.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

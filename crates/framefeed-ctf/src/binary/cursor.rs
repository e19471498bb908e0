use framefeed_core::{Error, ErrorKind, Place, Result};

/// Reads little-endian numbers from a region of a file, and never past it.
pub(super) struct CbfCursor<'a> {
    rest: &'a [u8],
    offset: u64,
    /// What the region is, for messages.
    region: &'static str,
}

impl<'a> CbfCursor<'a> {
    /// `bytes` start at `offset` in their file.
    pub(super) fn new(bytes: &'a [u8], offset: u64, region: &'static str) -> Self {
        Self { rest: bytes, offset, region }
    }

    pub(super) fn offset(&self) -> u64 {
        self.offset
    }

    pub(super) fn remaining(&self) -> u64 {
        self.rest.len() as u64
    }

    pub(super) fn take(&mut self, len: u64, what: &str) -> Result<&'a [u8]> {
        if len > self.remaining() {
            let message =
                format!("expected {len} bytes of {what}, but {} has {} left", self.region, self.remaining());
            return Err(Error::new(ErrorKind::Truncated, message).at_place(Place::Offset(self.offset)));
        }
        let taken;
        (taken, self.rest) = self.rest.split_at(len as usize);
        self.offset += len;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self, what: &str) -> Result<[u8; N]> {
        self.take(N as u64, what).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    pub(super) fn u32(&mut self, what: &str) -> Result<u32> {
        self.array(what).map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self, what: &str) -> Result<u64> {
        self.array(what).map(u64::from_le_bytes)
    }

    /// A byte that is 0 or 1.
    pub(super) fn flag(&mut self, what: &str) -> Result<bool> {
        match self.array(what)? {
            [byte @ 2..=u8::MAX] => Err(Error::malformed(format!("{what} is {byte}, expected 0 or 1"))
                .at_place(Place::Offset(self.offset - 1))),
            [byte] => Ok(byte == 1),
        }
    }
}

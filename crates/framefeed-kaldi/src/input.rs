//! A file that is being indexed.

use framefeed_core::{Bytes, Result};
use framefeed_io::files::{FileReader, StampedFile};

use crate::header::{BINARY, Header, MAX_HEADER};
use crate::{text, unpack};

/// Enough for a usual key and a binary header.
const WINDOW: u64 = 256;

/// Headers of binary matrices are fetched by small reads: a fault in a mapping would make the
/// system read the values around them too. The file is mapped only if something else turns up.
pub(crate) struct ArchiveBytes {
    file: Option<FileReader>,
    whole: Option<Bytes>,
    window: Vec<u8>,
    window_start: u64,
    /// The size of the contents.
    pub(crate) size: u64,
    pub(crate) packed: bool,
}

impl ArchiveBytes {
    pub(crate) fn open_stamped(stamped: &StampedFile) -> Result<Self> {
        let file = Some(stamped.reader()?);
        let mut input = Self { file, whole: None, size: stamped.size(), ..Self::from(Bytes::new()) };
        if unpack::is_packed(input.peek(0)?) {
            input = Self { packed: true, ..Self::from(unpack::unpack(stamped)?) };
        }
        Ok(input)
    }

    pub(crate) fn whole(&mut self) -> Result<&Bytes> {
        if let Some(reader) = &self.file {
            (self.whole, self.file) = (Some(reader.file().read()?), None);
        }
        Ok(self.whole.get_or_insert_default())
    }

    /// All the bytes from `offset` on.
    pub(crate) fn rest(&mut self, offset: u64) -> Result<&[u8]> {
        Ok(self.whole()?.get(offset as usize..).unwrap_or_default())
    }

    /// The bytes at `offset`: at least a header's worth, or all that are left.
    pub(crate) fn peek(&mut self, offset: u64) -> Result<&[u8]> {
        self.peek_at_least(offset, MAX_HEADER)
    }

    /// At least `len` bytes at `offset`, or all that are left.
    pub(crate) fn peek_at_least(&mut self, offset: u64, len: usize) -> Result<&[u8]> {
        let Some(file) = &self.file else { return self.rest(offset) };
        let held = self.window_start..self.window_start + self.window.len() as u64;
        if offset < held.start || offset.saturating_add(len as u64) > held.end {
            self.window.resize(self.size.saturating_sub(offset).min(WINDOW.max(len as u64)) as usize, 0);
            self.window_start = offset;
            file.read_exact_at(&mut self.window, offset).inspect_err(|_| self.window.clear())?;
        }
        Ok(&self.window[(offset - self.window_start) as usize..])
    }

    /// The header of the object at `offset`.
    pub(crate) fn header(&mut self, offset: u64) -> Result<Header> {
        let available = self.size.saturating_sub(offset);
        let start = self.peek(offset)?;
        if start.strip_prefix(BINARY).is_some_and(|rest| rest.first() != Some(&4)) {
            return Header::parse(start, available);
        }
        let header = Header::parse(self.rest(offset)?, available)?;
        text::check_last_line(&header, self.whole()?, offset).map(|()| header)
    }
}

impl From<Bytes> for ArchiveBytes {
    fn from(bytes: Bytes) -> Self {
        let (size, window) = (bytes.len() as u64, Vec::new());
        Self { file: None, whole: Some(bytes), window, window_start: 0, size, packed: false }
    }
}

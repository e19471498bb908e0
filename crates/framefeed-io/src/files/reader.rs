//! Reads parts of one file, whether it is local or in a store.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

use bytes::Bytes;

use super::stamped::StampedFile;
use framefeed_core::Result;
use framefeed_core::sync::lock;

/// A request costs as much as many bytes, so a run of sequential requests grows from the first size to the second.
const REQUESTS: Range<u64> = 64 << 10..8 << 20;

enum ReadFrom {
    Local(File),
    /// An object. The reader keeps the offset and the bytes of its last request.
    Remote(Mutex<(u64, Bytes)>),
}

/// An open [`StampedFile`]. Its I/O errors wrap an [`Error`](framefeed_core::Error), which `Error::from` gives back.
pub struct FileReader {
    file: StampedFile,
    source: ReadFrom,
    /// Where [`Read`] goes on.
    position: u64,
}

impl StampedFile {
    /// Opens the file, which must be a regular one or an object.
    pub fn reader(&self) -> Result<FileReader> {
        let source = match self.object()? {
            Some(_) => ReadFrom::Remote(Mutex::default()),
            None => ReadFrom::Local(self.open()?),
        };
        Ok(FileReader { file: self.clone(), source, position: 0 })
    }
}

impl FileReader {
    /// The file.
    pub fn file(&self) -> &StampedFile {
        &self.file
    }

    /// Exactly the bytes `range`.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        self.file.check_range(&range)?;
        let len = range.end - range.start;
        match &self.source {
            ReadFrom::Local(file) => self.file.read_open(file, range),
            ReadFrom::Remote(last) => {
                let (start, bytes) = &mut *lock(last);
                let held = bytes.len() as u64;
                if range.start < *start || range.end > *start + held {
                    let goes_on = (*start..*start + held + held.max(REQUESTS.end / 8)).contains(&range.start);
                    let ahead = if goes_on { 2 * held } else { 0 }.clamp(REQUESTS.start, REQUESTS.end);
                    *bytes = self
                        .file
                        .read_range(range.start..self.file.size().min(range.start + len.max(ahead)))?;
                    *start = range.start;
                }
                Ok(bytes.slice((range.start - *start) as usize..(range.end - *start) as usize))
            }
        }
    }

    /// Fills `out` with the bytes at `offset`.
    pub fn read_exact_at(&self, out: &mut [u8], offset: u64) -> Result<()> {
        #[cfg(unix)]
        if let ReadFrom::Local(file) = &self.source {
            return Ok(std::os::unix::fs::FileExt::read_exact_at(file, out, offset)?);
        }
        if !out.is_empty() {
            out.copy_from_slice(&self.read_range(offset..offset + out.len() as u64)?);
        }
        Ok(())
    }
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.file.size().saturating_sub(self.position).min(out.len() as u64);
        self.read_exact_at(&mut out[..len as usize], self.position).map_err(io::Error::other)?;
        self.position += len;
        Ok(len as usize)
    }
}

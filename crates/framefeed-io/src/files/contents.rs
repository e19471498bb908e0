//! Reads a [`StampedFile`], whole or by ranges.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;

use bytes::Bytes;
use framefeed_core::{Error, ErrorKind, Result};

use super::remote::{Object, Wanted};
use super::spill::{gunzip, spill};
use super::stamp::{Stamp, StampKind, not_regular};
use super::stamped::StampedFile;
use super::text::decode_text;
use super::{mapping, open};
use crate::hints::{Hints, Lease};

/// A large object comes in blocks of this size, a few at a time.
const BLOCK: u64 = 8 << 20;
const BLOCKS_AHEAD: usize = 4;

impl StampedFile {
    fn wanted(&self, object: Object, range: Range<u64>) -> Wanted {
        Wanted { url: self.path.to_string_lossy().into(), part: Some((object, range)) }
    }

    /// Opens the file, which must be a regular, local one. A [`reader`](Self::reader) can be of an object too.
    pub fn open(&self) -> Result<File> {
        // Merely opening a device or a pipe can have effects.
        if self.kind() == Some(StampKind::Stream) || self.object()?.is_some() {
            return Err(not_regular().in_file(&self.path));
        }
        self.with_file(|file, metadata| if metadata.is_file() { Ok(file) } else { Err(not_regular()) })
    }

    /// The file's bytes, as [`Io::read`](crate::Io::read) gives them.
    pub fn read(&self) -> Result<Bytes> {
        match self.object()? {
            Some(object) => self.read_long_range(0..object.size),
            None => self.with_file(|file, metadata| open::contents(file, metadata, Some(self))),
        }
    }

    pub(super) fn check_range(&self, range: &Range<u64>) -> Result<()> {
        if range.start > range.end || range.end > self.size() {
            let message = format!("expected bytes {range:?}, but the file has only {}", self.size());
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(())
    }

    /// Exactly the bytes `range`, on the heap.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        let read = || match self.object()? {
            Some(_) if range.is_empty() => self.check_range(&range).map(|()| Bytes::new()),
            Some(object) => self
                .check_range(&range)
                .and_then(|()| Ok(self.store.get()?.get(&self.wanted(object, range))?.1)),
            None => self
                .open()
                .and_then(|file| self.check_range(&range).and_then(|()| self.read_open(&file, range))),
        };
        read().map_err(|error| error.in_file(&self.path))
    }

    /// As [`read_range`](Self::read_range), but many bytes are mapped. Those of an object are [spilled](spill).
    pub fn read_long_range(&self, range: Range<u64>) -> Result<Bytes> {
        self.check_range(&range).map_err(|error| error.in_file(&self.path))?;
        if range.end - range.start < mapping::WORTH_MAPPING {
            return self.read_range(range);
        }
        if self.object()?.is_none() {
            return mapping::map(&self.open()?, range.clone(), Some(self))?
                .map_or_else(|| self.read_range(range), Ok);
        }
        let blocks: Vec<_> =
            range.clone().step_by(BLOCK as usize).map(|start| start..range.end.min(start + BLOCK)).collect();
        spill(|out| {
            let mut leases = VecDeque::new();
            for (number, block) in blocks.iter().enumerate() {
                let later = blocks.iter().skip(number + leases.len()).take(BLOCKS_AHEAD - leases.len());
                leases.extend(later.map(|block| self.fetch(block.clone())));
                out.write_all(&self.read_range(block.clone())?)?;
                leases.pop_front();
            }
            Ok(())
        })
    }

    /// Starts to fetch some bytes of an object. While the result lives, a read of exactly those needs no request.
    pub fn fetch(&self, range: Range<u64>) -> Lease {
        let mut hints = Hints::for_stores();
        self.hint(range, &mut hints);
        hints.start()
    }

    /// Asks for some bytes, if it is an object.
    pub fn hint(&self, range: Range<u64>, hints: &mut Hints) {
        if let Some(Stamp { size, node, kind: StampKind::Object, .. }) = self.stamp
            && range.start < range.end
            && range.end <= size
        {
            hints.ask(&self.store, self.wanted(Object { size, version: node }, range));
        }
    }

    /// The file's text, as [`Io::read_text`](crate::Io::read_text) gives it.
    pub fn read_text(&self) -> Result<Bytes> {
        self.read().map(decode_text)
    }

    /// As [`read_text`](Self::read_text), for a file that may be gzipped, and whose text is kept for long.
    pub fn read_long_text(&self) -> Result<Bytes> {
        let mut bytes = self.read()?;
        if bytes.starts_with(b"\x1F\x8B") {
            bytes = gunzip(&bytes).map_err(|error| error.in_file(self.path()))?;
        }
        let text = decode_text(bytes.clone());
        if bytes.as_ptr_range().end == text.as_ptr_range().end {
            return Ok(text);
        }
        spill(|out| Ok(out.write_all(&text)?)).map_err(|error| error.in_file(self.path()))
    }

    fn with_file<T>(&self, work: impl FnOnce(File, &Metadata) -> Result<T>) -> Result<T> {
        let done = open::open(&self.path).and_then(|(file, metadata)| {
            self.compare(Stamp::of(&metadata)).and_then(|()| work(file, &metadata))
        });
        done.map_err(|error| error.in_file(&self.path))
    }

    /// Exactly the bytes `range` of the local file, which is open as `file`.
    pub(super) fn read_open(&self, file: &File, range: Range<u64>) -> Result<Bytes> {
        let len = range.end - range.start;
        let mut bytes = Vec::with_capacity(len as usize);
        read_into(file, range, &mut bytes)?;
        self.check_open(file)?;
        if (bytes.len() as u64) < len {
            return Err(Error::new(ErrorKind::Io, "the file has become shorter while it was read"));
        }
        Ok(bytes.into())
    }
}

/// Reads as much of `range` as the file has into an empty vector with room for it. That is mostly one call, where
/// `read_to_end` would start with 8 KiB and double.
#[cfg(unix)]
fn read_into(file: &File, range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
    use rustix::buffer::spare_capacity;
    use rustix::io::{pread, retry_on_intr};

    let len = (range.end - range.start) as usize;
    while bytes.len() < len {
        let offset = range.start + bytes.len() as u64;
        if retry_on_intr(|| pread(file, spare_capacity(bytes), offset))? == 0 {
            break;
        }
    }
    bytes.truncate(len);
    Ok(())
}

#[cfg(not(unix))]
fn read_into(mut file: &File, range: Range<u64>, bytes: &mut Vec<u8>) -> io::Result<()> {
    use std::io::{Read, Seek, SeekFrom};

    file.seek(SeekFrom::Start(range.start))?;
    file.take(range.end - range.start).read_to_end(bytes).map(drop)
}

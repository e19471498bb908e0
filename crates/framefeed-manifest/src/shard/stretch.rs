//! Lets the libraries for tar and Parquet read an input.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use framefeed_audio::AudioInput;
use framefeed_core::{Bytes, Result};

/// Some bytes of an input. Reading it moves its start, and seeking counts from the start of all.
pub(super) struct Stretch<I> {
    pub(super) input: I,
    pub(super) bytes: Range<u64>,
}

impl<I: std::ops::Deref<Target: AudioInput> + Sync> AudioInput for Stretch<I> {
    fn size(&self) -> u64 {
        self.bytes.end.saturating_sub(self.bytes.start)
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.input.read(self.bytes.start + range.start..self.bytes.start + range.end)
    }
}

impl<I: std::ops::Deref<Target: AudioInput> + Sync> Read for Stretch<I> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.size().min(out.len() as u64);
        if len > 0 {
            out[..len as usize].copy_from_slice(&AudioInput::read(self, 0..len).map_err(io::Error::other)?);
            self.bytes.start += len;
        }
        Ok(len as usize)
    }
}

impl<I> Seek for Stretch<I> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let start = match to {
            SeekFrom::Start(start) => Some(start),
            SeekFrom::Current(by) => self.bytes.start.checked_add_signed(by),
            SeekFrom::End(by) => self.bytes.end.checked_add_signed(by),
        };
        self.bytes.start = start.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.bytes.start)
    }
}

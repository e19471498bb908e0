use std::ops::Range;

use framefeed_core::{ByteOrder, Error, ErrorKind, Result};
use framefeed_io::files;
use serde::{Deserialize, Serialize};

use crate::ParameterKind;

pub(crate) const HEADER_SIZE: u64 = 12;
/// The scales and offsets of a compressed file take the room of this many frames.
pub(crate) const TABLE_FRAMES: u32 = 4;
/// CNTK puts an identifier of this size after the header of its own `ANON` files.
const GUID_SIZE: u64 = 16;

/// The header of an HTK feature file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The frames that the header announces, not counting a compressed file's tables.
    pub frames: u32,
    /// The time from one frame to the next, in units of 100 ns.
    pub period: u32,
    /// The values in a frame.
    pub dim: usize,
    /// What the values are, and how they are stored.
    pub kind: ParameterKind,
    /// The file's byte order.
    pub byte_order: ByteOrder,
    has_guid: bool,
}

impl Header {
    /// Parses the first bytes of a file of `file_size` bytes.
    ///
    /// The format does not mark its byte order. The order is taken in which the header is valid
    /// and agrees best with the size; if both do equally, the one with the shorter period.
    pub fn parse(start: &[u8], file_size: u64) -> Result<Self> {
        let Some(bytes) = start.first_chunk() else {
            let message =
                format!("the file has {file_size} bytes, too few for an HTK header of {HEADER_SIZE}");
            return Err(Error::new(ErrorKind::Truncated, message));
        };
        let readings = [ByteOrder::Big, ByteOrder::Little].map(|order| Self::read(bytes, order, file_size));
        let misfit = |header: &Self| header.file_size().abs_diff(file_size);
        let best = readings
            .iter()
            .flatten()
            .min_by_key(|header| (misfit(header) >= header.frame_size(), header.period));

        let fits = best.is_some_and(|header| misfit(header) < header.frame_size());
        let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
        let found = match (files::recognize(start).or(is_text.then_some("text")), best) {
            (Some(other), _) if !fits => other.to_owned(),
            (_, Some(header)) if header.kind.holds_features() => return Ok(*header),
            (_, Some(header)) => {
                format!("an HTK file of kind {}, which holds audio or codebook indices", header.kind)
            }
            (_, None) => {
                let [Err(fault), _] = &readings else { unreachable!("neither reading is valid") };
                return Err(Error::malformed(format!("not an HTK header in either byte order: {fault}")));
            }
        };
        Err(Error::new(ErrorKind::WrongKind, format!("expected HTK features, but this is {found}")))
    }

    fn read(bytes: &[u8; 12], byte_order: ByteOrder, file_size: u64) -> Result<Self, String> {
        let long =
            |at: usize| i32::from_ne_bytes(byte_order.to_native(std::array::from_fn(|i| bytes[at + i])));
        let short = |at: usize| u16::from_ne_bytes(byte_order.to_native([bytes[at], bytes[at + 1]]));
        let (count, period, frame_size, kind) =
            (long(0), long(4), usize::from(short(8)), ParameterKind(short(10)));
        let tables = if kind.is_compressed() { TABLE_FRAMES } else { 0 };
        if kind.base_name().is_none() {
            return Err(format!("the parameter kind is {:#x}, expected a base kind up to 12", kind.0));
        }
        if frame_size == 0 || !frame_size.is_multiple_of(kind.value_size()) {
            return Err(format!(
                "a frame has {frame_size} bytes, expected a multiple of {}",
                kind.value_size()
            ));
        }
        if count < tables as i32 || period < 0 {
            return Err(format!(
                "the frame count is {count} and the period {period}, expected at least {tables} and 0"
            ));
        }
        let (frames, dim) = (count as u32 - tables, frame_size / kind.value_size());
        let mut header = Self { frames, period: period as u32, dim, kind, byte_order, has_guid: false };
        // Only a file that has exactly the size without the identifier can be told to lack it.
        header.has_guid =
            kind == ParameterKind::ANON && !(0..4).contains(&file_size.wrapping_sub(header.file_size()));
        Ok(header)
    }

    pub(crate) fn new(
        frames: u32,
        period: u32,
        dim: usize,
        kind: ParameterKind,
        byte_order: ByteOrder,
    ) -> Self {
        Self { frames, period, dim, kind, byte_order, has_guid: false }
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let order = self.byte_order;
        let count = self.frames + if self.kind.is_compressed() { TABLE_FRAMES } else { 0 };
        let longs = [count, self.period].map(|long| order.to_native(long.to_ne_bytes()));
        let shorts =
            [self.frame_size() as u16, self.kind.0].map(|short| order.to_native(short.to_ne_bytes()));
        [longs.as_flattened(), shorts.as_flattened()].concat()
    }

    pub(crate) fn frame_size(&self) -> u64 {
        (self.dim * self.kind.value_size()) as u64
    }

    /// Where the scales and offsets lie: an empty range unless the file is compressed.
    pub(crate) fn table_bytes(&self) -> Range<u64> {
        let start = HEADER_SIZE + if self.has_guid { GUID_SIZE } else { 0 };
        start..start + if self.kind.is_compressed() { u64::from(TABLE_FRAMES) * self.frame_size() } else { 0 }
    }

    pub(crate) fn frame_bytes(&self, frames: Range<u32>) -> Range<u64> {
        let at = |frame: u32| self.table_bytes().end + u64::from(frame) * self.frame_size();
        at(frames.start)..at(frames.end)
    }

    /// The size of the file that the header describes.
    pub fn file_size(&self) -> u64 {
        self.frame_bytes(0..self.frames).end + if self.kind.is_checksummed() { 2 } else { 0 }
    }

    /// Checks that a file of `size` bytes holds exactly the frames that the header announces.
    pub(crate) fn check_whole(&self, size: u64) -> Result<()> {
        let (frames, expected) = (self.frames, self.file_size());
        let sizes =
            format_args!("it has {size} bytes, and its header announces {frames} frames in {expected}");
        if size < expected {
            return Err(Error::new(ErrorKind::Truncated, format!("the file is cut: {sizes}")));
        }
        // A stray byte or line end is harmless; a whole frame would be dropped in silence.
        if size - expected >= self.frame_size().max(3) {
            return Err(Error::malformed(format!("the file is longer than its header says: {sizes}")));
        }
        Ok(())
    }

    /// Checks that a file of `size` bytes holds `frames`.
    pub(crate) fn check_range(&self, frames: Range<u32>, size: u64) -> Result<()> {
        let range = format_args!("[{},{}]", frames.start, frames.end.saturating_sub(1));
        if frames.start > frames.end || frames.end > self.frames {
            let message =
                format!("the range {range} is outside the file's {} frames, which count from 0", self.frames);
            return Err(Error::new(ErrorKind::Range, message));
        }
        let end = self.frame_bytes(frames.clone()).end;
        if end > size {
            let message =
                format!("the file is cut: it has {size} bytes, and the range {range} ends at offset {end}");
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(())
    }
}

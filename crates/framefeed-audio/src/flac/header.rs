//! The metadata at the start of a FLAC file, and how far its length can be trusted.

use framefeed_core::{Place, Result};

use super::stream::{FlacStream, STREAM_INFO_BYTES};
use crate::faults::{cut, malformed};
use crate::input::{ByteWindow, big_endian};

pub(super) const MAGIC: &[u8] = b"fLaC";
pub(super) const BLOCK_HEADER: usize = 4;
const COMMENTS: u8 = 4;
/// The names that FFmpeg gives itself in the comments, the second with `-fflags +bitexact`.
const FFMPEG_VENDORS: [&[u8]; 2] = [b"Lavf", b"ffmpeg"];

pub(super) struct FlacHeader {
    pub stream: FlacStream,
    /// The offset of the first frame.
    pub start: u64,
    /// The samples that it declares, or 0.
    pub len: u64,
    /// The fewest samples in any frame but the last.
    pub shortest_block: usize,
    /// The fewest and the most bytes in a frame, each 0 if it is unknown.
    frame_bytes: [u64; 2],
    /// Whether an encoder wrote it last, for just the frames that followed. Without a digest it was written before them,
    /// and FFmpeg copies it unchanged onto any frames that it cuts out or joins.
    pub is_final: bool,
}

impl FlacHeader {
    /// `start` is the offset of the [`MAGIC`].
    pub fn read(window: &mut ByteWindow, start: u64) -> Result<Self> {
        let mut offset = start + MAGIC.len() as u64;
        let block = window.exactly(offset, BLOCK_HEADER + STREAM_INFO_BYTES, "the FLAC header")?;
        let (block, info) = block.split_last_chunk().expect("that many bytes were read");
        if big_endian(block) & 0x7FFF_FFFF != STREAM_INFO_BYTES as u64 {
            return Err(malformed(offset, "expected FLAC's STREAMINFO block"));
        }
        let stream = FlacStream::parse(info).map_err(|error| error.at_place(Place::Offset(start + 8)))?;
        let (shortest_block, len) =
            (big_endian(&info[..2]) as usize, big_endian(&info[13..18]) & ((1 << 36) - 1));
        let frame_bytes = [big_endian(&info[4..7]), big_endian(&info[7..10])];
        let mut is_final = len > 0 && info[18..].iter().any(|&byte| byte != 0);
        loop {
            let block = window.exactly(offset, BLOCK_HEADER, "the FLAC metadata")?;
            let (is_last, kind, body) = (block[0] >= 0x80, block[0] & 0x7F, offset + BLOCK_HEADER as u64);
            let end = body + big_endian(&block[1..]);
            if end > window.size() {
                return Err(cut(offset, "inside the FLAC metadata"));
            }
            if kind == COMMENTS {
                let vendor = window.up_to(body + size_of::<u32>() as u64, 6)?;
                is_final &= !FFMPEG_VENDORS.iter().any(|name| vendor.starts_with(name));
            }
            if is_last {
                return Ok(Self { stream, start: end, len, shortest_block, frame_bytes, is_final });
            }
            offset = end;
        }
    }

    /// Whether it declares a length whose frames could fill a file of this `size`.
    pub fn fits(&self, size: u64) -> bool {
        let FlacStream { longest_block, longest_frame, .. } = self.stream;
        let [smallest, largest] = self.frame_bytes;
        let largest = if largest == 0 { longest_frame as u64 } else { largest };
        let least = self.len / longest_block as u64 * smallest;
        let most = self.len.div_ceil(self.shortest_block.max(1) as u64) * largest;
        self.len > 0 && (least..=most).contains(&(size - self.start))
    }
}

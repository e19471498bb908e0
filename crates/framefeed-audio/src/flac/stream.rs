//! What a stream of FLAC frames is like, in whatever container.

use framefeed_core::{Error, Result};

use crate::info::{AudioInfo, Codec, Container, check_signal};
use crate::input::big_endian;

pub(crate) const STREAM_INFO_BYTES: usize = 34;
pub(super) const LONGEST_HEADER: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FlacSignal {
    pub rate: u32,
    pub channels: usize,
    pub bits: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct FlacStream {
    pub signal: FlacSignal,
    /// The most samples in a frame.
    pub(super) longest_block: usize,
    /// A bound on the bytes of a frame and the header of the next.
    pub(super) longest_frame: usize,
    /// The samples that a frame's number counts, unless the frame is marked as one of a variable size.
    pub(super) step: u64,
}

impl FlacStream {
    /// From the body of a STREAMINFO block.
    pub fn parse(info: &[u8; STREAM_INFO_BYTES]) -> Result<Self> {
        let (longest_block, fields) = (big_endian(&info[2..4]) as usize, big_endian(&info[10..18]));
        let (rate, channels) = ((fields >> 44) as u32, (fields >> 41 & 7) as usize + 1);
        let bits = (fields >> 36 & 31) as u32 + 1;
        check_signal(rate.into(), channels as u64)?;
        if longest_block == 0 || bits < 4 {
            let message =
                format!("the FLAC header declares blocks of {longest_block} samples of {bits} bits");
            return Err(Error::malformed(message));
        }
        Ok(Self::new(FlacSignal { rate, channels, bits }, longest_block, big_endian(&info[7..10]) as usize))
    }

    /// `largest_frame` is in bytes, and 0 if it is unknown.
    pub(super) fn new(signal: FlacSignal, longest_block: usize, largest_frame: usize) -> Self {
        // Encoders store samples plainly when coding them would take more, but the format does not make them.
        let plain_frame = signal.channels * (longest_block * (signal.bits as usize + 1) / 8 + 8);
        let longest_frame = if largest_frame == 0 { 3 * plain_frame } else { plain_frame.max(largest_frame) };
        let longest_frame = longest_frame + 4 * LONGEST_HEADER;
        Self { signal, longest_block, longest_frame, step: longest_block as u64 }
    }

    pub(super) fn info(&self, len: u64) -> AudioInfo {
        let FlacSignal { rate, channels, bits } = self.signal;
        AudioInfo { container: Container::Flac, codec: Codec::Flac(bits as u8), rate, channels, len }
    }
}

//! Decodes FLAC frames, by the fast path or else by Symphonia.

use framefeed_core::Result;
use symphonia::core::codecs::audio::well_known::CODEC_ID_FLAC;
use symphonia::default::codecs::FlacDecoder;

use super::batch::FrameBatch;
use super::frame::Frame;
use super::stream::{FlacStream, STREAM_INFO_BYTES};
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

/// It holds samples back until it has a batch of frames, or the last that is wanted.
pub(crate) struct FrameDecoder {
    pub(super) stream: FlacStream,
    batch: FrameBatch,
    library: Option<SymphoniaDecoder>,
}

impl FrameDecoder {
    pub fn new(stream: &FlacStream) -> Self {
        Self { stream: *stream, batch: FrameBatch::new(stream), library: None }
    }

    /// Decodes the `frame` that `bytes` starts with, and returns its size. Only the fast path finds that by itself, and
    /// otherwise `intact_size` must.
    #[inline]
    pub(super) fn decode(
        &mut self,
        frame: Frame,
        bytes: &[u8],
        offset: u64,
        intact_size: impl FnOnce() -> Result<usize>,
        output: &mut SampleSink,
    ) -> Result<usize> {
        if let Some(size) = self.batch.push(frame, bytes) {
            if self.batch.is_full() || frame.end() >= output.wanted().end {
                self.batch.flush(output)?;
            }
            return Ok(size);
        }
        self.batch.flush(output)?;
        let size = intact_size()?;
        let library = match &mut self.library {
            Some(library) => library,
            None => self.library.insert(library_decoder(&self.stream)?),
        };
        library.decode(&bytes[..size], offset)?;
        library.emit(frame.first, output).map(|()| size)
    }
}

/// The decoder gets a header with only what it needs, since it refuses some that are in use.
fn library_decoder(stream: &FlacStream) -> Result<SymphoniaDecoder> {
    let (mut header, signal) = ([0; STREAM_INFO_BYTES], stream.signal);
    let block = stream.longest_block.clamp(16, u16::MAX.into()) as u16;
    header[..4].copy_from_slice([block.to_be_bytes(); 2].as_flattened());
    let fields = 1 << 44 | (signal.channels as u64 - 1) << 41 | u64::from(signal.bits - 1) << 36;
    header[10..18].copy_from_slice(&fields.to_be_bytes());
    SymphoniaDecoder::new::<FlacDecoder>(CODEC_ID_FLAC, &header, "FLAC frame")
}

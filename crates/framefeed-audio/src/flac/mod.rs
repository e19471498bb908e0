//! FLAC: the stream's header, and the walk over its frames.

mod batch;
mod crc;
mod frame;
mod lanes;
mod seek;
mod stream;
mod subframe;

use std::ops::Range;

use batch::FrameBatch;
use frame::{Frame, LONGEST_HEADER};
use framefeed_core::{Error, Result};
use seek::{FrameStart, NEAR_FRAMES};
use stream::FlacStream;
use symphonia::core::codecs::audio::well_known::CODEC_ID_FLAC;
use symphonia::default::codecs::FlacDecoder;

use crate::faults::{cut, false_length, malformed, wrong_checksum};
use crate::format::{AudioFormat, Opened};
use crate::info::{AudioInfo, Codec, Container, check_signal};
use crate::input::{ByteWindow, big_endian};
use crate::library::SymphoniaDecoder;
use crate::output::SampleSink;

const STREAM_INFO_BYTES: usize = 34;

pub(crate) fn open(window: &mut ByteWindow, start: u64) -> Result<Opened> {
    let header = window.exactly(start + 4, 4 + STREAM_INFO_BYTES, "the FLAC header")?;
    if big_endian(&header[..4]) & 0x7FFF_FFFF != STREAM_INFO_BYTES as u64 {
        return Err(malformed(start + 4, "expected FLAC's STREAMINFO block"));
    }
    let (longest_block, declared_frame) = (big_endian(&header[6..8]) as usize, big_endian(&header[11..14]));
    let fields = big_endian(&header[14..22]);
    let (rate, channels) = ((fields >> 44) as u32, (fields >> 41 & 7) as usize + 1);
    let (bits, declared_len) = ((fields >> 36 & 31) as u32 + 1, fields & ((1 << 36) - 1));
    check_signal(rate.into(), channels as u64)?;
    if longest_block == 0 || bits < 4 {
        let message = format!("the FLAC header declares blocks of {longest_block} samples of {bits} bits");
        return Err(malformed(start + 8, message));
    }
    // Encoders store samples plainly when coding them would take more, but the format does not make them.
    let plain_frame = channels * (longest_block * (bits as usize + 1) / 8 + 8);
    let longest_frame =
        if declared_frame == 0 { 3 * plain_frame } else { plain_frame.max(declared_frame as usize) };
    let longest_frame = longest_frame + 4 * LONGEST_HEADER;
    let start = skip_metadata(window, start + 4)?;
    let stream = FlacStream { start, rate, channels, bits, longest_block, longest_frame };
    let len = if declared_len == 0 { seek::measure(window, &stream)? } else { declared_len };
    let info = AudioInfo { container: Container::Flac, codec: Codec::Flac(bits as u8), rate, channels, len };
    Ok((info, Box::new(stream)))
}

fn skip_metadata(window: &mut ByteWindow, mut offset: u64) -> Result<u64> {
    loop {
        let header = window.exactly(offset, 4, "the FLAC metadata")?;
        let (is_last, end) = (header[0] >= 0x80, offset + 4 + big_endian(&header[1..]));
        if end > window.size() {
            return Err(cut(offset, "inside the FLAC metadata"));
        }
        if is_last {
            return Ok(end);
        }
        offset = end;
    }
}

impl AudioFormat for FlacStream {
    fn extent(&self, info: &AudioInfo, window: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        let (_, likely) = self.approach(info, window, &samples)?;
        // The bit rate of these samples may be above the mean.
        let beyond = samples.end + (NEAR_FRAMES + 1) * self.longest_block as u64;
        let end = match beyond < info.len {
            true => seek::frame_before(window, self, info.len, beyond)?.offset + self.longest_frame as u64,
            false => u64::MAX,
        };
        Ok(likely.start..likely.end.max(end))
    }

    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        let wanted = output.wanted();
        let (mut next, likely) = self.approach(info, window, &wanted)?;
        window.expect(likely);

        let (mut batch, mut library) = (FrameBatch::new(self), None);
        while next.sample < wanted.end {
            let bytes = window.up_to(next.offset, self.longest_frame)?;
            let frame = self.frame_at(next, bytes, info.len)?;
            let size = if frame.end() <= wanted.start {
                self.frame_size(&frame, next.offset, bytes, info.len)?
            } else if let Some(size) = batch.push(frame, bytes) {
                size
            } else {
                batch.flush(output)?;
                let size = self.frame_size(&frame, next.offset, bytes, info.len)?;
                let decoder = match &mut library {
                    Some(decoder) => decoder,
                    None => library.insert(self.library_decoder()?),
                };
                decoder.decode(&bytes[..size], next.offset)?;
                decoder.emit(frame.first, output)?;
                size
            };
            if batch.is_full() || frame.end() >= wanted.end {
                batch.flush(output)?;
            }
            next = FrameStart { offset: next.offset + size as u64, sample: frame.end() };
        }
        if next.sample == info.len && Frame::parse(window.up_to(next.offset, LONGEST_HEADER)?, self).is_some()
        {
            return Err(false_length(next.offset, "samples", info.len, u64::MAX));
        }
        Ok(())
    }
}

impl FlacStream {
    /// A frame shortly before some samples, and the bytes from there on that they take at the mean bit rate.
    fn approach(
        &self,
        info: &AudioInfo,
        window: &mut ByteWindow,
        wanted: &Range<u64>,
    ) -> Result<(FrameStart, Range<u64>)> {
        let point = seek::frame_before(window, self, info.len, wanted.start)?;
        let samples = wanted.end - point.sample + NEAR_FRAMES * self.longest_block as u64;
        let likely_bytes = window.size() as f64 * samples as f64 / info.len as f64;
        Ok((point, point.offset..point.offset.saturating_add((1.2 * likely_bytes) as u64)))
    }

    /// The frame that must stand at `point`, where `bytes` start.
    fn frame_at(&self, point: FrameStart, bytes: &[u8], len: u64) -> Result<Frame> {
        let FrameStart { offset, sample } = point;
        match Frame::parse(bytes, self) {
            None if bytes.len() < LONGEST_HEADER => Err(false_length(offset, "samples", len, sample)),
            None => Err(malformed(offset, format!("expected the FLAC frame for sample {sample} of {len}"))),
            Some(Frame { first, .. }) if first != sample => {
                Err(malformed(offset, format!("the FLAC frame starts at sample {first}, expected {sample}")))
            }
            Some(frame) if frame.end() > len => Err(false_length(offset, "samples", len, frame.end())),
            Some(frame) => Ok(frame),
        }
    }

    /// The size of an intact frame, found without decoding it.
    fn frame_size(&self, frame: &Frame, offset: u64, bytes: &[u8], len: u64) -> Result<usize> {
        let size = frame
            .size_up_to_next(bytes, self)
            .or_else(|| (frame.end() == len).then(|| frame.size_as_last(bytes))?);
        size.ok_or_else(|| self.damage(frame, offset, bytes, len))
    }

    fn damage(&self, frame: &Frame, offset: u64, bytes: &[u8], len: u64) -> Error {
        let is_final = bytes.len() < self.longest_frame && Frame::candidates(bytes, self).nth(1).is_none();
        match (is_final, frame.end() < len) {
            (true, true) => false_length(offset, "samples", len, frame.first),
            (true, false) => wrong_checksum(offset, "last FLAC frame").note("the file may be cut"),
            (false, _) => wrong_checksum(offset, "FLAC frame"),
        }
    }

    /// The decoder gets a header with only what it needs, since it refuses some that are in use.
    fn library_decoder(&self) -> Result<SymphoniaDecoder> {
        let mut header = [0; STREAM_INFO_BYTES];
        header[..4].copy_from_slice([(self.longest_block.max(16) as u16).to_be_bytes(); 2].as_flattened());
        let fields = 1 << 44 | (self.channels as u64 - 1) << 41 | u64::from(self.bits - 1) << 36;
        header[10..18].copy_from_slice(&fields.to_be_bytes());
        SymphoniaDecoder::new::<FlacDecoder>(CODEC_ID_FLAC, &header, "FLAC frame")
    }
}

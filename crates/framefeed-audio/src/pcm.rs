//! Samples stored one by one, as in WAV and SPHERE: integers, floats, A-law and µ-law.

use std::ops::Range;

use framefeed_core::simd::vectorized;
use framefeed_core::{ByteOrder, Result};

use crate::format::AudioFormat;
use crate::info::{AudioInfo, Codec};
use crate::input::{ByteWindow, LONG_READ};
use crate::output::SampleSink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Coding {
    U8,
    I8,
    I16,
    I24,
    I32,
    F32,
    F64,
    ALaw,
    MuLaw,
}

impl Coding {
    pub fn bytes(self) -> u64 {
        match self {
            Self::U8 | Self::I8 | Self::ALaw | Self::MuLaw => 1,
            Self::I16 => 2,
            Self::I24 => 3,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn codec(self) -> Codec {
        match self {
            Self::ALaw => Codec::ALaw,
            Self::MuLaw => Codec::MuLaw,
            Self::F32 | Self::F64 => Codec::Float(8 * self.bytes() as u8),
            _ => Codec::Pcm(8 * self.bytes() as u8),
        }
    }
}

pub(crate) struct Pcm {
    pub start: u64,
    pub coding: Coding,
    pub order: ByteOrder,
}

impl AudioFormat for Pcm {
    fn extent(&self, info: &AudioInfo, _: &mut ByteWindow, samples: Range<u64>) -> Result<Range<u64>> {
        let row_bytes = self.coding.bytes() * info.channels as u64;
        Ok(self.start + samples.start * row_bytes..self.start + samples.end * row_bytes)
    }

    fn read(&self, info: &AudioInfo, window: &mut ByteWindow, output: &mut SampleSink) -> Result<()> {
        let row_bytes = self.coding.bytes() * info.channels as u64;
        while !output.is_full() {
            let wanted = output.wanted();
            let rows = (wanted.end - wanted.start).min(LONG_READ / row_bytes);
            let offset = self.start + wanted.start * row_bytes;
            let bytes = window.exactly(offset, (rows * row_bytes) as usize, "the samples")?;
            match self.coding {
                Coding::U8 => self.push(bytes, output, |[byte]| (f32::from(byte) - 128.0) / 128.0),
                Coding::I8 => self.push(bytes, output, |[byte]| f32::from(byte as i8) / 128.0),
                Coding::I16 => self.push(bytes, output, |bytes| from_i16(i16::from_le_bytes(bytes))),
                Coding::I24 => {
                    self.push(bytes, output, |[a, b, c]| from_i32(i32::from_le_bytes([0, a, b, c])))
                }
                Coding::I32 => self.push(bytes, output, |bytes| from_i32(i32::from_le_bytes(bytes))),
                Coding::F32 => self.push(bytes, output, f32::from_le_bytes),
                Coding::F64 => self.push(bytes, output, |bytes| f64::from_le_bytes(bytes) as f32),
                Coding::ALaw => self.push(bytes, output, |[code]| from_i16(a_law(code))),
                Coding::MuLaw => self.push(bytes, output, |[code]| from_i16(mu_law(code))),
            }?;
        }
        Ok(())
    }
}

impl Pcm {
    /// `convert` takes a sample's bytes least significant first.
    fn push<const N: usize>(
        &self,
        bytes: &[u8],
        output: &mut SampleSink,
        convert: impl Fn([u8; N]) -> f32 + Copy,
    ) -> Result<()> {
        let (first, samples) = (output.wanted().start, bytes.as_chunks::<N>().0);
        if N > 1 && self.order == ByteOrder::Big {
            return output.push_interleaved(first, samples, |mut sample| {
                sample.reverse();
                convert(sample)
            });
        }
        vectorized(
            #[inline(always)]
            || output.push_interleaved(first, samples, convert),
        )
    }
}

pub(crate) fn from_i16(sample: i16) -> f32 {
    f32::from(sample) / 32768.0
}

pub(crate) fn from_i32(sample: i32) -> f32 {
    sample as f32 / 2_147_483_648.0
}

pub(crate) fn mu_law(code: u8) -> i16 {
    let code = i32::from(!code);
    let magnitude = ((8 * (code & 15) + 132) << (code >> 4 & 7)) - 132;
    (if code >= 128 { -magnitude } else { magnitude }) as i16
}

fn a_law(code: u8) -> i16 {
    let code = i32::from(code ^ 0x55);
    let (exponent, mantissa) = (code >> 4 & 7, code & 15);
    let magnitude = if exponent == 0 { 16 * mantissa + 8 } else { (16 * mantissa + 264) << (exponent - 1) };
    (if code >= 128 { magnitude } else { -magnitude }) as i16
}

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
    /// Signed integers. Samples fill the high bits of their bytes, so 12 or 20 bits are read as 16 or 24.
    pub fn signed(bits: u64) -> Option<Self> {
        [Self::I8, Self::I16, Self::I24, Self::I32]
            .into_iter()
            .find(|coding| coding.bytes() == bits.div_ceil(8))
    }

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

    /// Hands over the samples in `bytes`, which start at `first`.
    pub fn decode(self, order: ByteOrder, first: u64, bytes: &[u8], output: &mut SampleSink) -> Result<()> {
        let rows = Rows { bytes, order, first };
        match self {
            Self::U8 => rows.push(output, |[byte]| (f32::from(byte) - 128.0) / 128.0),
            Self::I8 => rows.push(output, |[byte]| f32::from(byte as i8) / 128.0),
            Self::I16 => rows.push(output, |bytes| from_i16(i16::from_le_bytes(bytes))),
            Self::I24 => rows.push(output, |[a, b, c]| from_i32(i32::from_le_bytes([0, a, b, c]))),
            Self::I32 => rows.push(output, |bytes| from_i32(i32::from_le_bytes(bytes))),
            Self::F32 => rows.push(output, f32::from_le_bytes),
            Self::F64 => rows.push(output, |bytes| f64::from_le_bytes(bytes) as f32),
            Self::ALaw => rows.push(output, |[code]| from_i16(a_law(code))),
            Self::MuLaw => rows.push(output, |[code]| from_i16(mu_law(code))),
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
            self.coding.decode(self.order, wanted.start, bytes, output)?;
        }
        Ok(())
    }
}

/// Rows of samples, and the position of the first.
struct Rows<'a> {
    bytes: &'a [u8],
    order: ByteOrder,
    first: u64,
}

impl Rows<'_> {
    /// `convert` takes a sample's bytes least significant first.
    fn push<const N: usize>(
        &self,
        output: &mut SampleSink,
        convert: impl Fn([u8; N]) -> f32 + Copy,
    ) -> Result<()> {
        let (first, samples) = (self.first, self.bytes.as_chunks::<N>().0);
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

//! Samples that have no header, such as a list of floats in a table, as the WAV file that they would make.

use std::ops::Range;

use framefeed_core::{Bytes, Result};
use serde::{Deserialize, Serialize};

use super::write::header;
use super::{FLOAT, INTEGER};
use crate::input::AudioInput;

/// How one bare sample is stored. All are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SampleType {
    /// A whole number of 16 bits.
    I16,
    /// A float of 32 bits.
    F32,
    /// A float of 64 bits.
    F64,
}

impl SampleType {
    /// The bytes of one sample.
    pub fn size(self) -> usize {
        match self {
            Self::I16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// What a header would tell of some bare samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BareSamples {
    /// How each is stored.
    pub sample_type: SampleType,
    /// The samples in a second.
    pub rate: u32,
    /// The number of channels.
    pub channels: usize,
    /// Whether each channel stands whole after the one before. Otherwise they are interleaved.
    pub is_planar: bool,
}

impl BareSamples {
    /// The WAV file of the `samples`, which are read only as that is.
    pub fn as_wav<I: AudioInput>(self, samples: I) -> Result<SamplesAsWav<I>> {
        let tag = if self.sample_type == SampleType::I16 { INTEGER } else { FLOAT };
        let header = header(self.rate, self.channels, tag, self.sample_type.size(), samples.size())?;
        Ok(SamplesAsWav { form: self, header, samples })
    }
}

/// See [`BareSamples::as_wav`].
pub struct SamplesAsWav<I> {
    form: BareSamples,
    header: Vec<u8>,
    samples: I,
}

impl<I: AudioInput> SamplesAsWav<I> {
    /// Some bytes of the interleaved samples.
    fn interleaved(&self, range: Range<u64>) -> Result<Bytes> {
        let (size, channels) = (self.form.sample_type.size(), self.form.channels);
        if !self.form.is_planar || channels == 1 || range.is_empty() {
            return self.samples.read(range);
        }
        let (row_bytes, plane) = ((size * channels) as u64, self.samples.size() / channels as u64);
        let rows = range.start / row_bytes..range.end.div_ceil(row_bytes);
        let mut bytes = vec![0; ((rows.end - rows.start) * row_bytes) as usize];
        for channel in 0..channels {
            let offset_of = |row: u64| channel as u64 * plane + row * size as u64;
            let own = self.samples.read(offset_of(rows.start)..offset_of(rows.end))?;
            for (row, sample) in bytes.chunks_exact_mut(size * channels).zip(own.chunks_exact(size)) {
                row[channel * size..][..size].copy_from_slice(sample);
            }
        }
        let start = (range.start % row_bytes) as usize;
        Ok(Bytes::from(bytes).slice(start..start + (range.end - range.start) as usize))
    }
}

impl<I: AudioInput> AudioInput for SamplesAsWav<I> {
    fn size(&self) -> u64 {
        self.header.len() as u64 + self.samples.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let len = self.header.len() as u64;
        let samples = self.interleaved(range.start.saturating_sub(len)..range.end.saturating_sub(len))?;
        Ok(match &self.header[range.start.min(len) as usize..range.end.min(len) as usize] {
            [] => samples,
            header => [header, &samples].concat().into(),
        })
    }
}

//! Makes WAV files in memory.

use framefeed_core::{Error, ErrorKind, Result, limits};

use super::{FLOAT, INTEGER};
use crate::info::check_signal;

const HEADER_BYTES: usize = 44;

/// A whole WAV file of 16-bit samples. `samples` are interleaved; they are rounded, and clipped to ±1.
pub fn wav_bytes(samples: &[f32], rate: u32, channels: usize) -> Result<Vec<u8>> {
    file(samples, rate, channels, INTEGER, |sample| {
        ((sample * 32768.0).round_ties_even() as i16).to_le_bytes()
    })
}

/// A whole WAV file of 32-bit floats, which keeps the interleaved `samples` exactly.
pub fn float_wav_bytes(samples: &[f32], rate: u32, channels: usize) -> Result<Vec<u8>> {
    file(samples, rate, channels, FLOAT, f32::to_le_bytes)
}

fn file<const N: usize>(
    samples: &[f32],
    rate: u32,
    channels: usize,
    tag: u64,
    store: impl Fn(f32) -> [u8; N],
) -> Result<Vec<u8>> {
    let mut bytes = header(rate, channels, tag, N, (N * samples.len()) as u64)?;
    if !samples.len().is_multiple_of(channels) {
        return Err(Error::config(format!(
            "{} values do not divide into {channels} channels",
            samples.len()
        )));
    }
    if let Some(at) = samples.iter().position(|sample| !sample.is_finite()) {
        return Err(Error::new(ErrorKind::NotFinite, format!("sample {} is {}", at / channels, samples[at])));
    }
    bytes.reserve_exact(N * samples.len());
    bytes.extend(samples.iter().flat_map(|&sample| store(sample)));
    Ok(bytes)
}

/// What stands before `len` bytes of samples, each of which has `sample_bytes`.
pub(super) fn header(rate: u32, channels: usize, tag: u64, sample_bytes: usize, len: u64) -> Result<Vec<u8>> {
    check_signal(rate.into(), channels as u64).map_err(|error| error.with_kind(ErrorKind::Config))?;
    let (size, row_bytes) = (HEADER_BYTES as u64 + len, sample_bytes * channels);
    limits::check("the WAV file's size", size, u32::MAX.into())?;

    let mut bytes = Vec::with_capacity(HEADER_BYTES);
    bytes.extend(b"RIFF");
    bytes.extend((size as u32 - 8).to_le_bytes());
    bytes.extend(b"WAVEfmt \x10\0\0\0");
    bytes.extend([tag as u16, channels as u16].map(u16::to_le_bytes).as_flattened());
    bytes.extend([rate, rate.saturating_mul(row_bytes as u32)].map(u32::to_le_bytes).as_flattened());
    bytes.extend([row_bytes as u16, 8 * sample_bytes as u16].map(u16::to_le_bytes).as_flattened());
    bytes.extend(b"data");
    bytes.extend((len as u32).to_le_bytes());
    Ok(bytes)
}

//! Writes compressed audio, a piece at a time.

use std::io::Write;

use framefeed_core::{Error, Result, limits};

use crate::faults::no_samples;
use crate::flac::encode::{BLOCK, FlacEncoder};
use crate::info::check_signal;
use crate::ogg::encode::OpusEncoder;

/// How audio is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// FLAC of 16 bits.
    Flac16,
    /// FLAC of 24 bits.
    Flac24,
    /// Opus in Ogg, with so many bits a second for each channel.
    Opus(u32),
}

enum Encoder {
    Flac(FlacEncoder),
    Opus(Box<OpusEncoder>),
}

impl Compression {
    /// Writes a file of `len` samples, which come in `pieces` whose channels take turns. Any beyond ±1 is clipped.
    pub fn write(
        self,
        (rate, channels, len): (u32, usize, u64),
        pieces: impl IntoIterator<Item = Result<Vec<f32>>>,
        out: &mut dyn Write,
    ) -> Result<()> {
        check_signal(rate.into(), channels as u64)?;
        if len == 0 {
            return Err(no_samples());
        }
        let (mut encoder, start, block) = match self {
            Self::Opus(bit_rate) => {
                let (own, start) = OpusEncoder::start(rate, channels, len, bit_rate)?;
                let block = own.page_len();
                (Encoder::Opus(own.into()), start, block)
            }
            _ => {
                limits::check("the number of channels in FLAC", channels as u64, 8)?;
                limits::check("the rate of FLAC", rate.into(), (1 << 20) - 1)?;
                let own = FlacEncoder { rate, channels, bits: if self == Self::Flac16 { 16 } else { 24 } };
                let start = own.header(len);
                (Encoder::Flac(own), start, BLOCK)
            }
        };
        out.write_all(&start)?;
        let (mut held, mut done) = (Vec::new(), 0);
        for piece in pieces {
            held.extend(piece?);
            let mut rest = &held[..];
            while let own @ 1.. = (len - done).min(block as u64)
                && let Some(samples) = rest.split_off(..own as usize * channels)
            {
                out.write_all(&match &mut encoder {
                    Encoder::Flac(flac) => flac.frame((done / BLOCK as u64) as u32, samples),
                    Encoder::Opus(opus) => opus.encode(samples, done + own == len)?,
                })?;
                done += own;
            }
            held.drain(..held.len() - rest.len());
        }
        match done == len && held.is_empty() {
            true => Ok(()),
            false => Err(Error::malformed(format!(
                "the audio to write has not the {len} samples that were announced"
            ))),
        }
    }
}

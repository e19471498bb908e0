//! Changing the sample rate.

mod direct;
mod filter;
pub(crate) mod online;
mod table;

use std::fmt;

pub use filter::Filter;
use filter::LowPass;
use table::StoredWeights;

use crate::error::check_rate;
use crate::simd::dispatch;
use crate::waveform::copy_padded;
use crate::{InstructionSet, Result};

/// Converts audio from one sample rate to another. It holds about 8 MiB at most, whatever the rates.
///
/// To play audio at `speed` times its pace, resample it from `speed * rate` to `rate`.
#[derive(Clone)]
pub struct Resampler {
    low_pass: LowPass,
    /// `None` where it would be too large, and the weights are computed as they are needed.
    table: Option<StoredWeights>,
    instructions: InstructionSet,
}

impl Resampler {
    /// A resampler between two rates of up to [`MAX_RATE`](crate::MAX_RATE). If they are equal, it copies.
    pub fn new(from: u32, to: u32, filter: Filter) -> Result<Self> {
        Self::with_instructions(from, to, filter, InstructionSet::default())
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.table.as_ref().map_or(0, StoredWeights::bytes)
    }

    /// As [`new`](Self::new), on instructions other than the fastest.
    pub fn with_instructions(
        from: u32,
        to: u32,
        filter: Filter,
        instructions: InstructionSet,
    ) -> Result<Self> {
        check_rate(from)?;
        check_rate(to)?;
        let low_pass = LowPass::new(from, to, filter);
        let table = (from != to).then(|| StoredWeights::new(&low_pass, instructions.lanes())).flatten();
        Ok(Self { low_pass, table, instructions })
    }

    /// The length that `samples` samples resample to. It rounds up, as Kaldi and torchaudio do.
    pub fn output_len(&self, samples: u64) -> u64 {
        let len =
            (u128::from(samples) * self.low_pass.outputs as u128).div_ceil(self.low_pass.inputs as u128);
        len.try_into().unwrap_or(u64::MAX)
    }

    /// How many input samples on each side of it an output sample depends on.
    pub fn reach(&self) -> usize {
        self.low_pass.reach.ceil() as usize
    }

    /// The fewest inputs and outputs that last equally long.
    fn period(&self) -> (usize, usize) {
        (self.low_pass.inputs, self.low_pass.outputs)
    }

    /// Resamples one channel into all of `out`, whatever its length. Outside `input` there is silence.
    pub fn resample(&self, input: &[f32], out: &mut [f32]) {
        if self.low_pass.inputs == self.low_pass.outputs {
            return copy_padded(input, 0, out);
        }
        match &self.table {
            Some(table) => dispatch!(self.instructions, simd => table.resample(simd, input, out)),
            None => dispatch!(self.instructions, simd => direct::resample(simd, &self.low_pass, input, out)),
        }
    }
}

impl fmt::Debug for Resampler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LowPass { inputs, outputs, filter, .. } = self.low_pass;
        write!(formatter, "Resampler({inputs}:{outputs}, {filter:?})")
    }
}

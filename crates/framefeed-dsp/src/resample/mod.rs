//! Changing the sample rate.

mod cascade;
mod direct;
mod filter;
pub(crate) mod online;
mod stage;
mod table;

use std::fmt;

use cascade::Cascade;
pub use filter::Filter;
use filter::LowPass;
use stage::Stage;

use crate::error::check_rate;
use crate::waveform::copy_padded;
use crate::{InstructionSet, Result};

/// Converts audio from one sample rate to another. It holds about 8 MiB at most, whatever the rates.
///
/// To play audio at `speed` times its pace, resample it from `speed * rate` to `rate`.
#[derive(Clone)]
pub struct Resampler {
    /// The fewest inputs and outputs that last equally long.
    period: (usize, usize),
    filter: Filter,
    reach: usize,
    method: Method,
}

#[derive(Clone)]
enum Method {
    Copy,
    OneStage(Box<Stage>),
    TwoStages(Box<Cascade>),
}

impl Resampler {
    /// A resampler between two rates of up to [`MAX_RATE`](crate::MAX_RATE). If they are equal, it copies.
    pub fn new(from: u32, to: u32, filter: Filter) -> Result<Self> {
        Self::with_instructions(from, to, filter, InstructionSet::default())
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let held = match &self.method {
            Method::Copy => 0,
            Method::OneStage(stage) => size_of::<Stage>() + stage.bytes(),
            Method::TwoStages(cascade) => size_of::<Cascade>() + cascade.bytes(),
        };
        size_of::<Self>() + held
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
        let low_pass = LowPass::new(from as usize, to as usize, filter);
        let period = (low_pass.inputs, low_pass.outputs);
        let (reach, method) = if from == to {
            (low_pass.reach, Method::Copy)
        } else if let Some(cascade) = Cascade::new(&low_pass, filter, instructions) {
            (cascade.reach(), Method::TwoStages(Box::new(cascade)))
        } else {
            (low_pass.reach, Method::OneStage(Box::new(Stage::new(low_pass, instructions))))
        };
        Ok(Self { period, filter, reach: reach.ceil() as usize, method })
    }

    /// The length that `samples` samples resample to. It rounds up, as Kaldi and torchaudio do.
    pub fn output_len(&self, samples: u64) -> u64 {
        let (inputs, outputs) = self.period;
        let len = (u128::from(samples) * outputs as u128).div_ceil(inputs as u128);
        len.try_into().unwrap_or(u64::MAX)
    }

    /// How many input samples on each side of it an output sample depends on.
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// Resamples one channel into all of `out`, whatever its length. Outside `input` there is silence.
    pub fn resample(&self, input: &[f32], out: &mut [f32]) {
        match &self.method {
            Method::Copy => copy_padded(input, 0, out),
            Method::OneStage(stage) => stage.resample(input, 0, out),
            Method::TwoStages(cascade) => cascade.resample(input, out),
        }
    }
}

impl fmt::Debug for Resampler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { period: (inputs, outputs), filter, .. } = self;
        write!(formatter, "Resampler({inputs}:{outputs}, {filter:?})")
    }
}

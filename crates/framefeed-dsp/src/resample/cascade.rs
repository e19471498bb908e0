//! The sharp filter in two stages, which meet at twice the lower rate.
//!
//! The long filter then only doubles or halves a rate, so it has few weights and runs at a low rate. It leaves the upper
//! half of the middle rate's band empty, so a short filter does the rest. Together they have the long one's response.

use std::cell::RefCell;

use super::filter::{Filter, LowPass};
use super::stage::Stage;
use super::table::PERIODS;
use crate::InstructionSet;
use crate::simd::AlignedBuffer;

/// A block has `PERIODS` periods at least, so this bounds the memory between the stages.
const MAX_MIDDLE_PERIOD: usize = 1 << 17;
/// The fewest middle samples in a block. The margins of each block are computed twice.
const MIN_BLOCK: usize = 1 << 14;
/// Short sums and a second pass cost more than their products tell.
const OVERHEAD: f64 = 1.15;

thread_local! {
    /// A block at the middle rate, with its margins.
    static MIDDLE: RefCell<AlignedBuffer> = RefCell::default();
}

#[derive(Clone)]
pub(super) struct Cascade {
    first: Stage,
    second: Stage,
    /// The inputs and the outputs in a block. They are whole periods, so every block has the same weights.
    block_inputs: usize,
    block_outputs: usize,
}

impl Cascade {
    /// `None` unless it is faster than `single`, the filter that it stands for.
    pub fn new(single: &LowPass, filter: Filter, instructions: InstructionSet) -> Option<Self> {
        let (inputs, outputs) = (single.inputs, single.outputs);
        let middle = 2 * inputs.min(outputs);
        // Kaldi's filter lets too much through for a short one to follow it.
        if filter != Filter::Sharp || middle > MAX_MIDDLE_PERIOD {
            return None;
        }
        let (mut first, second) = if inputs < outputs {
            (LowPass::new(inputs, middle, Filter::Sharp), LowPass::interpolator(middle, outputs, middle))
        } else {
            (LowPass::interpolator(inputs, middle, middle), LowPass::new(middle, outputs, Filter::Sharp))
        };
        // The first stage rings before its input starts, and the second needs that.
        first.delay = second.reach.ceil() as usize;

        let cost = Stage::cost(&first) * middle as f64 / outputs as f64 + Stage::cost(&second);
        if cost * OVERHEAD >= Stage::cost(single) {
            return None;
        }
        let periods = MIN_BLOCK.div_ceil(middle).next_multiple_of(PERIODS);
        Some(Self {
            first: Stage::new(first, instructions),
            second: Stage::new(second, instructions),
            block_inputs: periods * inputs,
            block_outputs: periods.saturating_mul(outputs),
        })
    }

    pub fn bytes(&self) -> usize {
        self.first.bytes() + self.second.bytes()
    }

    /// The distance in inputs from which on an output depends on none.
    pub fn reach(&self) -> f64 {
        let first = &self.first.low_pass;
        first.reach + self.second.low_pass.reach * first.inputs as f64 / first.outputs as f64
    }

    pub fn resample(&self, input: &[f32], out: &mut [f32]) {
        let margin = self.first.low_pass.delay;
        MIDDLE.with_borrow_mut(|middle| {
            for (block, out) in out.chunks_mut(self.block_outputs).enumerate() {
                let (_, last) = self.second.low_pass.support(out.len() - 1);
                let middle = middle.first(margin + last as usize + 1);
                self.first.resample(input, block as i64 * self.block_inputs as i64, middle);
                self.second.resample(middle, margin as i64, out);
            }
        });
    }
}

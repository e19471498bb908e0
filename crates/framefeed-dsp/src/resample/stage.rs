//! One filter between two rates, with stored weights if they fit.

use super::direct;
use super::filter::LowPass;
use super::table::StoredWeights;
use crate::InstructionSet;
use crate::simd::dispatch;

/// How many times as long it takes to compute a weight and apply it as to apply a stored one.
const COMPUTED_WEIGHT_COST: f64 = 50.0;

#[derive(Clone)]
pub(super) struct Stage {
    pub low_pass: LowPass,
    /// `None` where it would be too large, and the weights are computed as they are needed.
    table: Option<StoredWeights>,
    instructions: InstructionSet,
}

impl Stage {
    pub fn new(low_pass: LowPass, instructions: InstructionSet) -> Self {
        Self { table: StoredWeights::new(&low_pass, instructions.lanes()), low_pass, instructions }
    }

    /// The work for each output, in products with a stored weight. It is the same for all instructions.
    pub fn cost(low_pass: &LowPass) -> f64 {
        StoredWeights::products(low_pass).unwrap_or(2.0 * low_pass.reach * COMPUTED_WEIGHT_COST)
    }

    pub fn bytes(&self) -> usize {
        self.table.as_ref().map_or(0, StoredWeights::bytes)
    }

    /// Fills `out`, whose time starts at the input `origin`.
    pub fn resample(&self, input: &[f32], origin: i64, out: &mut [f32]) {
        dispatch!(self.instructions, simd => match &self.table {
            Some(table) => table.resample(simd, input, origin, out),
            None => direct::resample(simd, &self.low_pass, input, origin, out),
        });
    }
}

//! Resampling with stored weights, for rates whose pattern of weights repeats soon enough.
//!
//! Neighbouring outputs form a group, one in each lane. Every input that any of them needs is multiplied by
//! a vector of their weights. The same group of several periods is summed at once, to share those vectors.

use std::cell::RefCell;

use super::filter::LowPass;
use crate::simd::{AlignedBuffer, MAX_LANES, Vectors, vectorized};
use crate::waveform::copy_padded;

const MAX_WEIGHTS: usize = 1 << 21;
/// The periods in a tile: enough independent sums to keep the processor's multipliers busy.
pub(super) const PERIODS: usize = 8;
/// The inputs in a turn of the inner loop, which share the work of finding their addresses.
const UNROLLED: usize = 4;

thread_local! {
    /// The inputs of a tile that reaches past an end of the signal.
    static PADDED: RefCell<AlignedBuffer> = RefCell::default();
}

#[derive(Clone)]
pub(super) struct StoredWeights {
    /// The samples in a period, after which the weights repeat.
    inputs: usize,
    outputs: usize,
    /// The inputs before a period's start that its first output depends on.
    lead: usize,
    /// For each group, its first input, counted from the first that the period depends on.
    starts: Vec<usize>,
    /// The inputs that a group depends on.
    span: usize,
    /// For each group and input, a vector with the weight of each output.
    weights: AlignedBuffer,
}

impl StoredWeights {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.weights[..])
    }

    /// The products that each output takes, or `None` if the table would be too large.
    /// Both are judged for the widest vectors, so that all widths agree.
    pub fn products(low_pass: &LowPass) -> Option<f64> {
        let (inputs, outputs) = repeated_period(low_pass);
        let span = 2.0 * low_pass.reach + (MAX_LANES * inputs) as f64 / outputs as f64 + 1.0;
        let weights = outputs.next_multiple_of(MAX_LANES) as f64 * span;
        (weights <= MAX_WEIGHTS as f64).then_some(weights / outputs as f64)
    }

    /// `None` if it would be too large.
    pub fn new(low_pass: &LowPass, lanes: usize) -> Option<Self> {
        Self::products(low_pass)?;
        let (inputs, outputs) = repeated_period(low_pass);
        let group_support = |first| (low_pass.support(first).0, low_pass.support(first + lanes - 1).1);
        let supports: Vec<_> = (0..outputs).step_by(lanes).map(group_support).collect();
        let span = supports
            .iter()
            .map(|(first, last)| (last - first + 1) as usize)
            .max()?
            .next_multiple_of(UNROLLED);
        let mut weights = AlignedBuffer::default();
        let groups = weights.first::<f32>(supports.len() * span * lanes).chunks_exact_mut(span * lanes);
        for (group, (weights, &(first, _))) in groups.zip(&supports).enumerate() {
            for lane in 0..lanes {
                let (whole, fraction) = low_pass.position(group * lanes + lane);
                for (input, vector) in (first..).zip(weights.chunks_exact_mut(lanes)) {
                    vector[lane] = low_pass.weight((input - whole) as f64 - fraction) as f32;
                }
            }
        }
        let lead = -supports[0].0;
        let starts = supports.iter().map(|(first, _)| (first + lead) as usize).collect();
        Some(Self { inputs, outputs, lead: lead as usize, starts, span, weights })
    }

    pub fn resample<S: Vectors>(&self, simd: S, input: &[f32], origin: i64, out: &mut [f32]) {
        for (tile, out) in out.chunks_mut(PERIODS * self.outputs).enumerate() {
            let start = origin + tile as i64 * (PERIODS * self.inputs) as i64 - self.lead as i64;
            // A period can last a second, so the last tile is not much longer than it has to be.
            match out.len().div_ceil(self.outputs) {
                1 => self.pad_and_resample_tile::<S, 1>(simd, input, start, out),
                2 => self.pad_and_resample_tile::<S, 2>(simd, input, start, out),
                3 | 4 => self.pad_and_resample_tile::<S, 4>(simd, input, start, out),
                _ => self.pad_and_resample_tile::<S, PERIODS>(simd, input, start, out),
            }
        }
    }

    /// Fills up to `TILE` periods, whose first input is at `start`.
    fn pad_and_resample_tile<S: Vectors, const TILE: usize>(
        &self,
        simd: S,
        input: &[f32],
        start: i64,
        out: &mut [f32],
    ) {
        let starts = &self.starts[..self.starts.len().min(out.len().div_ceil(S::LANES))];
        let len = (TILE - 1) * self.inputs + starts[starts.len() - 1] + self.span;
        match usize::try_from(start).ok().and_then(|start| input.get(start..)?.get(..len)) {
            Some(inside) => self.resample_tile::<S, TILE>(simd, starts, inside, out),
            None => PADDED.with_borrow_mut(|padded| {
                let padded = padded.first(len);
                copy_padded(input, start, padded);
                self.resample_tile::<S, TILE>(simd, starts, padded, out);
            }),
        }
    }

    fn resample_tile<S: Vectors, const TILE: usize>(
        &self,
        simd: S,
        starts: &[usize],
        input: &[f32],
        out: &mut [f32],
    ) {
        let vectors: &[S::f32s] = bytemuck::cast_slice(&self.weights);
        vectorized!(simd, {
            for (group, &start) in starts.iter().enumerate() {
                let sums: [_; TILE] =
                    weigh(simd, &vectors[group * self.span..][..self.span], &input[start..], self.inputs);
                let first = group * S::LANES;
                let sums: &[f32] = bytemuck::cast_slice(&sums);
                if first + S::LANES <= self.outputs && out.len() == TILE * self.outputs {
                    for period in 0..TILE {
                        let sum = &sums[period * S::LANES..][..S::LANES];
                        out[period * self.outputs + first..][..S::LANES].copy_from_slice(sum);
                    }
                } else {
                    for (sum, period) in sums.chunks_exact(S::LANES).zip(out.chunks_mut(self.outputs)) {
                        let rest = period.get_mut(first..).unwrap_or_default();
                        // A copy of a known length is one store, and any other is a call.
                        match rest.get_mut(..S::LANES) {
                            Some(whole) => whole.copy_from_slice(sum),
                            None => rest.copy_from_slice(&sum[..rest.len()]),
                        }
                    }
                }
            }
        });
    }
}

/// The inputs and the outputs of as many periods as fill whole vectors, or nearly.
fn repeated_period(low_pass: &LowPass) -> (usize, usize) {
    let fills_vectors = |outputs: usize| outputs.next_multiple_of(MAX_LANES) - outputs <= outputs / MAX_LANES;
    let repeats =
        (1..MAX_LANES).find(|repeats| fills_vectors(repeats * low_pass.outputs)).unwrap_or(MAX_LANES);
    (repeats * low_pass.inputs, repeats * low_pass.outputs)
}

/// One group's outputs in each period, whose inputs lie `stride` apart.
#[inline(always)]
fn weigh<S: Vectors, const TILE: usize>(
    simd: S,
    weights: &[S::f32s],
    input: &[f32],
    stride: usize,
) -> [S::f32s; TILE] {
    let weights = weights.as_chunks::<UNROLLED>().0;
    let mut periods: [&[[f32; UNROLLED]]; TILE] = [&[]; TILE];
    for (period, samples) in periods.iter_mut().enumerate() {
        *samples = &input[period * stride..].as_chunks().0[..weights.len()];
    }
    let mut sums = [simd.splat_f32s(0.0); TILE];
    for (turn, weights) in weights.iter().enumerate() {
        for (tap, &weight) in weights.iter().enumerate() {
            for (sum, samples) in sums.iter_mut().zip(&periods) {
                *sum = simd.add_product(*sum, weight, simd.splat_f32s(samples[turn][tap]));
            }
        }
    }
    sums
}

//! The product of frames and a constant matrix, with AVX2.
//!
//! A panel of the weights stays in the first cache while a block of frames, in the second, goes by it.

use std::arch::x86_64::{
    __m256, _MM_HINT_T0, _MM_HINT_T1, _mm_prefetch, _mm256_add_ps, _mm256_fmadd_ps, _mm256_set1_ps,
};

/// The outputs in a panel: two registers.
const WIDTH: usize = 16;
/// The inputs in a panel.
const DEPTH: usize = 256;
/// The frames that are multiplied at once. Their sums take 12 of the 16 registers.
const TILE: usize = 6;
/// The frames in a block.
const BLOCK: usize = 44 * TILE;

/// One input's weights in a panel.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line([f32; WIDTH]);

/// A frame's inputs to a panel. The padding keeps a tile's frames in different sets of the cache.
type Row = [f32; DEPTH + WIDTH];

/// Weights in the order in which they are used. They exist only on a processor with AVX2 and FMA.
pub struct Weights {
    lines: Vec<Line>,
    pub inputs: usize,
    pub outputs: usize,
}

impl Weights {
    /// Packs the matrix of `weight(input, output)`.
    pub fn pack(inputs: usize, outputs: usize, weight: impl Fn(usize, usize) -> f32) -> Option<Self> {
        if !is_x86_feature_detected!("avx2") || !is_x86_feature_detected!("fma") {
            return None;
        }
        let mut lines = Vec::with_capacity(inputs * outputs.div_ceil(WIDTH));
        for start in (0..inputs).step_by(DEPTH) {
            for first in (0..outputs).step_by(WIDTH) {
                let padded = |input, output| if output < outputs { weight(input, output) } else { 0.0 };
                let line = |input| Line(std::array::from_fn(|lane| padded(input, first + lane)));
                lines.extend((start..inputs.min(start + DEPTH)).map(line));
            }
        }
        Some(Self { lines, inputs, outputs })
    }

    /// Adds the product of `frames` and the weights to `sums`.
    #[allow(unsafe_code)]
    pub fn multiply(&self, frames: &[f32], sums: &mut [f32]) {
        for (frames, sums) in frames.chunks(BLOCK * self.inputs).zip(sums.chunks_mut(BLOCK * self.outputs)) {
            // SAFETY: `pack` found AVX2 and FMA.
            unsafe { self.multiply_block(frames, sums) }
        }
    }

    #[target_feature(enable = "avx2,fma")]
    fn multiply_block(&self, frames: &[f32], sums: &mut [f32]) {
        let mut rows: Vec<Row> = vec![[0.0; _]; frames.len() / self.inputs];
        let slabs = self.lines.chunks(DEPTH * self.outputs.div_ceil(WIDTH));
        for (start, slab) in (0..self.inputs).step_by(DEPTH).zip(slabs) {
            let depth = DEPTH.min(self.inputs - start);
            for (row, frame) in rows.iter_mut().zip(frames.chunks(self.inputs)) {
                row[..depth].copy_from_slice(&frame[start..][..depth]);
            }
            for (first, panel) in (0..self.outputs).step_by(WIDTH).zip(slab.chunks(depth)) {
                for (rows, sums) in rows.chunks(TILE).zip(sums.chunks_mut(TILE * self.outputs)) {
                    match rows.len() {
                        1 => add(multiply_row(&rows[0], panel), &mut sums[first..self.outputs]),
                        2 => self.multiply_tile::<2>(rows, panel, sums, first),
                        3 => self.multiply_tile::<3>(rows, panel, sums, first),
                        4 => self.multiply_tile::<4>(rows, panel, sums, first),
                        5 => self.multiply_tile::<5>(rows, panel, sums, first),
                        _ => self.multiply_tile::<TILE>(rows, panel, sums, first),
                    }
                }
            }
        }
    }

    /// Adds to the outputs from `first` on, for `N` frames.
    #[target_feature(enable = "avx2,fma")]
    fn multiply_tile<const N: usize>(&self, rows: &[Row], panel: &[Line], sums: &mut [f32], first: usize) {
        let rows = &rows[..N];
        for frame in 0..N {
            let sums = sums.as_ptr().wrapping_add(frame * self.outputs + first);
            _mm_prefetch::<_MM_HINT_T1>(sums.cast());
            _mm_prefetch::<_MM_HINT_T1>(sums.wrapping_add(WIDTH - 1).cast());
        }
        let mut registers = [[_mm256_set1_ps(0.0); 2]; N];
        for (input, line) in panel[..panel.len().min(DEPTH)].iter().enumerate() {
            // The next panel, which comes from memory.
            _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(line).wrapping_add(DEPTH).cast());
            for (row, sum) in rows.iter().zip(&mut registers) {
                accumulate(sum, row[input], line);
            }
        }
        for (frame, register) in registers.into_iter().enumerate() {
            add(register, &mut sums[frame * self.outputs..][first..self.outputs]);
        }
    }
}

/// A panel times one frame, as in a recurrence. It uses each weight once, so memory sets its pace.
#[target_feature(enable = "avx2,fma")]
fn multiply_row(row: &Row, panel: &[Line]) -> [__m256; 2] {
    /// Sums that do not wait for each other.
    const CHAINS: usize = 4;
    /// The lines by which prefetching is ahead.
    const AHEAD: usize = 64;
    let mut chains = [[_mm256_set1_ps(0.0); 2]; CHAINS];
    let mut step = |lines: &[Line], values: &[f32]| {
        for ((line, &value), sum) in lines.iter().zip(values).zip(&mut chains) {
            _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(line).wrapping_add(AHEAD).cast());
            accumulate(sum, value, line);
        }
    };
    let (groups, rest) = panel.as_chunks::<CHAINS>();
    groups.iter().zip(row.as_chunks::<CHAINS>().0).for_each(|(lines, values)| step(lines, values));
    step(rest, &row[panel.len() - rest.len()..]);
    chains
        .into_iter()
        .fold([_mm256_set1_ps(0.0); 2], |a, b| [_mm256_add_ps(a[0], b[0]), _mm256_add_ps(a[1], b[1])])
}

#[target_feature(enable = "avx2,fma")]
#[inline]
fn accumulate(sum: &mut [__m256; 2], value: f32, line: &Line) {
    let (value, weights): (_, [__m256; 2]) = (_mm256_set1_ps(value), bytemuck::cast(line.0));
    *sum = [_mm256_fmadd_ps(value, weights[0], sum[0]), _mm256_fmadd_ps(value, weights[1], sum[1])];
}

/// Adds to the first `WIDTH` of `sums`, or to as many as there are.
#[inline(always)]
fn add(terms: [__m256; 2], sums: &mut [f32]) {
    let terms: [f32; WIDTH] = bytemuck::cast(terms);
    match sums.first_chunk_mut::<WIDTH>() {
        Some(whole) => *whole = std::array::from_fn(|lane| whole[lane] + terms[lane]),
        None => sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_remainder_gives_the_exact_product_of_small_integers() {
        let weight = |input: usize, output: usize| ((3 * input + 7 * output) % 11) as f32 - 5.0;
        for (inputs, outputs) in [(1, 1), (DEPTH, WIDTH), (2 * DEPTH + 3, 2 * WIDTH + 5)] {
            let Some(weights) = Weights::pack(inputs, outputs, weight) else { return };
            for count in (1..=TILE + 1).chain([BLOCK + 1]) {
                let frames: Vec<f32> = (0..count * inputs).map(|index| (index % 13) as f32).collect();
                let mut sums = vec![0.0; count * outputs];
                weights.multiply(&frames, &mut sums);
                for (index, sum) in sums.into_iter().enumerate() {
                    let frame = &frames[index / outputs * inputs..][..inputs];
                    let terms =
                        frame.iter().enumerate().map(|(input, value)| value * weight(input, index % outputs));
                    assert_eq!(sum, terms.sum::<f32>());
                }
            }
        }
    }
}

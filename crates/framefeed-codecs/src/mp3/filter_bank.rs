//! Joins the 32 subbands into one signal: a cosine transform across them, and then a low-pass of 512 taps.

use std::f64::consts::PI;
use std::sync::LazyLock;

use framefeed_dsp::simd::{Vectors, vectorized};

use super::granule::LINES;
use super::hybrid::{SLOTS, SUBBANDS, delayed};
use super::tables::PROTOTYPE;

/// The slots of time that a sample depends on.
const TAPS: usize = 16;
/// The samples `n` and `32 − n` of a slot depend on the same two cosines, so `n` runs from 0 to 16.
const PHASES: usize = SUBBANDS / 2 + 1;
/// The slots that are summed at once. Their sums fill most of the registers of AVX2.
const TILE: usize = 6;

struct Constants {
    /// From place `n` on, what the differences in a transform of `2n` values are scaled by.
    secants: [f32; SUBBANDS],
    /// For each phase and tap, the weight in the two samples.
    weights: [[[f32; 2]; TAPS]; PHASES],
}

static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
    let secant = |place: usize| {
        let half = 1 << place.max(1).ilog2();
        (0.5 / (PI * ((place % half) as f64 + 0.5) / (2 * half) as f64).cos()) as f32
    };
    let low_pass = |at: usize| PROTOTYPE[at.min(512 - at)] as f32 / [65536.0, -65536.0][at / 64 % 2];
    // The standard's 64 cosines repeat 32, partly negated. The one that an even tap of phase 16 takes is zero.
    let weights = |phase: usize, tap: usize| {
        let sign = if tap % 2 == 1 { -1.0 } else { f32::from(phase < PHASES - 1) };
        [sign * low_pass(32 * tap + phase), -low_pass(32 * tap + 32 - phase)]
    };
    Constants {
        secants: std::array::from_fn(secant),
        weights: std::array::from_fn(|phase| std::array::from_fn(|tap| weights(phase, tap))),
    }
});

pub(super) struct FilterBank {
    /// For each phase, the last slots of its two cosines.
    history: [[[f32; TAPS - 1]; 2]; PHASES],
}

impl FilterBank {
    pub fn new() -> Self {
        Self { history: [[[0.0; TAPS - 1]; 2]; PHASES] }
    }

    /// Writes the `samples` of so many `granules`, and overwrites their `subbands`.
    pub fn run<S: Vectors>(
        &mut self,
        simd: S,
        granules: usize,
        subbands: &mut [S::f32s; LINES],
        samples: &mut [S::f32s; LINES],
    ) {
        let Constants { secants, weights } = &*CONSTANTS;
        let rows = subbands.as_chunks_mut::<SLOTS>().0;
        vectorized!(simd, {
            let zero = simd.splat_f32s(0.0);
            for slot in 0..SLOTS {
                let mut column = [zero; SUBBANDS];
                column.iter_mut().zip(&*rows).for_each(|(value, row)| *value = row[slot]);
                let column = cosines_32(simd, secants, column);
                rows.iter_mut().zip(column).for_each(|(row, value)| row[slot] = value);
            }
            let mut series = [[zero; TAPS - 1 + SLOTS]; 2];
            for (phase, (weights, history)) in weights.iter().zip(&mut self.history).enumerate() {
                for (parity, row) in
                    [&rows[(16 + phase) % SUBBANDS], &rows[16 - phase]].into_iter().enumerate()
                {
                    for slot in 0..TAPS - 1 {
                        let own = row[SLOTS - (TAPS - 1) + slot];
                        series[parity][slot] = delayed(simd, own, &mut history[parity][slot], granules);
                    }
                    series[parity][TAPS - 1..].copy_from_slice(row);
                }
                for first in (0..SLOTS).step_by(TILE) {
                    for (slot, [own, mirrored]) in (first..).zip(weigh(simd, weights, &series, first)) {
                        // In the first and the last phase, the mirrored sample is of no use and is overwritten.
                        samples[SUBBANDS * slot + (SUBBANDS - phase) % SUBBANDS] = mirrored;
                        samples[SUBBANDS * slot + phase] = own;
                    }
                }
            }
        });
    }
}

/// The two samples of a phase in the slots from `first` on. Even taps take the first of the `series`.
#[inline(always)]
fn weigh<S: Vectors>(
    simd: S,
    weights: &[[f32; 2]; TAPS],
    series: &[[S::f32s; TAPS - 1 + SLOTS]; 2],
    first: usize,
) -> [[S::f32s; 2]; TILE] {
    let mut sums = [[simd.splat_f32s(0.0); 2]; TILE];
    for (tap, weights) in weights.iter().enumerate() {
        let (own, mirrored) = (simd.splat_f32s(weights[0]), simd.splat_f32s(weights[1]));
        let values = &series[tap % 2][first + TAPS - 1 - tap..][..TILE];
        for (sums, &value) in sums.iter_mut().zip(values) {
            *sums = [simd.add_product(sums[0], value, own), simd.add_product(sums[1], value, mirrored)];
        }
    }
    sums
}

/// Defines `y[m] = Σ x[k] cos(π m (k + ½) / size)` by two transforms of half the size, after Byeong Gi Lee.
macro_rules! cosine_transform {
    ($name:ident, $size:literal, $smaller:ident) => {
        #[inline(always)]
        fn $name<S: Vectors>(
            simd: S,
            secants: &[f32; SUBBANDS],
            mut values: [S::f32s; $size],
        ) -> [S::f32s; $size] {
            const HALF: usize = $size / 2;
            let (mut sums, mut gaps) = ([values[0]; HALF], [values[0]; HALF]);
            for at in 0..HALF {
                let (front, back) = (values[at], values[$size - 1 - at]);
                sums[at] = simd.add_f32s(front, back);
                gaps[at] = simd.mul_f32s(simd.sub_f32s(front, back), simd.splat_f32s(secants[HALF + at]));
            }
            let (even, odd) = ($smaller(simd, secants, sums), $smaller(simd, secants, gaps));
            for at in 0..HALF {
                values[2 * at] = even[at];
                values[2 * at + 1] =
                    if at + 1 < HALF { simd.add_f32s(odd[at], odd[at + 1]) } else { odd[at] };
            }
            values
        }
    };
}

#[inline(always)]
fn cosines_1<S: Vectors>(_: S, _: &[f32; SUBBANDS], values: [S::f32s; 1]) -> [S::f32s; 1] {
    values
}

cosine_transform!(cosines_2, 2, cosines_1);
cosine_transform!(cosines_4, 4, cosines_2);
cosine_transform!(cosines_8, 8, cosines_4);
cosine_transform!(cosines_16, 16, cosines_8);
cosine_transform!(cosines_32, 32, cosines_16);

//! Turns a granule's 576 lines into 18 samples of each of 32 subbands.

use std::f64::consts::PI;
use std::sync::LazyLock;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use framefeed_dsp::simd::{Vectors, vectorized};

use super::granule::{LINES, Window};
use crate::lapped::sine_weight;

/// The lines and the samples of a subband.
pub(super) const SLOTS: usize = 18;
pub(super) const SUBBANDS: usize = 32;
/// The lines of a short window.
const SHORT: usize = 6;
/// The tangents of the rotations that undo the aliases between two subbands.
const ALIASES: [f64; 8] = [-0.6, -0.535, -0.33, -0.185, -0.095, -0.041, -0.0142, -0.0037];

#[derive(Clone, Copy)]
pub(super) struct BlockKind {
    pub window: Window,
    pub is_mixed: bool,
    /// From this line on, its spectrum is zeros.
    pub extent: usize,
}

struct Constants {
    /// For each line, its weight in each sample of the middle half of a transform.
    long: [[f32; SLOTS]; SLOTS],
    short: [[f32; SHORT]; SHORT],
    /// The weights of each [`Window`] for the long transform, and those for a short one.
    windows: [[f32; 2 * SLOTS]; 4],
    short_window: [f32; 2 * SHORT],
    /// The cosines and the sines of the [`ALIASES`].
    rotations: [[f32; 2]; 8],
}

static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
    fn cosines<const N: usize>() -> [[f32; N]; N] {
        let angle = |line: usize, at: usize| PI * ((at + N) as f64 + 0.5) * (line as f64 + 0.5) / N as f64;
        std::array::from_fn(|line| std::array::from_fn(|at| angle(line, at).cos() as f32))
    }
    /// The first quarter of a transform mirrors the second with the opposite sign, which the window supplies.
    fn window<const N: usize>(rising: impl Fn(usize) -> f64, falling: impl Fn(usize) -> f64) -> [f32; N] {
        let sign = |at| if at < N / 4 { -1.0 } else { 1.0 };
        std::array::from_fn(|at| {
            (if at < N / 2 { sign(at) * rising(at) } else { falling(N - 1 - at) }) as f32
        })
    }
    let (gentle, short) = (|at| sine_weight(at, SLOTS), |at| sine_weight(at, SHORT));
    let steep = |at| [0.0, short(at % SHORT), 1.0][at / SHORT];
    Constants {
        long: cosines(),
        short: cosines(),
        windows: [window(gentle, gentle), window(gentle, steep), [0.0; 2 * SLOTS], window(steep, gentle)],
        short_window: window(short, short),
        rotations: ALIASES.map(|tangent| [1.0, tangent].map(|side| (side / tangent.hypot(1.0)) as f32)),
    }
});

/// Which sample of the middle half of a transform of `N` lines the sample `at` of the whole repeats.
#[inline(always)]
const fn mirrored<const N: usize>(at: usize) -> usize {
    if at < N / 2 {
        N / 2 - 1 - at
    } else if at < 3 * N / 2 {
        at - N / 2
    } else {
        5 * N / 2 - 1 - at
    }
}

/// The windows of the granules in the lanes.
struct LaneWindows<S: Vectors> {
    long: [S::f32s; 2 * SLOTS],
    /// It is 1 in the lanes of short windows and 0 in the others, or `None` if there are no short ones.
    short: Option<S::f32s>,
    rotations: [[S::f32s; 2]; 8],
}

impl<S: Vectors> LaneWindows<S> {
    fn new(windows: impl Iterator<Item = Window>) -> Self {
        let mut own = Self { long: [Zeroable::zeroed(); _], short: None, rotations: Zeroable::zeroed() };
        for (lane, window) in windows.enumerate() {
            let set = |vectors: &mut [S::f32s], values: &[f32]| {
                let places = cast_slice_mut::<_, f32>(vectors).chunks_exact_mut(S::LANES);
                places.zip(values).for_each(|(place, &value)| place[lane] = value);
            };
            set(&mut own.long, &CONSTANTS.windows[window as usize]);
            let mut rotations = CONSTANTS.rotations;
            if window == Window::Short {
                set(std::slice::from_mut(own.short.get_or_insert_with(Zeroable::zeroed)), &[1.0]);
                rotations = [[1.0, 0.0]; 8];
            }
            set(own.rotations.as_flattened_mut(), rotations.as_flattened());
        }
        own
    }
}

/// Gives each lane the value of the granule before its own. `carried` is that before the first of so many `granules`,
/// and becomes that of the last.
#[inline(always)]
pub(super) fn delayed<S: Vectors>(simd: S, vector: S::f32s, carried: &mut f32, granules: usize) -> S::f32s {
    let values: &[f32] = cast_slice(std::slice::from_ref(&vector));
    // Only a lane that is known can be taken without a trip through memory.
    let last = if granules == S::LANES { values[S::LANES - 1] } else { lane_of::<S>(vector, granules - 1) };
    simd.shift_in(std::mem::replace(carried, last), vector)
}

#[cold]
fn lane_of<S: Vectors>(vector: S::f32s, lane: usize) -> f32 {
    cast_slice(&[vector])[lane]
}

pub(super) struct Hybrid {
    /// The second half of the last granule's transforms.
    overlaps: [[f32; SLOTS]; SUBBANDS],
}

impl Hybrid {
    pub fn new() -> Self {
        Self { overlaps: [[0.0; SLOTS]; SUBBANDS] }
    }

    /// Works in place. Only so many `subbands` of the `lines` are read, and the others count as zeros.
    pub fn run<S: Vectors>(
        &mut self,
        simd: S,
        kinds: &[BlockKind],
        subbands: usize,
        lines: &mut [S::f32s; LINES],
    ) {
        let upper = &LaneWindows::<S>::new(kinds.iter().map(|kind| kind.window));
        let lowest = kinds.iter().map(|kind| if kind.is_mixed { Window::Long } else { kind.window });
        let lowest = kinds.iter().any(|kind| kind.is_mixed).then(|| LaneWindows::new(lowest));
        let (lowest, constants, granules) = (lowest.as_ref().unwrap_or(upper), &*CONSTANTS, kinds.len());
        let lines = lines.as_chunks_mut::<SLOTS>().0;
        vectorized!(simd, {
            let zero = simd.splat_f32s(0.0);
            for (subband, overlap) in self.overlaps.iter_mut().enumerate() {
                let mut block = [zero; 2 * SLOTS];
                if subband < subbands {
                    if let [own, next, ..] = &mut lines[subband..subbands] {
                        undo_aliases(simd, if subband == 0 { lowest } else { upper }, own, next);
                    }
                    let windows = if subband < 2 { lowest } else { upper };
                    transform(simd, constants, windows, &lines[subband], &mut block);
                }
                // Every other subband is upside down, which negating every other sample undoes.
                let signs = [1.0, if subband % 2 == 1 { -1.0 } else { 1.0 }];
                for slot in 0..SLOTS {
                    let before = delayed(simd, block[SLOTS + slot], &mut overlap[slot], granules);
                    let sum = simd.add_f32s(block[slot], before);
                    lines[subband][slot] = simd.mul_f32s(sum, simd.splat_f32s(signs[slot % 2]));
                }
            }
        });
    }
}

#[inline(always)]
fn undo_aliases<S: Vectors>(
    simd: S,
    windows: &LaneWindows<S>,
    lower: &mut [S::f32s; SLOTS],
    upper: &mut [S::f32s; SLOTS],
) {
    for (distance, &[cos, sin]) in windows.rotations.iter().enumerate() {
        let (below, above) = (lower[SLOTS - 1 - distance], upper[distance]);
        lower[SLOTS - 1 - distance] = simd.sub_product(simd.mul_f32s(below, cos), above, sin);
        upper[distance] = simd.add_product(simd.mul_f32s(above, cos), below, sin);
    }
}

/// Writes the windowed transform of one subband. A lane gets exact zeros from the kind of block that it has not.
#[inline(always)]
fn transform<S: Vectors>(
    simd: S,
    constants: &Constants,
    windows: &LaneWindows<S>,
    lines: &[S::f32s; SLOTS],
    block: &mut [S::f32s; 2 * SLOTS],
) {
    let mut middle = [[simd.splat_f32s(0.0); SLOTS / 2]; 2];
    // All 18 sums would not fit in the registers of AVX2.
    for (half, middle) in middle.iter_mut().enumerate() {
        let mut sums = *middle;
        for (&line, weights) in lines.iter().zip(&constants.long) {
            add_weighted(simd, &mut sums, line, &weights.as_chunks().0[half]);
        }
        *middle = sums;
    }
    for (at, sample) in block.iter_mut().enumerate() {
        *sample = simd.mul_f32s(middle.as_flattened()[mirrored::<SLOTS>(at)], windows.long[at]);
    }
    let Some(is_short) = windows.short else { return };
    for window in 0..3 {
        let mut middle = [simd.splat_f32s(0.0); SHORT];
        for (line, weights) in constants.short.iter().enumerate() {
            add_weighted(simd, &mut middle, simd.mul_f32s(lines[3 * line + window], is_short), weights);
        }
        for (at, &weight) in constants.short_window.iter().enumerate() {
            let sum = &mut block[SHORT * (1 + window) + at];
            *sum = simd.add_product(*sum, middle[mirrored::<SHORT>(at)], simd.splat_f32s(weight));
        }
    }
}

#[inline(always)]
fn add_weighted<S: Vectors, const N: usize>(
    simd: S,
    sums: &mut [S::f32s; N],
    value: S::f32s,
    weights: &[f32; N],
) {
    for at in 0..N {
        sums[at] = simd.add_product(sums[at], value, simd.splat_f32s(weights[at]));
    }
}

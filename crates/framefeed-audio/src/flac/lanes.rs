//! Restores eight subframes at once, one in each lane of a vector.
//!
//! A sample depends on the one before it, so a subframe alone cannot be vectorised; but subframes do
//! not depend on each other. Sums may wrap: a sample has at most 17 bits, and those are the top 17 of
//! the 32 that are kept.

use framefeed_codecs::bits::unfold;
use framefeed_core::simd::prefetch_value;

use super::subframe::{MAX_ORDER, Predictor, SHIFT};

pub(super) const LANES: usize = 8;
const VALUES_IN_A_CACHE_LINE: usize = 16;

type Vector = [i32; LANES];
type Tile = [Vector; LANES];

/// The instructions that the loops use. AVX2 comes with the shifts and counts that Rice codes need.
#[derive(Clone, Copy)]
pub(super) enum Instructions {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
}

impl Instructions {
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(cpu) = pulp::x86::V3::try_new() {
            return Self::Avx2(cpu);
        }
        Self::Baseline
    }

    /// Only code that is inlined into `body` gains.
    #[inline(always)]
    pub fn run<R>(self, body: impl FnOnce() -> R) -> R {
        match self {
            Self::Baseline => body(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(cpu) => cpu.vectorize(body),
        }
    }

    /// Turns folded residuals into samples. The lanes are equally long.
    ///
    /// The loop leaves the memory idle, so it also prefetches as many of the `upcoming` values as it makes samples.
    pub fn restore(self, lanes: [&mut [Vector]; LANES], predictors: &[Predictor], upcoming: &[f32]) {
        match predictors.iter().map(|predictor| predictor.order).max().unwrap_or(0) {
            0..=8 => self.restore_order::<8>(lanes, predictors, upcoming),
            9..=12 => self.restore_order::<12>(lanes, predictors, upcoming),
            _ => self.restore_order::<MAX_ORDER>(lanes, predictors, upcoming),
        }
    }

    fn restore_order<const ORDER: usize>(
        self,
        lanes: [&mut [Vector]; LANES],
        predictors: &[Predictor],
        upcoming: &[f32],
    ) {
        let coefficients: [Vector; ORDER] = std::array::from_fn(|lag| {
            std::array::from_fn(|lane| {
                predictors.get(lane).map_or(0, |predictor| predictor.coefficients[lag])
            })
        });
        match self {
            Self::Baseline => restore(Plain, lanes, &coefficients, upcoming),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(cpu) => cpu.vectorize(
                #[inline(always)]
                || restore(cpu, lanes, &coefficients, upcoming),
            ),
        }
    }
}

#[inline(always)]
fn restore<const ORDER: usize>(
    cpu: impl Arithmetic,
    mut lanes: [&mut [Vector]; LANES],
    coefficients: &[Vector; ORDER],
    upcoming: &[f32],
) {
    let (mut past, mut tile) = ([[0; LANES]; ORDER], Tile::default());
    let upcoming = upcoming.as_chunks::<{ LANES * LANES }>().0;
    for at in 0..lanes[0].len() {
        if let Some(values) = upcoming.get(at) {
            values.iter().step_by(VALUES_IN_A_CACHE_LINE).for_each(prefetch_value);
        }
        for (row, lane) in tile.iter_mut().zip(&lanes) {
            *row = cpu.scaled_residuals(lane[at]);
        }
        tile = cpu.transpose(tile);
        // The compiler does not always unroll a loop here, and each sample then waits for the last to pass through memory.
        macro_rules! steps {
            ($($step:literal)*) => {
                [$(next_sample(cpu, tile[$step], coefficients, &mut past)),*]
            };
        }
        tile = steps!(0 1 2 3 4 5 6 7);
        for (row, lane) in cpu.transpose(tile).into_iter().zip(&mut lanes) {
            lane[at] = row;
        }
    }
}

/// `past` has the latest sample first, and gains this one.
#[inline(always)]
fn next_sample<const ORDER: usize>(
    cpu: impl Arithmetic,
    mut sum: Vector,
    coefficients: &[Vector; ORDER],
    past: &mut [Vector; ORDER],
) -> Vector {
    for lag in (1..ORDER).rev() {
        sum = cpu.add_product(sum, coefficients[lag], past[lag]);
        past[lag] = past[lag - 1];
    }
    past[0] = cpu.unscaled(cpu.add_product(sum, coefficients[0], past[0]));
    past[0]
}

trait Arithmetic: Copy {
    fn scaled_residuals(self, codes: Vector) -> Vector;
    fn add_product(self, sum: Vector, a: Vector, b: Vector) -> Vector;
    fn unscaled(self, sum: Vector) -> Vector;
    fn transpose(self, tile: Tile) -> Tile;
}

#[derive(Clone, Copy)]
struct Plain;

impl Arithmetic for Plain {
    #[inline(always)]
    fn scaled_residuals(self, codes: Vector) -> Vector {
        codes.map(|code| unfold(code) << SHIFT)
    }

    #[inline(always)]
    fn add_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
        std::array::from_fn(|lane| sum[lane].wrapping_add(a[lane].wrapping_mul(b[lane])))
    }

    #[inline(always)]
    fn unscaled(self, sum: Vector) -> Vector {
        sum.map(|sum| sum >> SHIFT)
    }

    #[inline(always)]
    fn transpose(self, tile: Tile) -> Tile {
        std::array::from_fn(|row| std::array::from_fn(|column| tile[column][row]))
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use pulp::cast;

    use crate::flac::lanes::{Arithmetic, SHIFT, Tile, Vector};

    impl Arithmetic for pulp::x86::V3 {
        #[inline(always)]
        fn scaled_residuals(self, codes: Vector) -> Vector {
            let (cpu, codes) = (self.avx2, cast(codes));
            let signs = cpu._mm256_srai_epi32::<31>(cpu._mm256_slli_epi32::<31>(codes));
            let residuals = cpu._mm256_xor_si256(cpu._mm256_srli_epi32::<1>(codes), signs);
            cast(cpu._mm256_slli_epi32::<{ SHIFT as i32 }>(residuals))
        }

        #[inline(always)]
        fn add_product(self, sum: Vector, a: Vector, b: Vector) -> Vector {
            cast(self.avx2._mm256_add_epi32(cast(sum), self.avx2._mm256_mullo_epi32(cast(a), cast(b))))
        }

        #[inline(always)]
        fn unscaled(self, sum: Vector) -> Vector {
            cast(self.avx2._mm256_srai_epi32::<{ SHIFT as i32 }>(cast(sum)))
        }

        /// Interleaves single values, then pairs, then halves.
        #[inline(always)]
        fn transpose(self, tile: Tile) -> Tile {
            let (cpu, mut pairs, mut fours, mut whole) = (self.avx2, tile, tile, tile);
            for row in [0, 2, 4, 6] {
                let (a, b) = (cast(tile[row]), cast(tile[row + 1]));
                pairs[row] = cast(cpu._mm256_unpacklo_epi32(a, b));
                pairs[row + 1] = cast(cpu._mm256_unpackhi_epi32(a, b));
            }
            for (from, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                let (a, b) = (cast(pairs[from]), cast(pairs[from + 2]));
                fours[to] = cast(cpu._mm256_unpacklo_epi64(a, b));
                fours[to + 1] = cast(cpu._mm256_unpackhi_epi64(a, b));
            }
            for row in 0..4 {
                let (a, b) = (cast(fours[row]), cast(fours[row + 4]));
                whole[row] = cast(cpu._mm256_permute2x128_si256::<0x20>(a, b));
                whole[row + 4] = cast(cpu._mm256_permute2x128_si256::<0x31>(a, b));
            }
            whole
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_restores_what_a_plain_loop_does() {
        for order in [0, 1, 8, 9, 12, 13, MAX_ORDER] {
            let predictors: [Predictor; LANES] = std::array::from_fn(|lane| {
                let order = order.saturating_sub(lane);
                let coefficient =
                    |lag| if lag < order { (lag * 911 + lane * 77) as i32 % 4000 - 2000 } else { 0 };
                Predictor { coefficients: std::array::from_fn(coefficient), order, wasted_bits: 0 }
            });
            let codes: [[i32; 48]; LANES] = std::array::from_fn(|lane| {
                std::array::from_fn(|at| ((at + 3) * (lane + 5) * 37 % 901) as i32)
            });
            let mut expected = codes;
            for (lane, predictor) in expected.iter_mut().zip(&predictors) {
                for at in 0..lane.len() {
                    let past = lane[..at].iter().rev().zip(predictor.coefficients);
                    lane[at] = unfold(lane[at]) + (past.map(|(past, c)| past * c).sum::<i32>() >> SHIFT);
                }
            }
            for instructions in [Instructions::Baseline, Instructions::best()] {
                let mut got = codes;
                instructions.restore(got.each_mut().map(|lane| lane.as_chunks_mut().0), &predictors, &[]);
                assert_eq!(got, expected, "order {order}");
            }
        }
    }
}

//! What the kernels need of a vector beyond pulp's arithmetic. Nothing else differs between processors.

use bytemuck::{cast, cast_slice, pod_read_unaligned};

/// The floats in the widest vector.
pub const MAX_LANES: usize = 16;

/// Four neighbouring floats: the unit within which shuffles are cheap on every processor.
pub type Quad = [f32; 4];

/// The vectors of one instruction set.
pub trait Vectors: pulp::Simd {
    /// The floats in a vector.
    const LANES: usize = Self::F32_LANES;
    /// Whether one instruction multiplies and adds. Without one, rounding only once is very slow.
    const FUSED: bool = true;

    /// A vector of the quads `quad(0)`, `quad(1)` and so on.
    fn join(self, quad: impl Fn(usize) -> Quad) -> Self::f32s;

    /// In each quad, `[a0, b0, a1, b1]` and `[a2, b2, a3, b3]`.
    fn interleave(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2];

    /// `first`, and then all the values of `vector` but its last.
    fn shift_in(self, first: f32, vector: Self::f32s) -> Self::f32s;

    /// The even quads of `a` and then of `b`, and their odd ones. The default is for vectors of one quad.
    #[inline(always)]
    fn deal_quads(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        [a, b]
    }

    /// The bound makes `body` a plain `FnOnce`. Other closures go through a shim that is not inlined.
    #[inline(always)]
    fn run<R>(self, body: impl FnOnce() -> R) -> R {
        self.vectorize(body)
    }

    /// [`Self::LANES`], where only a value is at hand.
    #[inline(always)]
    fn lanes(self) -> usize {
        Self::LANES
    }

    /// Transposes each of the 4 × 4 matrices that stand side by side in four vectors.
    #[inline(always)]
    fn transpose_quads(self, [a, b, c, d]: [Self::f32s; 4]) -> [Self::f32s; 4] {
        let ([ac_low, ac_high], [bd_low, bd_high]) = (self.interleave(a, c), self.interleave(b, d));
        let ([a, b], [c, d]) = (self.interleave(ac_low, bd_low), self.interleave(ac_high, bd_high));
        [a, b, c, d]
    }

    /// Transposes the square whose rows are `row(0)`, `row(1)` and so on. The vectors after its last are of no use.
    #[inline(always)]
    fn transpose(self, row: impl Fn(usize) -> Self::f32s) -> [Self::f32s; MAX_LANES] {
        let zero = self.splat_f32s(0.0);
        let (mut quads, mut columns) = ([[zero; 4]; MAX_LANES / 4], [zero; MAX_LANES]);
        for (quad, own) in quads[..Self::LANES / 4].iter_mut().enumerate() {
            *own = self.transpose_quads([
                row(4 * quad),
                row(4 * quad + 1),
                row(4 * quad + 2),
                row(4 * quad + 3),
            ]);
        }
        for column in 0..4 {
            let [a, b] = self.deal_quads(quads[0][column], quads[1][column]);
            let mut vectors = [a, b, a, b];
            if Self::LANES == MAX_LANES {
                let [c, d] = self.deal_quads(quads[2][column], quads[3][column]);
                let ([first, third], [second, fourth]) = (self.deal_quads(a, c), self.deal_quads(b, d));
                vectors = [first, second, third, fourth];
            }
            for quad in 0..Self::LANES / 4 {
                columns[4 * quad + column] = vectors[quad];
            }
        }
        columns
    }

    /// The first of `values` as a vector, wherever they lie.
    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::f32s {
        pod_read_unaligned(cast_slice(&values[..Self::LANES]))
    }

    /// `sum + a * b`.
    #[inline(always)]
    fn add_product(self, sum: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        if Self::FUSED { self.mul_add_f32s(a, b, sum) } else { self.add_f32s(sum, self.mul_f32s(a, b)) }
    }

    /// `sum - a * b`.
    #[inline(always)]
    fn sub_product(self, sum: Self::f32s, a: Self::f32s, b: Self::f32s) -> Self::f32s {
        if Self::FUSED {
            self.negate_mul_add_f32s(a, b, sum)
        } else {
            self.sub_f32s(sum, self.mul_f32s(a, b))
        }
    }
}

impl Vectors for pulp::Scalar128b {
    const FUSED: bool = false;

    #[inline(always)]
    fn join(self, quad: impl Fn(usize) -> Quad) -> Self::f32s {
        cast(quad(0))
    }

    #[inline(always)]
    fn interleave(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        cast([a.0, b.0, a.1, b.1, a.2, b.2, a.3, b.3])
    }

    #[inline(always)]
    fn shift_in(self, first: f32, vector: Self::f32s) -> Self::f32s {
        cast([first, vector.0, vector.1, vector.2])
    }
}

#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V3 {
    #[inline(always)]
    fn join(self, quad: impl Fn(usize) -> Quad) -> Self::f32s {
        cast(self.avx._mm256_set_m128(cast(quad(1)), cast(quad(0))))
    }

    #[inline(always)]
    fn interleave(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (a, b) = (cast(a), cast(b));
        [cast(self.avx._mm256_unpacklo_ps(a, b)), cast(self.avx._mm256_unpackhi_ps(a, b))]
    }

    #[inline(always)]
    fn shift_in(self, first: f32, vector: Self::f32s) -> Self::f32s {
        let moved = self.avx2._mm256_permutevar8x32_ps(cast(vector), cast([0, 0, 1, 2, 3, 4, 5, 6]));
        cast(self.avx._mm256_blend_ps::<1>(moved, self.avx._mm256_set1_ps(first)))
    }

    #[inline(always)]
    fn deal_quads(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (avx, a, b) = (self.avx, cast(a), cast(b));
        [cast(avx._mm256_permute2f128_ps::<0x20>(a, b)), cast(avx._mm256_permute2f128_ps::<0x31>(a, b))]
    }
}

#[cfg(target_arch = "x86_64")]
impl Vectors for pulp::x86::V4 {
    #[inline(always)]
    fn join(self, quad: impl Fn(usize) -> Quad) -> Self::f32s {
        let vector = self.avx512f._mm512_castps128_ps512(cast(quad(0)));
        let vector = self.avx512f._mm512_insertf32x4::<1>(vector, cast(quad(1)));
        let vector = self.avx512f._mm512_insertf32x4::<2>(vector, cast(quad(2)));
        cast(self.avx512f._mm512_insertf32x4::<3>(vector, cast(quad(3))))
    }

    #[inline(always)]
    fn interleave(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (a, b) = (cast(a), cast(b));
        [cast(self.avx512f._mm512_unpacklo_ps(a, b)), cast(self.avx512f._mm512_unpackhi_ps(a, b))]
    }

    #[inline(always)]
    fn shift_in(self, first: f32, vector: Self::f32s) -> Self::f32s {
        cast(self.avx512f._mm512_alignr_epi32::<15>(cast(vector), cast([first; 16])))
    }

    #[inline(always)]
    fn deal_quads(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (avx, a, b) = (self.avx512f, cast(a), cast(b));
        [cast(avx._mm512_shuffle_f32x4::<0x88>(a, b)), cast(avx._mm512_shuffle_f32x4::<0xDD>(a, b))]
    }
}

#[cfg(target_arch = "aarch64")]
impl Vectors for pulp::aarch64::Neon {
    #[inline(always)]
    fn join(self, quad: impl Fn(usize) -> Quad) -> Self::f32s {
        cast(quad(0))
    }

    #[inline(always)]
    fn interleave(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (a, b) = (cast(a), cast(b));
        [cast(self.neon.vzip1q_f32(a, b)), cast(self.neon.vzip2q_f32(a, b))]
    }

    #[inline(always)]
    fn shift_in(self, first: f32, vector: Self::f32s) -> Self::f32s {
        cast(self.neon.vextq_f32::<3>(cast([first; 4]), cast(vector)))
    }
}

//! The transforms of a few points, from which the FFT is built.

use std::f32::consts::FRAC_1_SQRT_2;

use super::complex::Complex;
use crate::simd::Vectors;

/// An array that has a transform of its own size.
pub(super) trait Butterfly {
    fn transform(self) -> Self;
}

impl<S: Vectors> Butterfly for [Complex<S>; 2] {
    #[inline(always)]
    fn transform(self) -> Self {
        let [a, b] = self;
        [a + b, a - b]
    }
}

impl<S: Vectors> Butterfly for [Complex<S>; 4] {
    #[inline(always)]
    fn transform(self) -> Self {
        let [a, b, c, d] = self;
        let ([even_sum, even_gap], [odd_sum, odd_gap]) = ([a, c].transform(), [b, d].transform());
        [even_sum + odd_sum, even_gap.sub_i(odd_gap), even_sum - odd_sum, even_gap.add_i(odd_gap)]
    }
}

impl<S: Vectors> Butterfly for [Complex<S>; 5] {
    #[inline(always)]
    fn transform(self) -> Self {
        // These are for the angles of one fifth and two fifths of a circle.
        const COS: [f32; 2] = [0.309017, -0.809017];
        const SIN: [f32; 2] = [0.95105654, 0.58778524];

        let [a, b, c, d, e] = self;
        let ([outer_sum, outer_gap], [inner_sum, inner_gap]) = ([b, e].transform(), [c, d].transform());
        let cosines_1 = a.add_scaled(COS[0], outer_sum).add_scaled(COS[1], inner_sum);
        let cosines_2 = a.add_scaled(COS[1], outer_sum).add_scaled(COS[0], inner_sum);
        // Both lack a factor of `SIN[0]`, which the last step adds for free.
        let sines_1 = outer_gap.add_scaled(SIN[1] / SIN[0], inner_gap);
        let negated_sines_2 = inner_gap.add_scaled(-SIN[1] / SIN[0], outer_gap);
        [
            a + outer_sum + inner_sum,
            cosines_1.sub_i_scaled(SIN[0], sines_1),
            cosines_2.sub_i_scaled(-SIN[0], negated_sines_2),
            cosines_2.sub_i_scaled(SIN[0], negated_sines_2),
            cosines_1.sub_i_scaled(-SIN[0], sines_1),
        ]
    }
}

impl<S: Vectors> Butterfly for [Complex<S>; 8] {
    #[inline(always)]
    fn transform(self) -> Self {
        let even = [self[0], self[2], self[4], self[6]].transform();
        let odd = [self[1], self[3], self[5], self[7]].transform();
        // These are turned back by an eighth of a circle, and are √2 times too long.
        let (first, third) = (odd[1].sub_i(odd[1]), odd[3].sub_i(odd[3]));
        [
            even[0] + odd[0],
            even[1].add_scaled(FRAC_1_SQRT_2, first),
            even[2].sub_i(odd[2]),
            even[3].sub_i_scaled(FRAC_1_SQRT_2, third),
            even[0] - odd[0],
            even[1].add_scaled(-FRAC_1_SQRT_2, first),
            even[2].add_i(odd[2]),
            even[3].sub_i_scaled(-FRAC_1_SQRT_2, third),
        ]
    }
}

impl<S: Vectors> Butterfly for [Complex<S>; 16] {
    #[inline(always)]
    fn transform(self) -> Self {
        // These are for the angle of one sixteenth of a circle.
        const COS: f32 = 0.9238795;
        const SIN: f32 = 0.38268343;
        const EIGHTH: f32 = FRAC_1_SQRT_2;

        let a = [self[0], self[4], self[8], self[12]].transform();
        let b = [self[1], self[5], self[9], self[13]].transform();
        let c = [self[2], self[6], self[10], self[14]].transform();
        let d = [self[3], self[7], self[11], self[15]].transform();
        let e = [a[0], b[0], c[0], d[0]].transform();
        let f = [a[1], b[1].rotate(&[COS, -SIN]), c[1].rotate(&[EIGHTH, -EIGHTH]), d[1].rotate(&[SIN, -COS])];
        let g =
            [a[2], b[2].rotate(&[EIGHTH, -EIGHTH]), c[2].rotate(&[0.0, -1.0]), d[2].rotate(&[-EIGHTH; 2])];
        let h = [a[3], b[3].rotate(&[SIN, -COS]), c[3].rotate(&[-EIGHTH; 2]), d[3].rotate(&[-COS, SIN])];
        let (f, g, h) = (f.transform(), g.transform(), h.transform());
        [e[0], f[0], g[0], h[0], e[1], f[1], g[1], h[1], e[2], f[2], g[2], h[2], e[3], f[3], g[3], h[3]]
    }
}

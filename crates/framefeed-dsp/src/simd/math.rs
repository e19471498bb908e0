//! Functions of one float, without branches or tables, so that the compiler vectorises loops over them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, TAU};

use super::Vectors;

#[inline(always)]
pub(crate) fn mul_add<S: Vectors>(a: f32, b: f32, addend: f32) -> f32 {
    if S::FUSED { a.mul_add(b, addend) } else { a * b + addend }
}

/// The polynomial with these coefficients, the constant first.
#[inline(always)]
pub(crate) fn polynomial<S: Vectors, const N: usize>(coefficients: &[f32; N], x: f32) -> f32 {
    // The even and the odd powers are summed apart, which halves the chain of steps that wait for each other.
    let mut sums = [0.0; 2];
    for power in (0..N).rev() {
        let (sum, coefficient) = (&mut sums[power % 2], coefficients[power]);
        *sum = if power + 2 < N { mul_add::<S>(*sum, x * x, coefficient) } else { coefficient };
    }
    mul_add::<S>(sums[1], x, sums[0])
}

/// The natural logarithm of a positive, normal number. Of infinity and of NaN it is NaN.
#[inline(always)]
pub(crate) fn ln<S: Vectors>(x: f32) -> f32 {
    /// `ln(1 + r) / r`, interpolated at the Chebyshev nodes of `√½ - 1..√2 - 1`.
    const SERIES: [f32; 9] = [
        1.0,
        -0.49999997,
        0.33334193,
        -0.25001353,
        0.19955933,
        -0.16577993,
        0.14977401,
        -0.14269258,
        0.08533313,
    ];
    const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;

    let exponent = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> MANTISSA_BITS;
    let rest = f32::from_bits(x.to_bits().wrapping_sub(exponent.cast_unsigned() << MANTISSA_BITS)) - 1.0;
    let nan_unless_finite = mul_add::<S>(x, 0.0, exponent as f32);
    mul_add::<S>(nan_unless_finite, LN_2, rest * polynomial::<S, 9>(&SERIES, rest))
}

/// The sine of `turns` whole circles, for fewer than 2²² of them.
#[inline(always)]
pub(crate) fn sin_turns<S: Vectors>(turns: f32) -> f32 {
    /// `sin(2πr) / r` in powers of `r²`, interpolated at the Chebyshev nodes of `0..1/16`.
    const SERIES: [f32; 5] = [TAU, -41.341682, 81.60248, -76.58117, 39.759827];
    /// A sum with this has no bits left for a fraction.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;

    let rest = turns - ((turns + ROUNDER) - ROUNDER);
    let rest = if rest.abs() > 0.25 { 0.5f32.copysign(rest) - rest } else { rest };
    rest * polynomial::<S, 5>(&SERIES, rest * rest)
}

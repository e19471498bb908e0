//! How MP3 and AAC quantise: a magnitude is raised to the power of 4/3, and scaled in quarters of an octave.

use std::sync::LazyLock;

/// MP3's largest magnitude, which is a little above AAC's.
const LARGEST: usize = 15 + (1 << 13) - 1;

/// The value of each magnitude, and then the same negated.
pub(crate) static VALUES: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let value = |magnitude: usize| (magnitude as f64 * (magnitude as f64).cbrt()) as f32;
    (0..=LARGEST).map(value).flat_map(|value| [value, -value]).collect()
});

/// Two to the power of so many `quarters`, which must lie within ±500.
#[inline(always)]
pub(crate) fn gain(quarters: i32) -> f32 {
    const FRACTIONS: [f32; 4] = [1.0, 1.189_207_1, std::f32::consts::SQRT_2, 1.681_792_9];
    FRACTIONS[quarters as usize & 3] * f32::from_bits((((quarters >> 2) + 127) as u32) << 23)
}

//! The angle that divides a vector's length, and its bits, between two halves or two channels.
//!
//! The bits of all later bands depend on it, so its arithmetic is in integers.

use crate::opus::range::RangeDecoder;

/// A right angle, at which the second part has everything.
pub(super) const RIGHT: i32 = 1 << 14;

/// Which angles are likely.
#[derive(Clone, Copy)]
pub(super) enum Odds {
    Even,
    /// Those below 45° are three times as likely as the others.
    Stepped,
    /// They are the likelier the nearer they are to 45°.
    Peaked,
}

/// The steps up to a right angle, for parts of `len` lines that have so many `bits`. `log_width` is in eighths too.
#[inline(always)]
pub(super) fn steps(len: usize, bits: i32, log_width: i32, is_stereo: bool) -> u32 {
    const POWERS: [u32; 8] = [16_384, 17_866, 19_483, 21_247, 23_170, 25_267, 27_554, 30_048];
    let (freedom, bias) = if is_stereo && len == 2 { (2, 16) } else { (2 * len as i32 - 1, 4) };
    match ((bits + freedom * ((log_width >> 1) - bias)) / freedom).min(bits - log_width - 32).min(64) {
        ..4 => 1,
        own => ((POWERS[own as usize % 8] >> (14 - own / 8)) + 1) & !1,
    }
}

#[inline(always)]
pub(super) fn read(range: &mut RangeDecoder, steps: u32, odds: Odds) -> i32 {
    let (half, triangle) = (steps / 2, |side: u32| side * (side + 1) / 2);
    // The roots are of numbers below 2¹⁸, for which floats are exact enough.
    let side_within = |area: u32| (((8 * area + 1) as f32).sqrt() as u32 - 1) / 2;
    let step = match odds {
        Odds::Even => range.below(steps + 1),
        Odds::Stepped => range.by_shares(4 * half + 3, |share| match share.checked_sub(3 * (half + 1)) {
            None => (share / 3, share / 3 * 3, 3),
            Some(above) => (half + 1 + above, share, 1),
        }),
        Odds::Peaked => {
            let total = (half + 1) * (half + 1);
            range.by_shares(total, |share| {
                if share < triangle(half) {
                    let step = side_within(share);
                    return (step, triangle(step), step + 1);
                }
                let from_top = side_within(total - 1 - share);
                (steps - from_top, total - triangle(from_top + 1), from_top + 1)
            })
        }
    };
    (step * RIGHT as u32 / steps) as i32
}

/// The lengths of the two parts, and how many more bits the second deserves if each has `len` lines.
#[inline(always)]
pub(super) fn parts(angle: i32, len: usize) -> ([f32; 2], i32) {
    let (cos, sin, advantage) = match angle {
        0 => (32_767, 0, -16_384),
        RIGHT => (0, 32_767, 16_384),
        _ => {
            let (cos, sin) = (cosine(angle), cosine(RIGHT - angle));
            (cos, sin, product((len as i32 - 1) << 7, logarithm(sin) - logarithm(cos)))
        }
    };
    ([cos as f32 / 32_768.0, sin as f32 / 32_768.0], advantage)
}

#[inline(always)]
fn product(one: i32, other: i32) -> i32 {
    (16_384 + one * other) >> 15
}

#[inline(always)]
fn cosine(angle: i32) -> i32 {
    let square = (4096 + angle * angle) >> 13;
    32_768 - square + product(square, -7651 + product(square, 8277 + product(-626, square)))
}

/// It is binary, has 11 bits after the point, and is off by a constant.
#[inline(always)]
fn logarithm(value: i32) -> i32 {
    let bits = value.ilog2() as i32 + 1;
    let fraction = value << (15 - bits);
    (bits << 11) + product(fraction, product(fraction, -2597) + 7932)
}

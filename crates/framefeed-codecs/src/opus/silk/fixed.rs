//! SILK's arithmetic. Its predictors feed on their own output, so it must round exactly as the standard does.

/// The product without its low 16 bits.
#[inline(always)]
pub(super) fn scaled(value: i32, factor: i32) -> i32 {
    ((i64::from(value) * i64::from(factor)) >> 16) as i32
}

/// The product without its low 32 bits.
#[inline(always)]
pub(super) fn high_product(one: i32, other: i32) -> i32 {
    ((i64::from(one) * i64::from(other)) >> 32) as i32
}

/// Drops so many low `bits`, at least one, and rounds to the nearest.
#[inline(always)]
pub(super) fn rounded(value: i32, bits: u32) -> i32 {
    ((value >> (bits - 1)).wrapping_add(1)) >> 1
}

#[inline(always)]
pub(super) fn rounded_product(one: i32, other: i32, bits: u32) -> i64 {
    (((i64::from(one) * i64::from(other)) >> (bits - 1)) + 1) >> 1
}

#[inline(always)]
pub(super) fn clipped(value: i32) -> i16 {
    value.clamp(i16::MIN.into(), i16::MAX.into()) as i16
}

/// Shifts left, or right if `bits` is below zero, and clips what would overflow.
#[inline(always)]
pub(super) fn shifted(value: i32, bits: i32) -> i32 {
    match bits {
        0.. => value.clamp(i32::MIN >> bits, i32::MAX >> bits) << bits,
        -31..0 => value >> -bits,
        _ => 0,
    }
}

/// A number above zero with its highest bit moved to the top, and how far that is.
#[inline(always)]
fn normalized(value: i32) -> (i32, i32) {
    let room = value.leading_zeros() as i32 - 1;
    (value << room, room)
}

/// One over a `value` above zero, with so many `bits` after the point.
#[inline(always)]
pub(super) fn reciprocal(value: i32, bits: i32) -> i32 {
    let (value, room) = normalized(value);
    let guess = (i32::MAX >> 2) / (value >> 16);
    let error = ((1 << 29) - scaled(value, guess)) << 3;
    shifted((guess << 16).wrapping_add(scaled(error, guess)), bits + room - 61)
}

/// The ratio of two numbers above zero, with 16 bits after the point.
#[inline(always)]
pub(super) fn ratio(above: i32, below: i32) -> i32 {
    let ((above, above_room), (below, below_room)) = (normalized(above), normalized(below));
    let inverse = (i32::MAX >> 2) / (below >> 16);
    let guess = scaled(above, inverse);
    let error = above.wrapping_sub(high_product(below, guess) << 3);
    shifted(guess.wrapping_add(scaled(error, inverse)), below_room - above_room - 13)
}

/// The square root, to a few per cent.
#[inline(always)]
pub(super) fn rough_root(value: i32) -> i32 {
    if value <= 0 {
        return 0;
    }
    let zeros = value.leading_zeros();
    let (power, fraction) =
        ([46_214, 32_768][zeros as usize % 2] >> (zeros / 2), (value << zeros) >> 24 & 127);
    power + scaled(power, 213 * fraction)
}

#[inline(always)]
pub(super) fn next_random(seed: &mut i32) -> i32 {
    *seed = seed.wrapping_mul(196_314_165).wrapping_add(907_633_515);
    *seed
}

//! Looks at many bytes of text at once.

/// The value of eight decimal digits, first in the lowest byte, each already reduced to 0 to 9.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// A bit for each byte that is less than `limit`, the first byte's lowest.
#[inline(always)]
pub fn bytes_below(bytes: &[u8; 64], limit: u8) -> u64 {
    let parts = bytes.as_chunks().0.iter().enumerate();
    parts.fold(0, |mask, (at, &part)| mask | u64::from(sixteen_below(part, limit)) << (16 * at))
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn sixteen_below(bytes: [u8; 16], limit: u8) -> u16 {
    use std::arch::x86_64::{_mm_cmpeq_epi8, _mm_max_epu8, _mm_movemask_epi8};
    let (bytes, limits) = (bytemuck::cast(bytes), bytemuck::cast([limit; 16]));
    // SAFETY: SSE2 is part of x86-64.
    !unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_max_epu8(bytes, limits), bytes)) } as u16
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn sixteen_below(bytes: [u8; 16], limit: u8) -> u16 {
    let flags = u128::from_le_bytes(std::array::from_fn(|at| u8::from(bytes[at] < limit)));
    // The product gathers the lowest bit of each byte in the highest byte.
    let gathered = |half: u64| (half.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u16;
    gathered(flags as u64) | gathered((flags >> 64) as u64) << 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_exactly_the_bytes_below_any_limit() {
        for (limit, first) in (0..=u8::MAX).flat_map(|limit| [0, 1, 2, 3].map(|first| (limit, first))) {
            let bytes: [u8; 64] = std::array::from_fn(|at| (at * 148 + first) as u8);
            let mask = bytes_below(&bytes, limit);
            assert!((0..64).all(|at| (mask >> at & 1 == 1) == (bytes[at] < limit)));
        }
    }
}

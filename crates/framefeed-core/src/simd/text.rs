//! Looks at many bytes of text at once.

/// The value of eight decimal digits, first in the lowest byte, each already reduced to 0 to 9.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The numbers that the first `lens` bytes of two `words` spell, if both are from 1 to 15 decimal digits.
#[inline(always)]
pub fn two_numbers(words: [&[u8; 16]; 2], lens: [usize; 2]) -> Option<[f64; 2]> {
    if lens.iter().any(|len| !(1..16).contains(len)) {
        return None;
    }
    // Each is read with zeros after its digits. At least one follows, so an `f64` holds that and the quotient exactly.
    let padded = sixteen_digits(words, lens.map(|len| &LEADING_BYTES[len]))?;
    Some([padded[0] / PADDING_FACTORS[lens[0]], padded[1] / PADDING_FACTORS[lens[1]]])
}

/// For each length, a mask of so many bytes.
static LEADING_BYTES: [[u8; 16]; 16] = {
    let (mut masks, mut len) = ([[0; 16]; 16], 0);
    while len < 16 {
        masks[len] = ((1_u128 << (8 * len)) - 1).to_le_bytes();
        len += 1;
    }
    masks
};

/// For each length, how much larger zeros up to sixteen digits make a number.
static PADDING_FACTORS: [f64; 16] =
    [1e16, 1e15, 1e14, 1e13, 1e12, 1e11, 1e10, 1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1];

/// The values of two words, if they have digits wherever their `masks` are set. All else counts as zeros.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn sixteen_digits(words: [&[u8; 16]; 2], masks: [&[u8; 16]; 2]) -> Option<[f64; 2]> {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    // SAFETY: SSE2 is part of x86-64.
    unsafe {
        let digits =
            |at: usize| _mm_and_si128(_mm_xor_si128(cast(*words[at]), cast([b'0'; 16])), cast(*masks[at]));
        let (first, second) = (digits(0), digits(1));
        if _mm_movemask_epi8(_mm_adds_epu8(_mm_max_epu8(first, second), cast([127_u8 - 9; 16]))) != 0 {
            return None;
        }
        let fours = |digits| {
            let pairs = _mm_srli_epi16::<8>(_mm_mullo_epi16(digits, _mm_set1_epi16(10 << 8 | 1)));
            _mm_madd_epi16(pairs, _mm_set1_epi32(1 << 16 | 100))
        };
        let eights =
            _mm_madd_epi16(_mm_packs_epi32(fours(first), fours(second)), _mm_set1_epi32(1 << 16 | 10_000));
        let high = _mm_cvtepi32_pd(_mm_shuffle_epi32::<0b10_00>(eights));
        let low = _mm_cvtepi32_pd(_mm_shuffle_epi32::<0b11_01>(eights));
        Some(cast(_mm_add_pd(_mm_mul_pd(high, _mm_set1_pd(1e8)), low)))
    }
}

#[cfg(not(target_arch = "x86_64"))]
use self::sixteen_digits_in_words as sixteen_digits;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn sixteen_digits_in_words(words: [&[u8; 16]; 2], masks: [&[u8; 16]; 2]) -> Option<[f64; 2]> {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let value = |at: usize| {
        let [word, zeros, mask] = [*words[at], [b'0'; 16], *masks[at]].map(u128::from_le_bytes);
        let digits = (word ^ zeros) & mask;
        let [high, low] = [digits as u64, (digits >> 64) as u64];
        let others = |half: u64| (half.wrapping_add(ONES * (127 - 9)) | half) & (ONES * 0x80);
        (others(high) | others(low) == 0)
            .then(|| (eight_digits(high) * 100_000_000 + eight_digits(low)) as f64)
    };
    Some([value(0)?, value(1)?])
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
    fn reads_two_numbers_of_any_lengths_exactly() {
        let words = [b"9999999999999999", b"9007199254740993", b"0000000100000001", b"1234567890123457"];
        let parsed = |word: &[u8], len| str::from_utf8(&word[..len]).unwrap().parse::<f64>().unwrap();
        for words in words.iter().flat_map(|&first| words.map(|second| [first, second])) {
            for lens in (1..16).flat_map(|first| (1..16).map(move |second| [first, second])) {
                assert_eq!(two_numbers(words, lens), Some([0, 1].map(|at| parsed(words[at], lens[at]))));
                let masks = lens.map(|len| &LEADING_BYTES[len]);
                assert_eq!(sixteen_digits(words, masks), sixteen_digits_in_words(words, masks));
            }
            for lens in [[0, 1], [1, 0], [16, 1], [1, 16]] {
                assert_eq!(two_numbers(words, lens), None);
            }
        }
    }

    #[test]
    fn only_the_bytes_of_a_number_must_be_digits() {
        for (byte, at) in (0..=u8::MAX).flat_map(|byte| (0..16).map(move |at| (byte, at))) {
            let (mut word, other) = ([b'7'; 16], [b'1'; 16]);
            word[at] = byte;
            for words in [[&word, &other], [&other, &word]] {
                let is_number = at >= 12 || byte.is_ascii_digit();
                assert_eq!(two_numbers(words, [12; 2]).is_some(), is_number);
                assert_eq!(sixteen_digits_in_words(words, [&LEADING_BYTES[12]; 2]).is_some(), is_number);
            }
        }
    }

    #[test]
    fn marks_exactly_the_bytes_below_any_limit() {
        for (limit, first) in (0..=u8::MAX).flat_map(|limit| [0, 1, 2, 3].map(|first| (limit, first))) {
            let bytes: [u8; 64] = std::array::from_fn(|at| (at * 148 + first) as u8);
            let mask = bytes_below(&bytes, limit);
            assert!((0..64).all(|at| (mask >> at & 1 == 1) == (bytes[at] < limit)));
        }
    }
}

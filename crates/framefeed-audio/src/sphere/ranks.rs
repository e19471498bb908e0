//! How shorten numbers µ-law codes, so that it can predict them without loss.
//!
//! It stores a code's rank by amplitude, outwards from zero. Under a bit shift, the codes whose
//! amplitudes are multiples of that power of two are ranked first.

use std::sync::LazyLock;

use crate::pcm::mu_law;

const SHIFTS: usize = 13;
const NEGATIVE_ZERO: u8 = 0x7F;

/// For each shift, the codes of the ranks from −128 to 127.
static CODES: LazyLock<[[u8; 256]; SHIFTS]> = LazyLock::new(|| std::array::from_fn(codes));

fn codes(shift: usize) -> [u8; 256] {
    let is_multiple = |code: u8| {
        // The amplitude, in steps of 8 at 16 bits, is rounded to the step of its segment.
        let exponent = !code >> 4 & 7;
        let steps = (u32::from(mu_law(code).unsigned_abs()) + (4 << exponent)) >> (3 + exponent);
        (steps << exponent).is_multiple_of(1 << shift)
    };
    let mut codes: [u8; 256] = std::array::from_fn(|at| if at < 128 { 127 - at } else { 383 - at } as u8);
    let (negative, positive) = codes.split_at_mut(128);
    // The lowest code counts under every shift, since louder samples are clipped to it.
    negative.sort_by_key(|&code| code == NEGATIVE_ZERO || code != 0 && !is_multiple(code));
    negative.reverse();
    positive.sort_by_key(|&code| !is_multiple(code));
    codes
}

/// Shorten's types AU1 and AU2 differ in that the second ranks negative zero at −1.
pub(super) fn sample(rank: i32, shift: u32, has_two_zeros: bool) -> Option<i16> {
    let rank = rank.wrapping_add((has_two_zeros && rank < 0).into());
    Some(mu_law(*CODES.get(shift as usize)?.get(rank.wrapping_add(128) as usize)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_next_to_zero_are_those_of_shorten() {
        let around_zero = |shift: usize| &CODES[shift][120..136];
        assert_eq!(
            around_zero(0),
            [119, 120, 121, 122, 123, 124, 125, 126, 255, 254, 253, 252, 251, 250, 249, 248]
        );
        assert_eq!(
            around_zero(2),
            [103, 105, 107, 109, 111, 115, 119, 123, 255, 251, 247, 243, 239, 237, 235, 233]
        );
        assert_eq!(around_zero(5), [62, 65, 69, 73, 77, 83, 91, 103, 255, 231, 219, 211, 205, 201, 197, 193]);
        assert_eq!(around_zero(8), [15, 19, 23, 27, 31, 39, 47, 62, 255, 190, 175, 167, 159, 155, 151, 147]);
        assert_eq!(
            around_zero(10),
            [124, 125, 126, 127, 0, 7, 15, 31, 255, 159, 143, 135, 254, 253, 252, 251]
        );
        assert_eq!(CODES[0][0], NEGATIVE_ZERO);
    }

    #[test]
    fn all_ranks_have_the_hash_of_the_table_in_shorten() {
        let hash = CODES
            .as_flattened()
            .iter()
            .fold(0u32, |hash, &code| hash.wrapping_mul(31).wrapping_add(code.into()));
        assert_eq!(hash, 892_060_412);
    }
}

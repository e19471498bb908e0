//! A short cut for the lines that alignments consist of: `digits digits name[ anything]\n`.
//!
//! They are most of the work of opening a corpus. This reads them eight bytes at a time, and
//! leaves every other line to the full grammar in `line.rs`.

use framefeed_core::simd::eight_digits;

/// The longest line that is taken.
const WINDOW: usize = 128;

const ONES: u64 = 0x0101_0101_0101_0101;
const HIGH_BITS: u64 = ONES * 0x80;

#[derive(Debug, PartialEq)]
pub(crate) struct PlainLine {
    pub(crate) start: u64,
    pub(crate) end: u64,
    /// Where the name is written. It may still be quoted or escaped.
    pub(crate) name: std::ops::Range<usize>,
    /// The line's length with its line end.
    pub(crate) len: usize,
}

/// The eight bytes at `at`, the first of them lowest.
#[inline(always)]
fn word(window: &[u8; WINDOW], at: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*window.get(at..)?.first_chunk()?))
}

/// The place of the first byte from `at` on that is below `limit`.
#[inline(always)]
fn find_below(window: &[u8; WINDOW], mut at: usize, limit: u8) -> Option<usize> {
    loop {
        let word = word(window, at)?;
        let below = word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS;
        if below != 0 {
            return Some(at + below.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
}

/// A number of up to 15 digits at `at`, and the place after the blank that must follow it.
#[inline(always)]
fn number(window: &[u8; WINDOW], at: usize) -> Option<(u64, usize)> {
    let digits = u128::from_le_bytes(*window.get(at..)?.first_chunk()?) ^ u128::from_le_bytes([b'0'; 16]);
    let others = |half: u64| u128::from((half.wrapping_add(ONES * 0x76) | half) & HIGH_BITS);
    let len = (others(digits as u64) | others((digits >> 64) as u64) << 64).trailing_zeros() as usize / 8;
    if !(1..16).contains(&len) || !crate::line::is_blank(*window.get(at + len)?) {
        return None;
    }
    // Shifting the digits to the top leaves zeros in front of them, so that no length needs a branch.
    let aligned = digits << (8 * (16 - len));
    Some((eight_digits(aligned as u64) * 100_000_000 + eight_digits((aligned >> 64) as u64), at + len + 1))
}

/// Whether `text` starts with a word of digits, signs and points.
#[inline(always)]
fn is_score(text: &[u8]) -> bool {
    let after = text.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'-' | b'.'));
    after.is_some_and(|after| {
        after > 0 && text[after - 1].is_ascii_digit() && text[after].is_ascii_whitespace()
    })
}

/// Reads the line at the start of `text`, if it is plain and not too near the end.
#[inline(always)]
pub(crate) fn plain_line(text: &[u8]) -> Option<PlainLine> {
    let window = text.first_chunk::<WINDOW>()?;
    let (start, at) = number(window, 0)?;
    let (end, name_start) = number(window, at)?;
    let name_end = find_below(window, name_start, b' ' + 1)?;
    // Words after a tab may all be one name.
    if window[name_start - 1] == b'\t' && window[name_end] == b' ' && !is_score(window.get(name_end + 1..)?) {
        return None;
    }
    let mut line_end = find_below(window, name_end, b' ')?;
    while window[line_end] == b'\t' {
        line_end = find_below(window, line_end + 1, b' ')?;
    }
    line_end += usize::from(window[line_end] == b'\r');
    let name = name_start..name_end;
    (!name.is_empty() && *window.get(line_end)? == b'\n').then_some(PlainLine {
        start,
        end,
        name,
        len: line_end + 1,
    })
}

#[cfg(test)]
mod tests {
    use framefeed_core::files::Lines;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn padded(line: &[u8]) -> Vec<u8> {
        [line, &[b'\n'; WINDOW]].concat()
    }

    #[test]
    fn takes_ordinary_lines() {
        let text = padded(b"0 123456789012345\tsil[2] -0.5\tsil\r\n");
        assert_eq!(
            plain_line(&text),
            Some(PlainLine { start: 0, end: 123_456_789_012_345, name: 18..24, len: 35 })
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_the_full_grammar(
            line in prop::string::bytes_regex(r"(?-u)[0-9]{0,17}[.:/\xB0]?[ \t]{1,2}[0-9]{0,17}[ \t]{1,2}[a-z0-9\xC3\x00\r]{0,20}[ \t]?[-0-9. \ta]{0,90}\r?").unwrap(),
        ) {
            let text = padded(&line);
            if let Some(plain) = plain_line(&text) {
                let mut lines = Lines::new(&text);
                let line = lines.next().unwrap();
                line.check().unwrap();
                let full = crate::line::fields(line.text).unwrap();
                prop_assert_eq!((full.start, full.end), (Some(plain.start as f64), Some(plain.end as f64)));
                prop_assert_eq!((full.name.raw, text.len() - lines.rest().len()), (&text[plain.name], plain.len));
            }
        }
    }
}

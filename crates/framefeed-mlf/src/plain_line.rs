//! A short cut for the lines that alignments consist of: `digits digits name[ anything]\n`.
//!
//! They are most of the work of opening a corpus. This finds all the ends of a line's words at once, and
//! leaves every other line to the full grammar in `line.rs`.

use framefeed_core::simd::{bytes_below, two_numbers};

use framefeed_text::quoting::is_blank;

/// The longest line that is taken.
const WINDOW: usize = 128;

#[derive(Debug, PartialEq)]
pub(crate) struct PlainLine {
    pub(crate) start: f64,
    pub(crate) end: f64,
    /// Where the name is written. It may still be quoted or escaped.
    pub(crate) name: std::ops::Range<usize>,
    /// The line's length with its line end.
    pub(crate) len: usize,
}

/// The place of the first control character other than a tab.
#[inline(always)]
fn first_control(window: &[u8; WINDOW]) -> Option<usize> {
    for (half, bytes) in window.as_chunks().0.iter().enumerate() {
        let mut controls = bytes_below(bytes, b' ');
        while controls != 0 {
            match controls.trailing_zeros() as usize {
                at if bytes[at] == b'\t' => controls &= controls - 1,
                at => return Some(half * bytes.len() + at),
            }
        }
    }
    None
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
    let mut breaks = bytes_below(window.first_chunk()?, b' ' + 1);
    let [start_end, end_end, name_end] = [(); 3].map(|()| {
        let at = breaks.trailing_zeros() as usize;
        breaks &= breaks.wrapping_sub(1);
        at
    });
    let times = [window.first_chunk()?, window[start_end + 1..].first_chunk()?];
    let [start, end] = two_numbers(times, [start_end, end_end.wrapping_sub(start_end + 1)])?;
    if !is_blank(window[start_end]) || !is_blank(window[end_end]) {
        return None;
    }
    let name_start = end_end + 1;
    let name_end = match name_end {
        64 => name_end + window[name_end..].iter().position(|&byte| byte <= b' ')?,
        _ => name_end,
    };
    // Words after a tab may all be one name.
    if window[end_end] == b'\t' && window[name_end] == b' ' && !is_score(window.get(name_end + 1..)?) {
        return None;
    }
    let mut line_end = first_control(window)?;
    // With a branch here, the next line's start need not wait for this byte.
    if window[line_end] != b'\n' {
        std::hint::cold_path();
        line_end += window[line_end..].starts_with(b"\r\n").then_some(1)?;
    }
    let name = name_start..name_end;
    (!name.is_empty()).then_some(PlainLine { start, end, name, len: line_end + 1 })
}

#[cfg(test)]
mod tests {
    use framefeed_io::files::Lines;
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
            Some(PlainLine { start: 0.0, end: 123_456_789_012_345.0, name: 18..24, len: 35 })
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_the_full_grammar(
            line in prop::string::bytes_regex(r"(?-u)[0-9]{0,17}[.:/\xB0]?[ \t]{1,2}[0-9]{0,17}[ \t]{1,2}[a-z0-9\xC3\x00\r]{0,20}(a{50})?[ \t]?[-0-9. \ta]{0,90}\r?").unwrap(),
        ) {
            let text = padded(&line);
            if let Some(plain) = plain_line(&text) {
                let mut lines = Lines::new(&text);
                let line = lines.next().unwrap();
                line.check().unwrap();
                let full = crate::line::fields(line.text).unwrap();
                prop_assert_eq!((full.start, full.end), (Some(plain.start), Some(plain.end)));
                prop_assert_eq!((full.name.raw, text.len() - lines.rest().len()), (&text[plain.name], plain.len));
            }
        }
    }
}

//! HTK's quotes and escapes, in which state lists and label files write names.

use std::borrow::Cow;

use framefeed_core::bstr::ByteSlice;
use framefeed_io::files;
use nom::branch::alt;
use nom::bytes::complete::{take, take_till1, take_while_m_n};
use nom::character::complete::{char, space0, space1};
use nom::combinator::{all_consuming, eof, peek, recognize, verify};
use nom::multi::{fold_many0, many0_count};
use nom::number::complete::recognize_float;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

/// The rest of the input and a value, as `nom` gives them.
pub type Parsed<'a, T> = IResult<&'a [u8], T, ()>;

/// A field of a line.
#[derive(Clone, Copy)]
pub struct LineField<'a> {
    /// The field as written.
    pub raw: &'a [u8],
    /// The field without its quotes, still with its escapes.
    inner: &'a [u8],
}

impl<'a> LineField<'a> {
    /// A field in which quotes are ordinary characters.
    #[inline]
    pub fn bare(raw: &'a [u8]) -> Self {
        Self { raw, inner: raw }
    }

    /// Whether quotes enclose it.
    #[inline]
    pub fn is_quoted(&self) -> bool {
        self.raw.len() != self.inner.len()
    }

    /// What it says, without its quotes and escapes.
    #[inline]
    pub fn name(&self) -> Cow<'a, [u8]> {
        unescape(self.inner)
    }

    /// Whether it is bare, and has a backslash where HTK never writes one. In X-SAMPA's ``r\` `` that is
    /// part of the name.
    pub fn has_stray_backslash(&self) -> bool {
        let mut rest = if self.is_quoted() { &[] } else { self.raw };
        while let Some(at) = rest.find_byte(b'\\') {
            rest = match (&rest[at + 1..], octal_escape(&rest[at..])) {
                (_, Ok((after, _))) | ([b'\\' | b'"' | b'\'', after @ ..], _) => after,
                (after, _) => return !after.is_empty(),
            };
        }
        false
    }

    /// The [`name`](Self::name), but with any stray backslash kept.
    pub fn meant(&self) -> Cow<'a, [u8]> {
        if self.has_stray_backslash() { self.raw.into() } else { self.name() }
    }

    /// A quoted field is never a number, and nor are `inf` and `nan`, which may well be words.
    pub fn number(&self) -> Option<f64> {
        all_consuming(recognize_float::<_, ()>).parse(self.raw).ok()?;
        str::from_utf8(self.raw).ok()?.parse().ok()
    }
}

/// Whether a byte separates fields.
#[inline]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

/// Parses text between two `quote`s, and gives it with its escapes.
pub fn quoted_text<'a>(quote: u8) -> impl Parser<&'a [u8], Output = &'a [u8], Error = ()> {
    let plain = take_till1(move |byte| byte == quote || byte == b'\\');
    let escaped = preceded(char('\\'), take(1usize));
    delimited(char(quote.into()), recognize(many0_count(alt((plain, escaped)))), char(quote.into()))
}

#[inline]
fn field(input: &[u8]) -> Parsed<'_, LineField<'_>> {
    // A quote that does not close at the end of a field is part of a word, as in `'em`.
    let in_quotes = terminated(alt((quoted_text(b'"'), quoted_text(b'\''))), peek(alt((space1, eof))));
    let (rest, inner) = alt((in_quotes, take_till1(is_blank))).parse(input)?;
    Ok((rest, LineField { raw: &input[..input.len() - rest.len()], inner }))
}

/// The fields of a line.
pub fn fields(mut line: &[u8]) -> impl Iterator<Item = LineField<'_>> + Clone {
    std::iter::from_fn(move || {
        let found;
        (line, found) = preceded(space0, field).parse(line).ok()?;
        Some(found)
    })
}

/// Parses a backslash and the three octal digits of a byte.
pub fn octal_escape(input: &[u8]) -> Parsed<'_, u8> {
    let digits =
        verify(take_while_m_n(3, 3, |byte| matches!(byte, b'0'..=b'7')), |digits: &[u8]| digits[0] < b'4');
    let byte = digits.map(|digits: &[u8]| digits.iter().fold(0, |byte, digit| byte * 8 + (digit - b'0')));
    preceded(char('\\'), byte).parse(input)
}

fn unescape(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let any = || take(1usize).map(|byte: &[u8]| byte[0]);
    let push = |mut name: Vec<u8>, byte| {
        name.push(byte);
        name
    };
    let mut bytes = fold_many0(alt((octal_escape, preceded(char('\\'), any()), any())), Vec::new, push);
    bytes.parse(text).map_or(text.into(), |(_, name)| name.into())
}

/// A name as a line of a state list: in HTK's quotes and escapes if it would not read back bare.
pub fn spelling(name: &[u8]) -> Vec<u8> {
    // UTF-8 has control characters of two bytes as well.
    let is_special = |at: usize| {
        matches!(name[at..], [0xC2, 0x80..=0x9F, ..] | [b'"' | b'\\', ..])
            || matches!(name[..=at], [.., 0xC2, 0x80..=0x9F])
            || name[at].is_ascii_control()
    };
    let looks_quoted = matches!(name, [b'\'', .., b'\'']);
    if files::reads_back_as_a_line(name)
        && !looks_quoted
        && !name.contains(&b' ')
        && !(0..name.len()).any(is_special)
    {
        return name.into();
    }
    let escaped =
        |at: usize| if is_special(at) { format!("\\{:03o}", name[at]).into_bytes() } else { vec![name[at]] };
    [&b"\""[..], &(0..name.len()).flat_map(escaped).collect::<Vec<_>>(), b"\""].concat()
}

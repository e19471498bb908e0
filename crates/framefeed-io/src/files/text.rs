//! Splits text into lines.

use bytes::Bytes;

use framefeed_core::{Error, ErrorKind, Result, limits};

/// UTF-8's byte order mark, which concatenating files leaves at the start of any line.
pub const BOM: &[u8] = b"\xEF\xBB\xBF";

/// What [`Io::read_text`](crate::Io::read_text) makes of a file's bytes.
pub fn decode_text(bytes: Bytes) -> Bytes {
    match encoding_rs::Encoding::for_bom(&bytes) {
        None => bytes,
        Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes.slice(mark..),
        Some((encoding, _)) => encoding.decode(&bytes).0.into_owned().into(),
    }
}

/// Whether `text`, written as any line of a file, is what [`Io::read_text`](crate::Io::read_text) and [`Lines`] give back.
pub fn reads_back_as_a_line(text: &[u8]) -> bool {
    let first = Lines::new(text).next();
    encoding_rs::Encoding::for_bom(text).is_none()
        && first.is_some_and(|line| line.text == text && line.check().is_ok())
}

/// Whether the last of several lines has no line end and ends in a digit. If it was cut, nothing else shows it.
pub fn stops_in_a_number(text: &[u8]) -> bool {
    matches!(text.last(), Some(b'0'..=b'9' | b'.')) && memchr::memrchr2(b'\n', b'\r', text).is_some()
}

/// A line that is not blank, without white space or a byte order mark around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// The line's number, from 1.
    pub number: u64,
    /// The line.
    pub text: &'a [u8],
}

impl Line<'_> {
    /// Refuses a line past [`limits::MAX_LINE`], and binary data.
    pub fn check(&self) -> Result<()> {
        if memchr::memchr(0, self.text).is_some() {
            let found = super::signature::recognize(self.text)
                .unwrap_or("binary data, or UTF-16 with no byte order mark");
            return Err(Error::new(ErrorKind::WrongKind, format!("expected text, but this is {found}")));
        }
        limits::check("the line's length", self.text.len() as u64, limits::MAX_LINE as u64)
    }
}

/// The [`Line`]s of a text, ended by LF, CRLF or CR.
#[derive(Clone, Debug)]
pub struct Lines<'a> {
    rest: &'a [u8],
    passed: u64,
}

impl<'a> Lines<'a> {
    /// The lines of `text`.
    pub fn new(text: &'a [u8]) -> Self {
        Self { rest: text, passed: 0 }
    }

    /// The text after the last line returned.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The number of lines passed, blank ones included.
    #[inline]
    pub fn passed(&self) -> u64 {
        self.passed
    }

    /// Passes `lines` lines that take `bytes` bytes, which the caller has read from [`Self::rest`].
    #[inline]
    pub fn advance(&mut self, bytes: usize, lines: u64) {
        self.rest = &self.rest[bytes..];
        self.passed += lines;
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        while !self.rest.is_empty() {
            let (line, rest) =
                self.rest.split_at(memchr::memchr2(b'\n', b'\r', self.rest).unwrap_or(self.rest.len()));
            self.rest = rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or(rest);
            self.passed += 1;
            let text = line.strip_prefix(BOM).unwrap_or(line).trim_ascii();
            if !text.is_empty() {
                return Some(Line { number: self.passed, text });
            }
        }
        None
    }
}

/// The words of a text, which ASCII white space separates.
#[inline]
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The number, or other value, that a word spells.
pub fn parse_word<T: std::str::FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

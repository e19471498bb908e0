//! The long and the short form of a TextGrid are the same values, with and without words between them.

use std::borrow::Cow;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Place, Result, quoted};

use crate::interval::seconds;

pub(super) enum PraatToken<'a> {
    /// A string without its outer quotes. Those inside are still doubled.
    Text(&'a [u8]),
    /// A number, or a flag such as `<exists>`.
    Word(&'a [u8]),
}

pub(super) struct PraatTokens<'a> {
    rest: &'a [u8],
    /// Where the last token ended.
    pub(super) line: u64,
}

impl<'a> PraatTokens<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        Self { rest: text, line: 1 }
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        let ends_line =
            |&at: &usize| matches!(self.rest[at..], [b'\n', ..] | [b'\r'] | [b'\r', ..=9 | 11.., ..]);
        self.line += (0..len).filter(ends_line).count() as u64;
        self.rest.split_off(..len).expect("within the text")
    }

    fn take_until(&mut self, is_end: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(self.rest.iter().position(|&byte| is_end(byte)).unwrap_or(self.rest.len()))
    }

    pub(super) fn next(&mut self) -> Result<Option<PraatToken<'a>>> {
        let is_space = |byte: u8| byte.is_ascii_whitespace() || byte == b'=';
        loop {
            self.take_until(|byte| !is_space(byte));
            match self.rest.first() {
                None => return Ok(None),
                Some(b'"') => return self.quoted().map(|text| Some(PraatToken::Text(text))),
                Some(b'!') => self.take_until(|byte| matches!(byte, b'\n' | b'\r')),
                Some(b'0'..=b'9' | b'-' | b'+' | b'.' | b'<') => {
                    return Ok(Some(PraatToken::Word(self.take_until(is_space))));
                }
                Some(_) => self.take_until(is_space),
            };
        }
    }

    fn quoted(&mut self) -> Result<&'a [u8]> {
        let mut end = 0;
        loop {
            let Some(at) = self.rest[end + 1..].find_byte(b'"') else {
                return Err(self.here(Error::new(ErrorKind::Truncated, "this quote never closes")));
            };
            end += at + 2;
            match self.rest.get(end) {
                Some(b'"') => {}
                Some(next) if !next.is_ascii_whitespace() => {
                    let message = format!(
                        "the text {} goes on after its closing quote",
                        quoted(&self.rest[1..end - 1])
                    );
                    return Err(
                        self.here(Error::malformed(message).note("a quote inside a label is written twice"))
                    );
                }
                _ => return Ok(&self.take(end)[1..end - 1]),
            }
        }
    }

    pub(super) fn here(&self, error: Error) -> Error {
        error.at_place(Place::Line(self.line))
    }

    pub(super) fn unexpected(&self, found: Option<PraatToken<'_>>, expected: &str) -> Error {
        self.here(match found {
            Some(PraatToken::Text(found) | PraatToken::Word(found)) => {
                Error::malformed(format!("found {}, expected {expected}", quoted(found)))
            }
            None => Error::new(ErrorKind::Truncated, format!("the file ends here, expected {expected}")),
        })
    }

    /// A text, without the space around it.
    pub(super) fn text(&mut self, expected: &str) -> Result<Cow<'a, [u8]>> {
        match self.next()? {
            Some(PraatToken::Text(text)) if text.contains(&b'"') => {
                Ok(text.trim_ascii().replace(b"\"\"", b"\"").into())
            }
            Some(PraatToken::Text(text)) => Ok(text.trim_ascii().into()),
            other => Err(self.unexpected(other, expected)),
        }
    }

    pub(super) fn time(&mut self) -> Result<f64> {
        match self.next()? {
            Some(PraatToken::Word(word)) => seconds(word).map_err(|error| self.here(error)),
            other => Err(self.unexpected(other, "a time in seconds")),
        }
    }

    pub(super) fn count(&mut self, expected: &str) -> Result<u64> {
        match self.next()? {
            Some(PraatToken::Word(word)) if let Ok(count) = word.to_str_lossy().parse() => Ok(count),
            other => Err(self.unexpected(other, expected)),
        }
    }
}

use std::ops::Range;

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::keys;
use nom::character::complete::{char, space0, u32};
use nom::combinator::all_consuming;
use nom::sequence::{delimited, separated_pair};
use nom::{IResult, Parser};

/// A line of a script: `[name=]path[[first,last]]`.
///
/// ```
/// # use framefeed_htk::ScriptLine;
/// let line = ScriptLine::parse(b"spk/one.mfc=all.chunk[10,19]")?;
/// assert_eq!((line.key(), line.path, line.frames), (b"spk/one".to_vec(), &b"all.chunk"[..], Some(10..20)));
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScriptLine<'a> {
    /// The logical name: the path, unless the line gives another.
    pub name: &'a [u8],
    /// The file, as written.
    pub path: &'a [u8],
    /// The frames, or `None` for the whole file. Unlike the line's, this range excludes its end.
    pub frames: Option<Range<u32>>,
}

impl<'a> ScriptLine<'a> {
    /// Parses a line. White space and quotes, double or single, around its parts are passed over.
    ///
    /// An error has the line's key, so far as that can be told.
    pub fn parse(line: &'a [u8]) -> Result<Self> {
        let line = unquote(line);
        let (name, target) = match line.split_once_str("=") {
            Some((name, target)) => (Some(unquote(name)), unquote(target)),
            None => (None, line),
        };
        let (path, range) = split_range(target);
        let path = unquote(path);
        let mut parsed = Self { name: name.unwrap_or(path), path, frames: None };
        if parsed.name.is_empty() || path.is_empty() {
            let message = format!("found {}, expected `path` or `name=path`", quoted(line));
            return Err(Error::malformed(message).for_key(&parsed.key()));
        }
        parsed.frames = range.map(frames).transpose().map_err(|error| error.for_key(&parsed.key()))?;
        Ok(parsed)
    }

    /// The key by which labels are joined to this line.
    pub fn key(&self) -> Vec<u8> {
        let mut key = keys::from_name(self.name);
        if key.starts_with(b".../") {
            key.drain(..4);
        }
        key
    }
}

fn unquote(text: &[u8]) -> &[u8] {
    match text.trim_ascii() {
        [open @ (b'"' | b'\''), inner @ .., close] if open == close && !inner.contains(open) => inner,
        text => text,
    }
}

fn split_range(target: &[u8]) -> (&[u8], Option<&[u8]>) {
    framefeed_io::files::split_range(target, b"/\\")
        .map_or((target, None), |(path, range)| (path, Some(range)))
}

fn frames(text: &[u8]) -> Result<Range<u32>> {
    fn number(input: &[u8]) -> IResult<&[u8], u32> {
        delimited(space0, u32, space0).parse(input)
    }
    let bounds = delimited(char('['), separated_pair(number, char(','), number), char(']'));
    let expected = match all_consuming(bounds).parse(text) {
        Ok((_, (first, last))) if first > last => "a first frame that is not after the last",
        Ok((_, (first, last))) if last < u32::MAX => return Ok(first..last + 1),
        _ => "`[first,last]` with two frame numbers, and nothing after it",
    };
    Err(Error::new(ErrorKind::Range, format!("the range is {}, expected {expected}", quoted(text))))
}

use std::ops::Range;

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files;
use nom::branch::alt;
use nom::character::complete::{char, space0, u32};
use nom::combinator::{all_consuming, opt, verify};
use nom::sequence::{delimited, preceded, separated_pair};
use nom::{IResult, Parser};

use crate::text;

/// A line of a script: `key path[:offset][[rows[,columns]]]`.
///
/// ```
/// # use framefeed_kaldi::ScriptLine;
/// let line = ScriptLine::parse(b"one raw.1.ark:4[10:19]")?;
/// assert_eq!((line.path, line.offset, line.rows), (&b"raw.1.ark"[..], Some(4), Some(10..20)));
/// # Ok::<(), framefeed_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScriptLine<'a> {
    /// The key.
    pub key: &'a [u8],
    /// The file, as written.
    pub path: &'a [u8],
    /// Where the object starts, or `None` if the file is one object with no key.
    pub offset: Option<u64>,
    /// The rows, or `None` for all. Unlike the line's, this range excludes its end.
    pub rows: Option<Range<u32>>,
    /// The columns, in the same way.
    pub columns: Option<Range<u32>>,
}

type Span = Option<Range<u32>>;

impl<'a> ScriptLine<'a> {
    /// Parses a line. A shell command is refused. An error has the line's key.
    pub fn parse(line: &'a [u8]) -> Result<Self> {
        let line = line.trim_ascii();
        let (key, target) =
            line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()));
        Self::with_target(key, target.trim_ascii()).map_err(|error| error.for_key(key))
    }

    fn with_target(key: &'a [u8], target: &'a [u8]) -> Result<Self> {
        if target.starts_with(b"[") && text::first_word(target) == b"[" {
            let error = Error::new(ErrorKind::WrongKind, "expected a script, but this is a text archive");
            return Err(error.note("name it .ark or put `ark:` before its path"));
        }
        let (place, range) = split_range(target);
        refuse_command(place, "copy-feats scp:feats.scp ark,scp:plain.ark,plain.scp")?;
        let (rows, columns) = range.map_or(Ok((None, None)), spans)?;
        let (path, offset) = match place.rsplit_once_str(":") {
            Some((path, digits)) if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
                let too_large = || Error::malformed(format!("the offset {} is too large", quoted(digits)));
                (path, Some(files::parse_word(digits).ok_or_else(too_large)?))
            }
            _ => (place, None),
        };
        if path.is_empty() {
            return Err(Error::malformed("found no file, expected `key file` or `key file:offset`"));
        }
        Ok(Self { key, path, offset, rows, columns })
    }
}

/// Refuses what Kaldi would hand to a shell. `conversion` is a command that avoids the need.
pub(crate) fn refuse_command(place: &[u8], conversion: &str) -> Result<()> {
    if place.ends_with(b"|") || place.starts_with(b"|") {
        let message = format!("{} is a shell command, and framefeed never runs one", quoted(place));
        return Err(Error::config(message)
            .note(format_args!("write its output to a file first, as with Kaldi's `{conversion}`")));
    }
    Ok(())
}

/// Brackets before a `|` are part of a command.
fn split_range(target: &[u8]) -> (&[u8], Option<&[u8]>) {
    files::split_range(target, b"/\\|")
        .map_or((target, None), |(place, range)| (place.trim_ascii(), Some(range)))
}

fn spans(text: &[u8]) -> Result<(Span, Span)> {
    fn span(input: &[u8]) -> IResult<&[u8], Span> {
        let number = || delimited(space0, u32, space0);
        let bounds = verify(separated_pair(number(), char(':'), number()), |&(first, last)| {
            first <= last && last < u32::MAX
        });
        let all = delimited(space0, char(':'), space0);
        alt((bounds.map(|(first, last)| Some(first..last + 1)), all.map(|_| None))).parse(input)
    }
    match all_consuming(delimited(char('['), (span, opt(preceded(char(','), span))), char(']'))).parse(text) {
        Ok((_, (rows, columns))) => Ok((rows, columns.flatten())),
        Err(_) => {
            let expected = "`[rows]` or `[rows,columns]`, each `:` or `first:last` with first ≤ last";
            Err(Error::new(ErrorKind::Range, format!("the range is {}, expected {expected}", quoted(text))))
        }
    }
}

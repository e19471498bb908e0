//! The grammar of a single line.

use std::borrow::Cow;

use bstr::ByteSlice;
use framefeed_core::{Error, Result, quoted};
use framefeed_text::quoting::{self, LineField, is_blank, octal_escape, quoted_text};
use nom::Parser;
use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1};
use nom::character::complete::space0;
use nom::combinator::{all_consuming, opt, value};
use nom::sequence::delimited;

use crate::{Auxiliary, Body, Label};

/// Undoes the escapes of a pattern or a folder, in which a backslash is more often a separator.
///
/// HTK escapes only quotes, backslashes and bytes past ASCII, so only those are escapes here: the
/// folders in `data\100\a.lab` stay folders, and so does one like `\214\` that is no UTF-8 text.
fn unescape_path(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'\\') {
        return text.into();
    }
    let undo = |octal: bool| {
        let (mut rest, mut path) = (text, Vec::new());
        while let [first, after @ ..] = rest {
            let (next, byte) = match (first, after, octal_escape(rest)) {
                (_, _, Ok((next, byte))) if octal && !byte.is_ascii() => (next, byte),
                (b'\\', [escaped @ (b'\\' | b'"' | b'\''), next @ ..], _) => (next, *escaped),
                _ => (after, *first),
            };
            path.push(byte);
            rest = next;
        }
        path
    };
    let path = undo(true);
    let separated_by_backslashes = path.contains(&b'\\');
    if separated_by_backslashes && str::from_utf8(&path).is_err() { undo(false).into() } else { path.into() }
}

/// The line that opens an entry.
pub(crate) struct Head<'a> {
    pub(crate) pattern: Cow<'a, [u8]>,
    pub(crate) redirection: Option<Body<'a>>,
}

/// Parses `pattern`, `pattern -> folder` or `pattern => folder`.
pub(crate) fn head(line: &[u8]) -> Option<Head<'_>> {
    let path = || alt((quoted_text(b'"'), quoted_text(b'\''), take_till1(is_blank))).map(unescape_path);
    let arrow = delimited(space0, alt((value(false, tag("->")), value(true, tag("=>")))), space0);
    let (_, (pattern, target)) = all_consuming((path(), opt((arrow, path())))).parse(line).ok()?;
    let redirection = target.map(|(subfolders, folder)| Body::Redirection { folder, subfolders });
    Some(Head { pattern, redirection })
}

/// A label line, with its fields after the name not yet looked at.
pub(crate) struct Fields<'a, I> {
    pub(crate) start: Option<f64>,
    pub(crate) end: Option<f64>,
    pub(crate) name: LineField<'a>,
    pub(crate) rest: I,
}

/// Parses the times and the name. A number is a name only where it cannot be a time: alone on its
/// line, or after two times.
pub(crate) fn fields(line: &[u8]) -> Result<Fields<'_, impl Iterator<Item = LineField<'_>>>> {
    let mut rest = quoting::fields(line);
    let mut times = [None; 2];
    let mut name = rest.next();
    if rest.clone().next().is_some() {
        for time in &mut times {
            let Some(number) = name.and_then(|token| token.number()) else { break };
            (*time, name) = (Some(number), rest.next());
        }
    }
    let name = name.ok_or_else(|| {
        Error::malformed(format!("found {}, expected a name after the times", quoted(line)))
    })?;
    Ok(Fields { start: times[0], end: times[1], name, rest })
}

/// The third field of `start⇥end⇥several words`, as Audacity and spreadsheets write a name with spaces.
/// To HTK, the words after the first are higher levels.
pub(crate) fn spaced_name(line: &[u8]) -> Option<&[u8]> {
    let mut columns = line.splitn_str(4, "\t");
    let is_time = |column: &[u8]| LineField::bare(column).number().is_some();
    let name = columns.by_ref().take(2).all(is_time).then(|| columns.next())??.trim_ascii_end();
    let mut words = quoting::fields(name);
    // HTK's own times have no decimals, and its scores do.
    let has_decimals = line[..line.len() - name.len()].contains(&b'.');
    let is_word = |word: LineField<'_>| {
        word.number().is_none() || (has_decimals && word.raw.iter().all(u8::is_ascii_digit))
    };
    let has_words = !words.next()?.is_quoted() && is_word(words.next()?);
    (has_words && columns.next().is_none()).then_some(name)
}

/// Whether a line without times has more names than one.
pub(crate) fn has_several_words(line: &[u8]) -> Result<bool> {
    Ok(fields(line)?.start.is_none() && !label(line)?.auxiliary.is_empty())
}

/// Parses a whole label line.
pub(crate) fn label(line: &[u8]) -> Result<Label<'_>> {
    let Fields { start, end, name, rest } = fields(line)?;
    let mut label = Label { start, end, ..Label::untimed(name.name()) };
    for token in rest {
        let score = label.auxiliary.last_mut().map_or(&mut label.score, |level| &mut level.score);
        match token.number() {
            Some(number) if score.is_none() => *score = Some(number),
            _ => label.auxiliary.push(Auxiliary { name: token.name(), score: None }),
        }
    }
    Ok(label)
}

/// Whether a name needs quotes to be read back as that name.
pub(crate) fn needs_quotes(name: &[u8]) -> bool {
    let numeric = LineField::bare(name).number().is_some();
    numeric || matches!(name, b"" | b"." | b"///" | [b'\'' | b'"', ..]) || name.contains(&b' ')
}

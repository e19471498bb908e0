//! Objects in text form.

use std::str::FromStr;

use bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::files::{parse_word, words};

use crate::header::{self, Encoding, Header, Kind};

/// Enough of the first word to show in a message.
pub(crate) fn first_word(bytes: &[u8]) -> &[u8] {
    words(&bytes[..bytes.len().min(80)]).next().unwrap_or_default()
}

pub(crate) fn line_end(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

fn blanks(text: &[u8]) -> usize {
    text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

fn rows(body: &[u8]) -> impl Iterator<Item = &[u8]> {
    body.split(|byte| matches!(byte, b'\n' | b'\r' | b';')).filter(|row| !row.trim_ascii().is_empty())
}

/// Finds the end of the object at the start of `text`, and counts its rows and columns.
pub(crate) fn header(text: &[u8]) -> Result<Header> {
    let start = text.len() - text.trim_ascii_start().len();
    if text.get(start) == Some(&b'[') { bracketed(text, start + 1) } else { integers(text) }
}

fn integers(text: &[u8]) -> Result<Header> {
    let line = &text[..line_end(text)];
    if words(line).next().is_some_and(|word| parse_word::<i64>(word).is_none()) {
        let found = quoted(first_word(line));
        return Err(Error::malformed(format!("found {found}, expected a binary object, `[` or integers")));
    }
    if line.contains(&b';') {
        return Err(header::pairs());
    }
    let header = Header::new(Kind::Integers, Encoding::Text, words(line).count() as u64, 1)?;
    Ok(Header { size: line.len() as u64, ..header })
}

/// Whether the object at `offset` is a line of integers with no line end.
pub(crate) fn is_open_ended(header: &Header, offset: u64, file_size: u64) -> bool {
    (header.kind, header.encoding) == (Kind::Integers, Encoding::Text) && offset + header.size == file_size
}

/// Kaldi ends each line of integers with a space. Where the line before has one, a last line that stops
/// at a digit has been cut, perhaps in the middle of a number.
pub(crate) fn check_last_line(header: &Header, file: &[u8], offset: u64) -> Result<()> {
    if !is_open_ended(header, offset, file.len() as u64) || !file.last().is_some_and(u8::is_ascii_digit) {
        return Ok(());
    }
    let line_start = memchr::memrchr2(b'\n', b'\r', file).unwrap_or(0);
    if !file[..line_start].trim_end_with(|c| matches!(c, '\r' | '\n')).ends_with(b" ") {
        return Ok(());
    }
    let message =
        "the file is cut short: its last line lacks the space and the line end that the one before has";
    Err(Error::new(ErrorKind::Truncated, message).note("if the line is whole, add its line end"))
}

fn bracketed(text: &[u8], start: usize) -> Result<Header> {
    let Some(len) = memchr::memchr2(b']', b'[', &text[start..]) else {
        return Err(Error::new(ErrorKind::Truncated, "the file is cut short: expected `]`"));
    };
    let (body, after) = (&text[start..start + len], &text[start + len + 1..]);
    if text[start + len] == b'[' {
        return Err(Error::malformed("found another `[`, expected `]` first"));
    }
    if after.get(blanks(after)) == Some(&b'[') {
        return Err(header::posteriors());
    }
    let columns = rows(body).next().map_or(0, |row| words(row).count());
    let row_count = rows(body).count();
    let kind = if row_count == 1 && line_end(body) == body.len() { Kind::Vector } else { Kind::Matrix };
    let header = Header::new(kind, Encoding::Text, row_count as u64, columns as u64)?;
    Ok(Header { values: start as u64, size: (start + len + 1) as u64, ..header })
}

/// The text of an object's values, without its brackets.
pub(crate) fn body<'a>(header: &Header, object: &'a [u8]) -> &'a [u8] {
    let bracket = usize::from(header.kind != Kind::Integers);
    &object[header.values as usize..object.len() - bracket]
}

/// The values of a matrix or a vector, row-major.
pub(crate) fn floats<T: FromStr>(body: &[u8], columns: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for (row, text) in rows(body).enumerate() {
        let before = values.len();
        for word in words(text) {
            values.push(parse_word(word).ok_or_else(|| {
                Error::malformed(format!("row {row} holds {}, expected a number", quoted(word)))
            })?);
        }
        let found = values.len() - before;
        if found != columns {
            let message = format!("row {row} has {found} values, expected {columns} as in the first row");
            return Err(Error::new(ErrorKind::Dimension, message));
        }
    }
    Ok(values)
}

pub(crate) fn integer_values(body: &[u8]) -> Result<Vec<i32>> {
    let parse = |(frame, word)| {
        parse_word(word).ok_or_else(|| {
            Error::malformed(format!("frame {frame} holds {}, expected a 32-bit integer", quoted(word)))
        })
    };
    words(body).enumerate().map(parse).collect()
}

//! Splits a row of CSV or TSV into cells.

use std::borrow::Cow;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, Result};
use smallvec::SmallVec;

use super::names_audio;
use crate::rows::RawLines;
use crate::value::unix_line_ends;

pub(super) struct Cell<'a> {
    /// Without its quotes, and without the space around it.
    pub(super) text: Cow<'a, [u8]>,
    pub(super) is_quoted: bool,
}

pub(super) type Cells<'a> = SmallVec<[Cell<'a>; 12]>;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    /// Whether quotes enclose cells.
    pub(super) quotes: bool,
    /// Whether a backslash makes the next character an ordinary one, as in fairseq's tables.
    pub(super) escapes: bool,
}

impl Dialect {
    /// With the quoting that tables of this delimiter mostly have.
    pub(super) fn usual(delimiter: u8) -> Self {
        Self { delimiter, quotes: matches!(delimiter, b',' | b';'), escapes: false }
    }

    /// The cells of the row with which `text` starts, and the bytes that it takes.
    pub(super) fn split(self, text: &[u8]) -> Result<(Cells<'_>, usize)> {
        let (mut cells, mut rest) = (Cells::new(), text);
        loop {
            let (cell, after) = match rest.trim_start_with(|char| char == ' ') {
                [b'"', inside @ ..] if self.quotes => self.quoted(inside)?,
                _ => self.bare(rest),
            };
            cells.push(cell);
            match after.strip_prefix(&[self.delimiter]) {
                Some(next) => rest = next,
                None => return Ok((cells, text.len() - after.len())),
            }
        }
    }

    fn bare(self, text: &[u8]) -> (Cell<'_>, &[u8]) {
        let (cell, after) =
            text.split_at(memchr::memchr3(self.delimiter, b'\n', b'\r', text).unwrap_or(text.len()));
        if !self.escapes || !cell.contains(&b'\\') {
            return (Cell { text: cell.trim_with(char::is_whitespace).into(), is_quoted: false }, after);
        }
        let (mut meant, mut rest) = (Vec::new(), text);
        loop {
            rest = match rest {
                [b'\\', byte @ (b'\\' | b'"' | b'\t'), after @ ..] => (meant.push(*byte), after).1,
                [byte, after @ ..] if ![self.delimiter, b'\n', b'\r'].contains(byte) => {
                    (meant.push(*byte), after).1
                }
                _ => {
                    return (
                        Cell { text: meant.trim_with(char::is_whitespace).to_vec().into(), is_quoted: false },
                        rest,
                    );
                }
            };
        }
    }

    fn quoted(self, inside: &[u8]) -> Result<(Cell<'_>, &[u8])> {
        let fault =
            |what| Error::malformed(what).note("if quotes are ordinary characters here, set quotes = false");
        let mut end = 0;
        loop {
            end += memchr::memchr(b'"', &inside[end..])
                .ok_or_else(|| fault("a cell's quote is never closed"))?;
            if inside.get(end + 1) != Some(&b'"') {
                break;
            }
            end += 2;
        }
        let (cell, after) = (
            inside[..end].trim_with(char::is_whitespace),
            inside[end + 1..].trim_start_with(|char| char == ' '),
        );
        if after.first().is_some_and(|next| ![self.delimiter, b'\n', b'\r'].contains(next)) {
            return Err(fault("a cell goes on after its closing quote"));
        }
        let text = match memchr::memchr2(b'"', b'\r', cell) {
            Some(_) => unix_line_ends(&cell.replace("\"\"", "\"")).into(),
            None => cell.into(),
        };
        Ok((Cell { text, is_quoted: true }, after))
    }

    /// Whether a line has nothing in any cell, as a spreadsheet saves an empty row.
    pub(super) fn is_blank(self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.delimiter || byte == b'"' || byte.is_ascii_whitespace())
    }

    /// Whether several lines of what parses as one row name audio, and so are rows between two stray quotes.
    pub(super) fn swallows_rows(self, row: &[u8]) -> bool {
        let has_audio = |line: &[u8]| {
            line.split(|&byte| byte == self.delimiter).any(|cell| names_audio(cell.trim_ascii()))
        };
        RawLines::new(row).filter(|line| has_audio(line.text)).nth(1).is_some()
    }

    /// Whether a program that quotes wrote this TSV, as a spreadsheet does. In Common Voice's, quotes are
    /// ordinary characters, and a sentence may well have one at each end. So every cell must be just as such a
    /// program writes it: in quotes if, and only if, it needs them.
    pub(super) fn shows_quoting(self, text: &[u8]) -> bool {
        if memchr::memchr(b'"', text).is_none() {
            return false;
        }
        let (quoting, mut lines) = (Self { quotes: true, ..self }, RawLines::new(text));
        // Some programs also quote each cell with a comma.
        let (mut has_quoted_comma, mut has_bare_comma) = (false, false);
        while let Some(line) = lines.next() {
            let Ok((cells, len)) = quoting.split(lines.starting_with(line)) else { return false };
            if len > line.text.len() && self.swallows_rows(lines.prolong(line, len).text) {
                return false;
            }
            for Cell { text, is_quoted } in &cells {
                let needs_quotes = text.find_byteset([b'"', b'\n', self.delimiter]).is_some();
                match (is_quoted, needs_quotes, text.contains(&b',')) {
                    (true, false, false) | (false, true, _) => return false,
                    (true, false, true) => has_quoted_comma = true,
                    (false, false, true) => has_bare_comma = true,
                    _ => {}
                }
            }
        }
        !(has_quoted_comma && has_bare_comma)
    }
}

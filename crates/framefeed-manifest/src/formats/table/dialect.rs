//! Splits a row of CSV or TSV into cells.
//!
//! A cell that stands in the text as it is meant is borrowed. `csv_core` reads the others.

use std::borrow::Cow;
use std::cell::RefCell;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use framefeed_core::bstr::ByteSlice;
use framefeed_core::value::unix_line_ends;
use framefeed_core::{Error, Result};
use framefeed_io::files::Line;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::audio_cell::names_audio;
use crate::rows::RawLines;

thread_local! {
    /// The parser for the delimiter that was last used. It is slow to build, and its clones do not work.
    static PARSER: RefCell<Option<(u8, Reader)>> = const { RefCell::new(None) };
}

#[derive(Clone)]
pub(super) struct Cell<'a> {
    /// Its value, without its quotes and without the space around it.
    pub(super) text: Cow<'a, [u8]>,
    /// What stands between its quotes, if it has them.
    in_quotes: Option<&'a [u8]>,
}

pub(super) type Cells<'a> = SmallVec<[Cell<'a>; 12]>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    /// Whether quotes enclose cells.
    pub(super) quotes: bool,
    /// Whether a backslash makes the next character an ordinary one, as in fairseq's tables.
    pub(super) escapes: bool,
}

impl Dialect {
    /// The dialect with the quoting that tables of this delimiter mostly have.
    pub(super) fn usual(delimiter: u8) -> Self {
        Self { delimiter, quotes: matches!(delimiter, b',' | b';'), escapes: false }
    }

    /// The cells of the row with which `text` starts, and the bytes that it takes.
    pub(super) fn split(self, text: &[u8]) -> Result<(Cells<'_>, usize)> {
        let (mut cells, mut rest) = (Cells::new(), text);
        loop {
            let (cell, after) = match rest.trim_start_with(|char| char == ' ') {
                text @ [b'"', ..] if self.quotes => self.quoted(text)?,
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
            return (Cell { text: cell.trim_with(char::is_whitespace).into(), in_quotes: None }, after);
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
                        Cell { text: meant.trim_with(char::is_whitespace).to_vec().into(), in_quotes: None },
                        rest,
                    );
                }
            };
        }
    }

    /// The cell whose opening quote starts `text`, and what follows the cell.
    fn quoted(self, text: &[u8]) -> Result<(Cell<'_>, &[u8])> {
        if let Some((inside, after)) = text[1..].split_once_str("\"")
            && after.first().is_none_or(|next| [self.delimiter, b'\n', b'\r'].contains(next))
            && !inside.contains(&b'\r')
        {
            let text = inside.trim_with(char::is_whitespace).into();
            return Ok((Cell { text, in_quotes: Some(inside) }, after));
        }
        let fault =
            |what| Error::malformed(what).note("if quotes are ordinary characters here, set quotes = false");
        let (meant, len) = self.parse_cell(text).ok_or_else(|| fault("a cell's quote is never closed"))?;
        // The parser accepts anything after a closing quote. In a sound cell, every inner quote was doubled.
        let quotes = |text: &[u8]| memchr::memchr_iter(b'"', text).count();
        let inside = text[1..len].trim_end_with(|char| char == ' ').strip_suffix(b"\"");
        let inside = inside.filter(|inside| quotes(inside) == 2 * quotes(&meant));
        let inside = inside.ok_or_else(|| fault("a cell goes on after its closing quote"))?;
        let meant = unix_line_ends(meant.trim_with(char::is_whitespace));
        Ok((Cell { text: meant.into(), in_quotes: Some(inside) }, &text[len..]))
    }

    /// The value of the cell that starts `text`, and the bytes that it takes. `None` if it ends within quotes.
    fn parse_cell(self, text: &[u8]) -> Option<(SmallVec<[u8; 512]>, usize)> {
        PARSER.with_borrow_mut(|kept| {
            kept.take_if(|(delimiter, _)| *delimiter != self.delimiter);
            let build = || (self.delimiter, ReaderBuilder::new().delimiter(self.delimiter).build());
            let parser = &mut kept.get_or_insert_with(build).1;
            parser.reset();
            let (mut meant, mut len, mut block) = (SmallVec::new(), 0, [0; 256]);
            // A line end after the text completes its last cell, unless a quote is still open.
            while len <= text.len() {
                let rest = if len < text.len() { &text[len..] } else { b"\n" };
                let (result, read, written) = parser.read_field(rest, &mut block);
                meant.extend_from_slice(&block[..written]);
                len += read;
                if let ReadFieldResult::Field { .. } = result {
                    return Some((meant, len - 1));
                }
            }
            None
        })
    }

    /// Whether a line has nothing in any cell, as a spreadsheet saves an empty row.
    pub(super) fn is_blank(self, line: &[u8]) -> bool {
        line.iter().all(|&byte| byte == self.delimiter || byte == b'"' || byte.is_ascii_whitespace())
    }

    /// Whether what parses as one row of `width` cells is rather several rows between two stray quotes: several of
    /// its lines name audio, or none does and each is as wide as a row.
    pub(super) fn swallows_rows(self, row: &[u8], width: usize) -> bool {
        let cells = |line: Line<'_>| {
            let cells = line.text.split(|&byte| byte == self.delimiter);
            (
                cells.clone().count(),
                cells.clone().any(|cell| names_audio(cell.trim_ascii().trim_with(|char| char == '"'))),
            )
        };
        match RawLines::new(row).filter(|&line| cells(line).1).count() {
            0 => width > 1 && RawLines::new(row).all(|line| cells(line).0 == width || line.text.is_empty()),
            with_audio => with_audio > 1,
        }
    }

    /// Whether a program that quotes wrote this TSV, as a spreadsheet does. In Common Voice's, quotes are
    /// ordinary characters, and a sentence may well have one at each end. So every quote must be where such a
    /// program puts it, and some cell must have a reason for its quotes. Unless `needs_proof`, a comma will do.
    pub(super) fn shows_quoting(self, text: &[u8], needs_proof: bool) -> bool {
        if memchr::memchr(b'"', text).is_none() {
            return false;
        }
        let (quoting, mut lines) = (Self { quotes: true, ..self }, RawLines::new(text));
        let (mut has_proof, mut has_doubt) = (false, needs_proof);
        while let Some(line) = lines.next() {
            let Ok((cells, len)) = quoting.split(lines.starting_with(line)) else { return false };
            if len > line.text.len() && self.swallows_rows(lines.prolong(line, len).text, cells.len()) {
                return false;
            }
            for Cell { text, in_quotes } in &cells {
                match in_quotes {
                    None if text.contains(&b'"') => return false,
                    None => has_doubt |= text.contains(&b','),
                    Some(inside) if inside.find_byteset([b'"', b'\n', b'\r', self.delimiter]).is_some() => {
                        has_proof = true
                    }
                    Some(_) if names_audio(text) => has_proof = true,
                    Some(inside) => has_doubt |= !inside.is_empty() && inside.find_byteset(b",;").is_none(),
                }
            }
        }
        has_proof || !has_doubt
    }
}

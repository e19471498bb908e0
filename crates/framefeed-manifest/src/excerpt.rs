//! Reads only some lines of a large manifest, for a part of a job. A line belongs to the slice in which it starts.

use std::ops::Range;

use framefeed_core::{Bytes, Place, Result};
use framefeed_io::files::{self, Lines, StampedFile};

use crate::json;
use crate::portion::Slice;
use crate::rows::{Rows, after_comments};

/// A smaller file is read whole.
const LARGE: u64 = 1 << 20;
/// The lines at the start of a file that every excerpt has, as far as they end within so many bytes.
const HEAD: (usize, u64) = (32, 1 << 18);
/// The bytes that are read at once in the search for the end of a line.
const STEP: u64 = 1 << 14;

/// A text of the first lines of a file, which tell its format, and then of those of one slice.
#[derive(Clone)]
pub(crate) struct Excerpt {
    /// The numbers that the slice's lines have in the text.
    lines: Range<u64>,
    /// The bytes of the first lines.
    head: u64,
    /// The bytes of the file that are left out after those, unless the text has been rewritten.
    gap: Option<u64>,
}

/// The first lines of a file, if it is a large one of plain text whose lines can be found from anywhere.
fn head_of(file: &StampedFile) -> Result<Option<Bytes>> {
    if file.size() < LARGE {
        return Ok(None);
    }
    let start = file.read_range(0..HEAD.1)?;
    let is_packed_or_wide = matches!(start[..2], [0x1F, 0x8B] | [0xFF, 0xFE] | [0xFE, 0xFF]);
    let end = memchr::memchr_iter(b'\n', &start).take(HEAD.0).last();
    Ok(end.filter(|_| !is_packed_or_wide).map(|end| start.slice(..=end)))
}

/// The start of the first line at or after a byte.
fn line_start(file: &StampedFile, byte: u64) -> Result<u64> {
    let Some(mut at) = byte.checked_sub(1) else { return Ok(0) };
    while at < file.size() {
        match memchr::memchr(b'\n', &file.read_range(at..file.size().min(at + STEP))?) {
            Some(end) => return Ok(at + end as u64 + 1),
            None => at += STEP,
        }
    }
    Ok(file.size())
}

fn bytes_of(file: &StampedFile, slice: &Slice) -> Result<Range<u64>> {
    let Range { start, end } = slice.of(file.size());
    Ok(line_start(file, start)?..line_start(file, end)?)
}

fn count_lines(text: &[u8]) -> u64 {
    let mut lines = Lines::new(text);
    lines.by_ref().for_each(drop);
    lines.passed()
}

/// The numbers of the lines in some bytes of a text.
fn lines_in(text: &[u8], bytes: Range<u64>) -> Range<u64> {
    let first = count_lines(&text[..bytes.start as usize]) + 1;
    first..first + count_lines(&text[bytes.start as usize..bytes.end as usize])
}

/// Whether each line is a row, so that any may be the first.
fn has_a_row_a_line(head: &[u8], own: &[u8]) -> bool {
    /// A slice with fewer bytes could lie all within one cell of a table.
    const LONGER_THAN_A_CELL: usize = 1 << 14;
    let head = head.strip_prefix(files::BOM).unwrap_or(head);
    if json::is_json_file(head) {
        return json::has_a_record_a_line(after_comments(head));
    }
    // The last line of a cell could have two quotes as well, but its first then stands within the cell's text.
    let closes_its_quotes = |line: &[u8]| {
        let starts_cell = |at: usize| at == 0 || b",;|\t\"".contains(&line[at - 1]);
        let quotes = || memchr::memchr_iter(b'"', line);
        quotes().count().is_multiple_of(2) && quotes().step_by(2).all(starts_cell)
    };
    !(1..LONGER_THAN_A_CELL).contains(&own.len())
        && Lines::new(head).chain(Lines::new(own)).all(|line| closes_its_quotes(line.text))
}

impl Excerpt {
    /// The text of a slice, with no rows yet. `None` if the file must be read whole.
    pub(crate) fn read(file: &StampedFile, slice: &Slice) -> Result<Option<Rows>> {
        let Some(head) = head_of(file)? else { return Ok(None) };
        let (Range { start, end }, head_end) = (bytes_of(file, slice)?, head.len() as u64);
        let rest = file.read_long_range(start.max(head_end)..end.max(head_end))?;
        if !has_a_row_a_line(&head, &rest) {
            return Ok(None);
        }
        let text = files::spill(|out| Ok(out.write_all(&head).and_then(|()| out.write_all(&rest))?))?;
        let gap = start.saturating_sub(head_end);
        let mut rows = Rows::of_text(file.clone(), files::decode_text(text.clone()));
        let mark = (text.len() - rows.text.len()) as u64;
        let excerpt = Self {
            lines: lines_in(&text, start - gap..end - gap),
            head: head_end - mark,
            gap: Some(if gap > 0 { gap + mark } else { 0 }),
        };
        rows.excerpt = Some(excerpt);
        Ok(Some(rows))
    }

    /// The rows of a slice, be they of its excerpt or of the whole file. `None` if the file is not divided by lines.
    pub(crate) fn own_rows(rows: &Rows, slice: &Slice) -> Result<Option<Range<usize>>> {
        let lines = match &rows.excerpt {
            Some(excerpt) => excerpt.lines.clone(),
            None if head_of(&rows.file)?.is_none() => return Ok(None),
            None => lines_in(&rows.file.read()?, bytes_of(&rows.file, slice)?),
        };
        Ok(Some(rows.before_line(lines.start)..rows.before_line(lines.end)))
    }

    /// The same, for a text in which some words have been replaced.
    pub(crate) fn rewritten(self) -> Self {
        Self { gap: None, ..self }
    }

    /// Where a row of the text stands in the file. The lines that are left out have not been counted.
    pub(crate) fn place(&self, start: u64, line: u64) -> Place {
        match self.gap {
            Some(gap) if gap == 0 || start < self.head => Place::Line(line),
            Some(gap) => Place::Offset(start + gap),
            None => Place::File,
        }
    }
}

//! Where the records of a mapped text lie. Only that is on the heap.

use std::ops::Range;
use std::path::Path;

use framefeed_core::files::{self, Line, Lines, StampedFile};
use framefeed_core::{Bytes, Location, Place, Result, limits};
use rayon::prelude::*;

/// A cut with its alignments can take megabytes.
const MAX_ROW: u64 = 64 << 20;

#[derive(Clone, Copy)]
struct Row {
    start: u64,
    len: u32,
    line: u32,
}

pub(crate) struct Rows {
    pub(crate) file: StampedFile,
    pub(crate) text: Bytes,
    rows: Vec<Row>,
}

impl Rows {
    /// A file's text, with no rows yet.
    pub(crate) fn read(file: StampedFile) -> Result<Self> {
        let text = file.read_long_text()?;
        let start = Line { number: 1, text: &text[..text.len().min(1024)] };
        start.check().map_err(|error| error.in_file(file.path()))?;
        Ok(Self::of_text(file, text))
    }

    pub(crate) fn of_text(file: StampedFile, text: Bytes) -> Self {
        Self { file, text, rows: Vec::new() }
    }

    /// Makes a row of each of `lines`, which are parts of the text.
    pub(crate) fn with<'a>(mut self, lines: impl IntoIterator<Item = Line<'a>>) -> Result<Self> {
        for Line { number, text } in lines {
            let checked = limits::check("the size of a row in bytes", text.len() as u64, MAX_ROW)
                .and_then(|()| limits::check("the number of lines", number, u32::MAX.into()));
            checked.map_err(|error| error.at_line(self.file.path(), number))?;
            let start = offset_in(&self.text, text) as u64;
            self.rows.push(Row { start, len: text.len() as u32, line: number as u32 });
        }
        self.rows.shrink_to_fit();
        Ok(self)
    }

    /// Makes a row of each line that is not blank.
    pub(crate) fn with_lines(self) -> Result<Self> {
        const BLOCK: usize = 8 << 20;
        let text = self.text.clone();
        let line_start =
            |at: usize| memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
        let mut starts = vec![0];
        while let Some(&start) = starts.last().filter(|&&start| start < text.len()) {
            starts.push(line_start(text.len().min(start + BLOCK)));
        }
        let lines_of = |block: &[usize]| {
            let mut lines = Lines::new(&text[block[0]..block[1]]);
            (lines.by_ref().collect::<Vec<_>>(), lines.passed())
        };
        let (blocks, mut before): (Vec<_>, u64) = (starts.par_windows(2).map(lines_of).collect(), 0);
        self.with(blocks.into_iter().flat_map(|(lines, passed)| {
            let shift = before;
            before += passed;
            lines.into_iter().map(move |line| Line { number: line.number + shift, ..line })
        }))
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn get(&self, row: usize) -> &[u8] {
        let Row { start, len, .. } = self.rows[row];
        &self.text[start as usize..][..len as usize]
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) fn locate(&self, row: usize) -> Location {
        Location::new(self.path(), Place::Line(self.rows[row].line.into()))
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        let mut numbers = 0..;
        self.rows.retain(|_| numbers.next().is_some_and(&mut keep));
    }
}

/// Where `part`, which is a slice of `text`, starts.
pub(crate) fn offset_in(text: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The lines of a text as they stand, blank ones too: in a table, a tab at either end counts.
#[derive(Clone)]
pub(crate) struct RawLines<'a> {
    text: &'a [u8],
    at: usize,
    passed: u64,
}

impl<'a> RawLines<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0, passed: 0 }
    }

    /// The text from the start of `line`, which was the last, to the end.
    pub(crate) fn starting_with(&self, line: Line<'_>) -> &'a [u8] {
        &self.text[offset_in(self.text, line.text)..]
    }

    /// Draws the last line out to `len` bytes, and passes the lines that those reach into.
    pub(crate) fn prolong(&mut self, line: Line<'a>, len: usize) -> Line<'a> {
        let start = offset_in(self.text, line.text);
        let whole: Range<usize> = start..start + len;
        while self.at < whole.end && self.next().is_some() {}
        Line { text: &self.text[whole], ..line }
    }
}

impl<'a> Iterator for RawLines<'a> {
    type Item = Line<'a>;

    fn next(&mut self) -> Option<Line<'a>> {
        let rest = self.text.get(self.at..).filter(|rest| !rest.is_empty())?;
        let (line, after) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
        self.at += line.len() + if after.starts_with(b"\r\n") { 2 } else { 1 };
        self.passed += 1;
        Some(Line { number: self.passed, text: line.strip_prefix(files::BOM).unwrap_or(line) })
    }
}

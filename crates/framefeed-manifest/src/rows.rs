//! Where the records of a mapped text lie. The index cache keeps that, and the text too unless it stands in its file.

use std::ops::Range;
use std::path::Path;

use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result, limits};
use framefeed_io::MappedVec;
use framefeed_io::files::{self, Line, Lines, StampedFile};
use rayon::prelude::*;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::excerpt::Excerpt;
use crate::options::ManifestOptions;

/// A cut with its alignments can take megabytes.
const MAX_ROW: u64 = 64 << 20;
/// A shorter text is not worth a mapping of its own.
const LONG_TEXT: usize = 1 << 20;

pub(crate) struct Rows {
    pub(crate) file: StampedFile,
    pub(crate) text: Bytes,
    /// Whether the text can be mapped from the file again.
    is_in_file: bool,
    /// Where each starts; and 32 bits each of its length and its line.
    rows: MappedVec<[u64; 2]>,
    /// What the text has of the file, if not all. No index cache keeps such a text.
    pub(crate) excerpt: Option<Excerpt>,
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.is_in_file {
            files::keep_secrets_out_of_cache(&self.text).map_err(serde::ser::Error::custom)?;
        }
        let text = (!self.is_in_file).then(|| MappedVec::from(self.text.clone()));
        (&self.file, text, &self.rows).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (file, kept, rows): (StampedFile, Option<MappedVec<u8>>, _) =
            Deserialize::deserialize(deserializer)?;
        let is_in_file = kept.is_none();
        let text = kept.map_or_else(|| file.read_text(), |text| Ok(text.into())).map_err(D::Error::custom)?;
        Ok(Self { file, text, is_in_file, rows, excerpt: None })
    }
}

impl Rows {
    /// A file's text, with no rows yet.
    pub(crate) fn read(file: StampedFile) -> Result<Self> {
        let text = file.read_long_text()?;
        refuse_binary(&text).map_err(|error| error.in_file(file.path()))?;
        let is_packed_or_wide = |mark: Bytes| matches!(mark[..], [0x1F, 0x8B] | [0xFF, 0xFE] | [0xFE, 0xFF]);
        let is_in_file = text.len() >= LONG_TEXT
            && !file.is_remote()
            && !file.read_range(0..2).map_or(true, is_packed_or_wide);
        Ok(Self { is_in_file, ..Self::of_text(file, text) })
    }

    /// The same, or only what a part of a job needs of it.
    pub(crate) fn read_own(file: StampedFile, options: &ManifestOptions) -> Result<Self> {
        let slice = options.portion.as_ref().and_then(|own| own.slice_alone(file.path()));
        slice.map_or(Ok(None), |slice| Excerpt::read(&file, slice))?.map_or_else(|| Self::read(file), Ok)
    }

    pub(crate) fn of_text(file: StampedFile, text: Bytes) -> Self {
        Self { file, text, is_in_file: false, rows: MappedVec::default(), excerpt: None }
    }

    /// Makes a row of each of `lines`, which are parts of the text.
    pub(crate) fn with<'a>(mut self, lines: impl IntoIterator<Item = Line<'a>>) -> Result<Self> {
        for Line { number, text } in lines {
            let checked = limits::check("the size of a row in bytes", text.len() as u64, MAX_ROW)
                .and_then(|()| limits::check("the number of lines", number, u32::MAX.into()));
            checked.map_err(|error| error.at_line(self.file.path(), number))?;
            let start = offset_in(&self.text, text) as u64;
            self.rows.push([start, (text.len() as u64) << 32 | number]);
        }
        self.rows.shrink_to_fit();
        Ok(self)
    }

    /// Makes a row of each line that is not blank.
    pub(crate) fn with_lines(self) -> Result<Self> {
        self.with_lines_except(|_| false)
    }

    /// The same, but for the lines that are comments.
    pub(crate) fn with_lines_except(self, is_comment: fn(&[u8]) -> bool) -> Result<Self> {
        const BLOCK: usize = 1 << 20;
        const BLOCKS_IN_A_ROUND: usize = 32;
        let text = self.text.clone();
        let line_start =
            |at: usize| memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
        let mut starts = vec![0];
        while let Some(&start) = starts.last().filter(|&&start| start < text.len()) {
            starts.push(line_start(text.len().min(start + BLOCK)));
        }
        let lines_of = |block: &[usize]| {
            let mut lines = Lines::new(&text[block[0]..block[1]]);
            (lines.by_ref().filter(|line| !is_comment(line.text)).collect::<Vec<_>>(), lines.passed())
        };
        let (blocks, mut before): (Vec<_>, u64) = (starts.windows(2).collect(), 0);
        let round = |blocks: &[&[usize]]| blocks.par_iter().map(|block| lines_of(block)).collect::<Vec<_>>();
        self.with(blocks.chunks(BLOCKS_IN_A_ROUND).flat_map(round).flat_map(|(lines, passed)| {
            let shift = before;
            before += passed;
            lines.into_iter().map(move |line| Line { number: line.number + shift, ..line })
        }))
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn get(&self, row: usize) -> &[u8] {
        let [start, rest] = self.rows[row];
        &self.text[start as usize..][..(rest >> 32) as usize]
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// What a conclusion about this file is called. Runs may spell its folder differently.
    pub(crate) fn subject(&self) -> String {
        let name = Location::new(self.path(), Place::File).path;
        format!(
            "the lines of {} with {} bytes",
            name.file_name().unwrap_or_default().display(),
            self.file.size()
        )
    }

    pub(crate) fn locate(&self, row: usize) -> Location {
        let [start, rest] = self.rows[row];
        let line = (rest as u32).into();
        Location::new(
            self.path(),
            self.excerpt.as_ref().map_or(Place::Line(line), |own| own.place(start, line)),
        )
    }

    /// The number of the rows that start before a line of the text.
    pub(crate) fn before_line(&self, line: u64) -> usize {
        self.rows.partition_point(|&[_, rest]| u64::from(rest as u32) < line)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        self.rows = (0..self.len()).filter(|&row| keep(row)).map(|row| self.rows[row]).collect();
    }
}

/// The line, unless it has a NUL or is too long.
pub(crate) fn checked(line: &[u8]) -> Result<&[u8]> {
    if line.contains(&0) {
        return Err(Error::malformed("the line has a NUL, which is a zero byte")
            .note("a copy or a write may have been cut off"));
    }
    Line { number: 0, text: line }.check().map(|()| line)
}

/// Fails unless a file starts as text does. A few stray NULs among text cost only their lines.
pub(crate) fn refuse_binary(text: &[u8]) -> Result<()> {
    const STRAY_RUNS: usize = 4;
    let start = &text[..text.len().min(1024)];
    let between = || start.split(|&byte| byte == 0).filter(|run| !run.is_empty());
    let is_text = |run: &[u8]| run.iter().all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace());
    if !start.contains(&0) || ((1..=STRAY_RUNS + 1).contains(&between().count()) && between().all(is_text)) {
        return Ok(());
    }
    let found = files::recognize(start)
        .unwrap_or("binary data, or UTF-16 with no byte order mark: it has NULs, which are zero bytes");
    Err(Error::new(ErrorKind::WrongKind, format!("expected text, but this is {found}")))
}

/// Whether a line is a comment, in a file whose records cannot start so.
pub(crate) fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || line.starts_with(b"//")
}

/// The text from its first line that is neither blank nor a comment.
pub(crate) fn after_comments(text: &[u8]) -> &[u8] {
    let first = Lines::new(text).find(|line| !is_comment(line.text));
    &text[first.map_or(text.len(), |line| offset_in(text, line.text))..]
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

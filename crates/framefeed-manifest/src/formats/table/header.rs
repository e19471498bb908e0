//! Finds a table's delimiter, and the names of its columns.

use std::cmp::Reverse;

use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_io::files::Line;

use super::audio_cell::names_audio;
use super::dialect::{Cell, Cells, Dialect};
use super::headerless::{customary_names, guessed_names, is_integer};
use crate::TableOptions;
use crate::names::is_usual;
use crate::rows::RawLines;
use crate::transcripts::is_sentence;

/// The lines that decide.
const GLANCE: usize = 50;
/// Among those that fit equally well, the first counts: text has fewer tabs than commas.
const DELIMITERS: [u8; 4] = *b"\t|;,";

pub(super) struct TableHeader<'a> {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    /// The header's own line. Joining tables leaves copies of it among the rows.
    pub(super) line: Option<&'a [u8]>,
    /// The number of the last line that is no row.
    pub(super) lines_before: u64,
    /// The folder on the first line of a wav2vec table.
    pub(super) root: Option<Vec<u8>>,
}

/// Whether a cell can be a number of samples, and is too large for a class.
fn is_length(cell: &Cell<'_>) -> bool {
    is_integer(cell) && cell.text.len() > 3
}

fn filled(cells: &Cells<'_>) -> usize {
    cells.iter().filter(|cell| !cell.text.is_empty()).count()
}

fn usual_names(cells: &Cells<'_>) -> usize {
    cells.iter().filter(|cell| is_usual(cell.text.to_str_lossy().trim_matches('"'))).count()
}

fn has_audio(cells: &Cells<'_>) -> bool {
    cells.iter().any(|cell| names_audio(cell.text.trim_with(|char| char == '"')))
}

/// The lines with something in them, and their cells.
fn glance<'a>(dialect: Dialect, lines: RawLines<'a>) -> Vec<(Line<'a>, Cells<'a>)> {
    let split = |line: Line<'a>| {
        let split =
            dialect.split(line.text).or_else(|_| Dialect { quotes: false, ..dialect }.split(line.text));
        Some((line, split.ok()?.0))
    };
    lines.filter(|line| !dialect.is_blank(line.text)).take(GLANCE).filter_map(split).collect()
}

/// The one that sets usual names or audio files apart, and otherwise gives the most lines one number of cells.
fn delimiter(lines: &RawLines<'_>) -> u8 {
    let fit = |&delimiter: &u8| {
        let mut rows = glance(Dialect::usual(delimiter), lines.clone());
        rows.retain(|(_, cells)| cells.len() > 1);
        let has_header = rows.iter().any(|(_, cells)| usual_names(cells) > 1);
        let alike = |cells: &Cells<'_>| rows.iter().filter(|(_, other)| other.len() == cells.len()).count();
        let with_audio = rows.iter().filter(|(_, cells)| has_audio(cells)).count();
        Reverse((has_header, with_audio, rows.iter().map(|(_, cells)| alike(cells)).max()))
    };
    let best = DELIMITERS.iter().min_by_key(|delimiter| fit(delimiter));
    best.copied().filter(|delimiter| fit(delimiter).0.2.is_some()).unwrap_or(b',')
}

/// The place of the header among the first rows. What stands above it is a title.
fn header_among(rows: &[(Line<'_>, Cells<'_>)], delimiter: u8) -> Option<usize> {
    let width = rows.iter().map(|(_, cells)| filled(cells)).max()?;
    let is_wide = |cells: &Cells<'_>| filled(cells) >= width.min(2);
    let found = match rows.iter().position(|(_, cells)| is_wide(cells) && has_audio(cells)) {
        Some(first_row) => {
            let above = (0..first_row).filter(|&row| is_wide(&rows[row].1));
            above.rev().max_by_key(|&row| (usual_names(&rows[row].1), filled(&rows[row].1)))
        }
        None => rows.iter().position(|(_, cells)| is_wide(cells) && 2 * filled(cells) > width),
    };
    // LJSpeech and its imitations have no header, and a transcript can be any word.
    found.filter(|&row| delimiter != b'|' || usual_names(&rows[row].1) > 1)
}

/// A line that starts with `#` is a comment, unless that starts the name of a file or is the name of a column.
fn is_comment(line: &[u8]) -> bool {
    match line {
        [b'#', b' ' | b'#', ..] | [b'#'] => true,
        [b'#', next, ..] => {
            !DELIMITERS.contains(next) && !line.split(|byte| DELIMITERS.contains(byte)).any(names_audio)
        }
        _ => false,
    }
}

/// The lines of a table that decide how it is read.
struct TableStart<'a> {
    dialect: Dialect,
    /// The first lines with something in them, after any comments.
    rows: Vec<(Line<'a>, Cells<'a>)>,
    /// The last of those comments.
    comment: Option<Line<'a>>,
    /// The number of the last line that is known to be no row.
    lines_before: u64,
}

impl<'a> TableStart<'a> {
    fn of(text: &'a [u8]) -> Self {
        let (mut lines, mut lines_before, mut comment, mut told) = (RawLines::new(text), 0, None, None);
        while let Some(line) = lines.clone().next() {
            match line.text.trim_with(|char| char == '"' || char == ' ') {
                // Excel's own way to tell.
                &[b's', b'e', b'p', b'=', delimiter] => told = Some(delimiter),
                [] => {}
                own if is_comment(own) => comment = Some(line),
                _ => break,
            }
            (lines_before, _) = (line.number, lines.next());
        }
        let dialect = Dialect::usual(told.unwrap_or_else(|| delimiter(&lines)));
        Self { dialect, rows: glance(dialect, lines), comment, lines_before }
    }

    fn cells(&self) -> Vec<&Cells<'a>> {
        self.rows.iter().map(|(_, cells)| cells).collect()
    }

    /// The header's line, and its cells. NumPy writes it as a comment.
    fn header(&self) -> Option<(Line<'a>, Cells<'a>)> {
        let found = header_among(&self.rows, self.dialect.delimiter).map(|row| &self.rows[row]);
        let in_comment = self.comment.and_then(|line| {
            let cells =
                self.dialect.split(line.text.trim_start_with(|char| char == '#' || char == ' ')).ok()?.0;
            let is_as_wide = cells.len() > 1 && cells.len() == self.rows.first()?.1.len();
            let is_name =
                |cell: &Cell<'_>| !is_sentence(&cell.text.to_str_lossy()) && !names_audio(&cell.text);
            let is_better = found.is_none_or(|(_, other)| usual_names(other) == 0);
            (is_as_wide && is_better && usual_names(&cells) > 0 && cells.iter().all(is_name))
                .then_some((line, cells))
        });
        in_comment.or_else(|| found.cloned())
    }
}

/// The likely names of the columns, if the table has no header.
pub(super) fn guessed_columns(text: &[u8]) -> Option<Vec<String>> {
    let start = TableStart::of(text);
    let is_a_row = |(_, cells): (Line<'_>, Cells<'_>)| {
        usual_names(&cells) == 0 && cells.iter().any(|cell| is_sentence(&cell.text.to_str_lossy()))
    };
    start.header().is_none_or(is_a_row).then(|| guessed_names(&start.cells(), start.dialect.delimiter))?
}

impl<'a> TableHeader<'a> {
    pub(super) fn find(text: &'a [u8], options: &TableOptions) -> Result<Self> {
        let start = TableStart::of(text);
        let TableStart { mut dialect, mut lines_before, .. } = start;
        let (delimiter, mut line, mut root) = (dialect.delimiter, None, None);
        let names = match (&options.columns, &start.rows[..]) {
            (Some(columns), _) => columns.clone(),
            (None, [(first, folder), (_, cells), ..])
                if (delimiter, folder.len(), cells.len()) == (b'\t', 1, 2)
                    && has_audio(cells)
                    && is_integer(&cells[1]) =>
            {
                (lines_before, root) = (first.number, Some(folder[0].text.to_vec()));
                vec!["audio".into(), "num_samples".into()]
            }
            // The folder of a wav2vec table is left empty if its paths are absolute.
            (None, rows @ [(_, cells), ..])
                if (delimiter, cells.len(), rows[0].0.number, start.comment) == (b'\t', 2, 2, None)
                    && rows
                        .iter()
                        .all(|(_, cells)| has_audio(cells) && cells.get(1).is_some_and(is_length)) =>
            {
                root = Some(b".".into());
                vec!["audio".into(), "num_samples".into()]
            }
            (None, _) => match start.header() {
                Some((own, cells)) => {
                    (line, lines_before) = (Some(own.text), own.number);
                    let named = cells.iter().filter(|cell| !cell.text.is_empty());
                    dialect.quotes |= named.clone().all(|cell| cell.text.starts_with(b"\""));
                    cells
                        .iter()
                        .map(|cell| cell.text.to_str_lossy().trim_matches('"').trim().to_owned())
                        .collect()
                }
                None => customary_names(&start.cells(), delimiter)?.into_iter().map(String::from).collect(),
            },
        };
        if line.is_none() && root.is_none() && names.len() > 1 {
            let is_title = |(_, cells): &&(Line<'_>, Cells<'_>)| {
                filled(cells) == 1 && cells[0].text.contains(&b' ') && !has_audio(cells)
            };
            lines_before =
                start.rows.iter().take_while(is_title).last().map_or(lines_before, |(title, _)| title.number);
        }
        let is_common_voice = names.iter().any(|name| name == "client_id");
        dialect.escapes =
            delimiter == b'\t' && names.starts_with(&["id", "audio", "n_frames"].map(String::from));
        dialect.quotes = options.quotes.unwrap_or_else(|| {
            dialect.quotes || (!dialect.escapes && dialect.shows_quoting(text, is_common_voice))
        });
        Ok(Self { dialect, names, line, lines_before, root })
    }
}

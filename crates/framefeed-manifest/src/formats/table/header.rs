//! Finds a table's delimiter, and the names of its columns.

use std::cmp::Reverse;

use framefeed_core::bstr::ByteSlice;
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::Line;

use super::audio_cell::names_audio;
use super::dialect::{Cell, Cells, Dialect};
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

fn is_integer(cell: &Cell<'_>) -> bool {
    !cell.text.is_empty() && cell.text.iter().all(u8::is_ascii_digit)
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

/// The names for the tables that are known to have no header.
fn customary_names(rows: &[(Line<'_>, Cells<'_>)], delimiter: u8) -> Result<Vec<&'static str>> {
    let all = |test: fn(&Cell<'_>) -> bool, column: usize| {
        rows.iter().filter_map(|(_, cells)| cells.get(column)).all(test)
    };
    let width = rows.iter().map(|(_, cells)| cells.len()).find(|&width| width > 1).unwrap_or(1);
    let mostly = |test: fn(&[u8]) -> bool, column: usize| {
        2 * rows.iter().filter(|(_, cells)| cells.get(column).is_some_and(|cell| test(&cell.text))).count()
            > rows.len()
    };
    let starts_with_audio = rows.iter().any(|(_, cells)| names_audio(&cells[0].text));
    let is_file = |text: &[u8]| names_audio(text) && !is_sentence(&text.to_str_lossy());
    let is_id = |text: &[u8]| !text.contains(&b' ') && text.iter().any(u8::is_ascii_digit);
    let unknown = || {
        Error::new(ErrorKind::Ambiguous, format!("the table has {width} columns, and no header"))
            .note("name them with `columns`")
    };
    // LJSpeech's third column spells out the numbers of its second.
    let mut pairs = rows.iter().filter_map(|(_, cells)| Some((&cells.get(1)?.text, &cells.get(2)?.text)));
    let is_repeated =
        pairs.any(|(text, again)| text.get(..4).unwrap_or(text) == again.get(..4).unwrap_or(again));
    match (delimiter, width) {
        (_, 1) => Ok(vec!["audio"]),
        (_, 2) if mostly(names_audio, 1) && !mostly(names_audio, 0) && !mostly(is_id, 0) => {
            Ok(vec!["text", "audio"])
        }
        _ if mostly(is_file, 1) || mostly(is_file, 2) => Err(unknown()),
        (b'|', 3) if all(is_integer, 1) && !all(is_integer, 2) => Ok(vec!["audio", "speaker", "text"]),
        (b'|', 3) if is_repeated => Ok(vec!["audio", "text", "normalized_text"]),
        (_, 2) if delimiter == b'|' || starts_with_audio => Ok(vec!["audio", "text"]),
        _ => Err(unknown()),
    }
}

impl<'a> TableHeader<'a> {
    pub(super) fn find(text: &'a [u8], options: &TableOptions) -> Result<Self> {
        let (mut lines, mut lines_before) = (RawLines::new(text), 0);
        let delimiter = match lines.clone().next().map(|line| line.text.trim_with(|char| char == '"')) {
            // Excel's own way to tell.
            Some(&[b's', b'e', b'p', b'=', told]) => {
                lines_before = lines.next().map_or(0, |line| line.number);
                told
            }
            _ => delimiter(&lines),
        };
        let mut dialect = Dialect::usual(delimiter);
        let rows = glance(dialect, lines);
        let (mut line, mut root) = (None, None);
        let names = match (&options.columns, &rows[..]) {
            (Some(columns), _) => columns.clone(),
            (None, [(first, folder), (_, cells), ..])
                if (delimiter, folder.len(), cells.len()) == (b'\t', 1, 2)
                    && has_audio(cells)
                    && is_integer(&cells[1]) =>
            {
                (lines_before, root) = (first.number, Some(folder[0].text.to_vec()));
                vec!["audio".into(), "num_samples".into()]
            }
            (None, _) => match header_among(&rows, delimiter).map(|row| &rows[row]) {
                Some((own, cells)) => {
                    (line, lines_before) = (Some(own.text), own.number);
                    let named = cells.iter().filter(|cell| !cell.text.is_empty());
                    dialect.quotes |= named.clone().all(|cell| cell.text.starts_with(b"\""));
                    cells
                        .iter()
                        .map(|cell| cell.text.to_str_lossy().trim_matches('"').trim().to_owned())
                        .collect()
                }
                None => customary_names(&rows, delimiter)?.into_iter().map(String::from).collect(),
            },
        };
        let is_common_voice = names.iter().any(|name| name == "client_id");
        dialect.escapes =
            delimiter == b'\t' && names.starts_with(&["id", "audio", "n_frames"].map(String::from));
        dialect.quotes = options.quotes.unwrap_or_else(|| {
            dialect.quotes || (!dialect.escapes && dialect.shows_quoting(text, is_common_voice))
        });
        Ok(Self { dialect, names, line, lines_before, root })
    }
}

//! The rows of a CSV or TSV file, and the files that Common Voice and fairseq keep beside one.

use framefeed_core::urls::without_query;
use framefeed_core::value::{Spelling, Value, shows_decimal_comma};
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::{Line, StampedFile};
use serde::{Deserialize, Serialize};

use super::dialect::{Cells, Dialect};
use super::header::TableHeader;
use crate::TableOptions;
use crate::keyed_lines::KeyedLines;
use crate::listing::sample_rows;
use crate::names::same_name;
use crate::rows::{RawLines, Rows};

/// The extensions of wav2vec's labels, which have a line for each row of their table.
const LABELS: [&str; 4] = ["wrd", "ltr", "phn", "km"];
/// The column that Common Voice's `clip_durations.tsv` adds.
const CLIP_DURATION: &str = "duration[ms]";

#[derive(Serialize, Deserialize)]
pub(super) struct Delimited {
    dialect: Dialect,
    pub(super) names: Vec<String>,
    /// Whether neither a header nor the options gave the names.
    pub(super) is_guessed: bool,
    spelling: Spelling,
    /// The folder that the table names for its audio.
    pub(super) root: Option<Vec<u8>>,
    labels: Vec<(String, Rows)>,
    durations: Option<KeyedLines>,
    /// The files beside the table, including those that were looked for and are not there.
    pub(super) beside: Vec<StampedFile>,
}

impl Delimited {
    pub(super) fn open(io: &Io, file: Rows, options: &TableOptions) -> Result<(Rows, Self)> {
        let text = file.text.clone();
        let TableHeader { dialect, names, line: header, lines_before, root } =
            TableHeader::find(&text, options)?;
        let mut lines = RawLines::new(&text);
        let all = std::iter::from_fn(|| lines.next().map(|line| whole_row(dialect, &mut lines, line)));
        let is_row = |line: &Line<'_>| {
            line.number > lines_before && !dialect.is_blank(line.text) && Some(line.text) != header
        };
        let rows = file.with(all.filter(is_row))?;

        let mut sample = sample_rows(rows.len()).filter_map(|row| dialect.split(rows.get(row)).ok());
        let has_commas = dialect.delimiter == b';'
            || sample.any(|(cells, _)| cells.iter().any(|cell| shows_decimal_comma(&cell.text)));
        let spelling = if has_commas { Spelling::DecimalComma } else { Spelling::Plain };
        let is_guessed = header.is_none() && root.is_none() && options.columns.is_none();
        let mut table = Self {
            dialect,
            names,
            is_guessed,
            spelling,
            root,
            labels: Vec::new(),
            durations: None,
            beside: Vec::new(),
        };
        table.read_beside(io, &rows)?;
        Ok((rows, table))
    }

    fn read_beside(&mut self, io: &Io, rows: &Rows) -> Result<()> {
        let mut look_for = |path| {
            let file = io.stamp(path);
            self.beside.push(file.clone());
            file.is_file().then_some(file)
        };
        if ["path", "sentence"].iter().all(|usual| self.names.iter().any(|name| same_name(name, usual))) {
            self.durations = look_for(rows.path().with_file_name("clip_durations.tsv"))
                .map(KeyedLines::read)
                .transpose()?;
        }
        for extension in LABELS.into_iter().filter(|_| self.root.is_some()) {
            let Some(file) = look_for(without_query(rows.path()).with_extension(extension)) else { continue };
            let file = Rows::read(file)?;
            let text = file.text.clone();
            let is_line =
                |line: &Line<'_>| line.number <= rows.len() as u64 || !line.text.trim_ascii().is_empty();
            let labels = file.with(RawLines::new(&text).filter(is_line))?;
            if labels.len() != rows.len() {
                let message = format!("it has {} lines, but its table has {} rows", labels.len(), rows.len());
                return Err(Error::new(ErrorKind::LengthMismatch, message).in_file(labels.path()));
            }
            self.labels.push((extension.into(), labels));
        }
        Ok(())
    }

    /// All that tells how its cells are read.
    pub(super) fn form(&self) -> String {
        format!("{:?}", (self.dialect, &self.names, self.spelling == Spelling::DecimalComma))
    }

    pub(super) fn has_bars(&self) -> bool {
        self.dialect.delimiter == b'|'
    }

    pub(super) fn names(&self) -> Vec<String> {
        let beside = self
            .labels
            .iter()
            .map(|(name, _)| name.as_str())
            .chain(self.durations.as_ref().map(|_| CLIP_DURATION));
        self.names
            .iter()
            .map(String::as_str)
            .filter(|name| !name.is_empty())
            .chain(beside)
            .map(String::from)
            .collect()
    }

    pub(super) fn cells<'a>(&self, row: &'a [u8]) -> Result<Cells<'a>> {
        let (cells, _) = self.dialect.split(row)?;
        if cells.iter().skip(self.names.len()).any(|cell| !cell.text.is_empty()) {
            let message =
                format!("the row has {} cells, but the table has {} columns", cells.len(), self.names.len());
            let delimiter = char::from(self.dialect.delimiter);
            return Err(
                Error::malformed(message).note(format_args!("a cell with a {delimiter:?} needs quotes"))
            );
        }
        Ok(cells)
    }

    fn column(&self, name: &str) -> Result<Option<usize>> {
        let is_exact = self.names.iter().any(|own| own == name);
        let fits = |own: &String| if is_exact { own == name } else { same_name(own, name) };
        match (self.names.iter().position(fits), self.names.iter().rposition(fits)) {
            (first, last) if first == last => Ok(first),
            _ => Err(Error::config(format!("the table has two columns called `{name}`"))),
        }
    }

    pub(super) fn value<'a>(
        &'a self,
        cells: &'a Cells<'_>,
        row: usize,
        name: &str,
    ) -> Result<Option<Value<'a>>> {
        let own =
            |name| Ok::<_, Error>(self.column(name)?.and_then(|column| Some(&*cells.get(column)?.text)));
        let found = match (own(name)?, &self.durations) {
            (None, Some(durations)) if name == CLIP_DURATION => {
                own("path")?.and_then(|clip| durations.get(clip, row + 1))
            }
            (None, _) => self.labels.iter().find(|(own, _)| *own == name).map(|(_, labels)| labels.get(row)),
            (found, _) => found,
        };
        Ok(found.map(|bytes| Value { bytes: bytes.into(), spelling: self.spelling }))
    }
}

/// The row that starts with `line`. It goes on where a quoted cell does, unless the quote is a stray one: its
/// line is then at fault.
fn whole_row<'a>(dialect: Dialect, lines: &mut RawLines<'a>, line: Line<'a>) -> Line<'a> {
    if !dialect.quotes || memchr::memchr(b'"', line.text).is_none() {
        return line;
    }
    let text = lines.starting_with(line);
    match dialect.split(text) {
        Ok((cells, len)) if len > line.text.len() && !dialect.swallows_rows(&text[..len], cells.len()) => {
            lines.prolong(line, len)
        }
        _ => line,
    }
}

//! Builds a [`Table`] from scripts and from the headers in archives.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bstr::ByteVec;
use framefeed_core::files::{self, Lines, PathRules};
use framefeed_core::{Error, ErrorKind, Index, Place, Result};
use rayon::prelude::*;

use crate::archive::{Record, Walk, is_single_object};
use crate::input::Input;
use crate::object::Part;
use crate::specifier::Source;
use crate::table::{Entry, Packed, Stored, Table};
use crate::{Header, Kind, ScriptLine};

/// Kaldi lets a range end this many rows late, since segment times are rounded.
const ROW_SLACK: u32 = 3;

/// What a script's line asks of a file.
struct Request {
    sequence: usize,
    offset: Option<u64>,
    rows: Option<Range<u32>>,
    columns: Option<Range<u32>>,
}

/// A file's size on disk and, if it was unpacked, its contents.
type Opened = (u64, Option<Packed>);

struct Scanner {
    table: Table,
    files: Vec<(PathBuf, Option<Opened>, Vec<Request>)>,
    file_numbers: HashMap<PathBuf, usize>,
}

/// Indexes the sources. The lengths are left for [`Table::measure`].
pub(crate) fn scan(sources: &[Source], rules: &PathRules) -> Result<Table> {
    let walk = |source: &Source| {
        let path = &source.found.path;
        (!source.is_script).then(|| walk_archive(path).map_err(|error| error.in_file(path)))
    };
    let walked: Vec<_> = sources.par_iter().map(walk).collect();
    let mut scanner = Scanner { table: Table::new(sources), files: Vec::new(), file_numbers: HashMap::new() };
    for (number, (source, walked)) in (0..).zip(sources.iter().zip(walked)) {
        match walked.transpose()? {
            Some((opened, records)) => scanner.add_archive(number, &source.found.path, opened, records),
            None => scanner.add_script(number, &source.found.path, rules)?,
        }
    }
    Ok(scanner.follow_requests())
}

fn close(mut input: Input) -> Result<Opened> {
    let packed = if input.packed { Some(input.whole()?.clone().into()) } else { None };
    Ok((input.stored_size, packed))
}

fn walk_archive(path: &Path) -> Result<(Opened, Vec<Record>)> {
    let mut walk = Walk::new(Input::open(path)?)?;
    let records = walk.by_ref().collect();
    Ok((close(walk.input)?, records))
}

impl Scanner {
    /// Adds an entry unless its key is taken, and returns its number.
    fn add(&mut self, key: &[u8], entry: Entry) -> Option<usize> {
        let table = &mut self.table;
        if let Some(first) = table.index.find(key) {
            let first = format_args!("in {}", table.location(&table.entries[first]));
            table.index.warn(Index::repeated_key(key).note(first).at(table.location(&entry)));
            return None;
        }
        table.index.push(key, &[0]);
        table.entries.push(entry);
        Some(table.entries.len() - 1)
    }

    fn add_fault(&mut self, key: &[u8], entry: Entry, fault: Error) {
        let fault = fault.at(self.table.location(&entry));
        match self.add(key, entry) {
            Some(sequence) => self.table.index.set_fault(sequence, fault),
            None => self.table.index.warn(fault.for_key(key)),
        }
    }

    fn add_archive(&mut self, source: u32, path: &Path, opened: Opened, records: Vec<Record>) {
        let file = self.files.len() as u32;
        self.files.push((path.to_owned(), Some(opened), Vec::new()));
        for Record { key, offset, header } in records {
            let mut entry = Entry { source, place: Place::Offset(offset), stored: None };
            match (key, header) {
                (key, Ok(header)) => {
                    entry.stored = Some(Stored { file, offset, header, part: Part::all(&header) });
                    self.add(&key.unwrap_or_default(), entry);
                }
                (Some(key), Err(fault)) => self.add_fault(&key, entry, fault),
                // The fault counts against `max_errors`; the warning explains a joined stream's missing keys.
                (None, Err(fault)) => {
                    self.table.index.warn(fault.clone().at_offset(path, offset));
                    self.add_fault(&Vec::from_path_lossy(path), entry, fault);
                }
            }
        }
    }

    fn add_script(&mut self, source: u32, script: &Path, rules: &PathRules) -> Result<()> {
        let text = files::read_text(script)?;
        // The lines of an archive come together, so most need no look-up of their path.
        let mut previous: (&[u8], usize) = (b"", 0);
        for line in Lines::new(&text) {
            line.check().map_err(|error| error.context("in a Kaldi script").at_line(script, line.number))?;
            let entry = Entry { source, place: Place::Line(line.number), stored: None };
            match ScriptLine::parse(line.text) {
                Ok(ScriptLine { key, path, offset, rows, columns }) => {
                    let Some(sequence) = self.add(key, entry) else { continue };
                    if path != previous.0 {
                        previous = (path, self.file_number(rules.resolve(path, script)));
                    }
                    self.files[previous.1].2.push(Request { sequence, offset, rows, columns });
                }
                // These are faults of the whole setup, not of one utterance.
                Err(error) if matches!(error.kind(), ErrorKind::Config | ErrorKind::WrongKind) => {
                    return Err(error.with_kind(ErrorKind::WrongKind).at_line(script, line.number));
                }
                Err(error) => self.add_fault(error.clone().key().map_or(&[], |key| key), entry, error),
            }
        }
        Ok(())
    }

    fn file_number(&mut self, path: PathBuf) -> usize {
        *self.file_numbers.entry(path).or_insert_with_key(|path| {
            self.files.push((path.clone(), None, Vec::new()));
            self.files.len() - 1
        })
    }

    /// Reads the headers that the scripts point to.
    fn follow_requests(self) -> Table {
        let Self { mut table, mut files, .. } = self;
        let follow = |(path, opened, requests): &mut (PathBuf, Option<Opened>, Vec<Request>)| {
            if requests.is_empty() {
                return Vec::new();
            }
            let found = Input::open(path).and_then(|mut input| {
                let found = requests.iter().map(|request| request.find(&mut input, path)).collect();
                *opened = Some(close(input)?);
                Ok(found)
            });
            found.unwrap_or_else(|error| vec![Err(error.in_file(path)); requests.len()])
        };
        let found: Vec<Vec<_>> = files.par_iter_mut().map(follow).collect();
        for (file, ((path, opened, requests), found)) in (0..).zip(files.into_iter().zip(found)) {
            let (size, packed) = opened.unwrap_or_default();
            table.push_file(path, size, packed);
            for (Request { sequence, .. }, found) in requests.into_iter().zip(found) {
                match found {
                    Ok((stored, warning)) => {
                        table.entries[sequence].stored = Some(Stored { file, ..stored });
                        if let Some(warning) = warning {
                            let location = table.location(&table.entries[sequence]);
                            table.index.warn(warning.at(location).for_key(table.index.key(sequence)));
                        }
                    }
                    Err(fault) => {
                        table.index.set_fault(sequence, table.listed(fault, &table.entries[sequence]))
                    }
                }
            }
        }
        table
    }
}

impl Request {
    /// The object, not yet with its file's number, and any warning about its range.
    fn find(&self, input: &mut Input, path: &Path) -> Result<(Stored, Option<Error>)> {
        let mut offset = self.offset.unwrap_or(0);
        let mut find = || {
            if offset >= input.size {
                let message = format!("the file is cut short: it has only {} bytes", input.size);
                return Err(Error::new(ErrorKind::Truncated, message));
            }
            if offset == 0 && input.peek(0)?.starts_with(files::BOM) {
                offset = files::BOM.len() as u64;
            }
            let header = input.header(offset).map_err(|error| self.explain(error, input))?;
            let (part, warning) = self.part(&header)?;
            Ok((Stored { file: 0, offset, header, part }, warning))
        };
        find().map_err(|error| error.at_offset(path, offset))
    }

    fn explain(&self, error: Error, input: &mut Input) -> Error {
        let start = input.peek(0).unwrap_or_default();
        match files::recognize(start) {
            _ if error.kind() != ErrorKind::Malformed || is_single_object(start) => error,
            _ if self.offset.is_some() => error.note("an offset is that of the byte after the key's space"),
            Some(found) => {
                let message = format!("expected a single Kaldi object with no key, but this is {found}");
                Error::new(ErrorKind::WrongKind, message)
            }
            None => error.note("an object in an archive needs `:offset`"),
        }
    }

    fn part(&self, header: &Header) -> Result<(Part, Option<Error>)> {
        let outside = |what: &str, range: &Range<u32>| {
            let (first, last) = (range.start, range.end - 1);
            Error::new(ErrorKind::Range, format!("{what} {first} to {last} reach outside {header}"))
        };
        // A vector's only range counts its values.
        let (rows, columns) = match (header.kind, &self.columns) {
            (Kind::Vector, None) => (&None, &self.rows),
            _ => (&self.rows, &self.columns),
        };
        let (mut part, mut warning) = (Part::all(header), None);
        if let Some(rows) = rows {
            if rows.start >= header.rows || rows.end > header.rows + ROW_SLACK {
                return Err(outside("rows", rows));
            }
            if rows.end > header.rows {
                warning = Some(outside("rows", rows).note("the range is cut to fit, as in Kaldi"));
            }
            part.rows = rows.start..rows.end.min(header.rows);
        }
        if let Some(columns) = columns {
            if columns.end > header.columns {
                return Err(outside("columns", columns));
            }
            part.columns = columns.clone();
        }
        Ok((part, warning))
    }
}

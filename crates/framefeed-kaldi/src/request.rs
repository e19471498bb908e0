//! Finds the objects that the lines of a script point to.

use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::{self, StampedFile};
use framefeed_io::{Index, Io};

use crate::archive::is_single_object;
use crate::input::ArchiveBytes;
use crate::part::ObjectPart;
use crate::stale::{self, Occupant};
use crate::table::{ObjectPlace, Packed};
use crate::{Header, Kind};

/// Kaldi lets a range end this many rows late, since segment times are rounded.
const ROW_SLACK: u32 = 3;

/// What a script's line asks of a file.
pub(crate) struct ScriptRequest {
    pub(crate) sequence: usize,
    pub(crate) offset: Option<u64>,
    pub(crate) rows: Option<Range<u32>>,
    pub(crate) columns: Option<Range<u32>>,
}

/// A file of objects, and what scripts ask of it.
pub(crate) struct Listed {
    pub(crate) path: PathBuf,
    /// Once it has been looked at: its stamp and, if it was unpacked, its contents.
    pub(crate) opened: Option<(StampedFile, Option<Packed>)>,
    pub(crate) requests: Vec<ScriptRequest>,
}

/// What a file has for its requests.
#[derive(Default)]
pub(crate) struct Answers {
    pub(crate) found: Vec<Result<(ObjectPlace, Option<Error>)>>,
    /// The sequences whose object does not follow their key.
    pub(crate) suspects: Vec<(usize, Occupant)>,
}

impl Listed {
    pub(crate) fn answer(&mut self, io: &Io, index: &Index, renamed_keys: bool) -> Answers {
        if self.requests.is_empty() && self.opened.is_some() {
            return Answers::default();
        }
        let (file, packed) = self.opened.get_or_insert_with(|| (io.stamp(&self.path), None));
        let input =
            packed.as_ref().and_then(Packed::input).map_or_else(|| ArchiveBytes::open_stamped(file), Ok);
        let answers = input.and_then(|mut input| {
            let (mut found, mut unkeyed) = (Vec::new(), Vec::new());
            for request in &self.requests {
                // The key is read first, so that one read of the file serves both.
                let key = index.key(request.sequence);
                let without_key = request.offset.filter(|&offset| {
                    offset > 0 && !renamed_keys && !stale::follows_key(&mut input, key, offset)
                });
                let answer = request.find(&mut input, &self.path);
                unkeyed
                    .extend(without_key.filter(|_| answer.is_ok()).map(|offset| (offset, request.sequence)));
                found.push(answer);
            }
            unkeyed.sort_unstable();
            let (offsets, sequences): (Vec<_>, Vec<_>) = unkeyed.into_iter().unzip();
            let suspects = sequences.into_iter().zip(stale::occupants(&mut input, &offsets)).collect();
            *packed = Packed::of(input)?;
            Ok(Answers { found, suspects })
        });
        answers.unwrap_or_else(|error| Answers {
            found: vec![Err(error.in_file(&self.path)); self.requests.len()],
            suspects: Vec::new(),
        })
    }
}

impl ScriptRequest {
    /// The object, not yet with its file's number, and any warning about its range.
    fn find(&self, input: &mut ArchiveBytes, path: &Path) -> Result<(ObjectPlace, Option<Error>)> {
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
            Ok((ObjectPlace { file: 0, offset, header, part }, warning))
        };
        find().map_err(|error| error.at_offset(path, offset))
    }

    fn explain(&self, error: Error, input: &mut ArchiveBytes) -> Error {
        let start = input.peek(0).unwrap_or_default();
        match files::recognize(start) {
            _ if error.kind() != ErrorKind::Malformed || is_single_object(start) => error,
            _ if self.offset.is_some() => error.note("an offset is that of the byte after the key's space; was the archive written again after the script?"),
            Some(found) => {
                let message = format!("expected a single Kaldi object with no key, but this is {found}");
                Error::new(ErrorKind::WrongKind, message)
            }
            None => error.note("an object in an archive needs `:offset`"),
        }
    }

    fn part(&self, header: &Header) -> Result<(ObjectPart, Option<Error>)> {
        let outside = |what: &str, range: &Range<u32>| {
            let (first, last) = (range.start, range.end - 1);
            Error::new(ErrorKind::Range, format!("{what} {first} to {last} reach outside {header}"))
        };
        // A vector's only range counts its values.
        let (rows, columns) = match (header.kind, &self.columns) {
            (Kind::Vector, None) => (&None, &self.rows),
            _ => (&self.rows, &self.columns),
        };
        let (mut part, mut warning) = (ObjectPart::all(header), None);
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

//! Checks and indexes whole files, in parts that are parsed in parallel.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use framefeed_core::{Error, ErrorKind, Location, Place, Result, Samples, quoted};
use framefeed_io::Index;
use framefeed_io::files::{self, Found, Lines, StampedFile};
use framefeed_io::keys::{KeyMap, Keys};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::column::{CtfColumn, Rows};
use super::line::{self, CtfLine, Grouper};
use super::parser::Parser;
use super::{CtfOptions, CtfStream, CtfSummary};
use crate::fields;
use crate::indexer::Indexer;

/// A part ends with the first sequence that ends after this many bytes.
const PART_BYTES: usize = 1 << 20;

/// Where a sequence starts. It runs up to the next one, or to the end of its file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct CtfEntry {
    offset: usize,
    line: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CtfFile {
    pub(super) stamped: StampedFile,
    pub(super) size: usize,
    pub(super) by_id: bool,
    may_be_cut: bool,
    /// The sequence after the file's last.
    end: usize,
}

/// The values of a part, kept from the scan so that they are parsed only once.
struct Kept {
    sequences: Range<usize>,
    streams: Vec<Rows>,
    /// For each sequence, its first row in each stream.
    first_rows: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct CtfScan {
    pub(super) index: Index,
    pub(super) files: Vec<CtfFile>,
    entries: Vec<CtfEntry>,
    #[serde(skip)]
    kept: Vec<Kept>,
}

/// What a part holds. Lines and sequences are counted from its start.
#[derive(Default)]
struct ScannedLines {
    ids: Keys,
    entries: Vec<CtfEntry>,
    lengths: Vec<u32>,
    faults: Vec<(usize, Error)>,
    lines: u64,
    /// For each stream, whether any line has its field.
    seen: Vec<bool>,
    first_ignored_id: Option<Error>,
    kept: Option<Kept>,
}

struct CtfScanner<'a> {
    streams: &'a [CtfStream],
    skip_ids: bool,
    /// The bytes that may still be kept.
    room: AtomicUsize,
}

impl CtfScan {
    pub(super) fn new(sources: &[Found], streams: &[CtfStream], options: &CtfOptions) -> Result<Self> {
        let scanner =
            CtfScanner { streams, skip_ids: options.skip_sequence_ids, room: options.keep_bytes.into() };
        let scanned: Vec<_> =
            sources.par_iter().map(|source| scanner.file(options.files.io.stamp(&source.path))).collect();

        let mut indexer = Indexer::new(&streams.iter().map(CtfStream::info).collect::<Vec<_>>());
        let (mut files, mut entries, mut kept) = (Vec::new(), Vec::new(), Vec::new());
        for (Found { path, .. }, scanned) in sources.iter().zip(scanned) {
            let (file, parts) = scanned.map_err(|error| error.in_file(path))?;
            let (mut lines, mut ignored_id) = (0, None);
            for part in parts {
                let first = entries.len();
                for (sequence, lengths) in part.lengths.chunks_exact(streams.len()).enumerate() {
                    indexer.push(file.by_id.then(|| part.ids.get(sequence)), lengths);
                }
                for (sequence, fault) in part.faults {
                    indexer.index.set_fault(first + sequence, fault.shift_line(lines).in_file(path));
                }
                entries
                    .extend(part.entries.iter().map(|&entry| CtfEntry { line: entry.line + lines, ..entry }));
                kept.extend(part.kept.map(|kept| Kept { sequences: first..entries.len(), ..kept }));
                ignored_id = ignored_id.or(part.first_ignored_id.map(|warning| warning.shift_line(lines)));
                lines += part.lines;
            }
            ignored_id.into_iter().for_each(|warning| indexer.index.warn(warning.in_file(path)));
            if file.may_be_cut {
                indexer.index.warn(Index::open_last_line().in_file(path));
            }
            files.push(CtfFile { end: entries.len(), ..file });
        }
        let mut scan = Self { index: indexer.finish(), files, entries, kept };
        scan.warn_of_repeats(sources);
        Ok(scan)
    }

    fn warn_of_repeats(&mut self, sources: &[Found]) {
        let (keys, all) = (self.index.keys(), 0..self.index.len());
        // Rising numbers, the usual ids, need no table.
        if all.clone().map(|sequence| keys.get(sequence)).is_sorted_by(|a, b| (a.len(), a) < (b.len(), b)) {
            return;
        }
        let mut seen = KeyMap::default();
        let mut repeats = all.filter_map(|sequence| Some((sequence, seen.insert(keys, sequence)?)));
        let Some((again, first)) = repeats.next() else { return };
        let message = format!(
            "the id was used before, in {}; it starts a new sequence, and a look-up by key finds the first",
            self.locate(first, sources)
        );
        let warning = Error::new(ErrorKind::RepeatedKey, message)
            .note(format_args!("sequences with a repeated id: {}", 1 + repeats.count()))
            .for_key(keys.get(again))
            .at(self.locate(again, sources));
        self.index.warn(warning);
    }

    /// The file of a sequence, and its bytes there.
    pub(super) fn extent(&self, sequence: usize) -> (usize, Range<usize>) {
        let number = self.files.partition_point(|file| file.end <= sequence);
        let file = &self.files[number];
        let end = if sequence + 1 == file.end { file.size } else { self.entries[sequence + 1].offset };
        (number, self.entries[sequence].offset..end)
    }

    pub(super) fn locate(&self, sequence: usize, sources: &[Found]) -> Location {
        Location::new(&sources[self.extent(sequence).0].path, Place::Line(self.entries[sequence].line))
    }

    /// The samples of a sequence, if they were kept.
    pub(super) fn kept(&self, sequence: usize) -> Option<Result<Vec<Samples>>> {
        let kept = self.kept.get(self.kept.partition_point(|kept| kept.sequences.end <= sequence))?;
        let first_rows = &kept.first_rows[sequence.checked_sub(kept.sequences.start)? * kept.streams.len()..];
        let rows = first_rows.iter().zip(self.index.lengths(sequence));
        let rows = rows.map(|(&first, &len)| first as usize..first as usize + len as usize);
        Some(kept.streams.iter().zip(rows).map(|(stream, rows)| stream.slice(rows)).collect())
    }
}

impl CtfScanner<'_> {
    fn file(&self, stamped: StampedFile) -> Result<(CtfFile, Vec<ScannedLines>)> {
        let text = stamped.read_text()?;
        let by_id = line::has_ids(&text)? && !self.skip_ids;
        let parts: Vec<ScannedLines> =
            cut(&text, by_id).into_par_iter().map(|range| self.part(&text, range, by_id)).collect();
        // Where a fault hid the rest of a line, a field may be there without having been seen.
        let unseen = |&(number, _): &(usize, &CtfStream)| parts.iter().all(|part| !part.seen[number]);
        for (_, stream) in self.streams.iter().enumerate().filter(unseen) {
            let summary = CtfSummary::parse(&text)?;
            let names = || summary.fields.iter().map(|field| &field.name[..]);
            if names().all(|name| name != stream.field.as_bytes()) {
                return Err(fields::unknown(&stream.field, names()));
            }
        }
        Ok((
            CtfFile { stamped, size: text.len(), by_id, may_be_cut: files::stops_in_a_number(&text), end: 0 },
            parts,
        ))
    }

    fn part(&self, text: &[u8], range: Range<usize>, by_id: bool) -> ScannedLines {
        let (mut part, mut parser) = (ScannedLines::default(), Parser::new(self.streams));
        part.lines = parser.parse(&text[range.clone()], by_id, |start, lengths| {
            match lengths {
                Ok(lengths) => part.lengths.extend_from_slice(lengths),
                Err(fault) => {
                    part.faults.push((part.entries.len(), fault));
                    part.lengths.extend(self.streams.iter().map(|_| 0));
                }
            }
            part.entries.push(CtfEntry { offset: range.start + start.offset, line: start.line });
            if by_id {
                part.ids.push(start.id.unwrap_or_default());
            } else if let Some(id) = start.id.filter(|_| !self.skip_ids) {
                part.first_ignored_id.get_or_insert_with(|| ignored_id(id).at_place(Place::Line(start.line)));
            }
        });
        part.seen = parser.columns.iter().map(|column| column.last_line > 0).collect();
        part.kept = self.keep(parser.columns, &part.lengths);
        part
    }

    fn keep(&self, columns: Vec<CtfColumn<'_>>, lengths: &[u32]) -> Option<Kept> {
        let bytes = columns.iter().map(CtfColumn::bytes).sum::<usize>() + size_of_val(lengths);
        self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(bytes)).ok()?;
        let mut first_rows = vec![0; columns.len()];
        for (at, len) in lengths.iter().enumerate() {
            first_rows.push(first_rows[at] + len);
        }
        let streams = columns.into_iter().map(CtfColumn::finish).collect::<Result<_>>().ok()?;
        Some(Kept { sequences: 0..0, streams, first_rows })
    }
}

fn ignored_id(id: &[u8]) -> Error {
    let message = format!(
        "the id {} and any later ones are ignored, since the file's first sample has none",
        quoted(id)
    );
    Error::new(ErrorKind::Ambiguous, message).note("every line is a sequence")
}

/// Divides a text into parts that each start with a sequence.
fn cut(text: &[u8], by_id: bool) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let after = text.get(start + PART_BYTES..).unwrap_or_default();
        let end = text.len() - from_next_sequence(after, by_id).len();
        parts.push(start..end);
        start = end;
    }
    parts
}

/// The rest of `text`, which may begin anywhere, from a line that is sure to start a sequence.
fn from_next_sequence(text: &[u8], by_id: bool) -> &[u8] {
    let text = &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..];
    let (mut lines, mut grouper) = (Lines::new(text), Grouper::new(by_id));
    // The first id may be that of the lines before it.
    let mut settled = false;
    loop {
        let rest = lines.rest();
        let Some(line) = lines.next().map(|line| CtfLine::new(line.text)) else { return &[] };
        if !line.is_comment() {
            if grouper.starts(&line) && settled {
                return rest;
            }
            settled |= !by_id || line.id().is_some();
        }
    }
}

//! Builds a [`KaldiTable`] from scripts and from the headers in archives.

use std::collections::HashMap;
use std::path::PathBuf;

use bstr::ByteVec;
use framefeed_core::{Error, ErrorKind, Place, Result};
use framefeed_io::files::{Lines, PathRules, StampedFile, remote};
use framefeed_io::{Index, Io};
use rayon::prelude::*;

use crate::archive::{Record, Walk};
use crate::input::ArchiveBytes;
use crate::part::ObjectPart;
use crate::request::{Listed, ScriptRequest};
use crate::specifier::TableFile;
use crate::stale::Occupant;
use crate::table::{KaldiTable, ObjectPlace, Packed, ROUND, TableEntry};
use crate::{ScriptLine, stale};

struct TableScanner {
    io: Io,
    table: KaldiTable,
    files: Vec<Listed>,
    file_numbers: HashMap<PathBuf, usize>,
    renamed_keys: bool,
    /// The requests that are still to be followed.
    requests: usize,
    suspects: Vec<(usize, Occupant)>,
}

/// Indexes the sources. The lengths are left for [`KaldiTable::measure`]. With `renamed_keys`, a script's keys
/// are not compared with its archives'.
pub(crate) fn scan(
    io: &Io,
    sources: &[TableFile],
    rules: &PathRules,
    renamed_keys: bool,
) -> Result<KaldiTable> {
    let stamped = io.stamp_all(&sources.iter().map(|source| source.found.path.clone()).collect::<Vec<_>>());
    let (files, file_numbers, suspects) = Default::default();
    let mut scanner = TableScanner {
        io: io.clone(),
        table: KaldiTable::new(stamped.clone()),
        files,
        file_numbers,
        renamed_keys,
        requests: 0,
        suspects,
    };
    let walk = |&number: &usize| {
        let file = &stamped[number];
        (!sources[number].is_script).then(|| walk_archive(file).map_err(|error| error.in_file(file.path())))
    };
    for round in (0..sources.len()).collect::<Vec<_>>().chunks(4 * rayon::current_num_threads()) {
        for (&number, walked) in round.iter().zip(round.par_iter().map(walk).collect::<Vec<_>>()) {
            let file = &stamped[number];
            let entries = match walked.transpose()? {
                Some((packed, records)) => scanner.add_archive(number as u32, file, packed, records),
                None => scanner.add_script(number as u32, file, rules)?,
            };
            if entries == 0 {
                scanner.table.index.warn(Index::empty_part(file.path()));
            }
        }
    }
    let table = scanner.finish();
    // A script that was replaced meanwhile may be of other archives than these.
    stamped.iter().try_for_each(StampedFile::check).map(|()| table)
}

fn walk_archive(file: &StampedFile) -> Result<(Option<Packed>, Vec<Record>)> {
    let mut walk = Walk::new(ArchiveBytes::open_stamped(file)?)?;
    let records = walk.by_ref().collect();
    Ok((Packed::of(walk.input)?, records))
}

impl TableScanner {
    /// Adds an entry unless its key is taken, and returns its number.
    fn add(&mut self, key: &[u8], entry: TableEntry) -> Option<usize> {
        let table = &mut self.table;
        if let Some(first) = table.index.find(key) {
            let first = format_args!("in {}", table.location(&table.entries.get(first)));
            table.index.warn(Index::repeated_key(key).note(first).at(table.location(&entry)));
            return None;
        }
        table.index.push(key, &[0]);
        table.entries.push(entry);
        Some(table.entries.len() - 1)
    }

    fn add_fault(&mut self, key: &[u8], entry: TableEntry, fault: Error) {
        let fault = fault.at(self.table.location(&entry));
        match self.add(key, entry) {
            Some(sequence) => self.table.index.set_fault(sequence, fault),
            None => self.table.index.warn(fault.for_key(key)),
        }
    }

    /// Returns the number of its entries, as [`add_script`](Self::add_script) does.
    fn add_archive(
        &mut self,
        source: u32,
        archive: &StampedFile,
        packed: Option<Packed>,
        records: Vec<Record>,
    ) -> usize {
        let (file, path, entries) = (self.files.len() as u32, archive.path(), records.len());
        self.files.push(Listed {
            path: path.to_owned(),
            opened: Some((archive.clone(), packed)),
            requests: Vec::new(),
        });
        for Record { key, offset, header } in records {
            let mut entry = TableEntry { source, place: Place::Offset(offset), stored: None };
            match (key, header) {
                (key, Ok(header)) => {
                    entry.stored = Some(ObjectPlace { file, offset, header, part: ObjectPart::all(&header) });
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
        entries
    }

    fn add_script(&mut self, source: u32, file: &StampedFile, rules: &PathRules) -> Result<usize> {
        let (script, text, mut entries) = (file.path(), file.read_text()?, 0);
        // The lines of an archive come together, so most need no look-up of their path.
        let mut previous: (&[u8], usize) = (b"", 0);
        for line in Lines::new(&text) {
            line.check().map_err(|error| error.context("in a Kaldi script").at_line(script, line.number))?;
            entries += 1;
            let entry = TableEntry { source, place: Place::Line(line.number), stored: None };
            match ScriptLine::parse(line.text) {
                Ok(ScriptLine { key, path, offset, rows, columns }) => {
                    let Some(sequence) = self.add(key, entry) else { continue };
                    if path != previous.0 {
                        previous = (path, self.file_number(rules.resolve(path, script)));
                    }
                    self.files[previous.1].requests.push(ScriptRequest { sequence, offset, rows, columns });
                    self.requests += 1;
                    if self.requests == ROUND {
                        self.follow_requests();
                    }
                }
                // These are faults of the whole setup, not of one utterance.
                Err(error) if matches!(error.kind(), ErrorKind::Config | ErrorKind::WrongKind) => {
                    return Err(error.with_kind(ErrorKind::WrongKind).at_line(script, line.number));
                }
                Err(error) => self.add_fault(error.clone().key().map_or(&[], |key| key), entry, error),
            }
        }
        Ok(entries)
    }

    fn file_number(&mut self, path: PathBuf) -> usize {
        *self.file_numbers.entry(path).or_insert_with_key(|path| {
            self.files.push(Listed { path: path.clone(), opened: None, requests: Vec::new() });
            self.files.len() - 1
        })
    }

    /// Reads the headers that the scripts point to.
    fn follow_requests(&mut self) {
        let Self { table, files, renamed_keys, suspects, requests, .. } = self;
        let last = files.last().map(|file| file.path.clone());
        let answer =
            || files.par_iter_mut().map(|file| file.answer(&self.io, &table.index, *renamed_keys)).collect();
        let answers: Vec<_> = remote::with_threads_for(last.as_deref(), answer);
        *requests = 0;
        for (file, (listed, answers)) in (0..).zip(files.iter_mut().zip(answers)) {
            suspects.extend(answers.suspects);
            for (ScriptRequest { sequence, .. }, found) in
                std::mem::take(&mut listed.requests).into_iter().zip(answers.found)
            {
                let entry = table.entries.get(sequence);
                match found {
                    Ok((stored, warning)) => {
                        if let Some(warning) = warning {
                            table
                                .index
                                .warn(warning.at(table.location(&entry)).for_key(table.index.key(sequence)));
                        }
                        table.entries.set(
                            sequence,
                            TableEntry { stored: Some(ObjectPlace { file, ..stored }), ..entry },
                        );
                    }
                    Err(fault) => table.index.set_fault(sequence, table.listed(fault, &entry)),
                }
            }
        }
    }

    fn finish(mut self) -> KaldiTable {
        self.follow_requests();
        for Listed { opened, .. } in self.files {
            let (stamped, packed) = opened.expect("every file has been looked at");
            self.table.push_file(stamped, packed);
        }
        stale::judge(&mut self.table, self.suspects);
        self.table
    }
}

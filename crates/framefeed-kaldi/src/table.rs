//! What Kaldi calls a table: objects by key, in any number of archives and scripts.

use std::ops::Range;
use std::path::Path;

use framefeed_core::sync::ReadOnce;
use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result};
use framefeed_io::files::{DataFiles, StampedFile};
use framefeed_io::{Hints, Index, MappedVec, Records};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::input::ArchiveBytes;
use crate::part::ObjectPart;
use crate::{Header, Object, unpack};

/// The entries that are worked on at once, so that memory does not grow with the corpus.
pub(crate) const ROUND: usize = 1 << 18;

/// Where an object is stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ObjectPlace {
    pub(crate) file: u32,
    pub(crate) offset: u64,
    pub(crate) header: Header,
    pub(crate) part: ObjectPart,
}

impl ObjectPlace {
    fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + self.header.size
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TableEntry {
    /// The archive or the script that lists it, and where.
    pub(crate) source: u32,
    pub(crate) place: Place,
    /// Where its object is, or `None` if that cannot be read.
    pub(crate) stored: Option<ObjectPlace>,
}

/// A file that is unpacked once: when it is indexed or, after a cached index, on its first use.
#[derive(Serialize, Deserialize)]
pub(crate) struct Packed {
    size: u64,
    #[serde(skip)]
    contents: ReadOnce<Bytes>,
}

impl Packed {
    /// The contents of `input`, if it was unpacked.
    pub(crate) fn of(mut input: ArchiveBytes) -> Result<Option<Self>> {
        let contents = if input.packed { Some(input.whole()?.clone()) } else { None };
        Ok(contents.map(|contents| Self { size: contents.len() as u64, contents: contents.into() }))
    }

    /// The contents as an input again, if they are at hand.
    pub(crate) fn input(&self) -> Option<ArchiveBytes> {
        let mut input = ArchiveBytes::from(self.contents.get()?.clone());
        input.packed = true;
        Some(input)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct KaldiTable {
    pub(crate) index: Index,
    pub(crate) entries: Records<TableEntry>,
    pub(crate) sources: Vec<StampedFile>,
    pub(crate) files: DataFiles,
    packed: Vec<Option<Packed>>,
}

impl KaldiTable {
    pub(crate) fn new(sources: Vec<StampedFile>) -> Self {
        Self {
            index: Index::new(1),
            entries: Records::default(),
            sources,
            files: DataFiles::default(),
            packed: Vec::new(),
        }
    }

    pub(crate) fn push_file(&mut self, file: StampedFile, packed: Option<Packed>) {
        self.files.push_stamped(file);
        self.packed.push(packed);
    }

    /// Every file that the table depends on.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &StampedFile> {
        self.sources.iter().chain(self.files.iter())
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs().map(StampedFile::path)
    }

    pub(crate) fn location(&self, entry: &TableEntry) -> Location {
        Location::new(self.sources[entry.source as usize].path(), entry.place)
    }

    pub(crate) fn stored(&self, sequence: usize) -> Result<ObjectPlace> {
        self.index.check_usable(sequence)?;
        Ok(self.entries.get(sequence).stored.expect("an entry with no fault is stored"))
    }

    /// The size of the contents that an entry's offset counts in.
    pub(crate) fn unpacked_size(&self, stored: &ObjectPlace) -> u64 {
        let file = stored.file as usize;
        self.packed[file].as_ref().map_or_else(|| self.files.size(file), |packed| packed.size)
    }

    pub(crate) fn object(&self, stored: &ObjectPlace) -> Result<Object> {
        let (file, range) = (stored.file as usize, stored.bytes());
        let Some(packed) = &self.packed[file] else {
            return Ok(Object { header: stored.header, bytes: self.files.read(file, range)? });
        };
        let contents = packed.contents.get_or_read(|| unpack::unpack(self.files.get(file)))?;
        if contents.len() as u64 != packed.size {
            return Err(Error::new(ErrorKind::Truncated, "the file has changed since it was opened"));
        }
        Ok(Object { header: stored.header, bytes: contents.slice(range.start as usize..range.end as usize) })
    }

    /// Runs `work` on a usable entry. An error names its file, its offset, its key and its script.
    pub(crate) fn with<T>(&self, sequence: usize, work: impl FnOnce(&ObjectPlace) -> Result<T>) -> Result<T> {
        let stored = self.stored(sequence)?;
        work(&stored).map_err(|error| {
            let error = error.at_offset(self.files.path(stored.file as usize), stored.offset);
            self.listed(error, &self.entries.get(sequence)).for_key(self.index.key(sequence))
        })
    }

    pub(crate) fn listed(&self, error: Error, entry: &TableEntry) -> Error {
        match entry.place {
            Place::Line(_) => error.note(format_args!("listed in {}", self.location(entry))),
            _ => error,
        }
    }

    /// Sets the length of each usable entry to what `measure` finds, or makes its error a fault.
    /// Returns the other thing that `measure` finds, with each entry's number.
    pub(crate) fn measure(
        &mut self,
        measure: impl Fn(&Self, &ObjectPlace) -> Result<(u32, usize)> + Sync,
    ) -> MappedVec<[usize; 2]> {
        let mut found = MappedVec::default();
        for start in (0..self.entries.len()).step_by(ROUND) {
            let round = start..self.entries.len().min(start + ROUND);
            let one = |sequence| self.with(sequence, |stored| measure(self, stored));
            let measured: Vec<_> = round.clone().into_par_iter().map(one).collect();
            for (sequence, measured) in round.zip(measured) {
                match measured {
                    Ok((len, other)) => {
                        self.index.set_lengths(sequence, &[len]);
                        found.push([sequence, other]);
                    }
                    Err(error) => self.index.set_fault(sequence, error),
                }
            }
        }
        found
    }

    /// The error for a table without one usable entry.
    pub(crate) fn nothing_usable(&self) -> Error {
        let mut faults = (0..self.index.len()).filter_map(|sequence| self.index.fault(sequence));
        match faults.next() {
            Some(fault) if faults.next().is_some() => fault.clone().note("no other entry can be read either"),
            Some(fault) => fault.clone(),
            None => Error::new(ErrorKind::Empty, "the file has no entries").in_file(self.sources[0].path()),
        }
    }

    pub(crate) fn read_ahead(&self, sequences: impl Iterator<Item = usize>, hints: &mut Hints) {
        let stored = sequences.filter_map(|sequence| self.stored(sequence).ok());
        let in_place = stored.filter(|stored| self.packed[stored.file as usize].is_none());
        self.files.read_ahead(in_place.map(|stored| (stored.file as usize, stored.bytes())), hints);
    }
}

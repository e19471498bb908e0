//! The files of a corpus, read by byte range.

use std::ops::Range;
use std::path::Path;
use std::sync::OnceLock;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::mapping::{self, WORTH_MAPPING};
use super::stamped::StampedFile;
use crate::hints::Hints;
use framefeed_core::Result;

/// Up to this many files stay mapped from their first use on.
const KEEP_MAPPED: usize = 4096;

#[derive(Debug, Serialize, Deserialize)]
struct DataFile {
    stamped: StampedFile,
    #[serde(skip)]
    kept: OnceLock<Bytes>,
}

/// The files of a corpus, however many, read by byte range. No file stays open.
///
/// A few archives are each mapped once. Of many files, only the range asked for is mapped, for as
/// long as its bytes live; it is copied if it is small or the process is short of mappings. A file
/// that has been replaced before it is mapped is an error.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DataFiles {
    files: Vec<DataFile>,
}

impl DataFiles {
    /// Adds a file that was stamped before it was indexed, and returns its number.
    pub fn push_stamped(&mut self, stamped: StampedFile) -> usize {
        self.files.push(DataFile { stamped, kept: OnceLock::new() });
        self.files.len() - 1
    }

    /// A file, as it was when it was indexed.
    pub fn get(&self, file: usize) -> &StampedFile {
        &self.files[file].stamped
    }

    /// All the files.
    pub fn iter(&self) -> impl Iterator<Item = &StampedFile> {
        self.files.iter().map(|file| &file.stamped)
    }

    /// Whether it has this version of a file.
    pub fn contains(&self, file: &StampedFile) -> bool {
        self.iter().any(|own| own == file)
    }

    /// The path of a file.
    pub fn path(&self, file: usize) -> &Path {
        self.get(file).path()
    }

    /// The paths of all the files.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.iter().map(StampedFile::path)
    }

    /// The size of a file when it was added.
    pub fn size(&self, file: usize) -> u64 {
        self.get(file).size()
    }

    /// The bytes `range` of a file.
    pub fn read(&self, file: usize, range: Range<u64>) -> Result<Bytes> {
        let file = &self.files[file];
        file.read(range, self.files.len() <= KEEP_MAPPED).map_err(|error| error.in_file(file.stamped.path()))
    }

    /// Asks for these ranges of these files. Neighbours become one request.
    pub fn read_ahead(&self, ranges: impl IntoIterator<Item = (usize, Range<u64>)>, hints: &mut Hints) {
        const NEAR: u64 = 4096;
        if !hints.is_for_disk() {
            return ranges.into_iter().for_each(|(file, range)| self.get(file).hint(range, hints));
        }
        let mut runs: Vec<_> = ranges.into_iter().filter(|(file, _)| !self.get(*file).is_remote()).collect();
        runs.dedup_by(|(file, range), (run_file, run)| {
            let continues = file == run_file && (run.start..=run.end + NEAR).contains(&range.start);
            continues.then(|| run.end = run.end.max(range.end)).is_some()
        });
        for (file, range) in runs {
            // A file that has gone is reported when it is read.
            if let Ok(opened) = self.get(file).open() {
                mapping::read_ahead(&opened, range);
            }
        }
    }
}

impl DataFile {
    fn read(&self, range: Range<u64>, keep: bool) -> Result<Bytes> {
        if self.stamped.is_remote() {
            return self.stamped.read_range(range);
        }
        self.stamped.check_range(&range)?;
        let size = self.stamped.size();
        let part = |whole: &Bytes| whole.slice(range.start as usize..range.end as usize);
        if let Some(whole) = self.kept.get() {
            return Ok(part(whole));
        }
        let file = self.stamped.open()?;
        let len = range.end - range.start;
        if keep && let Some(whole) = mapping::map(&file, 0..size, Some(&self.stamped))? {
            return Ok(part(self.kept.get_or_init(|| whole)));
        }
        if len >= WORTH_MAPPING
            && let Some(bytes) = mapping::map(&file, range.clone(), Some(&self.stamped))?
        {
            return Ok(bytes);
        }
        self.stamped.read_open(&file, range)
    }
}

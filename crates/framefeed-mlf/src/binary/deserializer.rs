use std::ops::Range;
use std::path::{Path, PathBuf};

use framefeed_core::{Alignment, ClassSamples, Error, ErrorKind, Location, Place, Result, StreamInfo};
use framefeed_io::files::{DataFiles, Found, InputFiles, StampedFile};
use framefeed_io::{Deserializer, Index, Io, chunks_from_index};
use serde::{Deserialize, Serialize};

use super::records::{self, BinaryRecords};

/// Where a record is stored.
#[derive(Serialize, Deserialize)]
struct RecordPlace {
    file: usize,
    offset: u64,
    runs: Range<u64>,
    max_class: u16,
}

#[derive(Serialize, Deserialize)]
struct BinaryScan {
    index: Index,
    records: Vec<RecordPlace>,
    files: DataFiles,
}

impl BinaryScan {
    fn new(io: &Io, sources: &[Found]) -> Result<Self> {
        let mut scan = Self { index: Index::new(1), records: Vec::new(), files: DataFiles::default() };
        for Found { path, .. } in sources {
            scan.add_file(io, path).map_err(|error| error.in_file(path))?;
        }
        if scan.index.is_empty() {
            let empty = Error::new(ErrorKind::Empty, "found no labels here").in_file(&sources[0].path);
            let cut = scan.index.warnings().iter().find(|warning| warning.kind() == ErrorKind::Truncated);
            return Err(cut.cloned().unwrap_or(empty));
        }
        scan.hide_repeated_keys();
        scan.index.cut_chunks();
        Ok(scan)
    }

    fn add_file(&mut self, io: &Io, path: &Path) -> Result<()> {
        let stamped = io.stamp(path);
        let bytes = stamped.read()?;
        let mut records = BinaryRecords::new(&bytes)?;
        if records.clone().next().is_none() {
            self.index.warn(Index::empty_part(path));
        }
        let file = self.files.push_stamped(stamped);
        loop {
            let mut stored = RecordPlace { file, offset: records.offset(), runs: 0..0, max_class: 0 };
            match records.next() {
                None => return Ok(()),
                Some(Ok(record)) => {
                    stored.offset = record.offset;
                    if let Err(fault) = record.check() {
                        self.index.push_fault(&record.key, fault.in_file(path));
                    } else {
                        let used = record.runs().filter(|&(_, frames)| frames > 0);
                        stored.max_class = used.map(|(class, _)| class).max().unwrap_or(0);
                        stored.runs = records.offset() - record.runs.len() as u64..records.offset();
                        self.index.push(&record.key, &[record.frames]);
                    }
                }
                Some(Err(cut)) if cut.kind() == ErrorKind::Truncated => {
                    // The records that were lost show only as missing keys, so the cut is always told.
                    let cut = cut.in_file(path);
                    self.index.warn(cut.clone().note("any later records are lost"));
                    let Some(key) = cut.key() else { return Ok(()) };
                    self.index.push_fault(key, cut.clone());
                }
                Some(Err(error)) => return Err(error),
            }
            self.records.push(stored);
        }
    }

    fn hide_repeated_keys(&mut self) {
        for sequence in 0..self.index.len() {
            let key = self.index.key(sequence);
            if let Some(first) = self.index.find(key).filter(|&first| first != sequence) {
                let repeated = Index::repeated_key(key).at(self.locate(sequence));
                let repeated = repeated.note(format_args!("in {}", self.locate(first)));
                self.index.warn(repeated.clone());
                self.index.set_fault(sequence, repeated);
            }
        }
    }

    fn dimension(&self, given: Option<usize>) -> Result<usize> {
        let mut classes = self.records.iter().map(|record| usize::from(record.max_class));
        let Some(dim) = given else { return Ok(classes.max().unwrap_or(0) + 1) };
        let Some(at) = classes.position(|class| class >= dim.max(1)) else { return Ok(dim) };
        let message = format!("the class id {} is not below dim = {dim}", self.records[at].max_class);
        Err(Error::new(ErrorKind::Dimension, message).at(self.locate(at)).for_key(self.index.key(at)))
    }

    fn locate(&self, sequence: usize) -> Location {
        let record = &self.records[sequence];
        Location::new(self.files.path(record.file), Place::Offset(record.offset))
    }
}

/// One stream of class ids, one a frame, from binary MLFs of either version.
pub struct BinaryMlfDeserializer {
    stream: StreamInfo,
    scan: BinaryScan,
}

impl BinaryMlfDeserializer {
    /// Checks and indexes the labels as a stream called `name`. It has `dim` classes, or by default the largest id
    /// plus one.
    ///
    /// A record that is cut, or whose runs do not add up, is a fault in the [`Index`]. A class id
    /// that is not below `dim`, or a file whose records cannot be told apart, is an error.
    pub fn open(name: impl Into<String>, files: &InputFiles, dim: Option<usize>) -> Result<Self> {
        let sources = files.find()?;
        let scan = files.io.get_or_scan_stamped(
            &("mlf-binary", &sources),
            || BinaryScan::new(&files.io, &sources),
            |scan| scan.files.iter().cloned().collect(),
        )?;
        let stream = StreamInfo::classes(name, scan.dimension(dim)?).alignment(Alignment::Frames);
        stream.validate()?;
        Ok(Self { stream, scan })
    }

    /// The labels of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<ClassSamples> {
        let BinaryScan { index, records, files } = &self.scan;
        index.check_usable(sequence)?;
        let runs = files.read(records[sequence].file, records[sequence].runs.clone());
        runs.and_then(|runs| ClassSamples::from_segments(records::segments(&runs), false))
            .map_err(|error| error.at(self.scan.locate(sequence)).for_key(index.key(sequence)))
    }
}

impl Deserializer for BinaryMlfDeserializer {
    chunks_from_index!(scan.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.locate(sequence))
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.scan.files.paths().map(Into::into).collect()
    }
}

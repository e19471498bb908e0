use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{Error, Location, Place, Result, Samples, StreamInfo};
use framefeed_io::files::{InputFiles, StampedFile};
use framefeed_io::{Deserializer, Hints, chunks_from_index};

use super::cursor::CbfCursor;
use super::record::CbfRecord;
use super::scan::{CbfScan, stream_infos};
use super::{CbfField, CbfStream};

/// The streams of CBF files. A sequence's key is its number, from 0 and through all the files.
///
/// Opening reads the headers and the sample counts. Sparse indices are checked when they are read.
pub struct CbfDeserializer {
    streams: Vec<StreamInfo>,
    scan: CbfScan,
}

impl CbfDeserializer {
    /// Indexes the files as one corpus. Fields that no stream names are passed over.
    ///
    /// The sequences of a damaged chunk are faults in the [index](Deserializer::index). A damaged header, or a field
    /// that is missing or of another form, is an error.
    pub fn open(streams: &[CbfStream], files: &InputFiles) -> Result<Self> {
        if streams.is_empty() {
            return Err(Error::config("a CBF deserializer needs at least one stream"));
        }
        let sources = files.find()?;
        let scan = files.io.get_or_scan_stamped(
            &("cbf", &sources, streams),
            || CbfScan::new(&files.io, &sources, streams),
            |scan| scan.files.iter().cloned().collect(),
        )?;
        Ok(Self { streams: stream_infos(streams, &scan.fields), scan })
    }

    /// The samples of a sequence of the [index](Deserializer::index): one entry for each stream.
    pub fn read(&self, sequence: usize) -> Result<Vec<Samples>> {
        let CbfScan { index, files, fields, .. } = &self.scan;
        index.check_usable(sequence)?;
        let (file, ranges) = self.scan.extent(sequence);
        let read = |range: &Range<u64>, field: &CbfField| {
            let bytes = files.read(file, range.clone())?;
            CbfRecord::take(&mut CbfCursor::new(&bytes, range.start, "the sequence"), field)?
                .decode(&bytes, field)
        };
        let samples = ranges.iter().zip(fields).map(|(range, field)| {
            read(range, field).map_err(|error| {
                let error = error.context(format_args!("field {:?}", field.name));
                error.at_offset(files.path(file), range.start).for_key(index.key(sequence))
            })
        });
        samples.collect()
    }
}

impl Deserializer for CbfDeserializer {
    chunks_from_index!(scan.index, std::convert::identity);

    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        let (file, ranges) = self.scan.extent(sequence);
        Some(Location::new(self.scan.files.path(file), Place::Offset(ranges[0].start)))
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        // Stream by stream, since that is how the records lie together.
        let records = (0..self.streams.len()).flat_map(|stream| {
            let extents = sequences.iter().map(|&sequence| self.scan.extent(sequence));
            extents.map(move |(file, ranges)| (file, ranges[stream].clone()))
        });
        self.scan.files.read_ahead(records, hints);
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.scan.files.paths().map(Into::into).collect()
    }
}

use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use framefeed_core::{Alignment, DenseSamples, Location, Result, StreamInfo};
use framefeed_io::files::{Found, InputFiles, StampedFile};
use framefeed_io::{Deserializer, Hints, chunks_from_index};

use crate::scan::HtkScan;
use crate::{Header, ParameterKind, checksum, file};

/// One dense stream of HTK features. Opening it reads scripts and headers, and no features.
pub struct HtkDeserializer {
    name: String,
    sources: Vec<Found>,
    scan: HtkScan,
    /// For each file, whether its checksum has been found right.
    verified: Vec<AtomicBool>,
}

impl HtkDeserializer {
    /// Indexes scripts or feature files as a stream called `name`. A frame must have `dim` values, or by default as
    /// many as in most files.
    ///
    /// An entry that cannot be read is a fault in the [index](Deserializer::index). It is an error only if none can.
    pub fn open(name: impl Into<String>, files: &InputFiles, dim: Option<usize>) -> Result<Self> {
        let sources = files.find()?;
        let rules = files.rules();
        let scan: HtkScan = files.io.get_or_scan_stamped(
            &("htk", &sources, &rules, dim),
            || HtkScan::new(&files.io, &sources, &rules, dim),
            |scan| scan.inputs().cloned().collect(),
        )?;
        let verified = scan.headers.iter().map(|_| AtomicBool::new(false)).collect();
        Ok(Self { name: name.into(), sources, scan, verified })
    }

    /// The time from one frame to the next, in units of 100 ns.
    pub fn period(&self) -> u32 {
        self.scan.form.period
    }

    /// What the values are.
    pub fn kind(&self) -> ParameterKind {
        self.scan.form.kind
    }

    /// The file and frames of a sequence, or why it has none.
    fn extent(&self, sequence: usize) -> Result<(usize, &Header, Range<u32>)> {
        let HtkScan { index, entries, headers, .. } = &self.scan;
        index.check_usable(sequence)?;
        let entry = entries.get(sequence);
        let header = headers[entry.file as usize].as_ref().expect("an entry with no fault has a header");
        Ok((entry.file as usize, header, entry.first..entry.first + index.lengths(sequence)[0]))
    }

    /// The frames of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<DenseSamples> {
        let (file, header, frames) = self.extent(sequence)?;
        let files = &self.scan.files;
        let read = || {
            if !self.scan.entries.get(sequence).whole {
                return file::samples(header, frames, |range| files.read(file, range));
            }
            let bytes = files.read(file, 0..header.file_size())?;
            if header.kind.is_checksummed() && !self.verified[file].load(Ordering::Relaxed) {
                checksum::verify(header, &bytes)?;
                self.verified[file].store(true, Ordering::Relaxed);
            }
            file::samples(header, frames, |range| Ok(bytes.slice(range.start as usize..range.end as usize)))
        };
        read().map_err(|error| error.in_file(files.path(file)).for_key(self.scan.index.key(sequence)))
    }
}

impl Deserializer for HtkDeserializer {
    chunks_from_index!(scan.index);

    fn streams(&self) -> Vec<StreamInfo> {
        let period = Some(self.period()).filter(|&period| period > 0);
        vec![StreamInfo::dense(&self.name, [self.scan.form.dim]).alignment(Alignment::Frames).period(period)]
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.entries.get(sequence).location(&self.sources))
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        let extents = sequences.iter().filter_map(|&sequence| self.extent(sequence).ok());
        self.scan
            .files
            .read_ahead(extents.map(|(file, header, frames)| (file, header.frame_bytes(frames))), hints);
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.inputs().any(|own| own == file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        let sources = self.sources.iter().map(|source| &*source.path);
        sources.chain(self.scan.files.paths()).map(Into::into).collect()
    }
}

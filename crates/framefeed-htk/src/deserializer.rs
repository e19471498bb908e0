use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use derive_setters::Setters;
use framefeed_core::{Alignment, DenseSamples, Location, Result, StreamInfo};
use framefeed_io::files::{Found, PathRules, StampedFile};
use framefeed_io::{Chunk, Deserializer, Hints, Index, Io, chunk_on_demand};

use crate::scan::HtkScan;
use crate::{Header, ParameterKind, checksum, file};

/// Which files an [`HtkDeserializer`] reads.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct HtkOptions {
    /// Scripts, feature files, or globs of feature files.
    pub paths: Vec<PathBuf>,
    /// Where `paths` and `root` start, if they are relative. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// Where relative paths inside a script start. Default: `base`.
    #[setters(into)]
    pub root: PathBuf,
    /// An old start of the paths inside a script, and the new one. Keys do not change.
    pub replace_prefix: Option<(String, String)>,
    /// The values that a frame must have. Default: as in most files.
    pub dim: Option<usize>,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

impl HtkOptions {
    /// Reads one script, feature file or glob.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self::default().paths(vec![path.into()])
    }
}

/// One dense stream of HTK features. Opening it reads scripts and headers, and no features.
pub struct HtkDeserializer {
    name: String,
    sources: Vec<Found>,
    scan: HtkScan,
    /// For each file, whether its checksum has been found right.
    verified: Vec<AtomicBool>,
}

impl HtkDeserializer {
    /// Indexes the files as a stream called `name`.
    ///
    /// An entry that cannot be read is a fault in the [`Index`]. It is an error only if none can.
    pub fn open(name: impl Into<String>, options: &HtkOptions) -> Result<Self> {
        let sources = options.io.find(&options.base, &options.paths)?;
        let rules = PathRules::below(&options.base, &options.root, options.replace_prefix.as_ref());
        let scan: HtkScan = options.io.get_or_scan_stamped(
            &("htk", &sources, &rules, options.dim),
            || HtkScan::new(&options.io, &sources, &rules, options.dim),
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

    /// Every script and feature file that the stream reads.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.sources.iter().map(|source| &*source.path).chain(self.scan.files.paths())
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
    fn streams(&self) -> Vec<StreamInfo> {
        let period = Some(self.period()).filter(|&period| period > 0);
        vec![StreamInfo::dense(&self.name, [self.scan.form.dim]).alignment(Alignment::Frames).period(period)]
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.scan.index.chunk(chunk), move |sequence| {
            Ok(vec![self.read(sequence)?.into()])
        }))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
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
        self.paths().map(Into::into).collect()
    }
}

use std::path::PathBuf;
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::{Alignment, Location, Result, Samples, StreamInfo};
use framefeed_io::files::StampedFile;
use framefeed_io::{Chunk, Deserializer, Hints, Index, Io, chunk_on_demand};

use crate::array::Vectors;
use crate::scan::{ArrayForm, ArrayIndex};

/// Which arrays an [`NpyDeserializer`] reads.
#[derive(Clone, Debug, Default, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct NpyOptions {
    /// `.npy` files, `.npz` archives, folders of those, or globs.
    pub paths: Vec<PathBuf>,
    /// Where relative paths start. Default: the working directory.
    #[setters(into)]
    pub base: PathBuf,
    /// The values in a frame, or the number of classes. Default: the first array's, or the largest id plus
    /// one. If it is 1, a vector of floats has one value for each frame.
    pub dim: Option<usize>,
    /// Whether a vector of floats is one sample, as an i-vector is.
    pub vector_is_one_sample: bool,
    /// The store that URLs are read from, and the caches.
    pub io: Io,
}

/// One stream from NumPy's files: dense if they hold floats, and of class ids if they hold integers.
///
/// The key of an array in an archive is its name. That of a file is its path below the folder that was given,
/// without the extension.
pub struct NpyDeserializer {
    stream: StreamInfo,
    scan: ArrayIndex,
}

impl NpyDeserializer {
    /// Indexes the arrays as a stream called `name`. An array that cannot be used is a fault in the [`Index`].
    pub fn open(name: impl Into<String>, options: &NpyOptions) -> Result<Self> {
        let sources = options.io.find(&options.base, &options.paths)?;
        let vectors = match (options.vector_is_one_sample, options.dim) {
            (true, _) => Vectors::OneSample,
            (false, Some(1)) => Vectors::OneValueAFrame,
            (false, _) => Vectors::Refused,
        };
        let scan = options.io.get_or_scan_stamped(
            &("array places", &sources, options.dim, vectors),
            || ArrayIndex::new(&options.io, &sources, options.dim, vectors),
            |scan| scan.files.iter().chain(&scan.folders).cloned().collect(),
        )?;
        let stream = match scan.form {
            ArrayForm::Features(dim) => StreamInfo::dense(name, [dim]),
            ArrayForm::Classes(dim) => StreamInfo::classes(name, dim),
        };
        Ok(Self { stream: stream.alignment(Alignment::Frames), scan })
    }

    /// The array of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<Samples> {
        self.scan.read(sequence)
    }
}

impl Deserializer for NpyDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn num_chunks(&self) -> usize {
        self.scan.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.scan.index.chunk(chunk), move |sequence| Ok(vec![self.read(sequence)?])))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.scan.index)
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        self.scan.find(key)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.locate(sequence))
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        self.scan.files.read_ahead(sequences.iter().map(|&sequence| self.scan.extent(sequence)), hints);
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.scan.files.paths().map(Into::into).collect()
    }
}

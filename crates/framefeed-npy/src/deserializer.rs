use std::path::PathBuf;

use framefeed_core::{Alignment, Location, Result, Samples, StreamInfo};
use framefeed_io::files::{InputFiles, StampedFile};
use framefeed_io::{Deserializer, Hints, Vectors, chunks_from_index};

use crate::scan::{ArrayForm, ArrayIndex};

/// One stream from NumPy's files: dense if they hold floats, and of class ids if they hold integers.
///
/// The key of an array in an archive is its name. That of a file is its path below the folder that was given,
/// without the extension.
pub struct NpyDeserializer {
    stream: StreamInfo,
    scan: ArrayIndex,
}

impl NpyDeserializer {
    /// Indexes `.npy` files, `.npz` archives or folders of those as a stream called `name`. An array that cannot be used
    /// is a fault in the [index](Deserializer::index).
    ///
    /// `dim` is the values in a frame, or the number of classes. Default: the first array's, or the largest id plus one.
    pub fn open(
        name: impl Into<String>,
        files: &InputFiles,
        dim: Option<usize>,
        vectors: Vectors,
    ) -> Result<Self> {
        let sources = files.find()?;
        let scan = files.io.get_or_scan_stamped(
            &("array places", &sources, dim, vectors),
            || ArrayIndex::new(&files.io, &sources, dim, vectors),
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
    chunks_from_index!(scan.index);

    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn find(&self, key: &[u8]) -> Option<usize> {
        self.scan.find(key)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(self.scan.locate(sequence))
    }

    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        // On a disk, opening each small file twice costs more than the hint saves.
        if !hints.is_for_disk() {
            self.scan.files.read_ahead(sequences.iter().map(|&sequence| self.scan.extent(sequence)), hints);
        }
    }

    fn reads(&self, file: &StampedFile) -> bool {
        self.scan.files.contains(file)
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.scan.files.paths().map(Into::into).collect()
    }
}

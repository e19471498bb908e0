//! Reads stored arrays as the samples of one stream. It holds nothing for each, so there can be millions.

use std::collections::HashMap;
use std::sync::Arc;

use framefeed_core::{
    ArrayComposite, DenseSamples, Dtype, Error, ErrorKind, Result, StoredArray, StreamInfo, limits,
};
use framefeed_io::files::{DataFiles, remote};
use framefeed_io::{Hints, Io};

use super::composite;
use super::fetch::{ArrayFiles, Extent, is_part_of_file};
use super::form::ArrayForm;
use crate::audio::Clip;
use crate::list::sample_of;

/// The values that padding or mixing may make, which a manifest's numbers alone ask for.
const MAX_MADE_VALUES: u64 = 1 << 27;

/// What a stream asks of its arrays.
#[derive(Clone, Debug, Default)]
pub struct ArrayOptions {
    /// The values in a sample. Default: as the arrays have them.
    pub dim: Option<usize>,
    /// The type in which they are delivered. A whole number that it would round is an error.
    pub dtype: Dtype,
    /// The store and the caches.
    pub io: Io,
}

/// Gives [`StoredArray`]s one form.
pub struct ArrayReader {
    files: ArrayFiles,
    form: ArrayForm,
    dtype: Dtype,
    is_double: bool,
}

impl std::fmt::Debug for ArrayReader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.form.fmt(f)
    }
}

impl ArrayReader {
    /// For a stream that has `arrays` among others. A few are tried, and the first that can be read gives the form.
    pub fn new(arrays: &[StoredArray<Clip>], options: &ArrayOptions) -> Result<Self> {
        let files = ArrayFiles { io: options.io.clone(), ..ArrayFiles::default() };
        let mut first_fault = None;
        for array in sample_of(arrays).flat_map(StoredArray::stored) {
            remote::refuse_misplaced_secrets(&array.file.path)?;
            files.versions.trust(&array.file.path);
            match files.read(array) {
                Ok((tensor, _)) => {
                    let form = ArrayForm::of(array, arrays, tensor.is_whole(), options.dim)?;
                    return Ok(Self { files, form, dtype: options.dtype, is_double: tensor.is_double() });
                }
                Err(fault) if fault.is_fatal() => return Err(fault),
                Err(fault) => _ = first_fault.get_or_insert(fault.in_file(&array.file.path)),
            }
        }
        Err(match first_fault {
            Some(fault) => fault.note("no other array that was tried can be read either"),
            None => Error::new(ErrorKind::Empty, "found no arrays"),
        })
    }

    /// Takes the files of some arrays as they are now, which helps to tell which files change later.
    pub fn trust(&self, arrays: &[StoredArray<Clip>]) {
        sample_of(arrays)
            .flat_map(StoredArray::stored)
            .for_each(|array| self.files.versions.trust(&array.file.path));
    }

    /// The stream of these arrays.
    pub fn stream(&self, name: &str) -> StreamInfo {
        self.form.stream(name)
    }

    /// Whether the first array holds floats of 64 bits.
    pub fn is_double(&self) -> bool {
        self.is_double
    }

    /// The number of samples, by the manifest. No file is touched.
    pub fn length(&self, array: &StoredArray<Clip>) -> Result<u32> {
        array.stored().iter().try_for_each(|own| remote::refuse_misplaced_secrets(&own.file.path))?;
        limits::sequence_length(self.form.places(array)?.1.len() as u64)
    }

    /// Exactly that many samples. A fault of the array costs only its example, unless the disk fails.
    pub fn read(&self, array: &StoredArray<Clip>) -> Result<DenseSamples> {
        if let Some(composite) = &array.composite {
            return self.make(array, composite).map_err(|error| match error.kind() {
                ErrorKind::Config | ErrorKind::Io => error,
                _ => error.skippable(),
            });
        }
        let (path, (axis, places)) = (&array.file.path, self.form.places(array)?);
        let samples = self.files.read(array).and_then(|(tensor, first)| {
            tensor.samples(axis, places.start - first..places.end - first, self.dtype)
        });
        samples.map_err(|error| match error.kind() {
            ErrorKind::Config => error.in_file(path),
            ErrorKind::Io if path.is_file() => error.in_file(path),
            _ => error.in_file(path).skippable(),
        })
    }

    fn make(&self, array: &StoredArray<Clip>, composite: &ArrayComposite<Clip>) -> Result<DenseSamples> {
        let ((axis, wanted), dim) = (self.form.places(array)?, self.form.dim());
        let frames = array.shape[axis.unwrap_or(0)].max(wanted.end);
        limits::check(
            "the number of padded or mixed values",
            frames.saturating_mul(dim) as u64,
            MAX_MADE_VALUES,
        )?;
        let read = |part: &StoredArray<Clip>| match &part.time {
            // A track may be too short to have a frame.
            Some(time) if time.frames.is_empty() => DenseSamples::from_f32(Vec::new(), dim),
            _ => self.read(part),
        };
        let values = composite::values_of(composite, frames, wanted, dim, &read)?;
        match self.is_double || self.dtype == Dtype::F64 {
            true => DenseSamples::from_f64(values, dim),
            false => {
                DenseSamples::from_f32(Vec::from_iter(values.into_iter().map(|value| value as f32)), dim)
            }
        }
    }

    /// Asks for the bytes of arrays that will soon be read.
    pub fn read_ahead<'a>(
        self: &Arc<Self>,
        arrays: impl Iterator<Item = &'a StoredArray<Clip>>,
        hints: &mut Hints,
    ) {
        let is_for_disk = hints.is_for_disk();
        let is_in_store = |array: &StoredArray<Clip>| remote::url(&array.file.path).is_some();
        let is_packed =
            |array: &StoredArray<Clip>| array.file.member.as_ref().is_some_and(|own| own.piece.is_some());
        let wanted = arrays
            .flat_map(StoredArray::stored)
            .filter(|array| is_for_disk != (is_in_store(array) || is_packed(array)));
        let (unplaced, placed): (Vec<_>, _) =
            wanted.partition(|array| !is_for_disk && is_part_of_file(array));
        self.ask_for(placed, hints);

        // A helper looks at each object, and then asks for all its ranges at once, so that near ones are merged.
        let mut by_object = HashMap::<_, Vec<_>>::new();
        unplaced
            .into_iter()
            .for_each(|array| by_object.entry(&array.file.path).or_default().push(array.clone()));
        for arrays in by_object.into_values() {
            let values: u64 = arrays.iter().filter_map(|array| self.length(array).ok()).map(u64::from).sum();
            let (reader, bytes) = (self.clone(), values.saturating_mul(4 * self.form.dim() as u64));
            self.files.io.fetch_ahead(bytes, hints, move || {
                let mut hints = Hints::for_stores();
                reader.ask_for(&arrays, &mut hints);
                hints.start()
            });
        }
    }

    fn ask_for<'a>(&self, arrays: impl IntoIterator<Item = &'a StoredArray<Clip>>, hints: &mut Hints) {
        let (mut files, mut ranges) = (DataFiles::default(), Vec::new());
        for (extent, _) in arrays.into_iter().filter_map(|array| self.files.extent(array).ok()) {
            let (range, file) = match extent {
                Extent::File(file) => (0..file.size(), file),
                Extent::Range(file, range) => (range, file),
                Extent::Object(url) => {
                    self.files.io.read_object_ahead(url, hints);
                    continue;
                }
                Extent::Piece(member, piece) => {
                    member.archive.clone().unpack_ahead(piece, member.bytes.end - member.bytes.start, hints);
                    continue;
                }
            };
            let known = ranges.last().map(|&(last, _)| last).filter(|&last| *files.get(last) == file);
            ranges.push((known.unwrap_or_else(|| files.push_stamped(file)), range));
        }
        files.read_ahead(ranges, hints);
    }
}

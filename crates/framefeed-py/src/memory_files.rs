//! The files that stand for a table in Python: its rows as a manifest, and the audio in its cells.
#![allow(unsafe_code)]

use std::path::PathBuf;

use framefeed::{Bytes, MemoryFile, MemoryFiles, Result};
use framefeed_audio::{AudioInput, BareSamples, HEAD_BYTES, SampleType, recognize};
use numpy::PyArray1;
use numpy::prelude::*;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::raise::Raise;
use crate::source::pins::Pins;

/// See `GivenFile` in `_table_files.py`.
#[derive(FromPyObject)]
pub struct GivenFile<'py> {
    url: String,
    contents: Bound<'py, PyArray1<u8>>,
    samples: Option<(bool, u32, usize)>,
    is_hashed: bool,
}

/// The memory of an array that cannot be written.
struct Frozen {
    bytes: *const [u8],
    _pins: Pins,
}

// SAFETY: the bytes are only read, and the pins can be released from any thread.
unsafe impl Send for Frozen {}

impl AsRef<[u8]> for Frozen {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the pins keep the array. The caller has copied every array whose memory numpy could write, so
        // this one views `bytes`, a buffer of Arrow's or a mapping for reading.
        unsafe { &*self.bytes }
    }
}

impl GivenFile<'_> {
    fn bytes(&self, pins: &Pins) -> PyResult<Bytes> {
        if self.contents.getattr("flags")?.getattr("writeable")?.is_truthy()? {
            return Err(PyValueError::new_err("the contents of a file in memory must be read-only"));
        }
        pins.keep(&self.contents)?;
        let bytes = std::ptr::from_ref(self.contents.try_readonly()?.as_slice()?);
        Ok(Bytes::from_owner(Frozen { bytes, _pins: pins.clone() }))
    }

    fn file(&self, bytes: Bytes) -> Result<MemoryFile> {
        let Some((is_whole, rate, channels)) = self.samples else {
            return Ok(if self.is_hashed { MemoryFile::hashed(bytes) } else { MemoryFile::of(bytes) });
        };
        let sample_type = if is_whole { SampleType::I16 } else { SampleType::F32 };
        let wav = BareSamples { sample_type, rate, channels, is_planar: false }.as_wav(bytes);
        let wav = wav.map_err(|error| error.in_file(&self.url))?;
        Ok(MemoryFile::new(wav.size(), move |range| wav.read(range)))
    }
}

/// `folder` is where the relative paths in the manifests start.
pub fn memory_files(py: Python<'_>, given: Vec<GivenFile<'_>>, folder: PathBuf) -> PyResult<MemoryFiles> {
    let pins = Pins::new(py);
    let file = |own: GivenFile<'_>| own.file(own.bytes(&pins)?).raise(py).map(|file| (own.url, file));
    Ok(MemoryFiles::new(given.into_iter().map(file).collect::<PyResult<Vec<_>>>()?, folder))
}

/// Whether some bytes start as an audio file does.
#[pyfunction]
pub fn is_audio(contents: Bound<'_, PyArray1<u8>>) -> PyResult<bool> {
    let contents = contents.try_readonly()?;
    let bytes = contents.as_slice()?;
    Ok(recognize(&bytes[..bytes.len().min(HEAD_BYTES)]).is_some())
}

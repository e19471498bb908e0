//! Writes archives.

use std::io::Write;
use std::path::PathBuf;

use framefeed_core::{DenseSamples, Error, Result};
use framefeed_io::files::AtomicFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::{EXTENSION, array};

/// Writes as `numpy.savez` does: without compression, and ready for any size.
pub struct NpzWriter(ZipWriter<AtomicFile>);

impl NpzWriter {
    /// Starts an archive, which gets its name only when it is finished.
    pub fn create(path: PathBuf) -> Result<Self> {
        Ok(Self(ZipWriter::new(AtomicFile::create(path)?)))
    }

    /// Adds a matrix.
    pub fn append(&mut self, key: &[u8], samples: &DenseSamples) -> Result<()> {
        // With `..` in a member's name, a careless unzip would write outside its folder.
        let fits = |key: &&str| {
            key.len() + EXTENSION.len() <= u16::MAX.into()
                && !key.contains('\0')
                && !key.split(['/', '\\']).any(|component| component == "..")
        };
        let key = str::from_utf8(key).ok().filter(fits).ok_or_else(|| {
            Error::malformed(
                "a key of an npz archive must be UTF-8, under 64 KiB, and have no `..` for a folder",
            )
        })?;
        let options =
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        self.0.start_file(format!("{key}{EXTENSION}"), options).map_err(std::io::Error::from)?;
        Ok(self.0.write_all(&array::to_bytes(samples))?)
    }

    /// Completes the archive.
    pub fn finish(self) -> Result<()> {
        self.0.finish().map_err(std::io::Error::from)?.commit()
    }
}

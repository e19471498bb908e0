use std::io::Seek;
use std::ops::Range;
use std::path::PathBuf;

use framefeed_core::{ByteOrder, Error, ErrorKind, Result, limits};
use framefeed_io::files::AtomicFile;

use crate::compression::Scaling;
use crate::header::{HEADER_SIZE, TABLE_FRAMES};
use crate::{Header, ParameterKind, checksum};

/// Writes an HTK feature file: one utterance, or an archive of many.
///
/// The file appears only on [`finish`](Self::finish). With `_C` the frames are held in memory until
/// then, since their scaling depends on all of them.
#[derive(Debug)]
pub struct HtkWriter {
    file: AtomicFile,
    header: Header,
    checksum: u16,
    uncompressed: Vec<f32>,
}

impl HtkWriter {
    /// Starts a big-endian file, as HTK writes them. `period` is in units of 100 ns.
    pub fn create(path: impl Into<PathBuf>, dim: usize, period: u32, kind: ParameterKind) -> Result<Self> {
        Self::with_byte_order(path, dim, period, kind, ByteOrder::Big)
    }

    /// Starts a file in either byte order.
    pub fn with_byte_order(
        path: impl Into<PathBuf>,
        dim: usize,
        period: u32,
        kind: ParameterKind,
        byte_order: ByteOrder,
    ) -> Result<Self> {
        if !kind.holds_features() || (kind.value_size() == 2 && !kind.is_compressed()) {
            return Err(Error::config(format!("cannot write features as {kind}")));
        }
        if dim == 0 {
            return Err(Error::config("a frame needs at least one value"));
        }
        limits::check(
            "the dimension of an HTK file",
            dim as u64,
            u64::from(u16::MAX) / kind.value_size() as u64,
        )?;
        limits::check("the frame period", period.into(), i32::MAX as u64)?;
        let mut file = AtomicFile::create(path)?;
        file.append(&[0; HEADER_SIZE as usize])?;
        Ok(Self {
            file,
            header: Header::new(0, period, dim, kind, byte_order),
            checksum: 0,
            uncompressed: Vec::new(),
        })
    }

    /// Adds whole frames, row-major, and returns their range in the file.
    pub fn append(&mut self, values: &[f32]) -> Result<Range<u32>> {
        let Header { dim, frames: first, .. } = self.header;
        if !values.len().is_multiple_of(dim) {
            let message = format!("{} values do not make whole frames of {dim}", values.len());
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        let end = u64::from(first) + (values.len() / dim) as u64;
        limits::check("the frame count of an HTK file", end, i32::MAX as u64 - u64::from(TABLE_FRAMES))?;
        if self.header.kind.is_compressed() {
            self.uncompressed.extend_from_slice(values);
        } else {
            self.write(values.iter().map(|value| value.to_ne_bytes()))?;
        }
        self.header.frames = end as u32;
        Ok(first..end as u32)
    }

    /// Completes the file and gives it its name.
    pub fn finish(mut self) -> Result<()> {
        if self.header.kind.is_compressed() {
            let values = std::mem::take(&mut self.uncompressed);
            let scaling =
                Scaling::fit(&values, self.header.dim).map_err(|error| error.in_file(self.file.path()))?;
            self.write(scaling.scales.iter().chain(&scaling.offsets).map(|value| value.to_ne_bytes()))?;
            self.write(scaling.compress(&values).map(i16::to_ne_bytes))?;
        }
        if self.header.kind.is_checksummed() {
            self.write([self.checksum.to_ne_bytes()].into_iter())?;
        }
        self.file.rewind().map_err(|error| Error::from(error).in_file(self.file.path()))?;
        self.file.append(&self.header.to_bytes())?;
        self.file.commit()
    }

    fn write<const N: usize>(&mut self, numbers: impl Iterator<Item = [u8; N]>) -> Result<()> {
        let order = self.header.byte_order;
        let stored: Vec<[u8; N]> = numbers.map(|number| order.to_native(number)).collect();
        if self.header.kind.is_checksummed() {
            self.checksum = checksum::extend(self.checksum, stored.as_flattened(), order);
        }
        self.file.append(stored.as_flattened())
    }
}

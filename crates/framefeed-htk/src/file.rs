use std::ops::Range;

use framefeed_core::{Bytes, DenseSamples, Result};
use framefeed_io::files::StampedFile;

use crate::compression::{ScaledFrames, Scaling};
use crate::{Header, checksum};

/// One HTK feature file, checked as a whole: its size, and its checksum if it has one.
#[derive(Clone, Debug)]
pub struct HtkFile {
    header: Header,
    bytes: Bytes,
}

impl HtkFile {
    /// Opens and checks a file.
    pub fn open(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        Self::parse(file.read()?).map_err(|error| error.in_file(file.path()))
    }

    /// Checks the bytes of a file.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = bytes.into();
        let header = Header::parse(&bytes[..bytes.len().min(SNIFFED)], bytes.len() as u64)?;
        header.check_whole(bytes.len() as u64)?;
        if header.kind.is_checksummed() {
            checksum::verify(&header, &bytes)?;
        }
        Ok(Self { header, bytes })
    }

    /// The header.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// All the frames.
    pub fn samples(&self) -> Result<DenseSamples> {
        let frames = 0..self.header.frames;
        samples(&self.header, frames, |range| Ok(self.bytes.slice(range.start as usize..range.end as usize)))
    }
}

/// The bytes from the start of a file that are enough to tell what else it is.
pub(crate) const SNIFFED: usize = 128;

/// The samples `frames` of a file whose bytes `read` gives.
pub(crate) fn samples(
    header: &Header,
    frames: Range<u32>,
    read: impl Fn(Range<u64>) -> Result<Bytes>,
) -> Result<DenseSamples> {
    let (bytes, order) = (read(header.frame_bytes(frames.clone()))?, header.byte_order);
    let scaling = match header.kind.value_size() {
        4 => return DenseSamples::from_f32_bytes(bytes, order, header.dim),
        _ if header.kind.is_compressed() => Scaling::parse(&read(header.table_bytes())?, order)?,
        _ => Scaling::reflection(header.dim),
    };
    DenseSamples::from_decoder(ScaledFrames { scaling, bytes, order }, frames.len(), header.dim)
}

//! Audio files. Each is open only while it is read, so there can be any number.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Error, ErrorKind, Result};
use framefeed_io::files::{FileReader, StampedFile};
use framefeed_io::{Cached, Lease};

use framefeed_audio::{AudioInput, BareSamples, Recording};

/// A file up to this size that is wanted whole is read in one call.
pub(super) const SHORT_FILE: u64 = 4 << 20;

/// The most bytes of one clip that are fetched before they are decoded.
pub(super) const MOST_FETCHED: u64 = 32 << 20;

/// An open file, or the audio at an offset of an archive.
pub(super) struct FileInput {
    file: Box<dyn AudioInput + Send>,
    bytes: Range<u64>,
    pub(super) keeps_reads: bool,
    /// Whether it holds a file of the system's open.
    pub(super) is_on_disk: bool,
}

impl FileInput {
    pub(super) fn open(stamped: &StampedFile, offset: Option<u64>) -> Result<Self> {
        Self { is_on_disk: !stamped.is_remote(), ..Self::of(OpenFile(stamped.reader()?)) }.at(stamped, offset)
    }

    /// As [`open`](Self::open), for an object. It keeps what it reads.
    pub(super) fn fetching(stamped: &StampedFile, offset: Option<u64>) -> Result<Self> {
        stamped.object()?;
        let whole = Self::of(FetchedRanges { object: stamped.clone(), kept: Mutex::default() });
        Self { keeps_reads: true, ..whole }.at(stamped, offset)
    }

    fn at(self, stamped: &StampedFile, offset: Option<u64>) -> Result<Self> {
        let Some(offset) = offset else { return Ok(self) };
        let bytes = self.member_at(offset).map_err(|error| error.at_offset(stamped.path(), offset))?;
        Ok(Self { bytes, ..self })
    }

    pub(super) fn of(file: impl AudioInput + Send + 'static) -> Self {
        Self { bytes: 0..file.size(), file: Box::new(file), keeps_reads: false, is_on_disk: false }
    }

    /// Some of its bytes, as fairseq addresses a member of a ZIP file.
    pub(super) fn part(self, bytes: Range<u64>) -> Result<Self> {
        if bytes.start > bytes.end || bytes.end > self.size() {
            let message = format!("expected bytes {bytes:?}, but the archive has only {}", self.size());
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(Self { bytes: self.bytes.start + bytes.start..self.bytes.start + bytes.end, ..self })
    }

    /// The audio file that it makes, if it holds `bare` samples.
    pub(super) fn with_header(self, bare: Option<BareSamples>) -> Result<Self> {
        let (Some(bare), Self { keeps_reads, is_on_disk, .. }) = (bare, &self) else { return Ok(self) };
        let (keeps_reads, is_on_disk) = (*keeps_reads, *is_on_disk);
        bare.as_wav(self).map(|wav| Self { keeps_reads, is_on_disk, ..Self::of(wav) })
    }

    /// Kaldi stores a whole WAV file there, and ESPnet any audio file behind its length.
    fn member_at(&self, offset: u64) -> Result<Range<u64>> {
        let size = self.size();
        let (start, len) = match &self.read(offset.min(size)..size.min(offset.saturating_add(16)))?[..] {
            [b'R', b'I', b'F', b'F', a, b, c, d, ..] => {
                (offset, 8 + u64::from(u32::from_le_bytes([*a, *b, *c, *d])))
            }
            [b'A', b'U', b'D', b'I', b'O', digits @ 1..=8, rest @ ..] if rest.len() >= *digits as usize => (
                offset + 6 + u64::from(*digits),
                rest[..*digits as usize].iter().rfold(0, |len, &byte| len << 8 | u64::from(byte)),
            ),
            _ => {
                return Err(Error::new(ErrorKind::WrongKind, "expected audio at this offset of the archive"));
            }
        };
        if len > size - start {
            let message =
                format!("the archive is cut short: the audio has {} of its {len} bytes", size - start);
            return Err(Error::new(ErrorKind::Truncated, message));
        }
        Ok(start..start + len)
    }
}

impl AudioInput for FileInput {
    fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.file.read(self.bytes.start + range.start..self.bytes.start + range.end)
    }
}

/// A file on a disk or in a store.
pub struct OpenFile(pub FileReader);

impl AudioInput for OpenFile {
    fn size(&self) -> u64 {
        self.0.file().size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.0.read_range(range)
    }
}

/// An object, and the ranges of it that have been read.
///
/// It holds the lease of each range, so another that reads the same ranges meanwhile makes no request. That is how a
/// segment is fetched ahead: a helper opens it first.
struct FetchedRanges {
    object: StampedFile,
    /// Each range comes with the offset at which it starts.
    kept: Mutex<Vec<(u64, Bytes, Lease)>>,
}

impl AudioInput for FetchedRanges {
    fn size(&self) -> u64 {
        self.object.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let (mut kept, len) = (lock(&self.kept), range.end - range.start);
        let has_it = |(start, bytes, _): &&(u64, Bytes, _)| {
            *start <= range.start && range.end <= start + bytes.len() as u64
        };
        if let Some((start, bytes, _)) = kept.iter().find(has_it) {
            return Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize));
        }
        let has_room = kept.iter().map(|(_, bytes, _)| bytes.len() as u64).sum::<u64>() + len <= MOST_FETCHED;
        let lease = has_room.then(|| self.object.fetch(range.clone()));
        let bytes = self.object.read_range(range.clone())?;
        kept.extend(lease.map(|lease| (range.start, bytes.clone(), lease)));
        Ok(bytes)
    }
}

/// A long recording in the memory cache, so that a segment need not find its way through it again.
pub(super) struct OpenRecording(pub(super) Recording);

impl Cached for OpenRecording {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.0.heap_bytes()
    }

    fn lighter(&self, bytes: usize) -> Option<Arc<dyn Cached>> {
        Some(Arc::new(Self(self.0.thinned(bytes)?)))
    }
}

use std::borrow::Cow;

use framefeed_core::{Error, ErrorKind, Place, Result, Segment, limits, quoted};
use framefeed_io::files;

use super::{BinaryMlfVersion, HEADER_LEN, MAX_KEY};

/// One utterance of a binary MLF.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BinaryRecord<'a> {
    /// The key, as it stands: no extension is removed.
    pub key: Cow<'a, [u8]>,
    /// The number of frames that the record states.
    pub frames: u32,
    /// Where the record starts in its file.
    pub offset: u64,
    pub(super) runs: &'a [u8],
}

impl BinaryRecord<'_> {
    /// The class id and the number of frames of each run, as stored.
    pub fn runs(&self) -> impl ExactSizeIterator<Item = (u16, u16)> {
        runs(self.runs)
    }

    /// The runs that have frames. It is an error if they do not add up to [`frames`](Self::frames).
    pub fn segments(&self) -> Result<Vec<Segment>> {
        self.check().map(|()| segments(self.runs))
    }

    pub(super) fn check(&self) -> Result<()> {
        let (found, expected) = (self.frames_in_runs(), self.frames);
        let checked = if found == expected {
            limits::sequence_length(found.into()).map(drop)
        } else {
            let message =
                format!("the runs add up to {found} frames, expected {expected} as the record states");
            Err(Error::new(ErrorKind::LengthMismatch, message))
        };
        checked.map_err(|error| error.at_place(Place::Offset(self.offset)).for_key(&self.key))
    }

    /// The sum cannot overflow, since a record has at most 65,535 runs of 65,535 frames.
    fn frames_in_runs(&self) -> u32 {
        self.runs().map(|(_, frames)| u32::from(frames)).sum()
    }
}

fn runs(bytes: &[u8]) -> impl ExactSizeIterator<Item = (u16, u16)> {
    bytes.as_chunks().0.iter().map(|&[a, b, c, d]| (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d])))
}

/// The segments of one record's stored runs.
pub(super) fn segments(bytes: &[u8]) -> Vec<Segment> {
    let (mut segments, mut end) = (Vec::with_capacity(bytes.len() / 4), 0);
    for (class, frames) in runs(bytes).filter(|&(_, frames)| frames > 0) {
        end += u32::from(frames);
        segments.push(Segment { end, class: class.into() });
    }
    segments
}

/// The records of a binary MLF, or of several that were concatenated. The first error ends them.
///
/// Errors have their offset; [`Error::in_file`] adds the file.
#[derive(Clone, Debug)]
pub struct BinaryRecords<'a> {
    rest: &'a [u8],
    size: usize,
    version: BinaryMlfVersion,
}

impl<'a> BinaryRecords<'a> {
    /// Checks the header of a file's bytes.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let version = BinaryMlfVersion::of_header(bytes).ok_or_else(|| header_fault(bytes))?;
        Ok(Self { rest: &bytes[HEADER_LEN..], size: bytes.len(), version })
    }

    /// The version in the last header that has been passed.
    pub fn version(&self) -> BinaryMlfVersion {
        self.version
    }

    /// The offset of the first byte that has not been read.
    pub(super) fn offset(&self) -> u64 {
        (self.size - self.rest.len()) as u64
    }

    fn take(&mut self, len: usize, what: &str) -> Result<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(len).ok_or_else(|| {
            let message =
                format!("the file is cut: {} bytes are left, expected {len} for {what}", self.rest.len());
            Error::new(ErrorKind::Truncated, message)
        })?;
        self.rest = rest;
        Ok(taken)
    }

    /// A little-endian number of `len` bytes, at most 4.
    fn number(&mut self, len: usize, what: &str) -> Result<u32> {
        Ok(self.take(len, what)?.iter().rfold(0, |number, &byte| number << 8 | u32::from(byte)))
    }

    fn key(&mut self) -> Result<Cow<'a, [u8]>> {
        if self.version == BinaryMlfVersion::V1 {
            return Ok(self.number(4, "a key")?.to_string().into_bytes().into());
        }
        match self.number(2, "the length of a key")? as usize {
            len @ ..=MAX_KEY => Ok(self.take(len, "a key")?.into()),
            len => Err(Error::malformed(format!("found a key of {len} bytes, expected at most {MAX_KEY}"))),
        }
    }

    fn record(&mut self) -> Result<BinaryRecord<'a>> {
        let offset = self.offset();
        let placed = |error: Error| error.at_place(Place::Offset(offset));
        let key = self.key().map_err(placed)?;
        let mut body = || -> Result<_> {
            let frames = self.number(4, "the number of frames")?;
            let runs = self.number(2, "the number of runs")? as usize;
            Ok((frames, self.take(4 * runs, "the runs")?))
        };
        let (frames, runs) = body().map_err(|error| placed(error).for_key(&key))?;
        Ok(BinaryRecord { key, frames, offset, runs })
    }

    /// The version of a header that concatenation has left here.
    fn further_header(&self) -> Option<BinaryMlfVersion> {
        // In version 1, two keys have a header's bytes; runs that add up tell that it is a record.
        let is_record =
            |record: BinaryRecord<'_>| record.frames > 0 && record.frames == record.frames_in_runs();
        BinaryMlfVersion::of_header(self.rest).filter(|_| !self.clone().record().is_ok_and(is_record))
    }
}

impl<'a> Iterator for BinaryRecords<'a> {
    type Item = Result<BinaryRecord<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(version) = self.further_header() {
            (self.version, self.rest) = (version, &self.rest[HEADER_LEN..]);
        }
        (!self.rest.is_empty()).then(|| self.record().inspect_err(|_| self.rest = &[]))
    }
}

fn header_fault(bytes: &[u8]) -> Error {
    match *bytes {
        [] => Error::new(ErrorKind::Empty, "the file is empty, expected a binary MLF"),
        [b'M', b'L', b'F', low, high, ..] => {
            let version = i16::from_le_bytes([low, high]);
            Error::malformed(format!("found a binary MLF of version {version}, expected 1 or 2"))
                .at_place(Place::Offset(3))
        }
        [b'M'] | [b'M', b'L'] | [b'M', b'L', b'F', ..] => Error::new(
            ErrorKind::Truncated,
            format!("the file is cut: it has {} bytes, expected a header of {HEADER_LEN}", bytes.len()),
        ),
        _ => {
            let message = match files::recognize(bytes.strip_prefix(files::BOM).unwrap_or(bytes)) {
                Some(found) => format!("expected a binary MLF, but this is {found}"),
                None => {
                    let start = quoted(&bytes[..bytes.len().min(16)]);
                    format!("the file starts with {start}, expected a binary MLF's `MLF`")
                }
            };
            Error::new(ErrorKind::WrongKind, message)
        }
    }
}

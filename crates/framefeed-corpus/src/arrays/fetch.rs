//! Gets at the bytes that an example needs of a stored array, and decodes them.

use std::ops::Range;

use framefeed_core::{ArrayEncoding, Bytes, Error, ErrorKind, Result, StoredArray};
use framefeed_io::files::{FileVersions, StampedFile, remote};
use framefeed_io::{Cached, Io};
use framefeed_npy::lilcom::LilcomArray;
use framefeed_npy::{HeaderReader, NpyHeader, Tensor};

use crate::audio::{Clip, ShardMember};

/// The bytes at the start of a NumPy file that hold the header of any array of numbers.
const NPY_HEAD: u64 = 1024;

/// Where the bytes are that an example needs.
pub(super) enum Extent<'a> {
    /// They are all of a local file.
    File(StampedFile),
    /// They are all of an object, which is fetched before its size is known.
    Object(String),
    /// They are this range of a file or an object.
    Range(StampedFile, Range<u64>),
    /// They are a member in this piece of a shard.
    Piece(&'a ShardMember, u32),
}

struct KeptHeader(NpyHeader);

impl Cached for KeptHeader {
    fn bytes(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Default)]
pub(super) struct ArrayFiles {
    pub(super) io: Io,
    pub(super) versions: FileVersions,
    pub(super) headers: HeaderReader,
}

/// The stored rows of the first axis that an example needs.
fn needed_rows(array: &StoredArray<Clip>) -> Range<usize> {
    let len = array.shape.first().map_or(1, |&len| len);
    match &array.time {
        Some(time) if time.axis == 0 => {
            time.frames.start.min(len.saturating_sub(1))..time.frames.end.min(len)
        }
        _ => 0..len,
    }
}

/// The offsets of the chunks that hold some rows, and the first row that those chunks have.
fn chunks_of(offsets: &[u64], each: usize, rows: Range<usize>) -> Result<(&[u64], usize)> {
    let own = offsets.get(rows.start / each..=rows.end.div_ceil(each));
    let lacking = || Error::malformed("the array's `storage_key` lists too few chunks for its frames");
    Ok((own.ok_or_else(lacking)?, rows.start / each * each))
}

fn check_shape(found: &[usize], expected: &[usize]) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let message = format!("the stored array has the shape {found:?}, but its manifest says {expected:?}");
    Err(Error::new(ErrorKind::LengthMismatch, message))
}

/// Whether only some of its file is read. Finding those bytes in a store then takes a request of its own.
pub(super) fn is_part_of_file(array: &StoredArray<Clip>) -> bool {
    array.file.member.is_none()
        && match array.encoding {
            ArrayEncoding::LilcomChunks { .. } => true,
            ArrayEncoding::Npy => array.shape.first().is_some_and(|&len| needed_rows(array).len() < len / 2),
            ArrayEncoding::Lilcom => false,
        }
}

impl ArrayFiles {
    /// The bytes that an example needs. If they are some rows of a NumPy array, its header comes with them.
    pub(super) fn extent<'a>(&self, array: &'a StoredArray<Clip>) -> Result<(Extent<'a>, Option<NpyHeader>)> {
        let path = &array.file.path;
        let file = match (&array.file.member, remote::url(path)) {
            (Some(member @ ShardMember { piece: Some(piece), .. }), _) => {
                return Ok((Extent::Piece(member, *piece), None));
            }
            (Some(member), _) => {
                return Ok((Extent::Range(member.archive.file().clone(), member.bytes.clone()), None));
            }
            (None, _) if let Some(bytes) = &array.file.bytes => {
                let file = self.io.stamp_once(path)?;
                return self.versions.check(&file).map(|()| (Extent::Range(file, bytes.clone()), None));
            }
            (None, Some(url)) if !is_part_of_file(array) => return Ok((Extent::Object(url), None)),
            (None, _) => self.io.stamp_once(path)?,
        };
        self.versions.check(&file)?;
        let rows = needed_rows(array);
        Ok(match &array.encoding {
            ArrayEncoding::LilcomChunks { rows: each, offsets } => {
                let (own, _) = chunks_of(offsets, *each, rows)?;
                (Extent::Range(file, own[0]..own[own.len() - 1]), None)
            }
            _ if is_part_of_file(array) => {
                let header = self.header_of(&file)?;
                check_shape(header.shape(), &array.shape)?;
                match header.extent_of(rows) {
                    Some(range) => (Extent::Range(file, range), Some(header)),
                    None => (Extent::Range(file.clone(), 0..file.size()), None),
                }
            }
            _ => (Extent::File(file), None),
        })
    }

    /// The header of a long recording's array, which all its cuts share.
    fn header_of(&self, file: &StampedFile) -> Result<NpyHeader> {
        let read =
            || self.headers.read(&mut &file.read_range(0..file.size().min(NPY_HEAD))?[..]).map(KeptHeader);
        self.io.memory().get(file, read).map(|kept| kept.0.clone())
    }

    fn bytes(&self, extent: Extent<'_>) -> Result<Bytes> {
        match extent {
            Extent::File(file) => file.read(),
            Extent::Object(url) => {
                let (object, bytes) = self.io.read_object(url.clone())?;
                self.versions.check_object(&url, object).map(|()| bytes)
            }
            Extent::Range(file, range) => file.read_range(range),
            Extent::Piece(ShardMember { archive, bytes, .. }, piece) => {
                framefeed_audio::AudioInput::read(&archive.unpacked(piece)?, bytes.clone())
            }
        }
    }

    /// At least the rows that an example needs, and the number of the first among all that are stored.
    pub(super) fn read(&self, array: &StoredArray<Clip>) -> Result<(Tensor, usize)> {
        let ((extent, header), rows) = (self.extent(array)?, needed_rows(array));
        let (bytes, mut values) = (self.bytes(extent)?, Vec::new());
        let mut decode = |bytes: &[u8], shape: &[usize]| {
            let stored = LilcomArray::open(bytes)?;
            check_shape(stored.shape(), shape).and_then(|()| stored.decode(&mut values))
        };
        match (&array.encoding, header) {
            (ArrayEncoding::Npy, Some(header)) => Ok((header.part(rows.len(), bytes)?, rows.start)),
            (ArrayEncoding::Npy, None) => {
                let header = self.headers.read(&mut &bytes[..])?;
                check_shape(header.shape(), &array.shape)?;
                Ok((header.whole(&bytes)?, 0))
            }
            (ArrayEncoding::Lilcom, _) => {
                decode(&bytes, &array.shape)?;
                Ok((Tensor::of_f32(array.shape.clone(), values)?, 0))
            }
            (ArrayEncoding::LilcomChunks { rows: each, offsets }, _) => {
                let (own, first) = chunks_of(offsets, *each, rows)?;
                let Some((&len, sample)) = array.shape.split_first() else {
                    return Err(Error::malformed("an array in chunks must have an axis"));
                };
                let mut end = first;
                for chunk in own.windows(2) {
                    let rows = (len - end).min(*each);
                    let within = (chunk[0] - own[0]) as usize..(chunk[1] - own[0]) as usize;
                    decode(&bytes[within], &[&[rows], sample].concat())
                        .map_err(|error| error.at_offset(&array.file.path, chunk[0]))?;
                    end += rows;
                }
                Ok((Tensor::of_f32([&[end - first], sample].concat(), values)?, first))
            }
        }
    }
}

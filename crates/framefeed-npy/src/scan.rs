//! Lists and checks the arrays of files and archives.

use std::io::{Cursor, Read};
use std::ops::Range;

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result, Samples};
use framefeed_io::files::{self, DataFiles, Found, KeyedFiles, StampedFile, remote};
use framefeed_io::{Index, Io, Vectors, keys};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::EXTENSION;
use crate::array::ArrayHeader;
use crate::header::{HeaderReader, MAGIC};

/// What an array holds, or all the arrays of a stream.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ArrayForm {
    /// Features with this many values in a frame.
    Features(usize),
    /// Labels whose ids are below this number.
    Classes(usize),
}

/// Where an array lies in an npz archive.
#[derive(Clone, Serialize, Deserialize)]
struct ZipMember {
    bytes: Range<u64>,
    is_deflated: bool,
    checksum: u32,
}

impl ZipMember {
    /// The values of the array, from its `stored` bytes in the archive.
    fn values(&self, stored: &[u8], header: &ArrayHeader) -> Result<Bytes> {
        let unpacked: Box<dyn Read> =
            if self.is_deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
        let mut array = CrcReader::new(unpacked);
        std::io::copy(&mut (&mut array).take(header.size.into()), &mut std::io::sink())?;
        let values = header.rest(&mut array)?;
        match array.crc().sum() == self.checksum {
            true => Ok(values),
            false => Err(Error::malformed("the array in the npz archive is damaged: its checksum is wrong")),
        }
    }
}

/// An array as it was found: its key, its place if it is in an archive, and its header and form.
type Array = (Vec<u8>, Option<ZipMember>, Result<(ArrayHeader, ArrayForm)>);

/// What a file holds. An error means that an archive cannot be read.
fn arrays_in(
    file: &StampedFile,
    key: Vec<u8>,
    headers: &HeaderReader,
    vectors: Vectors,
) -> Result<Vec<Array>> {
    let header_of = |mut array: &mut dyn Read| ArrayHeader::of(&headers.read(&mut array)?, vectors);
    let bytes = file.read();
    let starts_with = |start: &[u8]| bytes.as_ref().is_ok_and(|bytes| bytes.starts_with(start));
    if starts_with(MAGIC) || (files::has_extension(file.path(), &["npy"]) && !starts_with(b"PK")) {
        let form = bytes.and_then(|bytes| {
            let header = header_of(&mut &bytes[..])?;
            form(&header, bytes.len() as u64, || Ok(bytes.slice(header.size as usize..)))
        });
        return Ok(vec![(key, None, form)]);
    }
    let unreadable = |error: ZipError| {
        Error::malformed(format!("expected a whole npz archive: {error}")).in_file(file.path())
    };
    let (mut zip, mut arrays) = (ZipArchive::new(Cursor::new(bytes?)).map_err(unreadable)?, Vec::new());
    for number in 0..zip.len() {
        let mut member = zip.by_index(number).map_err(unreadable)?;
        if member.is_dir() {
            continue;
        }
        let (name, size, start) = (member.name_raw(), member.size(), member.data_start().unwrap_or(0));
        let key = name.strip_suffix(EXTENSION.as_bytes()).unwrap_or(name).to_owned();
        let place = ZipMember {
            bytes: start..start.saturating_add(member.compressed_size()),
            is_deflated: member.compression() != CompressionMethod::Stored,
            checksum: member.crc32(),
        };
        let header = header_of(&mut member);
        arrays.push((
            key,
            Some(place),
            header.and_then(|header| form(&header, size, || header.rest(&mut member))),
        ));
    }
    Ok(arrays)
}

/// Checks an array of `size` bytes. Only labels are read, since their largest id tells the number of classes.
fn form(
    header: &ArrayHeader,
    size: u64,
    values: impl FnOnce() -> Result<Bytes>,
) -> Result<(ArrayHeader, ArrayForm)> {
    header.check_size(size.saturating_sub(header.size as u64))?;
    let form = match header.holds_classes().then(|| header.samples(values()?)).transpose()? {
        Some(Samples::Classes(labels)) => ArrayForm::Classes(labels.max_class().unwrap_or(0) as usize + 1),
        _ => ArrayForm::Features(header.columns as usize),
    };
    Ok((*header, form))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ArrayIndex {
    pub(crate) index: Index,
    pub(crate) form: ArrayForm,
    pub(crate) files: DataFiles,
    pub(crate) folders: Vec<StampedFile>,
    /// For each sequence, its file, its place if that is an archive, and its header if it can be used.
    places: Vec<(usize, Option<ZipMember>, Option<ArrayHeader>)>,
}

impl ArrayIndex {
    /// Without a `dim`, the first features or the largest class id give it.
    pub(crate) fn new(io: &Io, sources: &[Found], dim: Option<usize>, vectors: Vectors) -> Result<Self> {
        let KeyedFiles { files, folders, empty, .. } = KeyedFiles::list(io, sources, &["npy", "npz"])?;
        let headers = HeaderReader::default();
        let scan = |(path, key)| {
            let file = io.stamp(path);
            arrays_in(&file, key, &headers, vectors).map(|arrays| (file, arrays))
        };
        let first = files.first().map(|(path, _)| path.clone());
        let scanned: Vec<_> =
            remote::with_threads_for(first.as_deref(), || files.into_par_iter().map(scan).collect());
        let scanned: Vec<_> = scanned.into_iter().collect::<Result<_>>()?;
        let forms = || {
            scanned
                .iter()
                .flat_map(|(_, arrays)| arrays)
                .filter_map(|(.., found)| Some(found.as_ref().ok()?.1))
        };
        let features =
            forms().find_map(|form| if let ArrayForm::Features(own) = form { Some(own) } else { None });
        let classes = forms()
            .filter_map(|form| if let ArrayForm::Classes(own) = form { Some(own) } else { None })
            .max();
        let has_more_labels =
            2 * forms().filter(|form| matches!(form, ArrayForm::Classes(_))).count() > forms().count();
        let form = match (features.filter(|_| !has_more_labels), classes) {
            (Some(first), _) => ArrayForm::Features(dim.unwrap_or(first)),
            (None, Some(most)) => ArrayForm::Classes(dim.unwrap_or(most)),
            (None, None) => {
                let first = scanned.iter().find_map(|(file, arrays)| Some((file, arrays.first()?)));
                return Err(match first {
                    Some((file, (key, _, Err(fault)))) => fault.clone().in_file(file.path()).for_key(key),
                    _ => Error::new(ErrorKind::Empty, "found no arrays here")
                        .at(sources.first().map(|source| Location::new(&source.path, Place::File))),
                });
            }
        };

        let mut scan =
            Self { index: Index::new(1), form, files: DataFiles::default(), folders, places: Vec::new() };
        empty.iter().for_each(|folder| scan.index.warn(Index::empty_part(folder)));
        for (file, arrays) in scanned {
            let (path, number) = (file.path(), scan.files.push_stamped(file.clone()));
            if arrays.is_empty() {
                scan.index.warn(Index::empty_part(path));
            }
            for (key, member, found) in arrays {
                if scan.index.find(&key).is_some() {
                    scan.index.warn(Index::repeated_key(&key).in_file(path));
                    continue;
                }
                if let (Ok((_, ArrayForm::Classes(own))), ArrayForm::Classes(dim)) = (&found, form)
                    && *own > dim
                {
                    let message = format!("the class id {} is not below dim = {dim}", own - 1);
                    return Err(Error::new(ErrorKind::Dimension, message).in_file(path).for_key(&key));
                }
                scan.places.push((number, member, found.as_ref().ok().map(|(header, _)| *header)));
                match found
                    .and_then(|(header, own)| check_form(own, form, dim.is_some()).map(|()| header.rows))
                {
                    Ok(rows) => scan.index.push(&key, &[rows]),
                    Err(fault) => scan.index.push_fault(&key, fault.in_file(path)),
                }
            }
        }
        scan.index.cut_chunks();
        Ok(scan)
    }

    pub(crate) fn locate(&self, sequence: usize) -> Location {
        Location::new(self.files.path(self.places[sequence].0), Place::File)
    }

    /// The sequence that belongs to another stream's `key`. A file's name may lack the key's first folders.
    pub(crate) fn find(&self, key: &[u8]) -> Option<usize> {
        let file = |tail| self.index.find(tail).filter(|&sequence| self.places[sequence].1.is_none());
        self.index.find(key).or_else(|| keys::tails(key).skip(1).find_map(file))
    }

    /// The file of a sequence, and its bytes there.
    pub(crate) fn extent(&self, sequence: usize) -> (usize, Range<u64>) {
        let (file, member, _) = &self.places[sequence];
        (*file, member.as_ref().map_or(0..self.files.size(*file), |member| member.bytes.clone()))
    }

    pub(crate) fn read(&self, sequence: usize) -> Result<Samples> {
        let ((file, range), (_, member, header)) = (self.extent(sequence), &self.places[sequence]);
        let read = || {
            self.index.check_usable(sequence)?;
            let (header, stored) =
                (header.expect("a usable array has a header"), self.files.read(file, range)?);
            header.samples(match member {
                Some(member) => member.values(&stored, &header)?,
                None => stored.slice(stored.len().min(header.size as usize)..),
            })
        };
        read().map_err(|error| error.at(self.locate(sequence)).for_key(self.index.key(sequence)))
    }
}

fn check_form(own: ArrayForm, stream: ArrayForm, is_given: bool) -> Result<()> {
    match (own, stream) {
        (ArrayForm::Features(found), ArrayForm::Features(dim)) if found != dim => {
            let source = if is_given { "`dim` says" } else { "in the first array" };
            Err(Error::new(
                ErrorKind::Dimension,
                format!("a frame has {found} values, expected {dim} as {source}"),
            ))
        }
        (ArrayForm::Classes(_), ArrayForm::Features(_)) => {
            Err(Error::new(ErrorKind::WrongKind, "the array has integers, expected floats as most have"))
        }
        (ArrayForm::Features(_), ArrayForm::Classes(_)) => {
            Err(Error::new(ErrorKind::WrongKind, "the array has floats, expected integers as most have"))
        }
        _ => Ok(()),
    }
}

//! Lists and checks the arrays of files and archives.

use std::io::{Cursor, Read};
use std::sync::OnceLock;

use framefeed_core::{Bytes, Error, ErrorKind, Location, Place, Result, Samples};
use framefeed_io::files::{self, Found, KeyedFiles, StampedFile};
use framefeed_io::{Index, Io, keys};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::EXTENSION;
use crate::array::{self, Header, HeaderReader, Vectors};

type Zip = ZipArchive<Cursor<Bytes>>;

fn unreadable(error: ZipError) -> Error {
    Error::malformed(format!("expected a whole npz archive: {error}"))
}

/// What an array holds, or all the arrays of a stream.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ArrayForm {
    /// With so many values a frame.
    Features(usize),
    /// With ids below this.
    Classes(usize),
}

/// An array as it was found: its key, its number if it is in an archive, and its header and form.
type Array = (Vec<u8>, Option<usize>, Result<(Header, ArrayForm)>);

#[derive(Serialize, Deserialize)]
pub(crate) struct ArrayFile {
    pub(crate) stamped: StampedFile,
    /// Behind a pointer, since most files of a large corpus are no archives.
    #[serde(skip)]
    archive: OnceLock<Box<Result<Zip>>>,
}

impl ArrayFile {
    /// The file, and what it holds. An error means that an archive cannot be read.
    fn scan(stamped: StampedFile, key: Vec<u8>, headers: &HeaderReader) -> Result<(Self, Vec<Array>)> {
        let (bytes, archive) = (stamped.read(), OnceLock::new());
        let starts_with = |start: &[u8]| bytes.as_ref().is_ok_and(|bytes| bytes.starts_with(start));
        if starts_with(array::MAGIC)
            || (files::has_extension(stamped.path(), &["npy"]) && !starts_with(b"PK"))
        {
            let form = bytes.and_then(|bytes| {
                let header = headers.read(&mut &bytes[..])?;
                form(&header, bytes.len() as u64, || Ok(bytes.slice(header.size as usize..)))
            });
            return Ok((Self { stamped, archive }, vec![(key, None, form)]));
        }
        let in_file = |error: ZipError| unreadable(error).in_file(stamped.path());
        let (mut zip, mut arrays) = (Zip::new(Cursor::new(bytes?)).map_err(in_file)?, Vec::new());
        for number in 0..zip.len() {
            let mut member = zip.by_index(number).map_err(in_file)?;
            if member.is_dir() {
                continue;
            }
            let (name, size) = (member.name_raw(), member.size());
            let key = name.strip_suffix(EXTENSION.as_bytes()).unwrap_or(name).to_owned();
            let header = headers.read(&mut member);
            arrays.push((
                key,
                Some(number),
                header.and_then(|header| form(&header, size, || header.rest(&mut member))),
            ));
        }
        archive.get_or_init(|| Box::new(Ok(zip)));
        Ok((Self { stamped, archive }, arrays))
    }

    fn read(&self, member: Option<usize>, header: &Header) -> Result<Samples> {
        let Some(number) = member else {
            let bytes = self.stamped.read()?;
            return header.samples(bytes.slice(bytes.len().min(header.size as usize)..));
        };
        let open = || Zip::new(Cursor::new(self.stamped.read()?)).map_err(unreadable);
        let mut zip = Result::clone(self.archive.get_or_init(|| Box::new(open())))?;
        let mut member = zip.by_index(number).map_err(unreadable)?;
        std::io::copy(&mut (&mut member).take(header.size.into()), &mut std::io::sink())?;
        header.samples(header.rest(&mut member)?)
    }
}

/// Checks an array of `size` bytes. Only labels are read, since their largest id tells the number of classes.
fn form(header: &Header, size: u64, values: impl FnOnce() -> Result<Bytes>) -> Result<(Header, ArrayForm)> {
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
    pub(crate) files: Vec<ArrayFile>,
    pub(crate) folders: Vec<StampedFile>,
    /// For each sequence, its file, its number if that is an archive, and its header if it can be used.
    places: Vec<(usize, Option<usize>, Option<Header>)>,
}

impl ArrayIndex {
    /// Without a `dim`, the first features or the largest class id give it.
    pub(crate) fn new(io: &Io, sources: &[Found], dim: Option<usize>, vectors: Vectors) -> Result<Self> {
        let KeyedFiles { files, folders, empty, .. } = KeyedFiles::list(io, sources, &["npy", "npz"])?;
        let headers = HeaderReader::new(vectors);
        let scanned = files.into_par_iter().map(|(path, key)| ArrayFile::scan(io.stamp(path), key, &headers));
        let scanned: Vec<_> = scanned.collect::<Vec<_>>().into_iter().collect::<Result<_>>()?;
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
                    Some((file, (key, _, Err(fault)))) => {
                        fault.clone().in_file(file.stamped.path()).for_key(key)
                    }
                    _ => Error::new(ErrorKind::Empty, "found no arrays here")
                        .at(sources.first().map(|source| Location::new(&source.path, Place::File))),
                });
            }
        };

        let mut scan = Self { index: Index::new(1), form, files: Vec::new(), folders, places: Vec::new() };
        empty.iter().for_each(|folder| scan.index.warn(Index::empty_part(folder)));
        for (file, arrays) in scanned {
            let path = file.stamped.path();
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
                scan.places.push((scan.files.len(), member, found.as_ref().ok().map(|(header, _)| *header)));
                match found
                    .and_then(|(header, own)| check_form(own, form, dim.is_some()).map(|()| header.rows))
                {
                    Ok(rows) => scan.index.push(&key, &[rows]),
                    Err(fault) => scan.index.push_fault(&key, fault.in_file(path)),
                }
            }
            scan.files.push(file);
        }
        scan.index.cut_chunks();
        Ok(scan)
    }

    pub(crate) fn locate(&self, sequence: usize) -> Location {
        Location::new(self.files[self.places[sequence].0].stamped.path(), Place::File)
    }

    /// The sequence that belongs to another stream's `key`. A file's name may lack the key's first folders.
    pub(crate) fn find(&self, key: &[u8]) -> Option<usize> {
        let file = |tail| self.index.find(tail).filter(|&sequence| self.places[sequence].1.is_none());
        self.index.find(key).or_else(|| keys::tails(key).skip(1).find_map(file))
    }

    pub(crate) fn read(&self, sequence: usize) -> Result<Samples> {
        let (file, member, header) = self.places[sequence];
        let read = self
            .index
            .check_usable(sequence)
            .and_then(|()| self.files[file].read(member, &header.expect("a usable array has a header")));
        read.map_err(|error| error.at(self.locate(sequence)).for_key(self.index.key(sequence)))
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

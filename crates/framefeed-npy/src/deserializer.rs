//! Reads archives.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;

use framefeed_core::{
    Alignment, Bytes, Chunk, DenseSamples, Deserializer, Error, ErrorKind, Index, Location, Place, Result,
    StreamInfo, chunk_on_demand, files,
};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::{EXTENSION, array};

type Zip = ZipArchive<Cursor<Bytes>>;

fn unreadable(error: ZipError) -> Error {
    Error::malformed(format!("expected a whole npz archive: {error}"))
}

/// One dense stream from `.npz` archives. An array's name is its key.
pub struct NpyDeserializer {
    stream: StreamInfo,
    archives: Vec<(PathBuf, Zip)>,
    index: Index,
    /// For each sequence, its archive and its number in that.
    members: Vec<(usize, usize)>,
}

impl NpyDeserializer {
    /// Reads the arrays' headers. The first matrix sets the dimension.
    pub fn open(name: &str, paths: Vec<PathBuf>) -> Result<Self> {
        let (mut index, mut members, mut archives, mut dim) = (Index::new(1), Vec::new(), Vec::new(), None);
        for path in paths {
            let in_file = |error: ZipError| unreadable(error).in_file(&path);
            let mut zip = Zip::new(Cursor::new(files::read(&path)?)).map_err(in_file)?;
            if zip.is_empty() {
                index.warn(Index::empty_part(&path));
            }
            for number in 0..zip.len() {
                let mut member = zip.by_index(number).map_err(in_file)?;
                if member.is_dir() {
                    continue;
                }
                let name = member.name_raw();
                let key = name.strip_suffix(EXTENSION.as_bytes()).unwrap_or(name).to_owned();
                if index.find(&key).is_some() {
                    index.warn(Index::repeated_key(&key).in_file(&path));
                    continue;
                }
                members.push((archives.len(), number));
                match array::Header::read(&mut member).and_then(|header| rows(&header, &mut dim)) {
                    Ok(rows) => index.push(&key, &[rows]),
                    Err(fault) => index.push_fault(&key, fault.in_file(&path)),
                }
            }
            archives.push((path, zip));
        }
        index.cut_chunks();
        let dim = dim.ok_or_else(|| {
            let empty = || {
                Error::new(ErrorKind::Empty, "the archive has no arrays")
                    .at(archives.first().map(|(path, _)| Location::new(path, Place::File)))
            };
            index.fault(0).cloned().unwrap_or_else(empty)
        })?;
        Ok(Self {
            stream: StreamInfo::dense(name, [dim]).alignment(Alignment::Frames),
            archives,
            index,
            members,
        })
    }

    /// The matrix of a sequence of the [index](Deserializer::index).
    pub fn read(&self, sequence: usize) -> Result<DenseSamples> {
        let (archive, number) = self.members[sequence];
        let (path, zip) = &self.archives[archive];
        let mut zip = zip.clone();
        let read = zip
            .by_index(number)
            .map_err(unreadable)
            .and_then(|mut member| array::Header::read(&mut member)?.values(&mut member));
        read.map_err(|error| error.in_file(path).for_key(self.index.key(sequence)))
    }
}

fn rows(header: &array::Header, dim: &mut Option<usize>) -> Result<u32> {
    let (found, dim) = (header.columns, *dim.get_or_insert(header.columns));
    if found != dim {
        let message = format!("a frame has {found} values, expected {dim} as in the first array");
        return Err(Error::new(ErrorKind::Dimension, message));
    }
    Ok(header.rows)
}

impl Deserializer for NpyDeserializer {
    fn streams(&self) -> Vec<StreamInfo> {
        vec![self.stream.clone()]
    }

    fn num_chunks(&self) -> usize {
        self.index.num_chunks()
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        Ok(chunk_on_demand(self.index.chunk(chunk), move |sequence| Ok(vec![self.read(sequence)?.into()])))
    }

    fn index(&self) -> Option<&Index> {
        Some(&self.index)
    }

    fn locate(&self, sequence: usize) -> Option<Location> {
        Some(Location::new(&self.archives[self.members[sequence].0].0, Place::File))
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.archives.iter().map(|(path, _)| path.clone()).collect()
    }
}

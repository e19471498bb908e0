use std::ops::Range;

use bstr::BString;
use framefeed_core::{Dtype, Error, ErrorKind, Place, Result, limits, quoted};
use framefeed_io::files;
use framefeed_io::files::StampedFile;
use serde::{Deserialize, Serialize};

use super::cursor::CbfCursor;

const MAGIC: &[u8] = b"nib_ktnc";
const VERSION: u32 = 1;
/// The first chunk follows the magic number and the version.
const DATA_START: u64 = 12;

/// A field of a CBF file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CbfField {
    /// Its name.
    pub name: String,
    /// Whether its samples are sparse.
    pub sparse: bool,
    /// The type of the stored values: `F32` or `F64`.
    pub dtype: Dtype,
    /// The values of a dense sample, or the columns of a sparse one.
    pub dim: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct StoredChunk {
    pub(super) bytes: Range<u64>,
    pub(super) sequences: u32,
    samples: u32,
}

/// The header of a CBF file, which stands at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CbfHeader {
    pub(super) fields: Vec<CbfField>,
    pub(super) chunks: Vec<StoredChunk>,
}

impl CbfHeader {
    /// Reads the header of a file.
    pub fn open(file: impl Into<StampedFile>) -> Result<Self> {
        let file = file.into();
        Self::parse(&file.read()?).map_err(|error| error.in_file(file.path()))
    }

    /// Finds the header in the bytes of a whole file, and checks it against their size.
    pub fn parse(file: &[u8]) -> Result<Self> {
        check_start(file)?;
        let (start, mut cursor) = find_header(file)?;
        let (chunks, fields) = (cursor.u32("the chunk count")?, cursor.u32("the field count")?);
        if fields == 0 {
            return Err(Error::malformed("the file has no fields").at_place(Place::Offset(start)));
        }
        let fields = (0..fields).map(|_| field(&mut cursor)).collect::<Result<Vec<_>>>()?;

        let table = cursor.offset();
        let mut chunks = (0..chunks).map(|_| chunk(&mut cursor)).collect::<Result<Vec<_>>>()?;
        if cursor.remaining() > 0 {
            let message = format!("found {} more bytes, expected the header's end", cursor.remaining());
            return Err(Error::malformed(message).at_place(Place::Offset(cursor.offset())));
        }
        let mut end = start;
        for (number, chunk) in chunks.iter_mut().enumerate().rev() {
            // A sequence takes at least its length, and a sample count in each field.
            let least = u64::from(chunk.sequences).saturating_mul(4 * (1 + fields.len() as u64));
            if chunk.bytes.start < DATA_START || chunk.bytes.start.saturating_add(least) > end {
                let message = format!(
                    "chunk {number} has {} sequences from offset {}, expected them to fit between \
                     {DATA_START} and {end}",
                    chunk.sequences, chunk.bytes.start
                );
                return Err(Error::malformed(message).at_place(Place::Offset(table + 16 * number as u64)));
            }
            chunk.bytes.end = std::mem::replace(&mut end, chunk.bytes.start);
        }
        Ok(Self { fields, chunks })
    }

    /// The fields, in the order in which they are stored.
    pub fn fields(&self) -> &[CbfField] {
        &self.fields
    }

    /// The number of chunks in the file. A deserializer cuts its own.
    pub fn num_chunks(&self) -> usize {
        self.chunks.len()
    }

    /// The number of sequences.
    pub fn num_sequences(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.sequences)).sum()
    }

    /// The sum of the sequences' lengths, each that of its longest field.
    pub fn num_samples(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.samples)).sum()
    }
}

fn check_start(file: &[u8]) -> Result<()> {
    let start = &file[..file.len().min(1024)];
    if !start.starts_with(MAGIC) && !MAGIC.starts_with(start) {
        let is_ctf = start.contains(&b'|') && !start.contains(&0);
        let found = match files::recognize(start).or(is_ctf.then_some("CTF text")) {
            Some(kind) => format!("this is {kind}"),
            None => format!("it starts with {}", quoted(&start[..start.len().min(MAGIC.len())])),
        };
        return Err(Error::new(ErrorKind::WrongKind, format!("expected a CBF file, but {found}")));
    }
    let mut cursor = CbfCursor::new(file, 0, "the file");
    cursor.take(MAGIC.len() as u64, "the magic number")?;
    match cursor.u32("the version")? {
        VERSION => Ok(()),
        version => Err(Error::malformed(format!("the version is {version}, expected {VERSION}"))
            .at_place(Place::Offset(MAGIC.len() as u64))),
    }
}

/// The header's offset, which the last 8 bytes give, and a cursor after its magic number.
fn find_header(file: &[u8]) -> Result<(u64, CbfCursor<'_>)> {
    let found = file.split_last_chunk().and_then(|(before, &offset)| {
        let start = u64::from_le_bytes(offset);
        let header = before.get(usize::try_from(start).ok()?..)?.strip_prefix(MAGIC)?;
        (start >= DATA_START)
            .then(|| (start, CbfCursor::new(header, start + MAGIC.len() as u64, "the header")))
    });
    found.ok_or_else(|| {
        Error::new(ErrorKind::Truncated, "expected the offset of the header in the file's last 8 bytes")
            .note("the file is cut, or has been added to")
            .at_place(Place::Offset(file.len().saturating_sub(8) as u64))
    })
}

fn field(cursor: &mut CbfCursor<'_>) -> Result<CbfField> {
    let place = Place::Offset(cursor.offset());
    let sparse = cursor.flag("a field's storage")?;
    let name_len = cursor.u32("a name's length")?.into();
    limits::check("a name's length", name_len, limits::MAX_LINE as u64)
        .map_err(|error| error.at_place(place))?;
    let name = BString::from(cursor.take(name_len, "a field's name")?).to_string();
    let dtype = if cursor.flag("a field's type")? { Dtype::F64 } else { Dtype::F32 };
    let dim = cursor.u32("a field's dimension")? as usize;
    let limit = if sparse { limits::MAX_SPARSE_DIM } else { limits::MAX_DENSE_DIM };
    if !(1..=limit).contains(&dim) {
        let kind = if dim == 0 { ErrorKind::Dimension } else { ErrorKind::Limit };
        let message =
            format!("the field {name:?} has a dimension of {dim}, expected 1 to the limit of {limit}");
        return Err(Error::new(kind, message).at_place(place));
    }
    Ok(CbfField { name, sparse, dtype, dim })
}

fn chunk(cursor: &mut CbfCursor<'_>) -> Result<StoredChunk> {
    let start = cursor.u64("a chunk's offset")?;
    let (sequences, samples) = (cursor.u32("a sequence count")?, cursor.u32("a sample count")?);
    Ok(StoredChunk { bytes: start..start, sequences, samples })
}

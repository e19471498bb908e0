//! Fetches a row group from a store without its audio.
//!
//! In an uncompressed page each value follows its length, so one can step from the head of one audio file to the
//! next. The result has the row group's size, with zeros for all that was passed over, and parses as the whole does.

use std::io::BufReader;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use framefeed_audio::{AudioInput, HEAD_BYTES, recognize};
use framefeed_core::sync::lock;
use framefeed_core::{Bytes, Result};
use framefeed_io::files::StampedFile;
use memmap2::MmapMut;
use parquet::basic::{Compression, ConvertedType, Encoding, Type};
use parquet::column::page::Page;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::shard::stretch::Stretch;

/// Shorter values come sooner all together than by a request for each.
const LONG_VALUE: i64 = 32 << 10;
/// The bytes that tell the length of a value, or of a page's levels.
const PREFIX: u64 = 4;

fn is_worth_skimming(column: &ColumnChunkMetaData) -> bool {
    (column.column_type(), column.column_descr().converted_type(), column.compression())
        == (Type::BYTE_ARRAY, ConvertedType::NONE, Compression::UNCOMPRESSED)
        && column.compressed_size() / column.num_values().max(1) >= LONG_VALUE
}

/// The bytes `range` of the file, which hold `group`. `None` if they must be read whole, as pages with checksums must.
pub(super) fn row_group(file: &StampedFile, group: &RowGroupMetaData, range: Range<u64>) -> Option<Bytes> {
    if range.end > file.size() || !group.columns().iter().any(is_worth_skimming) {
        return None;
    }
    // Only the pages that are written to take memory.
    let bytes = MmapMut::map_anon((range.end - range.start) as usize).ok()?;
    #[cfg(target_os = "linux")]
    bytes.advise(memmap2::Advice::NoHugePage).ok();
    let mut copy = SparseCopy { file, range, bytes, fetched: 0..0 };
    for column in group.columns() {
        let (start, len) = column.byte_range();
        match is_worth_skimming(column) {
            true => copy.skim_column(column, group.num_rows() as usize)?,
            false => _ = copy.fetch(start..start + len)?,
        }
    }
    Some(Bytes::from_owner(copy.bytes))
}

/// A stretch of a file, of which only some parts have been fetched.
struct SparseCopy<'a> {
    file: &'a StampedFile,
    range: Range<u64>,
    bytes: MmapMut,
    /// What the last request brought.
    fetched: Range<u64>,
}

impl SparseCopy<'_> {
    /// Fetches `wanted`, and after it as much as the head of a next value takes.
    fn fetch(&mut self, wanted: Range<u64>) -> Option<&[u8]> {
        let within = |range: &Range<u64>| {
            (range.start - self.range.start) as usize..(range.end - self.range.start) as usize
        };
        if wanted.start < self.fetched.start || wanted.end > self.fetched.end {
            self.fetched = wanted.start..self.range.end.min(wanted.end + PREFIX + HEAD_BYTES as u64);
            let read = self.file.read_long_range(self.fetched.clone()).ok()?;
            self.bytes.get_mut(within(&self.fetched))?.copy_from_slice(&read);
        }
        self.bytes.get(within(&wanted))
    }

    /// The bytes that follow the length at `offset`.
    fn prefixed(&mut self, offset: u64) -> Option<Range<u64>> {
        let len = u32::from_le_bytes(self.fetch(offset..offset + PREFIX)?.try_into().ok()?);
        Some(offset + PREFIX..offset + PREFIX + u64::from(len))
    }

    fn skim_column(&mut self, column: &ColumnChunkMetaData, rows: usize) -> Option<()> {
        let headers =
            Arc::new(PageHeaders { file: Arc::new(WholeFile(self.file.clone())), body: Mutex::default() });
        let mut at = column.byte_range().0;
        for page in SerializedPageReader::new(headers.clone(), column, rows, None).ok()? {
            let (page, body) = (page.ok()?, lock(&headers.body).clone());
            self.fetch(at..body.start)?;
            match self.first_value(&page, column, body.start) {
                Some(first) => self.skim_values(first..body.end)?,
                None => _ = self.fetch(body.clone())?,
            }
            at = body.end;
        }
        Some(())
    }

    /// Fetches a page's levels, and tells where its values start. `None` unless they each follow their length.
    fn first_value(&mut self, page: &Page, column: &ColumnChunkMetaData, start: u64) -> Option<u64> {
        let end_of_levels = match *page {
            Page::DictionaryPage { .. } => start,
            Page::DataPage { encoding: Encoding::PLAIN, def_level_encoding, rep_level_encoding, .. } => {
                let descr = column.column_descr();
                [(descr.max_rep_level(), rep_level_encoding), (descr.max_def_level(), def_level_encoding)]
                    .into_iter()
                    .filter(|(max_level, _)| *max_level > 0)
                    .try_fold(start, |at, (_, encoding)| {
                        self.prefixed(at).filter(|_| encoding == Encoding::RLE).map(|levels| levels.end)
                    })?
            }
            Page::DataPageV2 {
                encoding: Encoding::PLAIN, def_levels_byte_len, rep_levels_byte_len, ..
            } => start + u64::from(def_levels_byte_len) + u64::from(rep_levels_byte_len),
            _ => return None,
        };
        self.fetch(start..end_of_levels).map(|_| end_of_levels)
    }

    fn skim_values(&mut self, mut rest: Range<u64>) -> Option<()> {
        while !rest.is_empty() {
            let value = self.prefixed(rest.start).filter(|value| value.end <= rest.end)?;
            if recognize(self.fetch(value.start..value.end.min(value.start + HEAD_BYTES as u64))?).is_none() {
                self.fetch(value.clone())?;
            }
            rest.start = value.end;
        }
        Some(())
    }
}

struct WholeFile(StampedFile);

impl AudioInput for WholeFile {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.0.read_range(range)
    }
}

/// Lets the library parse the headers of pages. It gets zeros for each page's body, whose place is noted.
struct PageHeaders {
    file: Arc<WholeFile>,
    body: Mutex<Range<u64>>,
}

impl Length for PageHeaders {
    fn len(&self) -> u64 {
        self.file.size()
    }
}

impl ChunkReader for PageHeaders {
    type T = BufReader<Stretch<Arc<WholeFile>>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(1024, Stretch { input: self.file.clone(), bytes: start..self.len() }))
    }

    fn get_bytes(&self, start: u64, len: usize) -> parquet::errors::Result<Bytes> {
        *lock(&self.body) = start..start + len as u64;
        Ok(vec![0; len].into())
    }
}

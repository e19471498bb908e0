//! Finds every sequence of whole files, from the sample counts alone.

use std::ops::Range;

use framefeed_core::{Error, ErrorKind, Place, Result, StreamInfo};
use framefeed_io::files::{DataFiles, Found};
use framefeed_io::{Index, Io};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cursor::CbfCursor;
use super::header::StoredChunk;
use super::record::CbfRecord;
use super::{CbfField, CbfHeader, CbfStream};
use crate::fields;
use crate::indexer::Indexer;

#[derive(Serialize, Deserialize)]
pub(super) struct CbfScan {
    pub(super) index: Index,
    pub(super) files: DataFiles,
    /// The field of each stream.
    pub(super) fields: Vec<CbfField>,
    /// For each file, the sequence after its last.
    file_ends: Vec<usize>,
    /// For each sequence, its bytes in each stream.
    records: Vec<Range<u64>>,
}

/// For each sequence of a chunk, its length and its bytes in each stream.
type WalkedCbf = (Vec<u32>, Vec<Range<u64>>);

pub(super) fn stream_infos(streams: &[CbfStream], fields: &[CbfField]) -> Vec<StreamInfo> {
    let info = |(stream, field): (&CbfStream, &CbfField)| {
        let make = if field.sparse { StreamInfo::sparse } else { StreamInfo::dense };
        make(stream.name.clone(), [field.dim]).dtype(field.dtype)
    };
    streams.iter().zip(fields).map(info).collect()
}

impl CbfScan {
    /// Indexes the files. There must be at least one source and one stream.
    pub(super) fn new(io: &Io, sources: &[Found], streams: &[CbfStream]) -> Result<Self> {
        let first = &sources[0].path;
        let (_, fields) =
            select(&CbfHeader::open(io.stamp(first))?, streams).map_err(|error| error.in_file(first))?;
        let mut indexer = Indexer::new(&stream_infos(streams, &fields));
        let (mut files, mut file_ends, mut records) = (DataFiles::default(), Vec::new(), Vec::new());
        for Found { path, .. } in sources {
            let file = io.stamp(path);
            let bytes = file.read()?;
            let header = CbfHeader::parse(&bytes).map_err(|error| error.in_file(path))?;
            let (wanted, own) = select(&header, streams).map_err(|error| error.in_file(path))?;
            if let Some((found, expected)) =
                own.iter().zip(&fields).find(|(found, expected)| found != expected)
            {
                let message = format!("found {found:?}, expected {expected:?} as in {}", first.display());
                return Err(Error::new(ErrorKind::Dimension, message).in_file(path));
            }
            let walked: Vec<_> =
                header.chunks.par_iter().map(|chunk| walk(&bytes, chunk, &header.fields, &wanted)).collect();
            for (chunk, walked) in header.chunks.iter().zip(walked) {
                let cells = chunk.sequences as usize * streams.len();
                let fault = walked.as_ref().err().cloned();
                let (lengths, ranges) =
                    walked.unwrap_or_else(|_| (vec![0; cells], vec![chunk.bytes.clone(); cells]));
                for (lengths, ranges) in
                    lengths.chunks_exact(streams.len()).zip(ranges.chunks_exact(streams.len()))
                {
                    indexer.push(None, lengths);
                    if let Some(stream) = lengths.iter().position(|&len| len == 0) {
                        let fault = fault.clone().unwrap_or_else(|| fields::absent(&fields[stream].name));
                        let sequence = indexer.index.len() - 1;
                        indexer.index.set_fault(sequence, fault.at_offset(path, ranges[stream].start));
                    }
                }
                records.extend(ranges);
            }
            if header.chunks.iter().all(|chunk| chunk.sequences == 0) {
                indexer.index.warn(Index::empty_part(path));
            }
            files.push_stamped(file);
            file_ends.push(indexer.index.len());
        }
        Ok(Self { index: indexer.finish(), files, fields, file_ends, records })
    }

    /// The file of a sequence, and its bytes there in each stream.
    pub(super) fn extent(&self, sequence: usize) -> (usize, &[Range<u64>]) {
        let streams = self.fields.len();
        (
            self.file_ends.partition_point(|&end| end <= sequence),
            &self.records[sequence * streams..][..streams],
        )
    }
}

/// The number and the form of each stream's field.
fn select(header: &CbfHeader, streams: &[CbfStream]) -> Result<(Vec<usize>, Vec<CbfField>)> {
    let with_form = |number: usize| (number, header.fields[number].clone());
    streams.iter().map(|stream| stream.find_in(&header.fields).map(with_form)).collect()
}

/// One wrong count shifts all that follows it, so a chunk is used only if its counts fill it exactly.
fn walk(file: &[u8], chunk: &StoredChunk, fields: &[CbfField], wanted: &[usize]) -> Result<WalkedCbf> {
    let Range { start, end } = chunk.bytes;
    let mut cursor = CbfCursor::new(&file[start as usize..end as usize], start, "the chunk");
    cursor.take(4 * u64::from(chunk.sequences), "lengths")?;
    let cells = chunk.sequences as usize * wanted.len();
    let (mut lengths, mut ranges) = (vec![0; cells], vec![0..0; cells]);
    for (number, field) in fields.iter().enumerate() {
        let streams: Vec<_> = (0..wanted.len()).filter(|&stream| wanted[stream] == number).collect();
        for sequence in 0..chunk.sequences as usize {
            let start = cursor.offset();
            let record = CbfRecord::take(&mut cursor, field)
                .map_err(|error| error.context(format_args!("field {:?}", field.name)))?;
            for cell in streams.iter().map(|stream| sequence * wanted.len() + stream) {
                (lengths[cell], ranges[cell]) = (record.samples, start..cursor.offset());
            }
        }
    }
    if cursor.remaining() > 0 {
        let message = format!("found {} more bytes, expected the chunk's end", cursor.remaining());
        return Err(Error::malformed(message).at_place(Place::Offset(cursor.offset())));
    }
    Ok((lengths, ranges))
}

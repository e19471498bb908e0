//! What `get_chunk` returned, checked and ready to be read without the GIL.

use framefeed::{Chunk, Error, ErrorKind, Result, Samples, StreamInfo};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};

use super::column::Column;
use super::pins::Pins;
use super::values::Unshared;
use crate::errors::{WrapException, class_of};

pub struct PythonChunk(Vec<Column>);

impl PythonChunk {
    pub fn new(streams: &[StreamInfo], data: Bound<'_, PyAny>) -> Result<Self> {
        let unshared = Unshared::of(&data).filter(|_| data.is_exact_instance_of::<PyDict>());
        let data = data.cast::<PyMapping>().map_err(|_| {
            let message =
                format!("found {}, expected a dict from each stream's name to its data", class_of(&data));
            Error::new(ErrorKind::WrongKind, message)
        })?;
        let pins = Pins::new(data.py());
        let columns = by_stream(streams, data, |info, data| {
            Column::new(info, data, unshared.and_then(|dict| dict.item(data)), &pins)
        })?;
        check_counts(streams, columns.iter().map(Column::num_sequences))?;
        Ok(Self(columns))
    }
}

impl Chunk for PythonChunk {
    fn num_sequences(&self) -> usize {
        self.0.first().map_or(0, Column::num_sequences)
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        let mut samples = Vec::with_capacity(self.0.len());
        for column in &self.0 {
            samples.push(column.sequence(sequence)?);
        }
        Ok(samples)
    }

    fn as_rows(&self) -> Option<Vec<Samples>> {
        self.0.iter().map(Column::as_rows).collect()
    }
}

/// Converts each stream's entry of a dict that must have one for every stream, and no other.
pub fn by_stream<T>(
    streams: &[StreamInfo],
    entries: &Bound<'_, PyMapping>,
    convert: impl Fn(&StreamInfo, &Bound<'_, PyAny>) -> Result<T>,
) -> Result<Vec<T>> {
    let py = entries.py();
    let names: Vec<&str> = streams.iter().map(|stream| &*stream.name).collect();
    let is_known = |key: &Bound<'_, PyAny>| names.iter().any(|name| key.eq(name).unwrap_or(false));
    if let Some(unknown) = entries.keys().wrap_exception(py)?.iter().find(|key| !is_known(key)) {
        return Err(Error::malformed(format!("stream `{unknown}` is unknown; the streams are {names:?}")));
    }
    let entry = |info: &StreamInfo| {
        if !entries.contains(&info.name).wrap_exception(py)? {
            return Err(Error::malformed(format!("stream `{}` is missing", info.name)));
        }
        convert(info, &entries.get_item(&info.name).wrap_exception(py)?)
            .map_err(|error| error.context(format_args!("stream `{}`", info.name)))
    };
    streams.iter().map(entry).collect()
}

/// Refuses streams that differ in their number of sequences.
pub fn check_counts(streams: &[StreamInfo], counts: impl Iterator<Item = usize>) -> Result<()> {
    let mut counts = streams.iter().map(|stream| &stream.name).zip(counts);
    let Some((first, expected)) = counts.next() else { return Ok(()) };
    counts.find(|&(_, count)| count != expected).map_or(Ok(()), |(name, count)| {
        let message = format!("stream `{name}` has {count} sequences, expected {expected} as in `{first}`");
        Err(Error::new(ErrorKind::LengthMismatch, message))
    })
}

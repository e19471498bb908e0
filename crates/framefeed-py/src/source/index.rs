//! An index from `chunk_lengths` and `chunk_keys`.

use framefeed::{Error, ErrorKind, Index, Result, StreamInfo};
use framefeed_core::limits;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping, PyString};

use super::chunk::{by_stream, check_counts};
use super::ndarray::Array;
use super::values::integers;
use crate::errors::{WrapException, class_of};

/// `None` if the deserializer does not know its lengths.
pub fn read(
    deserializer: &Bound<'_, PyAny>,
    streams: &[StreamInfo],
    chunks: usize,
    is_broadcast: impl Fn(&str) -> bool,
) -> Result<Option<Index>> {
    let py = deserializer.py();
    let mut index = None;
    for chunk in 0..chunks {
        let lengths = deserializer.call_method1("chunk_lengths", (chunk,)).wrap_exception(py)?;
        let keys = deserializer.call_method1("chunk_keys", (chunk,)).wrap_exception(py)?;
        if chunk == 0 && lengths.is_none() {
            return if keys.is_none() {
                Ok(None)
            } else {
                Err(Error::config("chunk_keys() needs chunk_lengths()"))
            };
        }
        let for_streams = lengths.cast::<PyMapping>().is_ok();
        let index = index.get_or_insert_with(|| match for_streams {
            true => Index::new(streams.len()),
            false => Index::of_sequence_lengths(streams.len()),
        });
        let lengths = stream_lengths(streams, &lengths, &is_broadcast)
            .map_err(|error| error.context(format_args!("chunk_lengths({chunk})")))?;
        push_chunk(index, chunk, &lengths, &keys)
            .map_err(|error| error.context(format_args!("chunk_keys({chunk})")))?;
    }
    Ok(index)
}

/// For each stream, the length of each sequence.
fn stream_lengths(
    streams: &[StreamInfo],
    given: &Bound<'_, PyAny>,
    is_broadcast: impl Fn(&str) -> bool,
) -> Result<Vec<Vec<u32>>> {
    if let Ok(entries) = given.cast::<PyMapping>() {
        let lengths = by_stream(streams, entries, |_, lengths| list_of_lengths(lengths))?;
        return check_counts(streams, lengths.iter().map(Vec::len)).map(|()| lengths);
    }
    let lengths = list_of_lengths(given)?;
    let of_stream =
        |info: &StreamInfo| if is_broadcast(&info.name) { vec![1; lengths.len()] } else { lengths.clone() };
    Ok(streams.iter().map(of_stream).collect())
}

fn list_of_lengths(given: &Bound<'_, PyAny>) -> Result<Vec<u32>> {
    let as_array = || Ok(given.py().import("numpy")?.call_method1("asarray", (given,))?.cast_into()?);
    let array: Array<'_> = as_array().wrap_exception(given.py())?;
    if array.ndim() != 1 {
        let message =
            format!("found {} of the shape {:?}, expected a list of lengths", class_of(given), array.shape());
        return Err(Error::new(ErrorKind::WrongKind, message));
    }
    integers(&array, "length", 0..limits::MAX_SEQUENCE as i64 + 1)
}

fn push_chunk(index: &mut Index, chunk: usize, lengths: &[Vec<u32>], keys: &Bound<'_, PyAny>) -> Result<()> {
    let count = lengths.first().map_or(0, Vec::len);
    let keys = (!keys.is_none()).then(|| list_of_keys(keys, count)).transpose()?;
    let (mut row, mut numbered) = (Vec::new(), format!("{chunk}:").into_bytes());
    let prefix = numbered.len();
    for sequence in 0..count {
        row.clear();
        row.extend(lengths.iter().map(|lengths| lengths[sequence]));
        match keys.as_ref().map(|keys| &keys[sequence]) {
            Some(key) if index.find(key).is_some() => {
                index.warn(Index::repeated_key(key));
                index.push_fault(key, Index::repeated_key(key));
            }
            Some(key) => index.push(key, &row),
            None => {
                numbered.truncate(prefix);
                numbered.extend_from_slice(itoa::Buffer::new().format(sequence).as_bytes());
                index.push(&numbered, &row);
            }
        }
    }
    index.end_chunk();
    Ok(())
}

fn list_of_keys(given: &Bound<'_, PyAny>, count: usize) -> Result<Vec<Vec<u8>>> {
    let py = given.py();
    let bytes = |key: PyResult<Bound<'_, PyAny>>| {
        let mut key = key.wrap_exception(py)?;
        if key.is_instance_of::<PyString>() {
            key = key.call_method1("encode", ("utf-8", "surrogateescape")).wrap_exception(py)?;
        }
        let wrong = |_| {
            Error::new(ErrorKind::WrongKind, format!("a key is {}, expected str or bytes", class_of(&key)))
        };
        key.cast::<PyBytes>().map(|key| key.as_bytes().to_vec()).map_err(wrong)
    };
    let keys = given.try_iter().wrap_exception(py)?.map(bytes).collect::<Result<Vec<_>>>()?;
    if keys.len() != count {
        return Err(Error::new(
            ErrorKind::LengthMismatch,
            format!("there are {} keys for {count} lengths", keys.len()),
        ));
    }
    Ok(keys)
}

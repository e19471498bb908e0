//! A deserializer written in Python.

mod chunk;
mod column;
mod index;
mod ndarray;
pub mod pins;
pub mod values;

use std::sync::{Arc, Mutex};

use framefeed::{Chunk, Chunker, Deserializer, Error, Index, Result, StreamInfo, chunk_on_demand};
use framefeed_core::limits;
use framefeed_core::sync::lock;
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use self::chunk::{PythonChunk, by_stream, check_counts};
use self::column::Column;
use crate::callback::Callback;
use crate::errors::WrapException;
use crate::interpreter::attach;
use crate::raise::Raise;
use crate::stream;

/// The chunks are limited, since every sweep shuffles a table of them.
const MAX_CHUNKS: u64 = 1 << 28;

pub struct PythonSource {
    streams: Vec<StreamInfo>,
    chunks: usize,
    index: Option<Index>,
    /// It is locked for each call, since few deserializers could bear two at once.
    load: Mutex<Callback>,
    /// Whether `load` takes the number of a sequence, and gives a chunk of only that.
    by_sequence: bool,
}

impl PythonSource {
    pub fn new(
        deserializer: &Bound<'_, PyAny>,
        load: &Bound<'_, PyAny>,
        by_sequence: bool,
    ) -> PyResult<Self> {
        let py = deserializer.py();
        let streams = stream::from_python(&deserializer.call_method0("stream_infos")?).raise(py)?;
        let count = deserializer.call_method0("num_chunks")?;
        let chunks: usize = count
            .extract()
            .map_err(|_| Error::config(format!("num_chunks() must give a count, not {count:?}")))
            .raise(py)?;
        limits::check("num_chunks()", chunks as u64, MAX_CHUNKS).raise(py)?;
        Ok(Self { streams, chunks, index: None, load: Mutex::new(Callback::new(load)?), by_sequence })
    }

    fn load(&self, number: usize) -> Result<PythonChunk> {
        let (load, method) = (lock(&self.load), if self.by_sequence { "get_sequence" } else { "get_chunk" });
        attach(|py| {
            let arguments = (number,).into_pyobject(py).wrap_exception(py)?;
            PythonChunk::new(
                &self.streams,
                load.call(&arguments, || format!("raised by {method}({number})"))?,
            )
        })
    }

    /// Asks for the lengths and keys of every chunk, if the deserializer knows them.
    pub fn read_index(
        &mut self,
        deserializer: &Bound<'_, PyAny>,
        is_broadcast: impl Fn(&str) -> bool,
    ) -> Result<()> {
        self.index = index::read(deserializer, &self.streams, self.chunks, is_broadcast)?;
        Ok(())
    }
}

impl Deserializer for PythonSource {
    fn streams(&self) -> Vec<StreamInfo> {
        self.streams.clone()
    }

    fn num_chunks(&self) -> usize {
        self.chunks
    }

    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>> {
        match self.index.as_ref().filter(|_| self.by_sequence).map(|index| index.chunk(chunk)) {
            Some(sequences) => {
                Ok(chunk_on_demand(sequences, move |sequence| self.load(sequence)?.sequence(0)))
            }
            None => Ok(Box::new(self.load(chunk)?)),
        }
    }

    fn decodes(&self) -> bool {
        self.by_sequence
    }

    fn is_scattered(&self) -> bool {
        self.by_sequence
    }

    fn index(&self) -> Option<&Index> {
        self.index.as_ref()
    }
}

/// Checks data in the form of a chunk. Gives each sequence's length in each stream, and the places
/// at which to end chunks of the usual size.
#[pyfunction]
pub fn measure<'py>(
    infos: &Bound<'py, PyAny>,
    data: &Bound<'py, PyMapping>,
) -> PyResult<(Bound<'py, PyArray2<u32>>, Vec<usize>)> {
    let py = data.py();
    let streams = stream::from_python(infos).raise(py)?;
    let columns = by_stream(&streams, data, Column::measure).raise(py)?;
    check_counts(&streams, columns.iter().map(Vec::len)).raise(py)?;
    let (count, width) = (columns.first().map_or(0, Vec::len), columns.len());
    let lengths: Vec<u32> =
        (0..count).flat_map(|sequence| columns.iter().map(move |column| column[sequence])).collect();
    let ends = Chunker::default().ends(lengths.chunks(width.max(1)));
    Ok((PyArray1::from_vec(py, lengths).reshape([count, streams.len()])?, ends))
}

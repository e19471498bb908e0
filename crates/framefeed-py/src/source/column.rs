//! One stream of a chunk: checks what `get_chunk` gave for it, and cuts that into sequences.

use std::ops::Range;

use framefeed::{
    ByteOrder, Bytes, ClassSamples, DenseSamples, Error, ErrorKind, Result, Samples, Shared, SparseSamples,
    Storage, StreamInfo,
};
use framefeed_core::limits;
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

use super::ndarray::Array;
use super::pins::Pins;
use super::values::{Floats, Unshared, float_size, floats, floats_as_stored, integers};
use crate::errors::{WrapException, class_of};
use crate::supervision;

pub enum Column {
    /// Each row is a sequence of one sample.
    Rows(Table),
    Sequences(Vec<Samples>),
}

/// The samples of one array or matrix.
pub struct Table {
    values: Values,
    rows: usize,
}

enum Values {
    Dense { bytes: Bytes, order: ByteOrder, double: bool, dim: usize },
    Sparse(SparseSamples),
    Classes(Shared<u32>),
}

impl Column {
    pub fn new(
        info: &StreamInfo,
        data: &Bound<'_, PyAny>,
        unshared: Option<Unshared>,
        pins: &Pins,
    ) -> Result<Self> {
        if !is_list(data) {
            return Table::new(info, data, false, unshared, pins).map(Self::Rows);
        }
        let unshared = unshared
            .filter(|_| data.is_exact_instance_of::<PyList>() || data.is_exact_instance_of::<PyTuple>());
        let sequence = |item: &Bound<'_, PyAny>| {
            if info.storage.is_list() {
                return list_entry(info, item);
            }
            let table = Table::new(info, item, true, unshared.and_then(|list| list.item(item)), pins)?;
            table.samples(0..table.rows)
        };
        each_sequence(data, sequence).map(Self::Sequences)
    }

    /// Checks `data` as [`new`](Self::new) does, and gives each sequence's length. It copies no dense values.
    pub fn measure(info: &StreamInfo, data: &Bound<'_, PyAny>) -> Result<Vec<u32>> {
        let rows = |data: &Bound<'_, PyAny>, is_item| match info.storage {
            Storage::Dense => {
                let array = as_array(data, is_item)?;
                let rows = count_rows(array.shape(), &info.shape, is_item)?;
                float_size(&array).map(|_| rows)
            }
            Storage::Text | Storage::Spans if is_item => list_entry(info, data).map(|entry| entry.len()),
            _ => Table::new(info, data, is_item, None, &Pins::new(data.py())).map(|table| table.rows),
        };
        if !is_list(data) {
            return Ok(vec![1; rows(data, false)?]);
        }
        each_sequence(data, |item| limits::sequence_length(rows(item, true)? as u64))
    }

    pub fn num_sequences(&self) -> usize {
        match self {
            Self::Rows(table) => table.rows,
            Self::Sequences(sequences) => sequences.len(),
        }
    }

    pub fn as_rows(&self) -> Option<Samples> {
        let Self::Rows(table) = self else { return None };
        table.samples(0..table.rows).ok()
    }

    pub fn sequence(&self, sequence: usize) -> Result<Samples> {
        match self {
            Self::Rows(table) => table.samples(sequence..sequence + 1),
            Self::Sequences(sequences) => Ok(sequences[sequence].clone()),
        }
    }
}

fn is_list(data: &Bound<'_, PyAny>) -> bool {
    data.is_instance_of::<PyList>() || data.is_instance_of::<PyTuple>()
}

/// One sequence of a stream of strings or of spans.
fn list_entry(info: &StreamInfo, item: &Bound<'_, PyAny>) -> Result<Samples> {
    let (entry, expected) = match info.is_strings() {
        true => (item.extract::<String>().map(|text| Samples::from(&*text)), "a str"),
        false => (supervision::from_python(item).map(Samples::from), "a list of framefeed.Supervision"),
    };
    let entry = entry.map_err(|cause| {
        Error::new(ErrorKind::WrongKind, format!("found {}, expected {expected}", class_of(item))).note(cause)
    })?;
    limits::sequence_length(entry.len() as u64).map(|_| entry)
}

fn each_sequence<T>(
    list: &Bound<'_, PyAny>,
    convert: impl Fn(&Bound<'_, PyAny>) -> Result<T>,
) -> Result<Vec<T>> {
    let items = list.try_iter().wrap_exception(list.py())?.enumerate().map(|(number, item)| {
        let converted = item.wrap_exception(list.py()).and_then(|item| convert(&item));
        converted.map_err(|error| error.context(format_args!("sequence {number}")))
    });
    items.collect()
}

impl Table {
    /// An item of a list may also be a single sample, without the axis that counts them.
    fn new(
        info: &StreamInfo,
        data: &Bound<'_, PyAny>,
        is_item: bool,
        unshared: Option<Unshared>,
        pins: &Pins,
    ) -> Result<Self> {
        let dim = info.dim();
        match info.storage {
            Storage::Dense => {
                let array = as_array(data, is_item)?;
                let rows = count_rows(array.shape(), &info.shape, is_item)?;
                let (bytes, order, double) = match floats_as_stored(&array, unshared, pins)? {
                    (Floats::F32(values), order) => (values.into_bytes(), order, false),
                    (Floats::F64(values), order) => (values.into_bytes(), order, true),
                };
                Ok(Self { values: Values::Dense { bytes, order, double, dim }, rows })
            }
            Storage::Classes => {
                let array = as_array(data, is_item)?;
                let rows = count_rows(array.shape(), &[], is_item)?;
                Ok(Self {
                    values: Values::Classes(integers(&array, "class id", 0..dim as i64)?.into()),
                    rows,
                })
            }
            Storage::Sparse => {
                let samples = csr(data, dim, is_item, pins)?;
                Ok(Self { rows: samples.len(), values: Values::Sparse(samples) })
            }
            Storage::Text | Storage::Spans => Err(Error::new(
                ErrorKind::WrongKind,
                format!("found {}, expected a list with an entry for each sequence", class_of(data)),
            )),
        }
    }

    fn samples(&self, rows: Range<usize>) -> Result<Samples> {
        Ok(match &self.values {
            &Values::Dense { ref bytes, order, double, dim } => {
                let size = dim * if double { 8 } else { 4 };
                let bytes = bytes.slice(rows.start * size..rows.end * size);
                let read = if double { DenseSamples::from_f64_bytes } else { DenseSamples::from_f32_bytes };
                read(bytes, order, dim)?.into()
            }
            Values::Sparse(samples) => samples.slice(rows).into(),
            Values::Classes(ids) => ClassSamples::from_ids(ids.slice(rows))?.into(),
        })
    }
}

fn csr(matrix: &Bound<'_, PyAny>, dim: usize, is_item: bool, pins: &Pins) -> Result<SparseSamples> {
    let py = matrix.py();
    if !matrix.getattr(intern!(py, "format")).is_ok_and(|format| format.eq("csr").unwrap_or(false)) {
        return Err(wrong_class(matrix, "scipy's csr_array or csr_matrix", is_item));
    }
    let shape: Vec<usize> =
        matrix.getattr(intern!(py, "shape")).and_then(|shape| shape.extract()).wrap_exception(py)?;
    let rows = count_rows(&shape, &[dim], is_item)?;
    let part = |name| as_array(&matrix.getattr(name).wrap_exception(py)?, true);
    let offsets = integers(&part(intern!(py, "indptr"))?, "row offset", 0..1 << 32)?;
    let indices = integers(&part(intern!(py, "indices"))?, "index", 0..dim as i64)?;
    if offsets.len() != rows + 1 {
        return Err(Error::malformed(format!("indptr has {} entries, expected {}", offsets.len(), rows + 1)));
    }
    match floats(&part(intern!(py, "data"))?, pins)? {
        Floats::F32(values) => SparseSamples::from_f32(offsets, indices, values),
        Floats::F64(values) => SparseSamples::from_f64(offsets, indices, values),
    }
}

/// Among the items of a list, a number stands for an array without axes.
fn as_array<'py>(data: &Bound<'py, PyAny>, is_item: bool) -> Result<Array<'py>> {
    if let Ok(array) = data.cast::<PyUntypedArray>() {
        let is_masked = || data.py().import("numpy.ma")?.call_method1("is_masked", (data,))?.is_truthy();
        if !data.is_exact_instance_of::<PyUntypedArray>() && is_masked().wrap_exception(data.py())? {
            return Err(Error::new(
                ErrorKind::WrongKind,
                "some values are masked; give them one with `filled()`",
            ));
        }
        return Ok(array.clone());
    }
    let of_number = || {
        let numpy = data.py().import("numpy")?;
        let is_number = data.is_instance_of::<PyInt>()
            || data.is_instance_of::<PyFloat>()
            || data.is_instance(&numpy.getattr("number")?)?;
        (is_item && is_number).then(|| Ok(numpy.call_method1("asarray", (data,))?.cast_into()?)).transpose()
    };
    of_number().wrap_exception(data.py())?.ok_or_else(|| wrong_class(data, "a numpy array", is_item))
}

fn wrong_class(found: &Bound<'_, PyAny>, expected: &str, is_item: bool) -> Error {
    let or_list = if is_item { "" } else { ", or a list of them" };
    Error::new(ErrorKind::WrongKind, format!("found {}, expected {expected}{or_list}", class_of(found)))
}

fn count_rows(shape: &[usize], sample: &[usize], is_item: bool) -> Result<usize> {
    match shape.split_first() {
        Some((&rows, rest)) if rest == sample => Ok(rows),
        _ if is_item && shape == sample => Ok(1),
        _ => {
            let axes: String = sample.iter().map(|axis| format!(", {axis}")).collect();
            let or_one = if is_item { format!(", or {sample:?} for one sample") } else { String::new() };
            Err(Error::new(
                ErrorKind::Dimension,
                format!("the shape is {shape:?}, expected [n{axes}]{or_one}"),
            ))
        }
    }
}

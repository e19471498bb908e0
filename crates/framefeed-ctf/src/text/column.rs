//! The parsed values of one stream, for a run of sequences.

use std::ops::Range;

use bstr::ByteSlice;
use framefeed_core::{
    DenseSamples, Dtype, Error, ErrorKind, Result, Samples, Shared, SparseSamples, limits, quoted,
};
use framefeed_io::files::words;

use super::CtfStream;
use super::number::{self, Float};
use crate::fields;

enum Values {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// Samples as they are parsed.
pub(super) struct CtfColumn<'a> {
    pub(super) stream: &'a CtfStream,
    values: Values,
    /// For a sparse stream, each value's index, and where each sample starts and the last ends.
    indices: Vec<u32>,
    offsets: Vec<u32>,
    pub(super) rows: usize,
    /// The last line that gave a sample, or 0.
    pub(super) last_line: u64,
}

impl<'a> CtfColumn<'a> {
    pub(super) fn new(stream: &'a CtfStream) -> Self {
        let values =
            if stream.dtype == Dtype::F64 { Values::F64(Vec::new()) } else { Values::F32(Vec::new()) };
        let offsets = if stream.sparse { vec![0] } else { Vec::new() };
        Self { stream, values, indices: Vec::new(), offsets, rows: 0, last_line: 0 }
    }

    /// Appends a sample. After an error, [`truncate`](Self::truncate) takes back what was added.
    pub(super) fn push(&mut self, text: &[u8]) -> Result<()> {
        let dim = self.stream.dim;
        match (&mut self.values, self.stream.sparse) {
            (Values::F32(values), false) => push_dense(text, dim, values),
            (Values::F64(values), false) => push_dense(text, dim, values),
            (Values::F32(values), true) => push_sparse(text, dim, &mut self.indices, values),
            (Values::F64(values), true) => push_sparse(text, dim, &mut self.indices, values),
        }?;
        if self.stream.sparse {
            limits::check("the number of non-zeros", self.indices.len() as u64, i32::MAX as u64)?;
            self.offsets.push(self.indices.len() as u32);
        }
        self.rows += 1;
        Ok(())
    }

    /// Keeps the first `rows` samples.
    pub(super) fn truncate(&mut self, rows: usize) {
        let len = if self.stream.sparse { self.offsets[rows] as usize } else { rows * self.stream.dim };
        match &mut self.values {
            Values::F32(values) => values.truncate(len),
            Values::F64(values) => values.truncate(len),
        }
        self.indices.truncate(len);
        self.offsets.truncate(rows + 1);
        self.rows = rows;
    }

    /// The memory that the samples take.
    pub(super) fn bytes(&self) -> usize {
        let values = match &self.values {
            Values::F32(values) => size_of_val(&values[..]),
            Values::F64(values) => size_of_val(&values[..]),
        };
        values + size_of_val(&self.indices[..]) + size_of_val(&self.offsets[..])
    }

    pub(super) fn finish(self) -> Result<Rows> {
        let Self { stream, values, indices, offsets, .. } = self;
        Ok(match (values, stream.sparse) {
            (Values::F32(values), false) => Rows::F32(trimmed(values).into(), stream.dim),
            (Values::F64(values), false) => Rows::F64(trimmed(values).into(), stream.dim),
            (Values::F32(values), true) => {
                Rows::Sparse(SparseSamples::from_f32(trimmed(offsets), trimmed(indices), trimmed(values))?)
            }
            (Values::F64(values), true) => {
                Rows::Sparse(SparseSamples::from_f64(trimmed(offsets), trimmed(indices), trimmed(values))?)
            }
        })
    }
}

fn trimmed<T>(mut values: Vec<T>) -> Vec<T> {
    values.shrink_to_fit();
    values
}

fn push_dense<T: Float>(text: &[u8], dim: usize, values: &mut Vec<T>) -> Result<()> {
    let before = values.len();
    values.reserve(dim.min(text.len()));
    number::parse_all(text, values).map_err(|error| {
        match words(text).next().filter(|word| is_pair(word)) {
            Some(pair) => Error::new(
                ErrorKind::WrongKind,
                format!("found sparse values such as {}, expected dense ones", quoted(pair)),
            )
            .note("set sparse = true"),
            None => error,
        }
    })?;
    match values.len() - before {
        found if found == dim => Ok(()),
        found => Err(Error::new(ErrorKind::Dimension, format!("found {found} values, expected dim = {dim}"))),
    }
}

fn is_pair(word: &[u8]) -> bool {
    word.split_once_str(":").is_some_and(|(index, _)| is_index(index))
}

fn is_index(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

fn push_sparse<T: Float>(text: &[u8], dim: usize, indices: &mut Vec<u32>, values: &mut Vec<T>) -> Result<()> {
    for word in words(text) {
        let Some(colon) =
            word.iter().position(|&byte| byte == b':').filter(|&colon| is_index(&word[..colon]))
        else {
            return Err(not_a_pair(word, text));
        };
        let digits = word[..colon].iter().map(|digit| usize::from(digit - b'0'));
        let index = digits.fold(0_usize, |index, digit| index.saturating_mul(10).saturating_add(digit));
        if index >= dim {
            return Err(fields::beyond(word[..colon.min(40)].as_bstr(), dim));
        }
        indices.push(index as u32);
        values.push(number::parse(&word[colon + 1..])?);
    }
    Ok(())
}

fn not_a_pair(word: &[u8], sample: &[u8]) -> Error {
    if sample.contains(&b':') || number::parse::<f64>(word).is_err() {
        return Error::malformed(format!("found {}, expected index:value", quoted(word)));
    }
    let message = format!("found dense values such as {}, expected sparse ones as index:value", quoted(word));
    Error::new(ErrorKind::WrongKind, message).note("set sparse = false")
}

/// Finished samples, from which a sequence is cut without copying.
pub(super) enum Rows {
    F32(Shared<f32>, usize),
    F64(Shared<f64>, usize),
    Sparse(SparseSamples),
}

impl Rows {
    pub(super) fn slice(&self, rows: Range<usize>) -> Result<Samples> {
        let values = |dim: usize| rows.start * dim..rows.end * dim;
        Ok(match self {
            Self::F32(all, dim) => DenseSamples::from_f32(all.slice(values(*dim)), *dim)?.into(),
            Self::F64(all, dim) => DenseSamples::from_f64(all.slice(values(*dim)), *dim)?.into(),
            Self::Sparse(all) => all.slice(rows).into(),
        })
    }
}

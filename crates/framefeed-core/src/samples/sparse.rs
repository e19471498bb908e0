//! Samples that have only their non-zero values.

use std::ops::Range;
use std::sync::Arc;

use crate::{Element, Error, Result, Shared, limits};

#[derive(Clone, Debug)]
enum SparseValues {
    F32(Shared<f32>),
    F64(Shared<f64>),
}

/// Compressed sparse rows, one sample a row.
///
/// The indices of a sample may come in any order and may repeat; they are sorted, and the values
/// of a repeated index added up, so that every minibatch is a canonical CSR matrix.
#[derive(Clone, Debug)]
pub struct SparseSamples {
    offsets: Shared<u32>,
    /// The indices and the values. They are behind a pointer to keep [`Samples`](crate::Samples) small.
    entries: Arc<(Shared<u32>, SparseValues)>,
}

impl SparseSamples {
    /// Sample `i` holds `indices` and `values` from `offsets[i]` up to `offsets[i + 1]`.
    pub fn from_f32(
        offsets: impl Into<Shared<u32>>,
        indices: impl Into<Shared<u32>>,
        values: impl Into<Shared<f32>>,
    ) -> Result<Self> {
        Self::new(offsets.into(), indices.into(), values.into(), SparseValues::F32)
    }

    /// As [`from_f32`](Self::from_f32).
    pub fn from_f64(
        offsets: impl Into<Shared<u32>>,
        indices: impl Into<Shared<u32>>,
        values: impl Into<Shared<f64>>,
    ) -> Result<Self> {
        Self::new(offsets.into(), indices.into(), values.into(), SparseValues::F64)
    }

    fn new<T: Element + std::ops::AddAssign>(
        offsets: Shared<u32>,
        indices: Shared<u32>,
        values: Shared<T>,
        wrap: fn(Shared<T>) -> SparseValues,
    ) -> Result<Self> {
        let within = offsets.last().is_some_and(|&end| end as usize <= indices.len());
        if !within || !offsets.is_sorted() || indices.len() != values.len() {
            let (indices, values) = (indices.len(), values.len());
            return Err(Error::malformed(format!(
                "sparse samples need rising offsets into as many indices ({indices}) as values ({values})"
            )));
        }
        limits::sequence_length(offsets.len() as u64 - 1)?;
        let rows = || offsets.windows(2).map(|pair| pair[0] as usize..pair[1] as usize);
        if rows().all(|row| indices[row].is_sorted_by(|a, b| a < b)) {
            return Ok(Self { offsets, entries: Arc::new((indices, wrap(values))) });
        }

        let (mut new_offsets, mut new_indices, mut new_values) = (vec![0], Vec::new(), Vec::new());
        let mut entries = Vec::new();
        for row in rows() {
            entries.clear();
            entries.extend(row.map(|at| (indices[at], values[at])));
            entries.sort_by_key(|&(index, _)| index);
            entries.dedup_by(|(index, value), (kept_index, sum)| {
                (index == kept_index).then(|| *sum += *value).is_some()
            });
            new_indices.extend(entries.iter().map(|&(index, _)| index));
            new_values.extend(entries.iter().map(|&(_, value)| value));
            new_offsets.push(new_indices.len() as u32);
        }
        Ok(Self {
            offsets: new_offsets.into(),
            entries: Arc::new((new_indices.into(), wrap(new_values.into()))),
        })
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The samples `rows`, without copying. Panics unless they exist.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { offsets: self.offsets.slice(rows.start..rows.end + 1), ..self.clone() }
    }

    /// See [`Samples::stretched`](crate::Samples::stretched).
    pub(super) fn stretched(self, factor: u32, len: u32) -> Result<Self> {
        if factor == 1 {
            return Ok(self.slice(0..len as usize));
        }
        self.gathered((0..len).map(|row| (row / factor) as usize))
    }

    /// A copy of these rows.
    pub(super) fn gathered(&self, rows: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        let rows = rows.map(|row| self.entries(row..row + 1));
        let total = rows.clone().map(|entries| entries.len() as u64).sum();
        limits::check("the number of non-zeros in a sequence", total, i32::MAX as u64)?;
        limits::check_memory("repeating the samples", total * 12)?;
        let ends = rows.clone().scan(0, |end, entries| {
            *end += entries.len() as u32;
            Some(*end)
        });
        let offsets: Vec<u32> = [0].into_iter().chain(ends).collect();
        fn gather<T: Element>(all: &[T], places: impl Iterator<Item = usize>) -> Shared<T> {
            places.map(|at| all[at]).collect::<Vec<_>>().into()
        }
        let places = rows.flatten();
        let indices: Vec<u32> = places.clone().map(|at| self.entries.0[at]).collect();
        let values = match &self.entries.1 {
            SparseValues::F32(values) => SparseValues::F32(gather(values, places)),
            SparseValues::F64(values) => SparseValues::F64(gather(values, places)),
        };
        Ok(Self { offsets: offsets.into(), entries: Arc::new((indices.into(), values)) })
    }

    fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.offsets[rows.start] as usize..self.offsets[rows.end] as usize
    }

    /// The indices of the non-zeros of `rows`, ascending within each.
    pub fn indices(&self, rows: Range<usize>) -> &[u32] {
        &self.entries.0[self.entries(rows)]
    }

    /// Writes the values that go with [`indices`](Self::indices) into `out`, which must be as long.
    pub fn read_values<T: Element>(&self, rows: Range<usize>, out: &mut [T]) {
        let entries = self.entries(rows);
        assert_eq!(out.len(), entries.len());
        match &self.entries.1 {
            SparseValues::F32(values) => T::convert(&values[entries], out),
            SparseValues::F64(values) => {
                out.iter_mut().zip(&values[entries]).for_each(|(out, &value)| *out = T::from_f64(value));
            }
        }
    }

    /// The largest index of a non-zero.
    pub fn max_index(&self) -> Option<u32> {
        self.indices(0..self.len()).iter().copied().max()
    }
}

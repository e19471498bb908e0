//! The samples of one sequence in one field.

use framefeed_core::{
    ByteOrder, Bytes, DenseSamples, Dtype, Error, Place, Result, Samples, SparseSamples, limits,
};

use super::CbfField;
use super::cursor::CbfCursor;
use crate::fields;

pub(super) struct CbfRecord<'a> {
    pub(super) samples: u32,
    values: &'a [u8],
    /// For a sparse field, each value's index and each sample's number of values.
    indices: &'a [u8],
    counts: &'a [u8],
}

impl<'a> CbfRecord<'a> {
    /// Finds the arrays, and reads none of them.
    pub(super) fn take(cursor: &mut CbfCursor<'a>, field: &CbfField) -> Result<Self> {
        let place = Place::Offset(cursor.offset());
        let samples = cursor.u32("a sample count")?.into();
        let samples = limits::sequence_length(samples).map_err(|error| error.at_place(place))?;
        let size = field.dtype.size() as u64;
        if !field.sparse {
            let values = cursor.take(u64::from(samples) * field.dim as u64 * size, "values")?;
            return Ok(Self { samples, values, indices: &[], counts: &[] });
        }
        let non_zeros = u64::from(cursor.u32("a count of non-zeros")?);
        Ok(Self {
            samples,
            values: cursor.take(non_zeros * size, "values")?,
            indices: cursor.take(non_zeros * 4, "indices")?,
            counts: cursor.take(u64::from(samples) * 4, "counts")?,
        })
    }

    /// The samples. Dense ones stay in `owner`, the bytes that the record was taken from.
    pub(super) fn decode(&self, owner: &Bytes, field: &CbfField) -> Result<Samples> {
        let double = field.dtype == Dtype::F64;
        if !field.sparse {
            let make = if double { DenseSamples::from_f64_bytes } else { DenseSamples::from_f32_bytes };
            return Ok(make(owner.slice_ref(self.values), ByteOrder::Little, field.dim)?.into());
        }
        let indices = numbers(self.indices, u32::from_le_bytes);
        if let Some(index) = indices.iter().find(|&&index| index as usize >= field.dim) {
            return Err(fields::beyond(index.cast_signed(), field.dim));
        }
        let (mut offsets, mut total) = (vec![0], 0);
        for &count in self.counts.as_chunks().0 {
            total += u64::from(u32::from_le_bytes(count));
            offsets.push(total as u32);
        }
        if total != indices.len() as u64 {
            let message =
                format!("the samples' counts add up to {total} non-zeros, expected {}", indices.len());
            return Err(Error::malformed(message));
        }
        let samples = if double {
            SparseSamples::from_f64(offsets, indices, numbers(self.values, f64::from_le_bytes))
        } else {
            SparseSamples::from_f32(offsets, indices, numbers(self.values, f32::from_le_bytes))
        };
        Ok(samples?.into())
    }
}

fn numbers<T, const N: usize>(bytes: &[u8], decode: fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&bytes| decode(bytes)).collect()
}

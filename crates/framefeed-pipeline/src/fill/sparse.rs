//! Lays sparse samples into a CSR matrix with one row for each cell.

use framefeed_core::{Arrays, Element, Layout, Pool, Result, Samples, limits};

use super::sequences::PreparedPiece;
use crate::transform::frames::not_finite;

pub(super) fn fill<T: Element>(
    layout: &Layout,
    parts: &[PreparedPiece<'_>],
    allows_non_finite: bool,
    [offsets, indices, values]: [&Pool; 3],
) -> Result<Arrays> {
    // Each sample, with its cell and its number in its sequence.
    let samples = || {
        parts.iter().enumerate().flat_map(|(sequence, part)| {
            let Samples::Sparse(samples) = &part.stream.samples else {
                unreachable!("checked when it was read")
            };
            layout
                .cells(sequence)
                .zip(part.first as usize..)
                .map(move |(cell, row)| (samples, cell, row..row + 1))
        })
    };

    let mut offset_buffer = offsets.take::<u32>(layout.num_cells() + 1)?;
    let offsets = offset_buffer.as_mut_slice::<u32>();
    offsets.fill(0);
    samples().for_each(|(samples, cell, row)| offsets[cell + 1] = samples.indices(row).len() as u32);
    let mut total = 0;
    for offset in offsets.iter_mut() {
        total += u64::from(*offset);
        *offset = total as u32;
    }
    limits::check("the number of non-zeros in a minibatch", total, i32::MAX as u64)?;

    let (mut index_buffer, mut value_buffer) =
        (indices.take::<u32>(total as usize)?, values.take::<T>(total as usize)?);
    let (indices, values) = (index_buffer.as_mut_slice::<u32>(), value_buffer.as_mut_slice::<T>());
    samples().for_each(|(samples, cell, row)| {
        let entries = offsets[cell] as usize..offsets[cell + 1] as usize;
        indices[entries.clone()].copy_from_slice(samples.indices(row.clone()));
        samples.read_values(row, &mut values[entries]);
    });
    if !allows_non_finite
        && !values.iter().fold(true, |is_finite, value| is_finite & value.to_f64().is_finite())
    {
        return Err(not_finite());
    }
    Ok(Arrays::Sparse { offsets: offset_buffer, indices: index_buffer, values: value_buffer })
}

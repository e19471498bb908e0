//! Between frames in rows, as the caller has them, and frames in lanes.

use bytemuck::cast_slice;

use super::{MAX_LANES, Vectors, vectorized};

/// Puts a row in each lane of `columns`, whose length is a multiple of 4. `row_of` gives each lane's.
pub fn rows_to_lanes<'a, S: Vectors>(simd: S, row_of: impl Fn(usize) -> &'a [f32], columns: &mut [S::f32s]) {
    let columns = columns.as_chunks_mut::<4>().0;
    vectorized!(simd, {
        let mut rows: [&[[f32; 4]]; MAX_LANES] = [&[]; MAX_LANES];
        for (lane, row) in rows[..S::LANES].iter_mut().enumerate() {
            *row = &row_of(lane).as_chunks().0[..columns.len()];
        }
        for (index, columns) in columns.iter_mut().enumerate() {
            let mut vectors = [simd.splat_f32s(0.0); 4];
            for (row, vector) in vectors.iter_mut().enumerate() {
                *vector = simd.join(
                    #[inline(always)]
                    |quad| rows[4 * quad + row][index],
                );
            }
            *columns = simd.transpose_quads(vectors);
        }
    });
}

/// Writes a lane of `columns` to each of the rows `out`, of which there may be fewer than lanes.
pub fn lanes_to_rows<'a, S: Vectors>(simd: S, columns: &[S::f32s], out: impl Iterator<Item = &'a mut [f32]>) {
    let (mut given, mut count): ([&mut [f32]; MAX_LANES], _) = Default::default();
    for (slot, row) in given.iter_mut().zip(out) {
        (*slot, count) = (row, count + 1usize);
    }
    let (rows, len) = (&mut given[..count], columns.len());
    vectorized!(simd, {
        let Some(last_start) = len.checked_sub(S::LANES) else {
            let square = simd.transpose(|column| columns[column.min(len - 1)]);
            let lanes = cast_slice::<_, f32>(&square).chunks_exact(S::LANES);
            return rows
                .iter_mut()
                .zip(lanes)
                .for_each(|(row, lane)| row[..len].copy_from_slice(&lane[..len]));
        };
        // A row is written in whole vectors, since rows that are a power of two apart evict each other from the cache.
        // The last of them may overlap the one before.
        for start in (0..len).step_by(S::LANES).map(|start| start.min(last_start)) {
            let columns = &columns[start..][..S::LANES];
            let square = simd.transpose(
                #[inline(always)]
                |column| columns[column],
            );
            for (lane, vector) in square[..S::LANES].iter().enumerate() {
                if let Some(row) = rows.get_mut(lane) {
                    row[start..][..S::LANES].copy_from_slice(cast_slice(&[*vector]));
                }
            }
        }
    });
}

//! Between frames in rows, as the caller has them, and frames in lanes.

use crate::simd::{MAX_LANES, Vectors, vectorized};

/// Puts a row in each lane of `columns`, whose length is a multiple of 4. The rows start `stride` apart.
pub(super) fn rows_to_lanes<S: Vectors>(simd: S, values: &[f32], stride: usize, columns: &mut [S::f32s]) {
    let columns = columns.as_chunks_mut::<4>().0;
    vectorized!(simd, {
        let mut rows: [&[[f32; 4]]; MAX_LANES] = [&[]; MAX_LANES];
        for (lane, row) in rows[..S::LANES].iter_mut().enumerate() {
            *row = &values[lane * stride..].as_chunks().0[..columns.len()];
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

/// Writes a lane of `columns` to each row of `out`, which may have fewer rows than there are lanes.
pub(super) fn lanes_to_rows<S: Vectors>(simd: S, columns: &[S::f32s], out: &mut [f32]) {
    let dim = columns.len();
    vectorized!(simd, {
        let quads = if out.len() == S::LANES * dim { columns.as_chunks::<4>().0 } else { &[] };
        for (index, &columns) in quads.iter().enumerate() {
            let vectors = simd.transpose_quads(columns);
            let values: &[[f32; 4]] = bytemuck::cast_slice(&vectors);
            for lane in 0..S::LANES {
                let quad = &values[lane % 4 * (S::LANES / 4) + lane / 4];
                out[lane * dim + 4 * index..][..4].copy_from_slice(quad);
            }
        }
        for (index, column) in columns.iter().enumerate().skip(4 * quads.len()) {
            let values: &[f32] = bytemuck::cast_slice(std::slice::from_ref(column));
            for (row, &value) in out.chunks_exact_mut(dim).zip(values) {
                row[index] = value;
            }
        }
    });
}

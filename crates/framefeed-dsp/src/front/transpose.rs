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
    if dim < 4 || out.len() < S::LANES * dim {
        let values: &[f32] = bytemuck::cast_slice(columns);
        for (lane, row) in out.chunks_exact_mut(dim).enumerate() {
            for (value, column) in row.iter_mut().zip(values.chunks_exact(S::LANES)) {
                *value = column[lane];
            }
        }
        return;
    }
    vectorized!(simd, {
        let mut rows: [&mut [f32]; MAX_LANES] = Default::default();
        let mut rest = out;
        for row in &mut rows[..S::LANES] {
            (*row, rest) = rest.split_at_mut(columns.len());
        }
        for quad in 0..columns.len().div_ceil(4) {
            // The last four columns may overlap those before them.
            let first = (4 * quad).min(columns.len() - 4);
            let four = &columns[first..first + 4];
            let vectors = simd.transpose_quads([four[0], four[1], four[2], four[3]]);
            let values: &[[f32; 4]] = bytemuck::cast_slice(&vectors);
            for lane in 0..S::LANES {
                rows[lane][first..first + 4].copy_from_slice(&values[lane % 4 * (S::LANES / 4) + lane / 4]);
            }
        }
    });
}

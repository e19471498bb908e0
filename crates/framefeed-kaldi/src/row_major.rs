//! Row-major matrices whose values expand one by one: `CM2`, `CM3`, and some columns of `FM`.

use std::ops::Range;

use framefeed_core::{Bytes, Decoder, DenseSamples, Result, simd};

use crate::part::ObjectPart;

pub(crate) struct RowMajor<const SIZE: usize, F> {
    rows: Bytes,
    width: usize,
    columns: Range<usize>,
    expand: F,
}

impl<const SIZE: usize, F: Fn([u8; SIZE]) -> f32 + Copy + Send + Sync + 'static> RowMajor<SIZE, F> {
    /// `rows` holds the rows of `part`, each with all of its `width` values.
    pub(crate) fn samples(rows: Bytes, width: usize, part: &ObjectPart, expand: F) -> Result<DenseSamples> {
        let matrix = Self { rows, width, columns: part.columns(), expand };
        DenseSamples::from_decoder(matrix, part.rows.len(), part.columns.len())
    }
}

impl<const SIZE: usize, F: Fn([u8; SIZE]) -> f32 + Copy + Send + Sync> Decoder for RowMajor<SIZE, F> {
    fn decode(&self, rows: Range<usize>, out: &mut [f32]) {
        let (stored, expand) = (self.bytes(rows).as_chunks::<SIZE>().0, self.expand);
        // Whole rows lie together, and make one long loop.
        let (run, stride) = match self.columns.len() {
            dim if dim < self.width => (dim, self.width),
            _ => (out.len().max(1), out.len().max(1)),
        };
        simd::vectorized(
            #[inline(always)]
            || {
                for (out, row) in out.chunks_exact_mut(run).zip(stored.chunks_exact(stride)) {
                    for (out, &stored) in out.iter_mut().zip(&row[self.columns.start..]) {
                        *out = expand(stored);
                    }
                }
            },
        );
    }

    fn bytes(&self, rows: Range<usize>) -> &[u8] {
        &self.rows[rows.start * self.width * SIZE..rows.end * self.width * SIZE]
    }
}

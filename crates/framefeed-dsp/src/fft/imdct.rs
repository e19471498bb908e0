//! The inverse modified discrete cosine transform, with which lossy codecs turn spectra into samples.

use std::cell::RefCell;

use super::Fft;
use super::complex::{Complex, Rotation, rotation};
use crate::error::refuse;
use crate::simd::{AlignedBuffer, Vectors, dispatch, lanes_to_rows, rows_to_lanes, vectorized};
use crate::{InstructionSet, Result};

thread_local! {
    static SCRATCH: RefCell<AlignedBuffer> = RefCell::default();
}

/// Turns blocks `x` into `y[n] = Σ x[k] cos(π (n + size + ½) (k + ½) / size)`, one block in each lane of a vector.
///
/// That is the middle half of the transform's output. The quarter before it is its mirror image, negated, and the
/// quarter after it is its mirror image.
#[derive(Clone)]
pub struct Imdct {
    fft: Fft,
    /// Each point is rotated by the same angle before the FFT and after it.
    rotations: Vec<Rotation>,
}

impl Imdct {
    /// A transform of blocks whose size is a multiple of 4.
    pub fn new(size: usize) -> Result<Self> {
        if size == 0 || !size.is_multiple_of(4) {
            refuse!("the size of a cosine transform must be a multiple of 4, not {size}");
        }
        let rotations = (0..size / 2).map(|point| rotation(8 * point + 1, 16 * size)).collect();
        Ok(Self { fft: Fft::new(size)?, rotations })
    }

    /// Transforms, in place, the blocks of `values` that have these ascending `starts`. No block affects another.
    pub fn transform(&self, instructions: InstructionSet, values: &mut [f32], starts: &[usize]) {
        SCRATCH.with_borrow_mut(|scratch| {
            for starts in starts.chunks(instructions.lanes()) {
                dispatch!(instructions, simd => self.transform_group(simd, values, starts, scratch));
            }
        });
    }

    fn transform_group<S: Vectors>(
        &self,
        simd: S,
        mut values: &mut [f32],
        starts: &[usize],
        scratch: &mut AlignedBuffer,
    ) {
        let size = self.fft.size;
        let (columns, work) = scratch.first(size + self.fft.work_len()).split_at_mut(size);
        rows_to_lanes(simd, |lane| &values[starts[lane.min(starts.len() - 1)]..], columns);
        self.transform_lanes(simd, columns, work);
        let mut passed = 0;
        let rows = starts.iter().map(|&start| {
            let end = start + size - std::mem::replace(&mut passed, start + size);
            &mut values.split_off_mut(..end).expect("a block lies within the values")[end - size..]
        });
        lanes_to_rows(simd, columns, rows);
    }

    fn transform_lanes<S: Vectors>(&self, simd: S, columns: &mut [S::f32s], work: &mut [S::f32s]) {
        let (places, rotations) = (&self.fft.places[..], &self.rotations[..]);
        let pairs = columns.as_chunks_mut::<2>().0;
        let (points, spare) = work.as_chunks_mut().0.split_at_mut(places.len());
        let (inputs, rotated) = (&*pairs, &mut *points);
        vectorized!(simd, {
            let ends = inputs.iter().zip(inputs.iter().rev());
            for ((point, rotation), (front, back)) in rotated.iter_mut().zip(rotations).zip(ends) {
                *point = Complex::new(simd, [front[0], back[1]]).rotate(rotation).pair();
            }
        });
        for pass in &self.fft.passes {
            pass.run(simd, points, spare);
        }
        vectorized!(simd, {
            let last = pairs.len() - 1;
            for (index, (&place, rotation)) in places.iter().zip(rotations).enumerate() {
                let [re, im] = Complex::new(simd, points[place as usize]).rotate(rotation).pair();
                pairs[index][0] = im;
                pairs[last - index][1] = simd.neg_f32s(re);
            }
        });
    }
}

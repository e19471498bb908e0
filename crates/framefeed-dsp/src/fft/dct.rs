//! The fourth discrete cosine transform, which is the core of the lapped transforms of lossy codecs.

use super::Fft;
use super::complex::{Complex, Rotation, rotation};
use crate::Result;
use crate::error::refuse;
use crate::simd::{Vectors, vectorized};

/// Turns `x` into `y[k] = Σ x[n] cos(π (n + ½) (k + ½) / size)`, with one block in each lane of a vector.
#[derive(Clone)]
pub struct Dct4 {
    fft: Fft,
    /// Each point is rotated by the same angle before the FFT and after it.
    rotations: Vec<Rotation>,
}

impl Dct4 {
    /// A transform of an even number of values.
    pub fn new(size: usize) -> Result<Self> {
        if size == 0 || !size.is_multiple_of(2) {
            refuse!("a cosine transform needs an even size, not {size}");
        }
        let rotations = (0..size / 2).map(|point| rotation(8 * point + 1, 16 * size)).collect();
        Ok(Self { fft: Fft::new(size)?, rotations })
    }

    /// The values in a block.
    pub fn size(&self) -> usize {
        self.fft.size
    }

    /// The vectors that [`transform`](Self::transform) works in.
    pub fn work_len(&self) -> usize {
        self.fft.work_len()
    }

    /// Transforms the first [`size`](Self::size) vectors of `values` in place. No lane affects another.
    pub fn transform<S: Vectors>(&self, simd: S, values: &mut [S::f32s], work: &mut [S::f32s]) {
        let (places, rotations) = (&self.fft.places[..], &self.rotations[..]);
        let pairs = values[..self.size()].as_chunks_mut::<2>().0;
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
                pairs[index][0] = re;
                pairs[last - index][1] = simd.neg_f32s(im);
            }
        });
    }
}

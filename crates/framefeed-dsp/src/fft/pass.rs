//! One pass of the FFT, in place: it splits each block into `radix` shorter ones (decimation in frequency).

use super::butterfly::Butterfly;
use super::complex::{Complex, Pair, Rotation, rotation};
use crate::simd::{Vectors, vectorized};

#[derive(Clone)]
pub(super) struct Pass {
    pub radix: usize,
    /// The distance between the points of a butterfly, which is the length of the blocks that it leaves.
    pub stride: usize,
    /// For each butterfly of a block, a rotation for each output.
    twiddles: Vec<Rotation>,
    /// The `radix` roots of one.
    roots: Vec<Rotation>,
}

impl Pass {
    pub fn new(radix: usize, stride: usize) -> Self {
        let len = radix * stride;
        let twiddles = (0..len).map(|index| rotation((index / radix) * (index % radix), len)).collect();
        Self { radix, stride, twiddles, roots: (0..radix).map(|root| rotation(root, radix)).collect() }
    }

    /// `spare` has room for `radix` points.
    pub fn run<S: Vectors>(&self, simd: S, points: &mut [Pair<S>], spare: &mut [Pair<S>]) {
        match self.radix {
            2 => self.run_fixed::<S, 2>(simd, points),
            4 => self.run_fixed::<S, 4>(simd, points),
            5 => self.run_fixed::<S, 5>(simd, points),
            8 => self.run_fixed::<S, 8>(simd, points),
            _ => self.run_odd(simd, points, spare),
        }
    }

    /// Rotates before the butterflies rather than after them (decimation in time). The radix must be 4 or 8.
    pub fn run_transposed<S: Vectors>(&self, simd: S, points: &mut [Pair<S>]) {
        match self.radix {
            _ if self.stride == 1 => self.run(simd, points, &mut []),
            4 => self.run_fixed_transposed::<S, 4>(simd, points),
            _ => self.run_fixed_transposed::<S, 8>(simd, points),
        }
    }

    fn run_fixed_transposed<S: Vectors, const RADIX: usize>(&self, simd: S, points: &mut [Pair<S>])
    where
        [Complex<S>; RADIX]: Butterfly,
    {
        let (stride, twiddles) = (self.stride, self.twiddles.as_chunks::<RADIX>().0);
        vectorized!(simd, {
            for block in points.chunks_exact_mut(RADIX * stride) {
                for (first, twiddles) in twiddles.iter().enumerate() {
                    let block = &mut block[first..];
                    let mut inputs = gather(simd, block, stride);
                    for input in 1..RADIX {
                        inputs[input] = inputs[input].rotate(&twiddles[input]);
                    }
                    let outputs = inputs.transform();
                    for output in 0..RADIX {
                        block[output * stride] = outputs[output].pair();
                    }
                }
            }
        });
    }

    fn run_fixed<S: Vectors, const RADIX: usize>(&self, simd: S, points: &mut [Pair<S>])
    where
        [Complex<S>; RADIX]: Butterfly,
    {
        let stride = self.stride;
        if stride == 1 {
            return vectorized!(simd, {
                for block in points.as_chunks_mut::<RADIX>().0 {
                    let outputs = gather(simd, block, 1).transform();
                    for output in 0..RADIX {
                        block[output] = outputs[output].pair();
                    }
                }
            });
        }
        let twiddles = self.twiddles.as_chunks::<RADIX>().0;
        vectorized!(simd, {
            for block in points.chunks_exact_mut(RADIX * stride) {
                for (first, twiddles) in twiddles.iter().enumerate() {
                    let block = &mut block[first..];
                    let outputs = gather(simd, block, stride).transform();
                    block[0] = outputs[0].pair();
                    for output in 1..RADIX {
                        block[output * stride] = outputs[output].rotate(&twiddles[output]).pair();
                    }
                }
            }
        });
    }

    /// Any odd radix, by the definition. Points at the same distance from both ends share their products.
    fn run_odd<S: Vectors>(&self, simd: S, points: &mut [Pair<S>], spare: &mut [Pair<S>]) {
        let Self { radix, stride, .. } = *self;
        let sums_and_gaps = &mut spare.as_chunks_mut::<2>().0[..radix / 2];
        vectorized!(simd, {
            for block in points.chunks_exact_mut(radix * stride) {
                for (first, twiddles) in self.twiddles.chunks_exact(radix).enumerate() {
                    let block = &mut block[first..];
                    let head = Complex::new(simd, block[0]);
                    let mut total = head;
                    for (point, sum_and_gap) in (1..).zip(&mut *sums_and_gaps) {
                        let near = Complex::new(simd, block[point * stride]);
                        let far = Complex::new(simd, block[(radix - point) * stride]);
                        *sum_and_gap = [(near + far).pair(), (near - far).pair()];
                        total = total + (near + far);
                    }
                    block[0] = total.pair();
                    for output in 1..=radix / 2 {
                        let (mut cosines, mut sines, mut root) = (head, Complex::zero(simd), 0);
                        for &[sum, gap] in &*sums_and_gaps {
                            root = if root + output < radix { root + output } else { root + output - radix };
                            let [cos, sin] = self.roots[root];
                            cosines = cosines.add_scaled(cos, Complex::new(simd, sum));
                            sines = sines.add_scaled(sin, Complex::new(simd, gap));
                        }
                        let mirror = radix - output;
                        block[output * stride] = cosines.add_i(sines).rotate(&twiddles[output]).pair();
                        block[mirror * stride] = cosines.sub_i(sines).rotate(&twiddles[mirror]).pair();
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn gather<S: Vectors, const RADIX: usize>(simd: S, points: &[Pair<S>], stride: usize) -> [Complex<S>; RADIX] {
    let mut inputs = [Complex::zero(simd); RADIX];
    for (index, input) in inputs.iter_mut().enumerate() {
        *input = Complex::new(simd, points[index * stride]);
    }
    inputs
}

//! The power spectra of real frames, one frame in each lane, so that no step needs a shuffle.
//!
//! An even number of samples is read as half as many complex points, whose spectrum is then untangled.

mod block;
mod butterfly;
mod complex;
mod imdct;
mod pass;

pub(crate) use block::{BlockFft, Spectrum, sum_products};
use complex::{Complex, Pair, Rotation, rotation};
pub use imdct::Imdct;
use pass::Pass;

use crate::Result;
use crate::error::refuse;
use crate::simd::{Vectors, vectorized};

/// A prime factor takes time in proportion to itself.
const MAX_FACTOR: usize = 4096;

#[derive(Clone)]
pub(crate) struct Fft {
    size: usize,
    passes: Vec<Pass>,
    /// Where the passes leave each frequency.
    places: Vec<u32>,
    /// For an even size, the rotation of each bin in the lower half of the spectrum.
    untangling: Vec<Rotation>,
}

impl Fft {
    pub fn new(size: usize) -> Result<Self> {
        let points = if size.is_multiple_of(2) { size / 2 } else { size };
        let (mut passes, mut stride) = (Vec::new(), points);
        for radix in radices(points) {
            if radix > MAX_FACTOR {
                refuse!(
                    "an FFT of {size} points is too slow, as it has the prime factor {radix}; \
                     choose an `fft_size` with no factor above {MAX_FACTOR}"
                );
            }
            stride /= radix;
            passes.push(Pass::new(radix, stride));
        }
        let place = |frequency| {
            let step =
                |(place, rest), pass: &Pass| (place + rest % pass.radix * pass.stride, rest / pass.radix);
            passes.iter().fold((0, frequency), step).0 as u32
        };
        let places = (0..points).map(place).collect();
        let untangling = (0..=size / 4).map(|bin| rotation(bin, size)).collect();
        Ok(Self { size, passes, places, untangling })
    }

    /// The bins of a spectrum, from zero up to the Nyquist frequency.
    pub fn bins(&self) -> usize {
        self.size / 2 + 1
    }

    /// The vectors that [`power`](Self::power) works in.
    pub fn work_len(&self) -> usize {
        2 * (self.places.len() + self.passes.iter().map(|pass| pass.radix).max().unwrap_or(0))
    }

    /// How many times too large the powers are. The mel weights undo that at no cost.
    pub fn gain(&self) -> f64 {
        if self.size.is_multiple_of(2) { 4.0 } else { 1.0 }
    }

    /// Writes the power in each bin of the samples at the start of `work`, which it overwrites.
    pub fn power<S: Vectors>(&self, simd: S, work: &mut [S::f32s], powers: &mut [S::f32s]) {
        let is_even = self.size.is_multiple_of(2);
        if !is_even {
            for sample in (0..self.size).rev() {
                (work[2 * sample], work[2 * sample + 1]) = (work[sample], bytemuck::Zeroable::zeroed());
            }
        }
        let (points, spare) = work.as_chunks_mut().0.split_at_mut(self.places.len());
        for pass in &self.passes {
            pass.run(simd, points, spare);
        }
        if is_even {
            return self.untangle(simd, points, powers);
        }
        vectorized!(simd, {
            for (power, &place) in powers.iter_mut().zip(&self.places) {
                *power = Complex::new(simd, points[place as usize]).power();
            }
        });
    }

    /// Two mirrored points hold the spectra of the even and the odd samples, which make two mirrored bins.
    fn untangle<S: Vectors>(&self, simd: S, points: &[Pair<S>], powers: &mut [S::f32s]) {
        let (places, untangling) = (&self.places[..], &self.untangling[..]);
        vectorized!(simd, {
            let mut mirror_place = 0;
            for (bin, (&place, rotation)) in places.iter().zip(untangling).enumerate() {
                let mirror = places.len() - bin;
                let point = Complex::new(simd, points[place as usize]);
                let [even, odd] = point.add_sub_conjugate(Complex::new(simd, points[mirror_place as usize]));
                let odd = odd.rotate(rotation);
                powers[bin] = even.sub_i(odd).power();
                powers[mirror] = even.add_i(odd).power();
                mirror_place = places[mirror - 1];
            }
        });
    }
}

/// The factors of `points`, in the order of the passes. The last pass needs no twiddles, so it is the widest.
fn radices(mut points: usize) -> Vec<usize> {
    let twos = points.trailing_zeros() as usize;
    points >>= twos;
    let mut radices = match twos % 3 {
        0 => vec![],
        1 if twos == 1 => vec![2],
        1 => vec![4, 4],
        _ => vec![4],
    };
    let eights = (twos - radices.iter().map(|radix: &usize| radix.ilog2() as usize).sum::<usize>()) / 3;
    radices.extend(std::iter::repeat_n(8, eights));
    while let Some(factor) = (3..=points).step_by(2).find(|&factor| points.is_multiple_of(factor)) {
        radices.push(factor);
        points /= factor;
    }
    radices.sort_unstable();
    radices
}

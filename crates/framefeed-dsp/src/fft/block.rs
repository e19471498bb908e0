//! The transform of one long real window, for convolutions. Its bins come in no useful order.
//!
//! A window is a polynomial modulo `X^2n + 1`. Putting `i` for `X^n` makes its two halves the real and the imaginary
//! parts of `n` complex points, so no spectrum has to be untangled. The points form 16 rows. A transform down the
//! columns leaves rows that no longer depend on each other, and each of those then takes a lane.

use bytemuck::cast_slice;

use super::butterfly::Butterfly;
use super::complex::{Complex, Pair, Rotation, rotation};
use super::pass::Pass;
use super::radices;
use crate::simd::{AlignedBuffer, MAX_LANES, Vectors, vectorized};

const ROWS: usize = MAX_LANES;

/// The spectrum of a window of two blocks.
pub(crate) type Spectrum<S> = [Pair<S>];

/// An array with the value of `$body` for each row. A loop would not be unrolled, and so would keep it in memory.
macro_rules! for_rows {
    ($row:ident => $body:expr) => {
        for_rows!($row => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($row:ident => $body:expr; $($number:literal)+) => {
        [$({
            let $row: usize = $number;
            $body
        }),+]
    };
}

pub(crate) struct BlockFft {
    columns: usize,
    /// What each row is turned by, so that a plain transform evaluates it at the roots of `i`.
    turns: [Rotation; ROWS],
    /// For each 16 columns and each row, their cosines and then their sines.
    twiddles: AlignedBuffer,
    passes: Vec<Pass>,
}

impl BlockFft {
    /// The smallest block. Any other is a power of two too.
    pub const MIN_BLOCK: usize = ROWS * MAX_LANES;

    pub fn new(block: usize) -> Self {
        let (columns, circle) = (block / ROWS, 4 * block);
        let mut twiddles = AlignedBuffer::default();
        let tiles = twiddles.first::<[[[f32; MAX_LANES]; 2]; ROWS]>(columns / MAX_LANES);
        for (row, column) in (0..ROWS).flat_map(|row| (0..columns).map(move |column| (row, column))) {
            let [cos, sin] = &mut tiles[column / MAX_LANES][row];
            [cos[column % MAX_LANES], sin[column % MAX_LANES]] =
                rotation((circle + 4 * row * column - column) % circle, circle);
        }
        let mut stride = columns;
        let pass = |radix| {
            stride /= radix;
            Pass::new(radix, stride)
        };
        let passes = radices(columns).into_iter().map(pass).collect();
        Self {
            columns,
            turns: std::array::from_fn(|row| rotation(4 * ROWS - row, 4 * ROWS)),
            twiddles,
            passes,
        }
    }

    /// Writes the spectrum of the window that two blocks make.
    pub fn forward<S: Vectors>(&self, simd: S, [first, second]: [&[f32]; 2], spectrum: &mut Spectrum<S>) {
        let (columns, out) = (self.columns, &mut *spectrum);
        vectorized!(simd, {
            let (first, second) = (&first[..ROWS * columns], &second[..ROWS * columns]);
            for column in (0..columns).step_by(S::LANES) {
                let points = for_rows!(row => {
                    let at = row * columns + column;
                    let point = Complex::new(simd, [simd.load(&first[at..]), simd.load(&second[at..])]);
                    if row == 0 { point } else { point.rotate(&self.turns[row]) }
                });
                let (points, twiddles) = (points.transform(), self.twiddles_from(simd, column));
                let tile = for_rows!(row => (points[row] * twiddles(row)).pair());
                for (group, rows) in tile.chunks_exact(S::LANES).enumerate() {
                    transpose(simd, rows, &mut out[group * columns + column..]);
                }
            }
        });
        self.passes.iter().for_each(|pass| pass.run(simd, spectrum, &mut []));
    }

    /// Writes the second block of a window, as many times too large as a block is long. It overwrites `swapped`, the
    /// window's spectrum with its real and imaginary parts swapped: the steps of `forward`, last first, invert that.
    pub fn inverse<S: Vectors>(&self, simd: S, swapped: &mut Spectrum<S>, second: &mut [f32]) {
        self.passes.iter().rev().for_each(|pass| pass.run_transposed(simd, swapped));
        let columns = self.columns;
        vectorized!(simd, {
            let second = &mut second[..ROWS * columns];
            for column in (0..columns).step_by(S::LANES) {
                let mut tile = [Complex::zero(simd).pair(); ROWS];
                for (group, rows) in tile.chunks_exact_mut(S::LANES).enumerate() {
                    transpose(simd, &swapped[group * columns + column..], rows);
                }
                let twiddles = self.twiddles_from(simd, column);
                let points = for_rows!(row => Complex::new(simd, tile[row]) * twiddles(row)).transform();
                for_rows!(row => {
                    let [real, _] = points[row].rotate(&self.turns[row]).pair();
                    second[row * columns + column..][..S::LANES].copy_from_slice(cast_slice(&[real]));
                });
            }
        });
    }

    /// Gives each row's twiddles for a vector of columns.
    #[inline(always)]
    fn twiddles_from<S: Vectors>(&self, simd: S, column: usize) -> impl Fn(usize) -> Complex<S> {
        let tile = &self.twiddles[column / MAX_LANES * 2 * ROWS * MAX_LANES..][..2 * ROWS * MAX_LANES];
        #[inline(always)]
        move |row| {
            let cosines = &tile[2 * row * MAX_LANES + column % MAX_LANES / S::LANES * S::LANES..];
            Complex::new(simd, [simd.load(cosines), simd.load(&cosines[MAX_LANES..])])
        }
    }
}

/// Transposes the square of points with which `rows` starts.
#[inline(always)]
fn transpose<S: Vectors>(simd: S, rows: &[Pair<S>], columns: &mut [Pair<S>]) {
    let (rows, columns) = (&rows[..S::LANES], &mut columns[..S::LANES]);
    for part in 0..2 {
        let square = simd.transpose(
            #[inline(always)]
            |row| rows[row][part],
        );
        for column in 0..S::LANES {
            columns[column][part] = square[column];
        }
    }
}

/// Writes the sum of the products of some pairs of spectra, as [`BlockFft::inverse`] takes it.
pub(crate) fn sum_products<'a, S: Vectors>(
    simd: S,
    mut pairs: impl Iterator<Item = [&'a Spectrum<S>; 2]>,
    swapped: &mut Spectrum<S>,
) {
    let mut is_first = true;
    while let Some(one) = pairs.next() {
        match [pairs.next(), pairs.next(), pairs.next()] {
            [Some(two), Some(three), Some(four)] => add(simd, [one, two, three, four], is_first, swapped),
            [Some(two), Some(three), _] => add(simd, [one, two, three], is_first, swapped),
            [Some(two), ..] => add(simd, [one, two], is_first, swapped),
            _ => add(simd, [one], is_first, swapped),
        }
        is_first = false;
    }
}

/// Several products share one pass over the sums.
fn add<S: Vectors, const PAIRS: usize>(
    simd: S,
    pairs: [[&Spectrum<S>; 2]; PAIRS],
    is_first: bool,
    swapped: &mut Spectrum<S>,
) {
    vectorized!(simd, {
        let mut pairs = pairs;
        for spectrum in pairs.as_flattened_mut() {
            *spectrum = &spectrum[..swapped.len()];
        }
        for bin in 0..swapped.len() {
            let [im, re] = swapped[bin];
            let mut sum = if is_first { Complex::zero(simd) } else { Complex::new(simd, [re, im]) };
            for [one, other] in pairs {
                sum = sum.add_product(Complex::new(simd, one[bin]), Complex::new(simd, other[bin]));
            }
            let [re, im] = sum.pair();
            swapped[bin] = [im, re];
        }
    });
}

use std::ops::{Add, Mul, Range, Sub};

use framefeed_core::{DenseSamples, Error, ErrorKind, Result, simd};

/// The mean and the spread of each column of some samples.
#[derive(Clone)]
pub(crate) struct Moments {
    pub(crate) count: u64,
    pub(crate) mean: Vec<f64>,
    /// The sum of the squared differences from the mean.
    squares: Vec<f64>,
}

impl Moments {
    pub(crate) fn empty(dim: usize) -> Self {
        Self { count: 0, mean: vec![0.0; dim], squares: vec![0.0; dim] }
    }

    pub(crate) fn of(samples: &DenseSamples) -> Result<Self> {
        Self::accumulate::<f64>(samples, DenseSamples::read_f64)
    }

    /// Sums each block of rows in `f32`: several times faster, and as exact as `f32` output needs.
    pub(crate) fn of_f32(samples: &DenseSamples) -> Result<Self> {
        Self::accumulate::<f32>(samples, DenseSamples::read)
    }

    fn accumulate<T: Real>(
        samples: &DenseSamples,
        read: impl Fn(&DenseSamples, Range<usize>, &mut [T]),
    ) -> Result<Self> {
        let (len, dim) = (samples.len(), samples.dim());
        let block_rows = (2048 / dim).clamp(1, 64);
        let mut block = vec![T::default(); block_rows * dim];
        // Summing differences from the first sample avoids the cancellation that a large mean causes.
        let (mut origin, mut totals) = (vec![T::default(); dim], vec![[0.0; 2]; dim]);
        for first in (0..len).step_by(block_rows) {
            let rows = first..len.min(first + block_rows);
            let block = &mut block[..rows.len() * dim];
            read(samples, rows, block);
            if first == 0 {
                origin.copy_from_slice(&block[..dim]);
            }
            simd::vectorized(
                #[inline(always)]
                || add_rows(block, &origin, &mut totals),
            );
        }
        if let Some(column) = totals.iter().position(|[_, squares]| !squares.is_finite()) {
            let message = format!("column {column} holds NaN, or a value too large to square");
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        let count = len.max(1) as f64;
        let columns = origin.into_iter().zip(totals);
        let (mean, squares) = columns
            .map(|(origin, [sum, squares])| (origin.into() + sum / count, squares - sum * sum / count))
            .unzip();
        Ok(Self { count: len as u64, mean, squares })
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        let share = other.count as f64 / (self.count + other.count).max(1) as f64;
        for column in 0..self.mean.len() {
            let gap = other.mean[column] - self.mean[column];
            self.mean[column] += gap * share;
            self.squares[column] += other.squares[column] + gap * gap * self.count as f64 * share;
        }
        self.count += other.count;
    }

    pub(crate) fn variance(&self) -> Vec<f64> {
        self.squares.iter().map(|squares| squares.max(0.0) / self.count.max(1) as f64).collect()
    }
}

trait Real: Copy + Default + Into<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {}

impl Real for f32 {}
impl Real for f64 {}

/// Adds each column's differences from `origin`, and their squares, to `totals`. It goes down a
/// strip of columns at a time, so that their sums stay in registers.
#[inline(always)]
fn add_rows<T: Real>(rows: &[T], origin: &[T], totals: &mut [[f64; 2]]) {
    const WIDE: usize = 8;
    let dim = origin.len();
    let mut add = |column: usize, sum: T, squares: T| {
        totals[column] = [totals[column][0] + sum.into(), totals[column][1] + squares.into()];
    };
    if dim < WIDE {
        for column in 0..dim {
            let [[sum], [squares]] = sum_strip(rows, origin, column);
            add(column, sum, squares);
        }
        return;
    }
    for wanted in (0..dim).step_by(WIDE) {
        // The last strip overlaps the one before it, rather than be narrow.
        let first = wanted.min(dim - WIDE);
        let [sums, squares] = sum_strip::<T, WIDE>(rows, origin, first);
        (wanted - first..WIDE).for_each(|at| add(first + at, sums[at], squares[at]));
    }
}

#[inline(always)]
fn sum_strip<T: Real, const N: usize>(rows: &[T], origin: &[T], column: usize) -> [[T; N]; 2] {
    let strip =
        |values: &[T], at: usize| *values[at..].first_chunk::<N>().expect("the strip lies in the row");
    let (dim, origin) = (origin.len(), strip(origin, column));
    let [mut sums, mut squares] = [[T::default(); N]; 2];
    let mut at = column;
    // Two rows at a time halve the chain of dependent additions. The origin adds nothing.
    while at < rows.len() {
        let (upper, lower) =
            (strip(rows, at), if at + dim < rows.len() { strip(rows, at + dim) } else { origin });
        // A plain loop: `array::map` is not always inlined, and then this is not vectorised.
        for lane in 0..N {
            let (upper, lower) = (upper[lane] - origin[lane], lower[lane] - origin[lane]);
            sums[lane] = sums[lane] + (upper + lower);
            squares[lane] = squares[lane] + (upper * upper + lower * lower);
        }
        at += 2 * dim;
    }
    [sums, squares]
}

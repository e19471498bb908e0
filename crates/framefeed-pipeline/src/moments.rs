use framefeed_core::{DenseSamples, Dtype, Error, ErrorKind, Result, simd};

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
        let moments = match samples.precision() {
            Dtype::F64 => Self::accumulate(samples, DenseSamples::read_f64),
            _ => Self::accumulate(samples, DenseSamples::read),
        };
        match moments.squares.iter().position(|squares| !squares.is_finite()) {
            Some(column) => Err(Error::new(
                ErrorKind::NotFinite,
                format!("column {column} holds NaN or an infinite value"),
            )),
            None => Ok(moments),
        }
    }

    fn accumulate<T: Copy + Default + Into<f64>>(
        samples: &DenseSamples,
        read: impl Fn(&DenseSamples, std::ops::Range<usize>, &mut [T]),
    ) -> Self {
        let (len, dim) = (samples.len(), samples.dim());
        let block_rows = (4096 / dim).clamp(1, len.max(1));
        let mut block = vec![T::default(); block_rows * dim];
        // Summing differences from the first sample avoids the cancellation that a large mean causes.
        let (mut origin, mut sums, mut squares) = (vec![0.0; dim], vec![0.0; dim], vec![0.0; dim]);
        for first in (0..len).step_by(block_rows) {
            let block = &mut block[..block_rows.min(len - first) * dim];
            read(samples, first..first + block.len() / dim, block);
            if first == 0 {
                origin.iter_mut().zip(&*block).for_each(|(origin, &value)| *origin = value.into());
            }
            simd::vectorized(
                #[inline(always)]
                || add_rows(block, &origin, &mut sums, &mut squares),
            );
        }
        let count = len.max(1) as f64;
        for ((origin, sum), squares) in origin.iter_mut().zip(sums).zip(&mut squares) {
            *origin += sum / count;
            *squares -= sum * sum / count;
        }
        Self { count: len as u64, mean: origin, squares }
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

/// Goes down a strip of columns at a time, so that their sums stay in registers.
#[inline(always)]
fn add_rows<T: Copy + Into<f64>>(rows: &[T], origin: &[f64], sums: &mut [f64], squares: &mut [f64]) {
    #[inline(always)]
    fn add_strip<T: Copy + Into<f64>, const N: usize>(
        rows: std::slice::ChunksExact<'_, T>,
        column: usize,
        (origin, sums, squares): (&[f64], &mut [f64], &mut [f64]),
    ) {
        let strip = |values: &[f64]| -> [f64; N] { std::array::from_fn(|at| values[column + at]) };
        let (origin, mut sum, mut square) = (strip(origin), strip(sums), strip(squares));
        for row in rows {
            let row = &row[column..column + N];
            for at in 0..N {
                let difference = row[at].into() - origin[at];
                sum[at] += difference;
                square[at] += difference * difference;
            }
        }
        sums[column..column + N].copy_from_slice(&sum);
        squares[column..column + N].copy_from_slice(&square);
    }

    const WIDE: usize = 8;
    let dim = origin.len();
    for strip in 0..dim / WIDE {
        add_strip::<T, WIDE>(rows.chunks_exact(dim), strip * WIDE, (origin, sums, squares));
    }
    for column in dim - dim % WIDE..dim {
        add_strip::<T, 1>(rows.chunks_exact(dim), column, (origin, sums, squares));
    }
}

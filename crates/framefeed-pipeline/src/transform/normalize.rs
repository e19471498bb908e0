//! Mean and variance normalisation.

use std::sync::Arc;

use framefeed_core::{DenseSamples, Error, ErrorKind, Result, simd};

use super::moments::Moments;

/// A column with a smaller variance counts as constant, and is not scaled.
const VARIANCE_FLOOR: f64 = 1e-20;

/// Where the mean and the variance come from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Normalize {
    /// The same for all sequences, such as the training set's.
    Global(Normalizer),
    /// Each sequence's own.
    Utterance {
        /// Whether to scale to a variance of 1, besides taking off the mean.
        variance: bool,
    },
    /// Looked up by key, as for each speaker.
    ByKey(Arc<dyn NormalizerLookup>),
}

impl Normalize {
    /// Checks that the sequence `key` can be normalised.
    pub(crate) fn check_key(&self, key: &[u8], dim: usize) -> Result<()> {
        if let Self::ByKey(lookup) = self { lookup.normalizer(key)?.check_dim(dim) } else { Ok(()) }
    }
}

/// Finds a sequence's [`Normalizer`].
pub trait NormalizerLookup: Send + Sync {
    /// The normaliser for `key`. An error makes a corpus skip that sequence.
    fn normalizer(&self, key: &[u8]) -> Result<Normalizer>;
}

/// Computes `(x − mean) * inv_std` in `f32`, with no fused multiply-add. It is cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Normalizer {
    /// The means and then the inverse deviations, each repeated equally often.
    table: Arc<[f32]>,
    dim: usize,
}

impl Normalizer {
    /// Makes one from each column's mean and, if it is to scale too, its variance.
    pub fn new(mean: &[f64], variance: Option<&[f64]>) -> Result<Self> {
        let dim = mean.len();
        if dim == 0 || variance.is_some_and(|variance| variance.len() != dim) {
            return Err(Error::new(
                ErrorKind::Dimension,
                "expected one mean and one variance for each column",
            ));
        }
        let spread = |column: usize| variance.map_or(1.0, |variance| variance[column]);
        let inv_std =
            |column| if spread(column) < VARIANCE_FLOOR { 1.0 } else { spread(column).sqrt().recip() as f32 };
        let is_usable = |column: usize| {
            spread(column) >= 0.0
                && inv_std(column).is_normal()
                && (mean[column] as f32 * inv_std(column)).is_finite()
        };
        if let Some(column) = (0..dim).find(|&column| !is_usable(column)) {
            let message = format!(
                "column {column} has a mean of {:e} and a variance of {:e}, expected ones that f32 can normalise with",
                mean[column],
                spread(column)
            );
            return Err(Error::new(ErrorKind::NotFinite, message));
        }
        Ok(Self { table: mean.iter().map(|&mean| mean as f32).chain((0..dim).map(inv_std)).collect(), dim })
    }

    pub(crate) fn fit(samples: &DenseSamples, variance: bool) -> Result<Self> {
        let moments = Moments::of_f32(samples)?;
        Self::new(&moments.mean, variance.then(|| moments.variance()).as_deref())
    }

    /// What is taken off each column.
    pub fn mean(&self) -> &[f32] {
        &self.table[..self.dim]
    }

    /// What each column is then multiplied by.
    pub fn inv_std(&self) -> &[f32] {
        &self.table[self.table.len() / 2..][..self.dim]
    }

    pub(crate) fn check_dim(&self, dim: usize) -> Result<()> {
        if self.dim != dim {
            let message =
                format!("the statistics have {} columns, expected {dim} as in the features", self.dim);
            return Err(Error::new(ErrorKind::Dimension, message));
        }
        Ok(())
    }

    /// This normaliser with its columns repeated so that many frames make one long vector loop.
    pub(crate) fn tiled(&self) -> Self {
        let repeats = 512usize.div_ceil(self.dim).next_multiple_of(if self.dim < 512 { 8 } else { 1 });
        Self {
            table: [self.mean().repeat(repeats), self.inv_std().repeat(repeats)].concat().into(),
            dim: self.dim,
        }
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        simd::prefetch(bytemuck::cast_slice(&self.table));
    }

    /// The means and the inverse deviations, each repeated equally often.
    #[inline]
    pub(crate) fn tables(&self) -> [&[f32]; 2] {
        self.table.split_at(self.table.len() / 2).into()
    }

    /// Normalises whole frames in place.
    #[inline]
    pub fn apply(&self, frames: &mut [f32]) {
        let [mean, inv_std] = self.tables();
        simd::vectorized(
            #[inline(always)]
            || frames.chunks_mut(mean.len()).for_each(|frames| scale(frames, mean, inv_std)),
        );
    }
}

#[inline(always)]
fn scale(values: &mut [f32], mean: &[f32], inv_std: &[f32]) {
    let (vectors, rest) = values.as_chunks_mut::<8>();
    let done = vectors.len() * 8;
    for ((values, mean), inv_std) in
        vectors.iter_mut().zip(mean.as_chunks::<8>().0).zip(inv_std.as_chunks::<8>().0)
    {
        *values = std::array::from_fn(|at| (values[at] - mean[at]) * inv_std[at]);
    }
    for ((value, mean), inv_std) in rest.iter_mut().zip(&mean[done..]).zip(&inv_std[done..]) {
        *value = (*value - mean) * inv_std;
    }
}

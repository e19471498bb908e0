//! Computes any run of a sequence's frames: decode, normalise, deltas, transforms.
//!
//! A frame's values do not depend on the run that it is computed in, so whole sequences, shuffled
//! frames and bptt pieces all give the same bits.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_core::{DenseSamples, Dtype, Error, ErrorKind, Result, half, simd};

use super::custom::{FrameContext, Transform};
use super::deltas::Deltas;
use super::normalize::{Normalize, Normalizer};
use super::prepared::Prepared;

/// All that is done to the frames of one dense stream after its steps, in order.
#[derive(Clone)]
pub(crate) struct FrameTransforms {
    /// The values of a frame with its deltas.
    pub(crate) width: usize,
    normalizer: Option<Normalizer>,
    deltas: Option<(Deltas, Vec<Vec<f32>>)>,
    transforms: Vec<Arc<dyn Transform>>,
    pub(crate) allows_non_finite: bool,
    /// The largest value of the output's type, if that is less than an `f32`'s.
    largest: Option<f32>,
}

#[cold]
pub(crate) fn not_finite() -> Error {
    Error::new(ErrorKind::NotFinite, "a value is NaN or infinite")
}

impl FrameTransforms {
    /// The transforms of frames of `dim` values. They let through values that are not finite.
    pub(crate) fn new(
        dim: usize,
        normalize: Option<&Normalize>,
        deltas: Option<Deltas>,
        transforms: &[Arc<dyn Transform>],
    ) -> Self {
        Self {
            width: dim * deltas.map_or(1, |deltas| deltas.order + 1),
            normalizer: if let Some(Normalize::Global(global)) = normalize {
                Some(global.tiled())
            } else {
                None
            },
            deltas: deltas.map(|deltas| (deltas, deltas.filters())),
            transforms: transforms.to_vec(),
            allows_non_finite: true,
            largest: None,
        }
    }

    /// Makes them refuse values that are not finite, or would not be as a `dtype`.
    pub(crate) fn finite_as(self, dtype: Dtype) -> Self {
        let largest = match dtype {
            Dtype::F16 => Some(half::f16::MAX.into()),
            Dtype::Bf16 => Some(half::bf16::MAX.into()),
            _ => None,
        };
        Self { allows_non_finite: false, largest, ..self }
    }

    /// Gives up the global normaliser, if nothing that is done here comes after it.
    pub(crate) fn take_last_normalizer(&mut self) -> Option<Normalizer> {
        let last = self.normalizer.take_if(|_| self.deltas.is_none() && self.transforms.is_empty());
        self.largest = self.largest.filter(|_| last.is_none());
        last
    }

    /// The frames on each side that deltas read.
    pub(crate) fn margin(&self) -> usize {
        self.deltas.as_ref().map_or(0, |(deltas, _)| deltas.order * deltas.window)
    }

    /// Writes `rows` to `out`, and meanwhile fetches `upcoming` into the cache.
    #[inline]
    pub(crate) fn compute(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        upcoming: &[u8],
        levels: &mut [Vec<f32>; 2],
    ) -> Result<()> {
        self.compute_rows(stream, rows, out, upcoming, levels)?;
        match self.largest.map(|largest| (simd::largest_magnitude(out), largest)) {
            Some((found, largest)) if found > largest => Err(Error::new(
                ErrorKind::NotFinite,
                format!(
                    "a value of {found:e} would be infinite in the stream's `dtype`, which ends at {largest:e}"
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Transforms all of a sequence's frames at once, which leaves nothing to do to them.
    pub(crate) fn apply_to_whole(&self, stream: Prepared) -> Result<Prepared> {
        let len = stream.dense().len();
        let mut all = vec![0.0; len * self.width];
        if len > 0 {
            self.compute_rows(&stream, 0..len, &mut all, &[], &mut Default::default())?;
        }
        Ok(Prepared { samples: DenseSamples::from_f32(all, self.width)?.into(), extras: None, ..stream })
    }

    #[inline]
    fn compute_rows(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        upcoming: &[u8],
        levels: &mut [Vec<f32>; 2],
    ) -> Result<()> {
        let samples = stream.dense();
        let mut is_finite = if let Some((deltas, filters)) = &self.deltas {
            let reach = deltas.reach(&rows, samples.len());
            levels[0].resize(reach.len() * samples.dim(), 0.0);
            self.normalized(stream, reach, &mut levels[0], upcoming);
            deltas.append(filters, rows.clone(), samples.len(), levels, out);
            simd::all_finite(out)
        } else {
            self.normalized(stream, rows.clone(), out, upcoming)
        };
        if !self.transforms.is_empty() {
            self.transform(stream, rows, out)?;
            is_finite = simd::all_finite(out);
        }
        if is_finite || self.allows_non_finite { Ok(()) } else { Err(not_finite()) }
    }

    /// Tells whether all that it has written is finite.
    #[inline]
    fn normalized(&self, stream: &Prepared, rows: Range<usize>, out: &mut [f32], upcoming: &[u8]) -> bool {
        let samples = stream.dense();
        match (samples.f32_order(), self.normalizer.as_ref().or_else(|| stream.normalizer())) {
            (Some(order), Some(normalizer)) => {
                simd::load_f32_normalized(samples.bytes(rows), order, out, upcoming, normalizer.tables())
            }
            (Some(order), None) => simd::load_f32_fetching(samples.bytes(rows), order, out, upcoming),
            (None, normalizer) => {
                simd::prefetch(&upcoming[..upcoming.len().min(2048)]);
                samples.read(rows, out);
                normalizer.into_iter().for_each(|normalizer| normalizer.apply(out));
                simd::all_finite(out)
            }
        }
    }

    fn transform(&self, stream: &Prepared, rows: Range<usize>, out: &mut [f32]) -> Result<()> {
        let (samples, extras) = (stream.dense(), stream.extras.as_deref());
        let (random, mean) =
            extras.and_then(|own| Some((own.random.as_ref()?, own.mean))).expect("prepared for transforms");
        let mut frames =
            ArrayViewMut2::from_shape((rows.len(), self.width), out).expect("`out` has the rows' size");
        for (place, transform) in self.transforms.iter().enumerate() {
            let context = FrameContext {
                first: rows.start,
                sequence_len: samples.len().min(stream.len as usize),
                static_dim: samples.dim(),
                random,
                mean,
                place,
            };
            transform.apply(frames.view_mut(), &context).map_err(|error| error.for_key(&random.key))?;
        }
        Ok(())
    }
}

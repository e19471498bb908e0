//! Computes any run of a sequence's frames: decode, normalise, deltas, masks.
//!
//! A frame's values do not depend on the run that it is computed in, so whole sequences, shuffled
//! frames and bptt pieces all give the same bits.

use std::ops::Range;

use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_core::{ByteOrder, DenseSamples, Dtype, Error, ErrorKind, Result, half, simd};

use super::deltas::Deltas;
use super::masks::StreamMasks;
use super::normalize::{Normalize, Normalizer};
use super::prepared::Prepared;

/// All that is done to the frames of one dense stream after its steps, in order.
#[derive(Clone)]
pub(crate) struct FrameTransforms {
    /// The values of a frame with its deltas.
    pub(crate) width: usize,
    normalizer: Option<Normalizer>,
    deltas: Option<(Deltas, Vec<Vec<f32>>)>,
    masks: Option<StreamMasks>,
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
        masks: Option<StreamMasks>,
    ) -> Self {
        Self {
            width: dim * deltas.map_or(1, |deltas| deltas.order + 1),
            normalizer: if let Some(Normalize::Global(global)) = normalize {
                Some(global.tiled())
            } else {
                None
            },
            deltas: deltas.map(|deltas| (deltas, deltas.filters())),
            masks,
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
        let last = self.normalizer.take_if(|_| self.deltas.is_none() && self.masks.is_none());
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

    /// Whether frames of plain floats need no more than [`load`](Self::load).
    pub(crate) fn only_load(&self) -> bool {
        self.deltas.is_none() && self.masks.is_none() && self.largest.is_none()
    }

    /// As [`compute`](Self::compute), for stored floats and their sequence's `own` normaliser, if they [only load](Self::only_load).
    #[inline]
    pub(crate) fn load(
        &self,
        stored: (&[u8], ByteOrder),
        own: Option<&Normalizer>,
        out: &mut [f32],
        upcoming: &[u8],
    ) -> Result<()> {
        let is_finite = load_normalized(stored, self.normalizer.as_ref().or(own), out, upcoming);
        if is_finite || self.allows_non_finite { Ok(()) } else { Err(not_finite()) }
    }

    /// Computes all of a sequence's frames at once.
    pub(crate) fn apply_to_whole(&self, stream: &Prepared) -> Result<DenseSamples> {
        let len = stream.dense().len();
        let mut all = vec![0.0; len * self.width];
        if len > 0 {
            self.compute_rows(stream, 0..len, &mut all, &[], &mut Default::default())?;
        }
        DenseSamples::from_f32(all, self.width)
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
        if let Some(masks) = &self.masks {
            let frames = ArrayViewMut2::from_shape((rows.len(), self.width), &mut *out);
            masks.apply(frames.expect("`out` has the rows' size"), rows.start, stream);
            is_finite = simd::all_finite(out);
        }
        if is_finite || self.allows_non_finite { Ok(()) } else { Err(not_finite()) }
    }

    /// Tells whether all that it has written is finite.
    #[inline]
    fn normalized(&self, stream: &Prepared, rows: Range<usize>, out: &mut [f32], upcoming: &[u8]) -> bool {
        let samples = stream.dense();
        match (samples.f32_order(), self.normalizer.as_ref().or_else(|| stream.normalizer())) {
            (Some(order), normalizer) => {
                load_normalized((samples.bytes(rows), order), normalizer, out, upcoming)
            }
            (None, normalizer) => {
                simd::prefetch(&upcoming[..upcoming.len().min(2048)]);
                samples.read(rows, out);
                normalizer.into_iter().for_each(|normalizer| normalizer.apply(out));
                simd::all_finite(out)
            }
        }
    }
}

/// Tells whether all that it has written is finite.
#[inline]
fn load_normalized(
    (bytes, order): (&[u8], ByteOrder),
    normalizer: Option<&Normalizer>,
    out: &mut [f32],
    upcoming: &[u8],
) -> bool {
    match normalizer {
        Some(normalizer) => simd::load_f32_normalized(bytes, order, out, upcoming, normalizer.tables()),
        None => simd::load_f32_fetching(bytes, order, out, upcoming),
    }
}

//! Computes any run of a sequence's frames: decode, normalise, deltas, transforms.
//!
//! A frame's values do not depend on the run that it is computed in, so whole sequences, shuffled
//! frames and bptt pieces all give the same bits.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_core::{DenseSamples, Dtype, Error, ErrorKind, Result, Samples, half, simd};

use crate::corpus::stream::Stream;
use crate::load::prepare::{Extras, Prepared};
use crate::{Deltas, FrameContext, Normalize, Normalizer, Transform};

/// A thread's working memory, kept from batch to batch.
#[derive(Default)]
pub(crate) struct Scratch {
    pub(super) levels: [Vec<f32>; 2],
    pub(super) frames: Vec<f32>,
    /// Frames in the output's type; `u64` aligns any.
    pub(super) converted: Vec<u64>,
}

pub(super) struct FrameSource {
    /// The values of a frame with its deltas.
    pub(super) width: usize,
    normalizer: Option<Normalizer>,
    deltas: Option<(Deltas, Vec<Vec<f32>>)>,
    transforms: Vec<Arc<dyn Transform>>,
    /// Whether a transform needs all of a sequence's frames at once.
    is_whole: bool,
    pub(super) allows_non_finite: bool,
    /// The largest value of the output's type, if that is less than an `f32`'s.
    largest: Option<f32>,
    seed: u64,
}

#[cold]
pub(super) fn not_finite() -> Error {
    Error::new(ErrorKind::NotFinite, "a value is NaN or infinite")
}

fn extras(stream: &Prepared) -> &Extras {
    stream.extras.as_ref().expect("prepared for a stream with transforms")
}

#[inline]
pub(super) fn dense(stream: &Prepared) -> &DenseSamples {
    let Samples::Dense(samples) = &stream.samples else { unreachable!("checked when it was read") };
    samples
}

/// The stored frames that `rows` stand for, given that those past either edge repeat it.
#[inline]
pub(super) fn clamp(rows: &Range<isize>, len: usize) -> Range<usize> {
    let last = len as isize - 1;
    rows.start.min(last).max(0) as usize..(rows.end - 1).min(last).max(0) as usize + 1
}

/// Fills `out` with `rows`: `read` writes the stored ones, and the edges are then repeated.
#[inline]
pub(super) fn with_edges<T: Copy>(
    rows: Range<isize>,
    len: usize,
    width: usize,
    out: &mut [T],
    read: impl FnOnce(Range<usize>, &mut [T]) -> Result<()>,
) -> Result<()> {
    let stored = clamp(&rows, len);
    let start = (-rows.start).max(0) as usize * width;
    let end = start + stored.len() * width;
    read(stored, &mut out[start..end])?;
    if end - start < out.len() {
        (0..start).step_by(width).for_each(|at| out.copy_within(start..start + width, at));
        (end..out.len()).step_by(width).for_each(|at| out.copy_within(end - width..end, at));
    }
    Ok(())
}

impl FrameSource {
    pub(super) fn new(stream: &Stream, seed: u64) -> Self {
        let options = &stream.options;
        Self {
            width: stream.stored.dim() * options.deltas.map_or(1, |deltas| deltas.order + 1),
            normalizer: if let Some(Normalize::Global(global)) = &options.normalize {
                Some(global.tiled())
            } else {
                None
            },
            deltas: options.deltas.map(|deltas| (deltas, deltas.filters())),
            transforms: options.transforms.clone(),
            is_whole: stream.is_transformed_whole(),
            allows_non_finite: options.allow_non_finite,
            largest: match stream.output.dtype {
                _ if options.allow_non_finite => None,
                Dtype::F16 => Some(half::f16::MAX.into()),
                Dtype::Bf16 => Some(half::bf16::MAX.into()),
                _ => None,
            },
            seed,
        }
    }

    /// Gives up the global normaliser, if nothing that is done here comes after it.
    pub(super) fn take_last_normalizer(&mut self) -> Option<Normalizer> {
        let last = self.normalizer.take_if(|_| self.deltas.is_none() && self.transforms.is_empty());
        self.largest = self.largest.filter(|_| last.is_none());
        last
    }

    /// The frames on each side that deltas read.
    pub(super) fn margin(&self) -> usize {
        self.deltas.as_ref().map_or(0, |(deltas, _)| deltas.order * deltas.window)
    }

    /// Writes `rows` to `out`, and meanwhile fetches `upcoming` into the cache. It refuses values that are not
    /// finite, or would not be in the output's type.
    #[inline]
    pub(super) fn compute(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        upcoming: &[u8],
        levels: &mut [Vec<f32>; 2],
    ) -> Result<()> {
        match self.is_whole {
            true => self.copy_from_whole(stream, rows, out, levels)?,
            false => self.compute_rows(stream, rows, out, upcoming, levels)?,
        }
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

    #[inline(never)]
    fn copy_from_whole(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        levels: &mut [Vec<f32>; 2],
    ) -> Result<()> {
        let (kept, len) = (&extras(stream).transformed, dense(stream).len());
        // Two threads may both get here, but a failure is not kept, so it can be tried again.
        if kept.get().is_none() {
            let mut all = vec![0.0; len * self.width];
            self.compute_rows(stream, 0..len, &mut all, &[], levels)?;
            _ = kept.set(all);
        }
        out.copy_from_slice(&kept.wait()[rows.start * self.width..rows.end * self.width]);
        Ok(())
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
        let samples = dense(stream);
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
        let samples = dense(stream);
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
        let (samples, seed) = (dense(stream), self.seed);
        let identity = extras(stream).identity.as_ref().expect("prepared for a stream with transforms");
        let mut frames =
            ArrayViewMut2::from_shape((rows.len(), self.width), out).expect("`out` has the rows' size");
        for (place, transform) in self.transforms.iter().enumerate() {
            let context = FrameContext {
                first: rows.start,
                sequence_len: samples.len().min(stream.len as usize),
                static_dim: samples.dim(),
                identity,
                seed,
                place,
            };
            transform.apply(frames.view_mut(), &context).map_err(|error| error.for_key(&identity.key))?;
        }
        Ok(())
    }
}

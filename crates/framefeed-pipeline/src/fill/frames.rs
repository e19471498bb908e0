//! Computes any run of a sequence's frames: decode, normalise, deltas, transforms.
//!
//! A frame's values do not depend on the run that it is computed in, so whole sequences, shuffled
//! frames and bptt pieces all give the same bits.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::ndarray::ArrayViewMut2;
use framefeed_core::{DenseSamples, Result, Samples, simd};

use crate::corpus::stream::Stream;
use crate::load::prepare::Prepared;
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
    seed: u64,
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
            seed,
        }
    }

    /// Gives up the global normaliser, if nothing that is done here comes after it.
    pub(super) fn take_last_normalizer(&mut self) -> Option<Normalizer> {
        self.normalizer.take_if(|_| self.deltas.is_none() && self.transforms.is_empty())
    }

    /// The frames on each side that deltas read.
    pub(super) fn margin(&self) -> usize {
        self.deltas.as_ref().map_or(0, |(deltas, _)| deltas.order * deltas.window)
    }

    /// Writes `rows` to `out`, and meanwhile fetches `upcoming` into the cache.
    #[inline]
    pub(super) fn compute(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        upcoming: &[u8],
        levels: &mut [Vec<f32>; 2],
    ) -> Result<()> {
        let samples = dense(stream);
        if let Some((deltas, filters)) = &self.deltas {
            let reach = deltas.reach(&rows, samples.len());
            levels[0].resize(reach.len() * samples.dim(), 0.0);
            self.normalized(stream, reach, &mut levels[0], upcoming);
            deltas.append(filters, rows.clone(), samples.len(), levels, out);
        } else {
            self.normalized(stream, rows.clone(), out, upcoming);
        }
        if self.transforms.is_empty() { Ok(()) } else { self.transform(stream, rows, out) }
    }

    #[inline]
    fn normalized(&self, stream: &Prepared, rows: Range<usize>, out: &mut [f32], upcoming: &[u8]) {
        let samples = dense(stream);
        match (samples.f32_order(), self.normalizer.as_ref().or_else(|| stream.normalizer())) {
            (Some(order), Some(normalizer)) => {
                simd::load_f32_normalized(samples.bytes(rows), order, out, upcoming, normalizer.tables());
            }
            (Some(order), None) => simd::load_f32_fetching(samples.bytes(rows), order, out, upcoming),
            (None, normalizer) => {
                simd::prefetch(&upcoming[..upcoming.len().min(2048)]);
                samples.read(rows, out);
                normalizer.into_iter().for_each(|normalizer| normalizer.apply(out));
            }
        }
    }

    fn transform(&self, stream: &Prepared, rows: Range<usize>, out: &mut [f32]) -> Result<()> {
        let (samples, seed) = (dense(stream), self.seed);
        let identity = stream
            .extras
            .as_ref()
            .and_then(|extras| extras.identity.as_ref())
            .expect("prepared for a stream with transforms");
        let mut frames =
            ArrayViewMut2::from_shape((rows.len(), self.width), out).expect("`out` has the rows' size");
        for (place, transform) in self.transforms.iter().enumerate() {
            let context = FrameContext {
                first: rows.start,
                sequence_len: samples.len(),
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

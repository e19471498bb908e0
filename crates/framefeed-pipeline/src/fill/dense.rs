//! Lays frames into a dense array: context, conversion to the output's type, and zeroed gaps.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{
    Arrays, Buffer, ByteOrder, Dtype, Element, HeapAllocator, Layout, Pool, Result, StreamBatch, simd,
    with_element,
};
use rayon::prelude::*;

use super::arrange::gaps;
use super::sequences::PreparedPiece;
use crate::corpus::stream::CorpusStream;
use crate::transform::frames::{FrameTransforms, not_finite};
use crate::transform::normalize::Normalizer;
use crate::transform::prepared::Prepared;

/// The values that are computed at a time, so that every pass over them hits the first cache.
const BLOCK_VALUES: usize = 2048;
/// How far ahead of the copy the stored bytes are prefetched.
const FETCH_AHEAD: usize = 5 << 10;
const MAX_RUNS_AHEAD: usize = 16;
/// The runs whose pages are looked up together. A look-up holds up the instructions behind it, and in a
/// virtual machine takes longer than a frame's copy, but the processor can do many at once.
const LOCATED_AT_ONCE: usize = 128;
/// An array of this size will have left the cache before it is used.
const UNCACHED_BYTES: usize = 8 << 20;
/// The least that is worth handing to another thread.
const TASK_BYTES: usize = 256 << 10;

/// A thread's working memory, kept from batch to batch.
#[derive(Default)]
pub(crate) struct FillScratch {
    pub(super) levels: [Vec<f32>; 2],
    frames: Vec<f32>,
    /// Frames in the output's type; `u64` aligns any.
    converted: Vec<u64>,
}

pub(super) struct DenseFill {
    source: FrameTransforms,
    left: usize,
    right: usize,
    /// The values of a sample: a frame with its context.
    dim: usize,
    block_rows: usize,
    transformed: bool,
}

/// Consecutive samples of a sequence, and where they go.
struct SampleRun<'a> {
    stream: &'a Prepared,
    first: usize,
    len: usize,
    cell: usize,
    /// The stored bytes that the run reads.
    bytes: &'a [u8],
    /// Their order, if they are the floats of exactly one sample. The copy then need not look at `stream` again.
    sample_order: Option<ByteOrder>,
    normalizer: Option<&'a Normalizer>,
}

/// The part of an array that one thread writes.
struct ArrayPart<'a, T> {
    values: &'a mut [T],
    first_cell: usize,
    stride: usize,
    uncached: bool,
}

impl DenseFill {
    pub(super) fn new(stream: &CorpusStream) -> Self {
        let source = stream.fill_transforms.clone();
        let [left, right] = stream.options.context;
        // A block computes its margins too, so it must be long beside them.
        let block_rows = (BLOCK_VALUES / source.width).max(4 * (left + right + 2 * source.margin())).max(1);
        Self {
            source,
            left,
            right,
            dim: stream.output.dim(),
            block_rows,
            transformed: stream.is_transformed(),
        }
    }

    pub(super) fn fill<T: Element>(
        &self,
        layout: &Layout,
        parts: &[PreparedPiece<'_>],
        pool: &Pool,
        helpers: Option<&rayon::ThreadPool>,
        scratch: &mut FillScratch,
    ) -> Result<Arrays> {
        let mut buffer = pool.take::<T>(layout.num_cells() * self.dim)?;
        let values = buffer.as_mut_slice::<T>();
        let bytes = size_of_val(values);
        let gaps: Vec<_> = gaps(layout).collect();
        let fill = |values: &mut [T], first_cell, scratch: &mut FillScratch| {
            let target =
                ArrayPart { values, first_cell, stride: layout.stride(), uncached: bytes >= UNCACHED_BYTES };
            self.fill_cells(layout, (0, parts), &gaps, target, scratch)
        };
        match helpers.filter(|_| bytes >= 2 * TASK_BYTES) {
            Some(helpers) => helpers.install(|| {
                let cells =
                    layout.num_cells().div_ceil(helpers.current_num_threads().min(bytes / TASK_BYTES));
                let tasks = values.par_chunks_mut(cells * self.dim).enumerate();
                let results =
                    tasks.map(|(task, values)| fill(values, task * cells, &mut FillScratch::default()));
                results.collect::<Vec<_>>().into_iter().collect::<Result<()>>()
            })?,
            None => fill(values, 0, scratch)?,
        }
        Ok(Arrays::Dense { values: buffer })
    }

    /// An array in which only the gaps have been written.
    pub(super) fn with_gaps<T: Element>(
        &self,
        layout: &Layout,
        pool: &Pool,
        scratch: &mut FillScratch,
    ) -> Result<Buffer> {
        let mut buffer = pool.take::<T>(layout.num_cells() * self.dim)?;
        let gaps: Vec<_> = gaps(layout).collect();
        self.fill_cells(
            layout,
            (0, &[]),
            &gaps,
            ArrayPart::<T>::new(buffer.as_mut_slice(), layout),
            scratch,
        )?;
        Ok(buffer)
    }

    /// Writes the sequences that have the places from `at` on in `layout`.
    pub(super) fn fill_sequences<T: Element>(
        &self,
        layout: &Layout,
        at: usize,
        parts: &[PreparedPiece<'_>],
        buffer: &mut Buffer,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        self.fill_cells(layout, (at, parts), &[], ArrayPart::<T>::new(buffer.as_mut_slice(), layout), scratch)
    }

    /// `parts` are the sequences from the place `first` on.
    fn fill_cells<T: Element>(
        &self,
        layout: &Layout,
        (first, parts): (usize, &[PreparedPiece<'_>]),
        gaps: &[(usize, usize)],
        mut target: ArrayPart<'_, T>,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let (stride, cells) =
            (target.stride, target.first_cell..target.first_cell + target.values.len() / self.dim);
        // This tells which of `len` samples from `cell` on lie in `cells`.
        let within = |cell: usize, len: usize| {
            let before = |bound: usize| match bound.saturating_sub(cell) {
                distance if distance >= len * stride => len,
                0 => 0,
                distance => distance.div_ceil(stride),
            };
            before(cells.start)..before(cells.end)
        };
        for &(cell, len) in gaps {
            let (gap, together) = (within(cell, len), if stride == 1 { len } else { 1 });
            for sample in gap.clone().step_by(together) {
                target.cells(cell + sample * stride, together.min(gap.len()), self.dim).fill(T::default());
            }
        }

        let margin = self.source.margin() as isize;
        let loads_floats = T::DTYPE == Dtype::F32 && self.source.only_load();
        let placed = parts.iter().zip(layout.offsets()[first..].iter().zip(&layout.lengths()[first..]));
        let runs = placed.filter_map(|(part, (&cell, &len))| {
            let own = Some(within(cell as usize, len as usize)).filter(|own| !own.is_empty())?;
            let (samples, first) = (part.stream.dense(), part.first as usize + own.start);
            let rows = self.with_context(first, own.len());
            let bytes = samples.bytes(clamp(&(rows.start - margin..rows.end + margin), samples.len()));
            let is_one_sample = loads_floats && own.len() == 1 && bytes.len() == self.dim * size_of::<f32>();
            Some(SampleRun {
                stream: part.stream,
                first,
                len: own.len(),
                cell: cell as usize + own.start * stride,
                bytes,
                sample_order: samples.f32_order().filter(|_| is_one_sample),
                normalizer: part.stream.normalizer(),
            })
        });

        let mut all = Vec::with_capacity(parts.len());
        all.extend(runs);
        self.fill_runs(&all, &mut target, scratch)
    }

    /// Copies each run while a later one is fetched.
    fn fill_runs<T: Element>(
        &self,
        runs: &[SampleRun<'_>],
        target: &mut ArrayPart<'_, T>,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let usual_bytes = runs.iter().take(MAX_RUNS_AHEAD).map(|run| run.bytes.len()).max().unwrap_or(0);
        let ahead = FETCH_AHEAD.div_ceil(usual_bytes.max(1)).min(MAX_RUNS_AHEAD);
        let mut located = 0;
        for (at, run) in runs.iter().enumerate() {
            let later = runs.get(at + ahead);
            if later.is_some() && at + ahead >= located {
                let end = runs.len().min(located + LOCATED_AT_ONCE);
                runs[located..end].iter().for_each(|run| simd::prefetch_pages(run.bytes));
                runs[located..end].iter().filter_map(|run| run.normalizer).for_each(Normalizer::prefetch);
                located = end;
            }
            let next = later.map_or(&[][..], |later| later.bytes);
            match run.sample_order {
                Some(order) => {
                    let out = bytemuck::cast_slice_mut(target.cells(run.cell, 1, self.dim));
                    self.source.load((run.bytes, order), run.normalizer, out, next)?;
                }
                None => self.fill_run(run, next, target, scratch)?,
            }
        }
        Ok(())
    }

    /// The frames that `len` samples from `first` on are made of.
    #[inline]
    fn with_context(&self, first: usize, len: usize) -> Range<isize> {
        first as isize - self.left as isize..(first + len + self.right) as isize
    }

    #[inline]
    fn fill_run<T: Element>(
        &self,
        run: &SampleRun<'_>,
        next: &[u8],
        target: &mut ArrayPart<'_, T>,
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let (samples, width, stride) = (run.stream.dense(), self.source.width, target.stride);
        let FillScratch { levels, frames, converted } = scratch;
        let mut done = 0;
        while done < run.len {
            let len = self.block_rows.min(run.len - done);
            let (rows, cell) = (self.with_context(run.first + done, len), run.cell + done * stride);
            done += len;
            let upcoming = match run.len - done {
                0 => next,
                left => samples.bytes(clamp(&(rows.end..rows.end + left as isize), samples.len())),
            };
            let mut compute = |out: &mut [f32]| {
                with_edges(rows.clone(), samples.len(), width, out, |rows, out| {
                    self.source.compute(run.stream, rows, out, upcoming, levels)
                })
            };

            // Frames that are not spliced or spread out are the samples, and need no second copy.
            let in_place = len == 1 || (stride == 1 && self.dim == width);
            if T::DTYPE == Dtype::F32 && in_place {
                compute(bytemuck::cast_slice_mut(target.cells(cell, len, self.dim)))?;
                continue;
            }
            let count = rows.len() * width;
            let block = if in_place { target.cells(cell, len, self.dim) } else { sized(converted, count) };
            match T::DTYPE {
                Dtype::F32 => compute(bytemuck::cast_slice_mut(block))?,
                Dtype::F64 if samples.precision() == Dtype::F64 && !self.transformed => {
                    with_edges(rows, samples.len(), width, bytemuck::cast_slice_mut(block), |rows, out| {
                        samples.read_f64(rows, out);
                        let is_finite =
                            out.iter().fold(true, |is_finite, value| is_finite & value.is_finite());
                        if is_finite || self.source.allows_non_finite { Ok(()) } else { Err(not_finite()) }
                    })?;
                }
                _ => {
                    frames.resize(count, 0.0);
                    compute(frames)?;
                    simd::vectorized(
                        #[inline(always)]
                        || T::convert(frames, block),
                    );
                }
            }
            if !in_place {
                target.splice(sized(converted, count), width, cell, len, self.dim);
            }
        }
        Ok(())
    }
}

/// One sequence of a dense stream, as a packed minibatch has it.
pub(crate) fn fill_one(stream: &CorpusStream, prepared: &Prepared) -> Result<StreamBatch> {
    let (fill, pool) = (DenseFill::new(stream), Pool::new(Arc::new(HeapAllocator), 0));
    let (layout, parts) =
        (Layout::packed(vec![stream.padded.unwrap_or(prepared.len)])?, [PreparedPiece::whole(prepared)]);
    let scratch = &mut FillScratch::default();
    let arrays =
        with_element!(stream.output.dtype, T => fill.fill::<T>(&layout, &parts, &pool, None, scratch))?;
    let layout = stream.padded.into_iter().fold(layout, |layout, len| layout.padded(len, vec![prepared.len]));
    Ok(StreamBatch::new(stream.output.clone(), Arc::new(layout), arrays))
}

/// The stored frames that `rows` stand for, given that those past either edge repeat it.
#[inline]
pub(super) fn clamp(rows: &Range<isize>, len: usize) -> Range<usize> {
    let last = len as isize - 1;
    rows.start.min(last).max(0) as usize..(rows.end - 1).min(last).max(0) as usize + 1
}

/// Fills `out` with `rows`: `read` writes the stored ones, and the edges are then repeated.
#[inline]
fn with_edges<T: Copy>(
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

fn sized<T: Element>(memory: &mut Vec<u64>, count: usize) -> &mut [T] {
    memory.resize(memory.len().max((count * size_of::<T>()).div_ceil(8)), 0);
    &mut bytemuck::cast_slice_mut(memory)[..count]
}

impl<'a, T: Element> ArrayPart<'a, T> {
    fn new(values: &'a mut [T], layout: &Layout) -> Self {
        Self {
            uncached: size_of_val(values) >= UNCACHED_BYTES,
            values,
            first_cell: 0,
            stride: layout.stride(),
        }
    }

    #[inline]
    fn cells(&mut self, first: usize, len: usize, dim: usize) -> &mut [T] {
        &mut self.values[(first - self.first_cell) * dim..][..len * dim]
    }

    /// Writes `len` samples, each the `dim` values from one of `frames` on.
    fn splice(&mut self, frames: &[T], width: usize, cell: usize, len: usize, dim: usize) {
        let (stride, uncached, size) = (self.stride, self.uncached, size_of::<T>());
        if stride == 1 {
            let out = bytemuck::cast_slice_mut(self.cells(cell, len, dim));
            return simd::copy_windows(bytemuck::cast_slice(frames), dim * size, width * size, out, uncached);
        }
        let out = bytemuck::cast_slice_mut(self.cells(cell, (len - 1) * stride + 1, dim));
        simd::scatter_windows(
            bytemuck::cast_slice(frames),
            dim * size,
            width * size,
            out,
            stride * dim * size,
        );
    }
}

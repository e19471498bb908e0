//! Writes each frame of a dense stream once, for a device to splice, normalise and cast.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::destination::{Cell, CompactStream, Expansion, Frames};
use framefeed_core::{Buffer, Dtype, Pool, Result, Storage};

use super::dense::{FillScratch, clamp};
use super::sequences::Arranged;
use crate::corpus::stream::CorpusStream;
use crate::transform::frames::FrameTransforms;
use crate::transform::prepared::Prepared;

/// The values that are computed at a time, so that every pass over them hits the cache.
const BLOCK_VALUES: usize = 4096;

/// Computes the frames that a device expands. It applies the transforms that the device lacks.
pub(crate) struct CompactSource {
    source: FrameTransforms,
    expansion: Arc<Expansion>,
    context: [usize; 2],
    /// Whether `f64` samples would reach the minibatch unrounded, which frames of `f32` cannot do.
    pub(crate) keeps_doubles: bool,
    /// Whether the frames are fewer bytes than the samples made of them.
    shrinks: bool,
}

impl CompactSource {
    /// `None` unless the stream is dense.
    pub(crate) fn new(stream: &CorpusStream) -> Option<Self> {
        let CorpusStream { output, options, .. } =
            Some(stream).filter(|stream| stream.stored.storage == Storage::Dense)?;
        let mut source = stream.fill_transforms.clone();
        let mut expansion = Expansion::new(source.width, options.context[0]);
        expansion.normalizer =
            source.take_last_normalizer().map(|last| [last.mean(), last.inv_std()].concat());
        Some(Self {
            shrinks: options.broadcast
                || output.dim() * output.dtype.size() > source.width * size_of::<f32>(),
            source,
            expansion: Arc::new(expansion),
            context: options.context,
            keeps_doubles: output.dtype == Dtype::F64 && !stream.is_transformed(),
        })
    }

    /// The values of a frame.
    pub(crate) fn width(&self) -> usize {
        self.source.width
    }

    /// The frames that a sequence stores, unless it must be finished on the host.
    fn frames_of(&self, stream: &Prepared) -> Option<usize> {
        let samples = stream.dense();
        (!self.keeps_doubles || samples.precision() != Dtype::F64).then_some(samples.len())
    }

    pub(crate) fn write(
        &self,
        stream: &Prepared,
        rows: Range<usize>,
        out: &mut [f32],
        scratch: &mut FillScratch,
    ) -> Result<()> {
        let block_rows = (BLOCK_VALUES / self.width()).max(8 * self.source.margin()).max(1);
        let mut blocks = rows.clone().step_by(block_rows).zip(out.chunks_mut(block_rows * self.width()));
        blocks.try_for_each(|(first, out)| {
            let end = rows.end.min(first + block_rows);
            self.source.compute(
                stream,
                first..end,
                out,
                stream.dense().bytes(end..rows.end),
                &mut scratch.levels,
            )
        })
    }

    /// The stored frames that `len` samples from `first` on are made of.
    fn rows(&self, stored: usize, first: u32, len: u32) -> Range<usize> {
        let [left, right] = self.context.map(|side| side as isize);
        if len == 0 { 0..0 } else { clamp(&(first as isize - left..(first + len) as isize + right), stored) }
    }
}

/// The buffers of one stream's compact batches.
pub(crate) struct CompactFill {
    source: Arc<CompactSource>,
    frames: Pool,
    cells: Pool,
}

impl CompactFill {
    pub(crate) fn new(source: Arc<CompactSource>, pool: impl Fn() -> Pool) -> Self {
        Self { source, frames: pool(), cells: pool() }
    }

    /// The stream with its frames; `None` if it must be finished on the host.
    pub(crate) fn carrying(
        &self,
        stream: &Arranged<'_>,
        scratch: &mut FillScratch,
    ) -> Result<Option<CompactStream>> {
        let (source, layout, parts) = (&self.source, stream.layout, stream.parts()?);
        let rows = parts.iter().zip(layout.lengths()).map(|(part, &len)| {
            source.frames_of(part.stream).map(|stored| source.rows(stored, part.first, len))
        });
        let Some(rows) = rows.collect::<Option<Vec<_>>>().filter(|_| source.shrinks) else { return Ok(None) };

        let mut frames =
            self.frames.take::<f32>(rows.iter().map(Range::len).sum::<usize>() * source.width())?;
        let mut buffer = self.blank_cells(stream)?;
        let (values, cells) = (frames.as_mut_slice::<f32>(), buffer.as_mut_slice::<Cell>());
        let mut first = 0;
        for (sequence, (part, rows)) in parts.iter().zip(rows).enumerate() {
            let out = &mut values[first * source.width()..][..rows.len() * source.width()];
            source.write(part.stream, rows.clone(), out, scratch)?;
            for (cell, sample) in layout.cells(sequence).zip(part.first - rows.start as u32..) {
                cells[cell] = Cell::of(first as u32, rows.len() as u32, sample);
            }
            first += rows.len();
        }
        Ok(Some(self.stream(stream, Frames::Carried(frames), buffer)))
    }

    /// A stream of single frames that are in `table`, where `places` has each one's sequence.
    pub(crate) fn referring(
        &self,
        stream: &Arranged<'_>,
        table: usize,
        places: impl Iterator<Item = Range<u32>>,
    ) -> Result<CompactStream> {
        let mut buffer = self.blank_cells(stream)?;
        let cells = buffer.as_mut_slice::<Cell>();
        for ((&cell, piece), place) in stream.layout.offsets().iter().zip(stream.pieces).zip(places) {
            cells[cell as usize] = Cell::of(place.start, place.end - place.start, piece.first);
        }
        Ok(self.stream(stream, Frames::Stored(table), buffer))
    }

    fn blank_cells(&self, Arranged { layout, .. }: &Arranged<'_>) -> Result<Buffer> {
        let mut cells = self.cells.take::<Cell>(layout.num_cells())?;
        if layout.num_samples() < layout.num_cells() {
            cells.as_mut_slice().fill(Cell::GAP);
        }
        Ok(cells)
    }

    fn stream(&self, stream: &Arranged<'_>, frames: Frames, cells: Buffer) -> CompactStream {
        let expansion = self.source.expansion.clone();
        CompactStream {
            info: stream.info.clone(),
            layout: stream.delivered.clone(),
            expansion,
            frames,
            cells,
        }
    }
}

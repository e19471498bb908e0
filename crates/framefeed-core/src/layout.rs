//! Where the sequences of a minibatch lie in its arrays.

use std::ops::Range;

use ndarray::ArrayD;
use serde::{Deserialize, Serialize};

use crate::{Result, limits};

/// How the sequences of a minibatch are arranged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LayoutKind {
    /// `(samples, …)`: end to end, with no padding.
    #[default]
    Packed,
    /// `(rows, steps, …)`: one sequence a row, or one slot a row in bptt mode.
    Padded,
    /// `(steps, rows, …)`: CNTK's parallel rows, each holding one or more sequences.
    TimeMajor,
}

/// Where a sequence, or a piece of one, lies in a grid of rows and time steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// The row; in bptt mode, the slot.
    pub row: u32,
    /// The time step of the piece's first sample.
    pub step: u32,
    /// The samples in this minibatch.
    pub len: u32,
    /// The samples of the sequence that earlier minibatches held.
    pub before: u64,
    /// The samples of the sequence that later minibatches will hold, if that is known.
    pub after: Option<u64>,
}

impl Placement {
    /// A sequence that lies wholly in this minibatch.
    pub fn whole(row: u32, step: u32, len: u32) -> Self {
        Self { row, step, len, before: 0, after: Some(0) }
    }

    /// Whether the sequence starts here, so that recurrent state must be reset.
    pub fn starts(&self) -> bool {
        self.before == 0
    }

    /// Whether the sequence is known to end here.
    pub fn ends(&self) -> bool {
        self.after == Some(0)
    }

    /// The step at which the sequence starts: negative if that was in an earlier minibatch.
    pub fn begin(&self) -> i64 {
        i64::from(self.step) - self.before as i64
    }

    /// The step after the sequence's last sample, which may lie past this minibatch.
    pub fn end(&self) -> Option<u64> {
        self.after.map(|after| u64::from(self.step + self.len) + after)
    }
}

/// Which cells of a stream's array hold which sequence.
///
/// A *cell* is room for one sample, counted in the array's row-major order. Sample `t` of sequence
/// `i` is in cell `offsets()[i] + t * stride()`. All other cells are gaps, and hold zeros,
/// or the features of silence if the sequences are [padded](Self::padded_len).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    kind: LayoutKind,
    rows: usize,
    steps: usize,
    samples: usize,
    lengths: Vec<u32>,
    offsets: Vec<u32>,
    /// Where each sequence lies in the grid. Whole sequences that are laid end to end need none.
    placements: Option<Vec<Placement>>,
    padded: Option<u32>,
}

impl Layout {
    /// Whole sequences, end to end.
    pub fn packed(lengths: Vec<u32>) -> Result<Self> {
        let samples = check_cells(lengths.iter().map(|&len| u64::from(len)).sum())?;
        let offsets = running_offsets(&lengths);
        Ok(Self {
            kind: LayoutKind::Packed,
            rows: 1,
            steps: samples,
            samples,
            lengths,
            offsets,
            placements: None,
            padded: None,
        })
    }

    /// Sequences, or pieces of them, in a grid. They must not overlap; panics if one lies outside.
    ///
    /// With [`LayoutKind::Packed`] they are stored end to end, and the grid only tells their slots.
    pub fn grid(kind: LayoutKind, rows: usize, steps: usize, placements: Vec<Placement>) -> Result<Self> {
        check_cells((rows as u64).saturating_mul(steps as u64))?;
        assert!(placements.iter().all(|at| (at.row as usize) < rows && (at.step + at.len) as usize <= steps));
        let lengths: Vec<u32> = placements.iter().map(|at| at.len).collect();
        let offsets = match kind {
            LayoutKind::Packed => running_offsets(&lengths),
            LayoutKind::Padded => placements.iter().map(|at| at.row * steps as u32 + at.step).collect(),
            LayoutKind::TimeMajor => placements.iter().map(|at| at.step * rows as u32 + at.row).collect(),
        };
        let samples = lengths.iter().map(|&len| len as usize).sum();
        Ok(Self { kind, rows, steps, samples, lengths, offsets, placements: Some(placements), padded: None })
    }

    /// The same cells, for sequences that have been laid out with `len` samples each, of which only the first
    /// `lengths` count. Panics unless those are as many, and no longer.
    pub fn padded(mut self, len: u32, lengths: Vec<u32>) -> Self {
        assert!(lengths.len() == self.lengths.len() && lengths.iter().all(|&own| own <= len));
        self.placements.iter_mut().flatten().zip(&lengths).for_each(|(at, &own)| at.len = own);
        Self { samples: lengths.iter().map(|&own| own as usize).sum(), lengths, padded: Some(len), ..self }
    }

    /// The samples of a sequence with the padding of its features, such as Whisper's 3,000 frames.
    pub fn padded_len(&self, sequence: usize) -> u32 {
        self.padded.unwrap_or(self.lengths[sequence])
    }

    /// The arrangement.
    pub fn kind(&self) -> LayoutKind {
        self.kind
    }

    /// The rows of the grid. Whole sequences that are packed make one row.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The time steps of the grid.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The leading axes of the stream's array, before those of a sample.
    pub fn shape(&self) -> Vec<usize> {
        match self.kind {
            LayoutKind::Packed => vec![self.num_cells()],
            LayoutKind::Padded => vec![self.rows, self.steps],
            LayoutKind::TimeMajor => vec![self.steps, self.rows],
        }
    }

    /// The number of cells, gaps included.
    pub fn num_cells(&self) -> usize {
        if self.kind == LayoutKind::Packed && self.padded.is_none() {
            self.samples
        } else {
            self.rows * self.steps
        }
    }

    /// The number of samples, gaps aside.
    pub fn num_samples(&self) -> usize {
        self.samples
    }

    /// The samples of each sequence in this minibatch.
    pub fn lengths(&self) -> &[u32] {
        &self.lengths
    }

    /// The cell of each sequence's first sample.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The cells from one sample of a sequence to the next.
    pub fn stride(&self) -> usize {
        if self.kind == LayoutKind::TimeMajor { self.rows.max(1) } else { 1 }
    }

    /// The cells of a sequence, in order.
    pub fn cells(&self, sequence: usize) -> impl Iterator<Item = usize> + use<> {
        (self.offsets[sequence] as usize..).step_by(self.stride()).take(self.lengths[sequence] as usize)
    }

    /// Where a sequence lies in the grid, and whether it starts and ends here.
    pub fn placement(&self, sequence: usize) -> Placement {
        match &self.placements {
            Some(placements) => placements[sequence],
            None => Placement::whole(0, self.offsets[sequence], self.lengths[sequence]),
        }
    }

    /// The gaps, as a row and a range of steps. A packed layout has none but its padding.
    pub fn gaps(&self) -> Vec<(usize, Range<usize>)> {
        if self.samples == self.num_cells() {
            return Vec::new();
        }
        let placements =
            (0..self.lengths.len()).map(|sequence| self.placement(sequence)).filter(|at| at.len > 0);
        let mut taken: Vec<_> =
            placements.map(|at| (at.row as usize, at.step as usize, at.len as usize)).collect();
        taken.extend((0..self.rows).map(|row| (row, self.steps, 0)));
        taken.sort_unstable();
        let mut gaps = Vec::new();
        let mut free_from = 0;
        for (row, step, len) in taken {
            if free_from < step {
                gaps.push((row, free_from..step));
            }
            free_from = if len == 0 { 0 } else { step + len };
        }
        gaps
    }

    /// True in the cells that hold a sample; of the layout's [`shape`](Self::shape).
    pub fn mask(&self) -> ArrayD<bool> {
        self.flags((0..self.lengths.len()).flat_map(|sequence| self.cells(sequence)))
    }

    /// True in the cells where a sequence starts, and so where recurrent state must be reset.
    pub fn resets(&self) -> ArrayD<bool> {
        let starting = (0..self.lengths.len()).filter(|&sequence| self.placement(sequence).starts());
        self.flags(starting.filter_map(|sequence| self.cells(sequence).next()))
    }

    fn flags(&self, cells: impl Iterator<Item = usize>) -> ArrayD<bool> {
        let mut flags = vec![false; self.num_cells()];
        cells.for_each(|cell| flags[cell] = true);
        ArrayD::from_shape_vec(self.shape(), flags).expect("one flag for each cell")
    }
}

fn check_cells(cells: u64) -> Result<usize> {
    limits::check("the size of a minibatch with its padding", cells, i32::MAX as u64).map(|()| cells as usize)
}

fn running_offsets(lengths: &[u32]) -> Vec<u32> {
    let mut next = 0;
    let take = |&len: &u32| {
        next += len;
        next - len
    };
    lengths.iter().map(take).collect()
}

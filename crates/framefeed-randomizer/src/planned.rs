//! One batch as the plan hands it out.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Placement, Step};
use smallvec::SmallVec;

use crate::cut::UnitRun;
use crate::position::{PlanCursor, Unfinished};
use crate::{Piece, Position, Window};

/// Where the pieces of a bptt batch lie.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grid {
    /// This rank's slots.
    pub slots: usize,
    /// The truncation.
    pub steps: usize,
    /// One for each piece, by slot and then by step.
    pub placements: Vec<Placement>,
}

pub(crate) enum BatchContent<D> {
    Runs(SmallVec<[UnitRun<D>; 1]>),
    Slots { windows: Vec<Arc<Window<D>>>, pieces: Vec<Piece>, grid: Grid },
}

/// What all ranks get in a step, window by window.
pub(crate) type StepUnits<D> = SmallVec<[(Arc<Window<D>>, Range<u64>); 1]>;

/// One step, as the dealer or the slots hand it to the plan.
pub(crate) struct Dealt<D> {
    pub(crate) content: BatchContent<D>,
    pub(crate) sweep: u64,
    pub(crate) epoch: u64,
    pub(crate) ends_sweep: bool,
    pub(crate) ends_epoch: bool,
    pub(crate) total_samples: u64,
    pub(crate) total_sequences: Option<u64>,
    pub(crate) of_all_ranks: StepUnits<D>,
    pub(crate) next: PlanCursor,
    pub(crate) anchor: PlanCursor,
    pub(crate) steps: u64,
    pub(crate) unfinished: Vec<Unfinished>,
}

/// What one rank's minibatch will hold. Any back end can fill it.
pub struct PlannedBatch<D = ()> {
    pub(crate) content: BatchContent<D>,
    pub(crate) of_all_ranks: StepUnits<D>,
    pub(crate) step: Step,
    pub(crate) after: Position,
}

impl<D> PlannedBatch<D> {
    /// The windows that the batch draws on: nearly always one.
    pub fn windows(&self) -> Vec<&Arc<Window<D>>> {
        match &self.content {
            BatchContent::Runs(runs) => runs.iter().map(|run| &run.window).collect(),
            BatchContent::Slots { windows, .. } => windows.iter().collect(),
        }
    }

    /// The batch's contents, in order. They are worked out on each call, by the calling thread, so
    /// that the plan itself does nothing for each frame.
    pub fn pieces(&self) -> Cow<'_, [Piece]> {
        match &self.content {
            BatchContent::Runs(runs) => {
                let mut pieces = Vec::new();
                runs.iter().zip(0..).for_each(|(run, number)| {
                    run.window.pieces(run.units.clone(), run.stride, number, &mut pieces)
                });
                pieces.into()
            }
            BatchContent::Slots { pieces, .. } => pieces.into(),
        }
    }

    /// In sequences mode, the step's sequences over all ranks: each as its window, its chunk's slot there, and
    /// its place in that chunk.
    /// `None` when the step has no [`total_sequences`](Step::total_sequences).
    pub fn sequences_of_all_ranks(&self) -> Option<impl Iterator<Item = (&Window<D>, u32, u32)>> {
        let all = self.of_all_ranks.iter().flat_map(|(window, units)| {
            window.members_of(units.clone()).iter().map(|member| (&**window, member.slot, member.sequence))
        });
        self.step.total_sequences.map(|_| all)
    }

    /// The share of the last of its [`windows`](Self::windows) that is passed after this batch, by all
    /// ranks. `None` in bptt mode and for an empty share.
    pub fn window_progress(&self) -> Option<f64> {
        let BatchContent::Runs(runs) = &self.content else { return None };
        runs.last().map(|run| run.units.end as f64 / run.window.num_units() as f64)
    }

    /// In bptt mode, where the pieces lie.
    pub fn grid(&self) -> Option<&Grid> {
        if let BatchContent::Slots { grid, .. } = &self.content { Some(grid) } else { None }
    }

    /// The sweep, the epoch and the sample count over all ranks.
    pub fn step(&self) -> Step {
        self.step
    }

    /// Where the plan stands once this batch has been delivered.
    pub fn position_after(&self) -> &Position {
        &self.after
    }
}

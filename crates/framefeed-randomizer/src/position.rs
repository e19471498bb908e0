//! Where a plan stands.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::options::is_default;
use crate::schedule::{AttachedLedger, Course, Standing, WeightHistory};
use crate::{Order, Split};

/// A place in the order: just before unit `unit` of a window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlanCursor {
    pub(crate) sweep: u64,
    pub(crate) window: usize,
    pub(crate) unit: u64,
    /// The samples before this place, from the start of the run.
    pub(crate) sample: u64,
    /// With `Split::Sequences`, the units that ranks have taken in turn so far; otherwise 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) turn: u64,
}

impl PlanCursor {
    pub(crate) fn sweep_start(sweep: u64, sample: u64) -> Self {
        Self { sweep, window: 0, unit: 0, sample, turn: 0 }
    }

    pub(crate) fn starts_sweep(&self) -> bool {
        self.window == 0 && self.unit == 0
    }
}

/// The batch size, and the one that replaces it from some sweep on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BatchSizes {
    pub(crate) current: u64,
    pub(crate) later: u64,
    pub(crate) later_from_sweep: u64,
}

impl BatchSizes {
    pub(crate) fn fixed(size: u64) -> Self {
        Self { current: size, later: size, later_from_sweep: 0 }
    }

    pub(crate) fn in_sweep(&self, sweep: u64) -> u64 {
        if sweep < self.later_from_sweep { self.current } else { self.later }
    }

    /// Forgets what applied only before `sweep`.
    pub(crate) fn settled(self, sweep: u64) -> Self {
        if self.in_sweep(sweep) == self.later { Self::fixed(self.later) } else { self }
    }
}

/// A sequence that a slot has not finished: the slot, the sweep, the window, the unit, and the
/// samples delivered. A tuple, since a state may list thousands.
pub(crate) type Unfinished = (usize, u64, usize, u64, u32);

/// Where a plan stands between two steps.
///
/// Steps are planned from an *anchor*, a place where nothing was pending, so a position is an
/// anchor and a count of steps. The anchor moves with every step, but for the last few of a sweep,
/// whose batches are split among ranks, and for bptt, where it moves when all slots are empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub(crate) next: PlanCursor,
    pub(crate) anchor: PlanCursor,
    pub(crate) steps: u64,
    pub(crate) world: u32,
    /// The rank, if it goes at its own pace; otherwise 0.
    pub(crate) chunk_rank: u32,
    pub(crate) size: BatchSizes,
    /// The size in the options, by which a restore tells that the user has changed it.
    pub(crate) configured_size: u64,
    /// What the slots of bptt mode hold. It is only listed if planning again from the anchor would load chunks.
    pub(crate) unfinished: Vec<Unfinished>,
    /// The sweeps before `next` that slots are still finishing, where the other fields do not tell.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) open_sweeps: Option<u64>,
    /// With `Order::epoch_steps`, the steps since the start of the run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) taken: u64,
    /// For a mix, its weights now and earlier.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mix: Option<Arc<WeightHistory>>,
    /// The speeds, or whatever else varies the lengths.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) variety: Option<Arc<str>>,
    /// In place of `mix`, once the corpora have changed or if the weights follow the steps. It is that of the anchor's window.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) course: Option<Arc<Course>>,
    /// What tells each corpus's place before `next`.
    #[serde(skip)]
    pub(crate) ledger: AttachedLedger,
}

impl Position {
    pub(crate) fn standing(&self) -> Option<Standing> {
        self.ledger.0.as_ref().map(|ledger| ledger.standing(self.next.unit))
    }

    pub(crate) fn without_ledger(&self) -> Self {
        Self { ledger: AttachedLedger::default(), ..self.clone() }
    }

    /// Whether each sweep of the run has the shares that its config gives the corpora at the start.
    pub fn has_steady_shares(&self) -> bool {
        self.course.is_none()
    }

    /// The sweep that the next new sequence comes from.
    pub fn sweep(&self) -> u64 {
        self.next.sweep
    }

    /// As [`sweep`](Self::sweep), but an earlier one while slots are still finishing that.
    pub fn current_sweep(&self) -> u64 {
        self.next.sweep.saturating_sub(self.open_sweeps.unwrap_or(self.usual_open_sweeps()))
    }

    /// The sweeps that slots are still finishing, as far as the other fields tell. That is exact unless batches cross sweeps.
    fn usual_open_sweeps(&self) -> u64 {
        (self.steps > 0 && self.next.starts_sweep()).into()
    }

    pub(crate) fn set_open_sweeps(&mut self, count: u64) {
        self.open_sweeps = Some(count).filter(|&count| count != self.usual_open_sweeps());
    }

    /// The epoch of the next step: the current sweep, unless `order` has epochs of its own.
    pub fn epoch(&self, order: &Order) -> u64 {
        let sharing = if order.split == Split::Chunks { self.world.max(1) } else { 1 };
        match order.epoch_size {
            _ if let Some(steps) = order.epoch_steps => self.taken / steps.max(1),
            Some(size) => self.anchor.sample / size.div_ceil(sharing.into()).max(1),
            None => self.current_sweep(),
        }
    }

    /// The samples of all the sequences begun so far, by all ranks; by this rank alone if it reads
    /// its own chunks.
    pub fn sample(&self) -> u64 {
        self.next.sample
    }

    /// The batch size that was last set, though it may be waiting for the next sweep.
    pub fn batch_size(&self) -> usize {
        self.size.later as usize
    }

    /// Whether the next step is the first of a sweep.
    pub fn starts_sweep(&self) -> bool {
        self.steps == 0 && self.next.starts_sweep()
    }
}

//! Shares batches of frames or of whole sequences among ranks.

use std::collections::VecDeque;
use std::sync::Arc;

use framefeed_core::Result;

use crate::cut::BatchCut;
use crate::planned::{BatchContent, Dealt, StepUnits};
use crate::position::PlanCursor;
use crate::walk::{MAX_SPANNED, OrderWalk};
use crate::{Catalog, Mode, Split};

/// How far the dealer looks for batches that can be split. It bounds memory when none can.
const MAX_LOOKAHEAD: usize = 1 << 16;

/// Deals one batch to each rank at every step.
///
/// Before a barrier, such as a sweep's end, the last batches are split until each rank has equally
/// many. The dealer does not cut a whole sweep to find them: it looks only far enough ahead to
/// know that a step's batches are not among them.
pub(crate) struct Dealer<D> {
    queue: VecDeque<BatchCut<D>>,
    /// How many batches after the next step's have more than one unit. Not kept once it is closed.
    splittable: usize,
    /// Whether the queue ends at a barrier, and so holds whole steps.
    closed: bool,
    anchor: PlanCursor,
    steps: u64,
}

impl<D> Dealer<D> {
    pub(crate) fn new(anchor: PlanCursor) -> Self {
        Self { queue: VecDeque::new(), splittable: 0, closed: false, anchor, steps: 0 }
    }

    pub(crate) fn step(&mut self, walk: &mut OrderWalk<impl Catalog<Data = D>>) -> Result<Option<Dealt<D>>> {
        if self.queue.is_empty() && walk.is_finished() {
            return Ok(None);
        }
        let split = walk.order.split;
        let hands = walk.hands() as usize;
        while !self.closed && !self.sees_enough(walk, hands) {
            let cut = BatchCut::next(walk)?;
            self.closed = walk.is_at_barrier(cut.start);
            self.splittable += usize::from(self.queue.len() >= hands && cut.num_units() > 1);
            self.queue.push_back(cut);
            walk.check_span("the minibatches of all ranks", self.queue[0].start.sweep, 4 * MAX_SPANNED)?;
            if self.closed {
                self.even_out(hands);
                self.splittable = 0;
            }
        }

        let (start, end) = (self.queue[0].start, self.queue[hands - 1].end);
        let units: u64 = self.queue.iter().take(hands).map(BatchCut::num_units).sum();
        let total_sequences = Some(units * walk.batching.per_speaker.unwrap_or(1) as u64);
        let total_samples = self.queue.iter().take(hands).map(BatchCut::num_samples).sum();
        let of_all_ranks =
            if walk.batching.mode == Mode::Sequences { self.stretch(hands) } else { StepUnits::new() };
        let mut own = BatchCut::empty(end);
        for (hand, cut) in self.queue.drain(..hands).enumerate() {
            if hand == walk.rank.index() % hands {
                own = cut;
            }
        }
        if !self.closed {
            self.splittable -= self.queue.iter().take(hands).filter(|cut| cut.num_units() > 1).count();
        }
        if split == Split::Slices {
            let slice = walk.rank.slice_of(own.num_units());
            own.split_off(slice.end);
            own = own.split_off(slice.start);
        }

        self.closed &= !self.queue.is_empty();
        (self.anchor, self.steps) = if self.closed { (self.anchor, self.steps + 1) } else { (end, 0) };
        Ok(Some(Dealt {
            content: BatchContent::Runs(own.runs),
            sweep: start.sweep,
            epoch: walk.epoch_of(start),
            ends_sweep: end.sweep > start.sweep,
            ends_epoch: walk.epoch_of(end) > walk.epoch_of(start),
            total_samples,
            total_sequences,
            of_all_ranks,
            next: end,
            anchor: self.anchor,
            steps: self.steps,
            unfinished: Vec::new(),
        }))
    }

    /// The units of the first `hands` batches, which follow each other in the order.
    fn stretch(&self, hands: usize) -> StepUnits<D> {
        let mut stretch = StepUnits::new();
        for run in self.queue.iter().take(hands).flat_map(|cut| &cut.runs) {
            match stretch.last_mut() {
                Some((window, units)) if Arc::ptr_eq(window, &run.window) => units.end = run.units.end,
                _ => stretch.push((run.window.clone(), run.units.clone())),
            }
        }
        stretch
    }

    /// Whether the first `hands` batches will stay whole, wherever the next barrier is.
    fn sees_enough(&self, walk: &OrderWalk<impl Catalog>, hands: usize) -> bool {
        if self.queue.len() < hands {
            return false;
        }
        let order = &walk.order;
        let never_closes = order.endless && order.cross_sweeps && order.epoch_size.is_none();
        // Looking ahead in a corpus without an index loads it, so there it stops after a window.
        let window_of = |cursor: PlanCursor| (cursor.sweep, cursor.window);
        let (sweep, window) = window_of(self.queue[hands - 1].end);
        let costly = walk.catalog.lengths().is_none() && window_of(walk.cursor()) > (sweep, window + 1);
        never_closes || costly || self.splittable >= hands - 1 || self.queue.len() >= hands + MAX_LOOKAHEAD
    }

    /// Halves batches, from the last backwards, until the queue holds whole steps.
    fn even_out(&mut self, hands: usize) {
        let wanted = self.queue.len().next_multiple_of(hands);
        while self.queue.len() < wanted {
            let mut missing = wanted - self.queue.len();
            let before = missing;
            let mut tail = Vec::new();
            while missing > 0
                && let Some(mut cut) = self.queue.pop_back()
            {
                if cut.num_units() > 1 {
                    tail.push(cut.split_off(cut.num_units().div_ceil(2)));
                    missing -= 1;
                }
                tail.push(cut);
            }
            let end = tail[0].end;
            self.queue.extend(tail.into_iter().rev());
            if missing == before {
                self.queue.resize_with(wanted, || BatchCut::empty(end));
            }
        }
    }
}

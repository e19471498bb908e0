//! Cuts the order into batches, before any is given to a rank.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::Result;
use smallvec::SmallVec;

use crate::position::PlanCursor;
use crate::walk::{MAX_SPANNED, OrderWalk};
use crate::{Catalog, Window};

/// A run of one window's units.
pub(crate) struct UnitRun<D> {
    pub(crate) window: Arc<Window<D>>,
    pub(crate) units: Range<u64>,
    /// Only every `stride`-th unit is taken. A run with a stride above 1 is never split.
    pub(crate) stride: usize,
    /// The samples before the run, from the start of the plan.
    first_sample: u64,
}

impl<D> UnitRun<D> {
    fn cursor_at(&self, unit: u64) -> PlanCursor {
        let id = self.window.id();
        let passed = self.window.samples_before(unit) - self.window.samples_before(self.units.start);
        PlanCursor { sweep: id.sweep, window: id.index, unit, sample: self.first_sample + passed, turn: 0 }
    }
}

/// A batch before it has a rank: a stretch of the order.
pub(crate) struct BatchCut<D> {
    pub(crate) runs: SmallVec<[UnitRun<D>; 1]>,
    pub(crate) start: PlanCursor,
    pub(crate) end: PlanCursor,
}

impl<D> BatchCut<D> {
    /// Cuts the next batch: always one unit, then more while they fit.
    pub(crate) fn next(walk: &mut OrderWalk<impl Catalog<Data = D>>) -> Result<Self> {
        if walk.stride() > 1 {
            return Self::next_in_turn(walk);
        }
        let start = walk.cursor();
        let (size, stop) = (walk.sizes.in_sweep(start.sweep), walk.stop_after(start));
        let (mut runs, mut taken, mut room) = (SmallVec::new(), 0, walk.batching.most_units(size));
        while let Some(window) = walk.window()? {
            walk.check_span("a minibatch", start.sweep, MAX_SPANNED)?;
            let PlanCursor { unit: from, sample: first_sample, .. } = walk.cursor();
            let mut to = window.fit(from, size - taken).min(from.saturating_add(room));
            if runs.is_empty() {
                to = to.max(from + 1);
            }
            if window.samples_before(to) - window.samples_before(from) > stop - first_sample {
                to = window.unit_at(window.samples_before(from) + (stop - first_sample));
            }
            if to == from {
                break;
            }
            let ends_window = to == window.num_units();
            taken += window.size_of(from..to);
            runs.push(UnitRun { window, units: from..to, stride: 1, first_sample });
            walk.advance(to)?;
            room -= to - from;
            let full = taken >= size || room == 0;
            if full || !ends_window || walk.batching.is_cut_ahead() || walk.is_at_barrier(start) {
                break;
            }
        }
        Ok(Self { runs, start, end: walk.cursor() })
    }

    /// Cuts the next batch from this rank's units alone. It passes the other ranks' units that follow, so that
    /// the batch with a rank's last unit of a sweep is the one that ends the sweep.
    fn next_in_turn(walk: &mut OrderWalk<impl Catalog<Data = D>>) -> Result<Self> {
        let start = walk.cursor();
        let (size, stop, stride) = (walk.sizes.in_sweep(start.sweep), walk.stop_after(start), walk.stride());
        let (mut runs, mut taken, mut room) = (SmallVec::new(), 0, walk.batching.most_units(size));
        while let Some(window) = walk.window()? {
            walk.check_span("a minibatch", start.sweep, MAX_SPANNED)?;
            let PlanCursor { unit: from, sample: first_sample, .. } = walk.cursor();
            let limit = window.unit_at(window.samples_before(from).saturating_add(stop - first_sample));
            let first = from + walk.units_to_pass();
            let mut to = first;
            while to < limit {
                let len = window.size_of(to..to + 1);
                if (taken > 0 && taken + len > size) || room == 0 {
                    break;
                }
                (taken, to, room) = (taken + len, to + stride, room - 1);
            }
            let to = to.min(limit);
            let ends_window = to == window.num_units();
            if first < to {
                runs.push(UnitRun { window, units: first..to, stride: stride as usize, first_sample });
            }
            walk.advance(to)?;
            if !ends_window || walk.is_at_barrier(start) {
                break;
            }
        }
        Ok(Self { runs, start, end: walk.cursor() })
    }

    pub(crate) fn empty(at: PlanCursor) -> Self {
        Self { runs: SmallVec::new(), start: at, end: at }
    }

    pub(crate) fn num_units(&self) -> u64 {
        self.runs.iter().map(|run| run.units.end - run.units.start).sum()
    }

    /// The samples of its stretch of the order, with those of any units in it that other ranks take.
    pub(crate) fn num_samples(&self) -> u64 {
        self.runs.iter().map(|run| run.window.size_of(run.units.clone())).sum()
    }

    /// Keeps the first `units`, and returns the rest.
    pub(crate) fn split_off(&mut self, mut units: u64) -> Self {
        let mut rest = Self::empty(self.end);
        for mut run in std::mem::take(&mut self.runs) {
            let middle = run.units.end.min(run.units.start + units);
            units -= middle - run.units.start;
            if middle < run.units.end {
                let cursor = run.cursor_at(middle);
                if rest.runs.is_empty() {
                    (self.end, rest.start) = (cursor, cursor);
                }
                let window = run.window.clone();
                rest.runs.push(UnitRun {
                    window,
                    units: middle..run.units.end,
                    stride: 1,
                    first_sample: cursor.sample,
                });
            }
            if run.units.start < middle {
                run.units.end = middle;
                self.runs.push(run);
            }
        }
        rest
    }
}

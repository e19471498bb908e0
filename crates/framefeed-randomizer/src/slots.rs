//! Truncated backpropagation through time: sequences flow through fixed slots, piece by piece.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Placement, Result};

use crate::planned::{BatchContent, Dealt};
use crate::position::{PlanCursor, Position, Unfinished};
use crate::walk::{MAX_SPANNED, OrderWalk, damaged};
use crate::{Catalog, Grid, Piece, Window};

/// The last sequence given to a slot.
struct SlotSequence<D> {
    window: Arc<Window<D>>,
    unit: u64,
}

/// The slots of all ranks, from one barrier to the next. Time counts samples from the anchor.
///
/// Before each step, slot by slot, sequences are added until the slot has the step's samples. A
/// step costs only this rank's slots and the sequences that start in it.
pub(crate) struct Slots<D> {
    truncation: u64,
    /// 1 if a slot that runs dry at the very end of a step takes its next sequence in that step.
    lead: u64,
    own: Range<usize>,
    /// The time at which each slot runs dry.
    ends: Vec<u64>,
    /// Each slot, by the step in which it needs a sequence.
    by_need: BinaryHeap<Reverse<(u64, usize)>>,
    /// The sequence in each slot. Other ranks' slots have theirs only if a position must list them.
    held: Vec<Option<SlotSequence<D>>>,
    /// The time at which the last slot runs dry.
    horizon: u64,
    /// The time at which each sweep ends that has no sequence left to give.
    sweep_ends: VecDeque<u64>,
    anchor: PlanCursor,
    steps: u64,
}

impl<D> Slots<D> {
    /// Empty slots, at the walk's place.
    pub(crate) fn new(walk: &OrderWalk<impl Catalog<Data = D>>) -> Result<Self> {
        let anchor = walk.cursor();
        let (count, own) =
            walk.batching.slots_of(walk.sizes.in_sweep(anchor.sweep), walk.order.split, walk.rank)?;
        Ok(Self {
            truncation: walk.batching.truncation.unwrap_or(1) as u64,
            lead: walk.batching.queue_ahead.into(),
            own,
            ends: vec![0; count],
            by_need: (0..count).map(|slot| Reverse((0, slot))).collect(),
            held: (0..count).map(|_| None).collect(),
            horizon: 0,
            sweep_ends: VecDeque::new(),
            anchor,
            steps: 0,
        })
    }

    /// Moves from the anchor to `position`, by its list of what the slots hold.
    pub(crate) fn refill(
        &mut self,
        walk: &mut OrderWalk<impl Catalog<Data = D>>,
        position: &Position,
    ) -> Result<()> {
        self.steps = position.steps;
        let now = self.steps.checked_mul(self.truncation).filter(|&now| now < 1 << 62).ok_or_else(damaged)?;
        self.ends.fill(now);
        self.horizon = now;
        let mut in_order = position.unfinished.clone();
        in_order.sort_by_key(|&(_, sweep, window, ..)| (sweep, window));
        let mut open: Option<Arc<Window<D>>> = None;
        let mut last_ends = Vec::new();
        for (slot, sweep, index, unit, done) in in_order {
            if open.as_ref().is_none_or(|window| (window.id().sweep, window.id().index) != (sweep, index)) {
                open = walk.open(sweep, index)?;
            }
            let window = open.clone().filter(|window| unit < window.num_units()).ok_or_else(damaged)?;
            let left = window.member(unit).len.checked_sub(done).filter(|_| u64::from(done) <= now);
            let end = self.ends.get_mut(slot).filter(|end| **end == now).ok_or_else(damaged)?;
            *end += u64::from(left.ok_or_else(damaged)?);
            self.horizon = self.horizon.max(self.ends[slot]);
            self.held[slot] = Some(SlotSequence { window, unit });
            last_ends.push((sweep, self.horizon));
        }
        // Each sweep from the oldest that is held up to the walk's has yet to be reported as ended.
        let oldest = last_ends.first().map_or(position.next.sweep, |&(sweep, _)| sweep);
        if position.next.sweep.checked_sub(oldest).is_none_or(|sweeps| sweeps > 1 << 26) {
            return Err(damaged());
        }
        let end_of = |sweep| last_ends[last_ends.partition_point(|&(held, _)| held <= sweep) - 1].1;
        self.sweep_ends = (oldest..position.next.sweep).map(end_of).collect();
        self.by_need =
            self.ends.iter().zip(0..).map(|(end, slot)| Reverse((self.step_of_need(*end), slot))).collect();
        walk.go_to_checked(position.next)
    }

    pub(crate) fn step(&mut self, walk: &mut OrderWalk<impl Catalog<Data = D>>) -> Result<Option<Dealt<D>>> {
        if self.steps == 0 && walk.is_finished() {
            return Ok(None);
        }
        let lists_slots = walk.catalog.lengths().is_none();
        let time = self.steps * self.truncation..(self.steps + 1) * self.truncation;
        let sweep = walk.cursor().sweep - self.open_sweeps();
        let mut own =
            OwnPieces { windows: Vec::new(), placed: Vec::with_capacity(self.own.len().min(1 << 12) * 2) };
        for slot in self.own.clone().filter(|&slot| self.ends[slot] > time.start) {
            self.emit(slot, &time, &mut own);
        }

        let (mut closed, first_sweep) = (walk.is_at_barrier(self.anchor), walk.cursor().sweep);
        while !closed
            && let Some(&Reverse((need, slot))) = self.by_need.peek()
            && need <= self.steps
        {
            walk.check_span("a step", first_sweep, MAX_SPANNED)?;
            let Some(window) = walk.window()? else {
                self.sweep_ends.push_back(self.horizon);
                closed = walk.is_at_barrier(self.anchor);
                continue;
            };
            let unit = walk.cursor().unit;
            if walk.units_to_pass() == 0 {
                self.ends[slot] += u64::from(window.member(unit).len);
                self.horizon = self.horizon.max(self.ends[slot]);
                let need = self.step_of_need(self.ends[slot]);
                *self.by_need.peek_mut().expect("just seen") = Reverse((need, slot));
                if lists_slots || self.own.contains(&slot) {
                    self.held[slot] = Some(SlotSequence { window, unit });
                }
                if self.own.contains(&slot) {
                    self.emit(slot, &time, &mut own);
                }
            }
            if walk.advance(unit + 1)? {
                self.sweep_ends.push_back(self.horizon);
            }
            closed = walk.is_at_barrier(self.anchor);
        }

        let total_samples = if closed {
            self.ends.iter().map(|end| end.clamp(&time.start, &time.end) - time.start).sum()
        } else {
            self.ends.len() as u64 * self.truncation
        };
        let ended_sweeps = self.sweep_ends.partition_point(|&end| end <= time.end);
        self.sweep_ends.drain(..ended_sweeps);
        let drained = closed && self.horizon <= time.end;
        let (epoch, ends_epoch) = match walk.epoch_size() {
            Some(_) => (
                walk.epoch_of(self.anchor),
                drained && walk.epoch_of(walk.cursor()) > walk.epoch_of(self.anchor),
            ),
            None => (sweep, ended_sweeps > 0),
        };
        let content = own.into_content(self.own.len(), self.truncation as usize);
        self.steps += 1;
        if drained {
            *self = Self::new(walk)?;
        }
        Ok(Some(Dealt {
            content,
            sweep,
            epoch,
            ends_sweep: ended_sweeps > 0,
            ends_epoch,
            total_samples,
            total_sequences: None,
            of_all_ranks: Default::default(),
            next: walk.cursor(),
            anchor: self.anchor,
            steps: self.steps,
            unfinished: if lists_slots { self.unfinished(time.end) } else { Vec::new() },
        }))
    }

    /// The sweeps that have no sequence left to give, but have not ended.
    pub(crate) fn open_sweeps(&self) -> u64 {
        self.sweep_ends.len() as u64
    }

    fn step_of_need(&self, end: u64) -> u64 {
        end.saturating_sub(self.lead) / self.truncation
    }

    /// Adds what `slot` delivers of its last sequence during `time`.
    fn emit(&self, slot: usize, time: &Range<u64>, own: &mut OwnPieces<D>) {
        let SlotSequence { window, unit } =
            self.held[slot].as_ref().expect("a slot that is not dry holds a sequence");
        let member = window.member(*unit);
        let end = self.ends[slot];
        let begin = end - u64::from(member.len);
        let (from, to) = (begin.max(time.start), end.min(time.end));
        if from == to {
            return;
        }
        let placement = Placement {
            row: (slot - self.own.start) as u32,
            step: (from - time.start) as u32,
            len: (to - from) as u32,
            before: from - begin,
            after: Some(end - to),
        };
        let number = own.windows.iter().rposition(|known| Arc::ptr_eq(known, window)).unwrap_or_else(|| {
            own.windows.push(window.clone());
            own.windows.len() - 1
        });
        own.placed
            .push((Piece::of(&member, number as u32, placement.before as u32, placement.len), placement));
    }

    fn unfinished(&self, now: u64) -> Vec<Unfinished> {
        let busy = self.held.iter().zip(&self.ends).enumerate().filter(|&(_, (_, &end))| end > now);
        busy.filter_map(|(slot, (held, end))| {
            let SlotSequence { window, unit } = held.as_ref()?;
            let done = window.member(*unit).len - (end - now) as u32;
            Some((slot, window.id().sweep, window.id().index, *unit, done))
        })
        .collect()
    }
}

struct OwnPieces<D> {
    windows: Vec<Arc<Window<D>>>,
    placed: Vec<(Piece, Placement)>,
}

impl<D> OwnPieces<D> {
    fn into_content(mut self, slots: usize, steps: usize) -> BatchContent<D> {
        self.placed.sort_by_key(|(_, placement)| placement.row);
        let (pieces, placements) = self.placed.into_iter().unzip();
        BatchContent::Slots { windows: self.windows, pieces, grid: Grid { slots, steps, placements } }
    }
}

//! Finds the batches of a sweep that need the most memory, from the lengths alone.

use std::sync::Arc;

use framefeed_core::{LayoutKind, Result};
use framefeed_randomizer::{Mode, Plan, PlannedBatch, Split, needs_index};

use super::Reader;
use crate::fill::dense::FillScratch;
use crate::load::windows::{OpenWindow, SequenceInWindow};

impl<B: Send + 'static> Reader<B> {
    /// The batches of the current sweep that need the most memory, so that a model can be tried on them first.
    ///
    /// They are those with the most sequences; with the most cells in each stream, padding included; and with the
    /// most cells times the length of the longest sequence, as attention and transducers need. None comes twice.
    /// Ranks that keep step get equally many, and by default the same ones. The reader stays where it is.
    pub fn largest_batches(&mut self) -> Result<Vec<B>> {
        let planned = self.plan_largest()?;
        // A device serves one run of the workers at a time.
        let position = self.position.clone();
        self.replan(|plan| plan.restore(&position))?;
        let fill = self.back_end.start(&self.corpus, &self.options, 1, planned.len().max(1))?;
        let mut scratch = FillScratch::default();
        let filled = |planned: &Arc<PlannedBatch<OpenWindow>>| {
            let (batch, _) = self.corpus.unless_changed(fill(planned, &mut scratch))?;
            self.back_end.hand_over(&batch).map(|()| batch)
        };
        planned.iter().map(filled).collect()
    }

    fn plan_largest(&self) -> Result<Vec<Arc<PlannedBatch<OpenWindow>>>> {
        self.corpus.lengths().ok_or_else(|| needs_index("finding the largest batches"))?;
        let (mut order, batch) = (self.options.order.clone(), &self.options.batch);
        // A run that has ended tells of its last sweep.
        let last = if order.sweeps.is_some() || self.corpus.evaluates() {
            order.sweep_limit() - 1
        } else {
            u64::MAX
        };
        let sweep = self.position.current_sweep().min(last);
        (order.sweeps, order.max_samples, order.endless) = (Some(sweep.saturating_add(1)), None, false);
        order.epoch_steps = None;
        let mut plan = Plan::new(self.windows.clone(), order, batch.clone(), self.options.rank)?;
        plan.resize(self.position.batch_size())?;
        plan.carry_over(&self.position)?;
        plan.seek_sweep(sweep)?;
        if batch.mode != Mode::Sequences {
            return plan.take(1).map(|first| first.map(Arc::new)).collect();
        }

        let mut largest: Vec<(Need, Arc<PlannedBatch<OpenWindow>>)> = Vec::new();
        for planned in plan.of_every_rank() {
            let planned = Arc::new(planned?);
            for (measure, need) in self.needs(&planned).into_iter().enumerate() {
                match largest.get_mut(measure) {
                    Some(known) if known.0 >= need => {}
                    Some(known) => *known = (need, planned.clone()),
                    None => largest.push((need, planned.clone())),
                }
            }
        }
        let mut batches = Vec::new();
        for (_, planned) in largest {
            batches.extend((!batches.iter().any(|own| Arc::ptr_eq(own, &planned))).then_some(planned));
        }
        Ok(batches)
    }

    /// What a batch needs by each measure.
    fn needs(&self, planned: &PlannedBatch<OpenWindow>) -> Vec<Need> {
        let (streams, windows) = (&self.corpus.streams, planned.windows());
        let arrays = Vec::from_iter((0..streams.len()).filter(|&own| !streams[own].stored.storage.is_list()));
        // Ranks that slice a batch must all choose the same.
        let whole = planned.sequences_of_all_ranks().filter(|_| self.options.order.split == Split::Slices);
        let sequences: Vec<_> = match whole {
            Some(all) => all.collect(),
            None => planned
                .pieces()
                .iter()
                .map(|own| (&**windows[own.window as usize], own.slot, own.sequence))
                .collect(),
        };
        let (count, mut longest, mut samples) = (sequences.len() as u128, vec![0; arrays.len() + 1], 0);
        for (window, slot, sequence) in sequences {
            let member = SequenceInWindow { slot: slot as usize, sequence: sequence as usize };
            let len = window.data().data.planned_size(member).unwrap_or(0);
            let lengths =
                arrays.iter().map(|&stream| window.data().data.cells_in(member, stream).unwrap_or(0));
            for (longest, len) in longest.iter_mut().zip([len].into_iter().chain(lengths)) {
                *longest = u128::from(len).max(*longest);
            }
            samples += u128::from(len);
        }
        let cells = longest.iter().map(|len| count * len);
        let products = cells.clone().map(|cells| cells * longest[0]);
        let unpadded = (self.options.batch.layout != LayoutKind::Padded).then_some(samples);
        let all = cells.clone().sum();
        products.rev().chain(cells).chain([count]).chain(unpadded).map(|need| (need, all)).collect()
    }
}

/// The value of one measure, and the cells of all streams, which decide among equals.
type Need = (u128, u128);

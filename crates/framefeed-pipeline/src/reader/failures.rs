//! Stops a reader that is losing data faster than the corpus's own count can show.
//!
//! That count rises only as a process meets each sequence, which takes long in a large corpus or among many ranks.

use std::collections::HashMap;

use framefeed_core::Result;
use framefeed_randomizer::{Mode, PlannedBatch, Schedule, Split};

use crate::corpus::losses::{LeftOut, commonest};
use crate::load::windows::OpenWindow;
use crate::{Corpus, MaxErrors, ReaderOptions};

const IN_A_ROW: usize = 100;
/// A rank's sequences are a random sample of the sweep. If the corpus has lost no more than it may, a rank all but
/// never meets more than twice its share of that, and this many besides.
const CHANCE: f64 = 20.0;

#[derive(Default)]
pub(super) struct Failures {
    in_a_row: LeftOut,
    sweep: u64,
    /// The losses in that sweep, by the part of the corpus.
    in_sweep: HashMap<usize, LeftOut>,
}

impl Failures {
    pub(super) fn check_row(
        &mut self,
        corpus: &Corpus,
        planned: &PlannedBatch<OpenWindow>,
        left_out: &LeftOut,
    ) -> Result<()> {
        if corpus.losses.allowed != MaxErrors::Few || (left_out.is_empty() && self.in_a_row.is_empty()) {
            return Ok(());
        }
        let windows = planned.windows();
        for piece in planned.pieces().iter() {
            let place = (windows[piece.window as usize].id().chunks[piece.slot as usize], piece.sequence);
            match left_out.get(&place) {
                Some(error) => _ = self.in_a_row.insert(place, error.clone()),
                None => self.in_a_row.clear(),
            }
            if self.in_a_row.len() >= IN_A_ROW {
                let cause = commonest(self.in_a_row.values());
                return Err(corpus.too_many(cause, &format!("{IN_A_ROW} sequences in a row cannot be used")));
            }
        }
        Ok(())
    }

    pub(super) fn check_share(
        &mut self,
        corpus: &Corpus,
        ReaderOptions { order, batch, rank, .. }: &ReaderOptions,
        schedule: Option<&Schedule>,
        sweep: u64,
        left_out: &LeftOut,
    ) -> Result<()> {
        let is_sample = order.shuffle && order.split != Split::Chunks && batch.lanes <= Some(1);
        let has_share = !matches!(corpus.losses.allowed, MaxErrors::Count(_));
        if left_out.is_empty()
            || rank.world() == 1
            || batch.mode != Mode::Sequences
            || !is_sample
            || !has_share
        {
            return Ok(());
        }
        if std::mem::replace(&mut self.sweep, sweep) != sweep {
            self.in_sweep.clear();
        }
        let amounts = schedule.and_then(Schedule::amounts);
        for (&place, error) in left_out {
            let part = corpus.part_of(place.0);
            let lost = self.in_sweep.entry(part).or_default();
            lost.insert(place, error.clone());
            let passes = amounts.as_ref().map_or(1.0, |all| all[part][1] as f64 / all[part][0] as f64);
            let (count, allowed, world) = (lost.len(), corpus.allowed_losses(part), rank.world());
            if count as f64 > 2.0 * allowed as f64 * passes / world as f64 + CHANCE {
                let lost_here = format!(
                    "sequences that cannot be used{}: {count} on this rank of {world} alone; allowed on all: {allowed}",
                    corpus.in_part(part)
                );
                return Err(corpus.too_many(commonest(lost.values()), &lost_here));
            }
        }
        Ok(())
    }
}

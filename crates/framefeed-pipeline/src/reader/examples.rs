//! The windows, concatenations or mixtures of a sweep, as the plan alone tells them.

use std::ops::Range;
use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::{Take, TakePart};
use framefeed_randomizer::{Piece, Plan, PlannedBatch, Position, Rank};

use super::Reader;
use crate::load::windows::OpenWindow;

/// An example that a sweep will deliver.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedExample {
    /// The key that it will have.
    pub key: Vec<u8>,
    /// The sequences that it is made of, in order of their starts. Each has its key in the index, and its seconds in
    /// the example after any change of speed.
    pub parts: Vec<(Vec<u8>, Range<f64>)>,
    /// The position before its batch.
    before: Arc<Position>,
}

impl PlannedExample {
    /// How long it lasts before any crop.
    pub fn seconds(&self) -> f64 {
        self.parts.iter().map(|(_, own)| own.end).fold(0.0, f64::max)
    }
}

impl<B: Send + 'static> Reader<B> {
    /// The examples of a sweep of one rank, under `[windows]`, `[concatenate]` or `[overlap]`. It reads no audio.
    pub fn examples_of_sweep(&self, sweep: u64) -> Result<impl Iterator<Item = Result<PlannedExample>>> {
        if self.corpus.composition().is_none() {
            return Err(Error::config("the examples are not composed, so they are the corpus's sequences"));
        }
        let mut order = self.options.order.clone();
        (order.sweeps, order.max_samples, order.endless) = (Some(sweep.saturating_add(1)), None, false);
        let mut plan = Plan::new(self.windows.clone(), order, self.options.batch.clone(), Rank::ONLY)?;
        plan.seek_sweep(sweep)?;
        let mut position = Arc::new(plan.position().clone());
        Ok(plan.flat_map(move |planned| match planned {
            Ok(planned) => {
                let before = std::mem::replace(&mut position, Arc::new(planned.position_after().clone()));
                planned
                    .pieces()
                    .iter()
                    .map(|piece| Ok(self.example(&planned, piece, before.clone())))
                    .collect()
            }
            Err(error) => vec![Err(error)],
        }))
    }

    /// Moves a reader of one rank to the batch that has one of its [examples](Self::examples_of_sweep).
    pub fn seek_example(&mut self, example: &PlannedExample) -> Result<()> {
        self.replan(|plan| plan.restore(&example.before))
    }

    fn example(
        &self,
        planned: &PlannedBatch<OpenWindow>,
        piece: &Piece,
        before: Arc<Position>,
    ) -> PlannedExample {
        let (window, corpus) = (&planned.windows()[piece.window as usize].data().data, &*self.corpus);
        let (leader, (_, corpora)) =
            (window.leader(piece.into()), corpus.composer().expect("it is composed"));
        let speed = corpus.example_speed(leader.pass);
        let take = window.take(piece.into(), &[]);
        let in_index = |sequence: usize| {
            (
                corpus.index(0).key(sequence).to_vec(),
                f64::from(corpora.samples_of(sequence)) / corpora.hertz(),
            )
        };
        let Some(take) = take else {
            let (key, seconds) =
                in_index(corpus.number_of(leader.chunk, leader.sequence).expect("it has an index"));
            return PlannedExample { parts: vec![(key.clone(), 0.0..seconds / speed)], key, before };
        };
        let placed = |&part: &TakePart| {
            let end = corpora.seconds_of(&Take::new(vec![part], take.draw));
            (in_index(part.sequence).0, part.offset / speed..end / speed)
        };
        let key = corpora.key_of(&take).expect("it is composed");
        PlannedExample { key, parts: take.parts.iter().map(placed).collect(), before }
    }
}

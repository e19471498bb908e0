//! An engine, and the batch that it has given but that Python may not have claimed yet.

use std::sync::Arc;
use std::time::Duration;

use framefeed::{Builder, Corpus, Position, ReaderOptions, Result, State};

use crate::batch::Batch;
use crate::engine::{self, Engine, Seek};
use crate::offer::{Offer, Pending};

pub struct Run {
    engine: Box<dyn Engine>,
    /// The last batch that the engine gave, unless it has been moved since.
    pending: Option<Pending>,
    /// Whether an error has stopped the engine.
    failed: bool,
}

impl Run {
    pub fn new(corpus: Arc<Corpus>, builder: &Builder) -> Result<Self> {
        Ok(Self { engine: engine::open(corpus, builder)?, pending: None, failed: false })
    }

    /// The position after the last batch that Python has claimed.
    pub fn position(&self) -> &Position {
        self.pending.as_ref().and_then(Pending::position_before).unwrap_or_else(|| self.engine.position())
    }

    pub fn epoch(&self) -> u64 {
        self.position().epoch(&self.engine.options().order)
    }

    pub fn state(&self) -> State {
        self.state_at(self.position())
    }

    fn state_at(&self, position: &Position) -> State {
        let ReaderOptions { order, batch, .. } = self.engine.options();
        State::new(self.engine.corpus().fingerprint().clone(), order, batch, position.clone())
    }

    pub fn placeholder_lengths(&self) -> Vec<u32> {
        self.engine.placeholder_lengths()
    }

    pub fn restore(&mut self, state: &State) -> Result<()> {
        self.move_engine(|engine, _| engine.restore(state))
    }

    /// Lengthens a run that has used up its sweeps, or that could do so in the middle of an epoch.
    pub fn prolong(&mut self) -> Result<()> {
        match self.engine.must_grow_at(self.position()) {
            true => self.move_engine(|engine, here| engine.grow_from(here)),
            false => Ok(()),
        }
    }

    pub fn seek(&mut self, seek: Seek<'_>) -> Result<()> {
        self.move_engine(|engine, _| engine.seek(seek))
    }

    pub fn set_batch_size(&mut self, size: usize) -> Result<()> {
        if self.withdraw() {
            self.recover()?;
        }
        self.engine.set_batch_size(size)
    }

    pub fn batches_in_epoch(&mut self, epoch: u64) -> Result<u64> {
        self.engine.batches_in_epoch(epoch)
    }

    pub fn batches_left(&self) -> Result<u64> {
        self.engine.batches_after(&self.state())
    }

    pub fn largest_batches(&mut self) -> Result<Vec<Batch>> {
        self.engine.largest_batches()
    }

    /// Whether [`recover`](Self::recover) must come before the next batch.
    pub fn needs_recovery(&self) -> bool {
        self.failed || self.pending.as_ref().is_some_and(Pending::is_withdrawn)
    }

    /// Starts the engine again where the reader stands.
    pub fn recover(&mut self) -> Result<()> {
        self.move_engine(|engine, here| engine.retry_from(here))
    }

    /// Offers the next batch, which is the same one until it is claimed; `Some(None)` at the end of the
    /// run. If no batch is ready it waits and gives `None`, so that signals can be handled.
    pub fn next(&mut self, timeout: Duration, with_state: bool) -> Result<Option<Option<Offer>>> {
        loop {
            if let Some(offer) = self.offer(with_state) {
                return Ok(Some(Some(offer)));
            }
            let before = self.engine.position().clone();
            let engine = &mut self.engine;
            let next = engine.wait(Duration::ZERO).and_then(|ready| match ready {
                true => engine.next().map(Some),
                false => engine.wait(timeout).map(|_| None),
            });
            self.failed = next.is_err();
            match next? {
                Some(Some(batch)) => self.pending = Some(Pending::new(batch, before)),
                Some(None) => return Ok(Some(None)),
                None => return Ok(None),
            }
        }
    }

    fn offer(&self, with_state: bool) -> Option<Offer> {
        self.pending.as_ref()?.offer(|| with_state.then(|| self.state_at(self.engine.position())))
    }

    /// Keeps any other thread from moving the reader by a claim. True if the engine is then a batch ahead.
    fn withdraw(&self) -> bool {
        self.pending.as_ref().is_some_and(Pending::withdraw)
    }

    /// `go` is told where the reader stands. If it fails, the reader stays there.
    fn move_engine(&mut self, go: impl FnOnce(&mut dyn Engine, &State) -> Result<()>) -> Result<()> {
        self.withdraw();
        let here = self.state();
        go(&mut *self.engine, &here).map(|()| (self.failed, self.pending) = (false, None))
    }
}

//! A reader whose run grows to take in whichever sweep is asked for.
//!
//! In Python the training loop counts the epochs, not `order.sweeps`. Lengthening the run a sweep at
//! a time, rather than making it endless, loads no chunk for a sweep that never comes.

use std::sync::Arc;
use std::time::Duration;

use framefeed::{Builder, Corpus, Position, Reader, ReaderOptions, Result, State};

use crate::engine::{self, Engine};
use crate::offer::{Offer, Pending};

pub struct Run {
    corpus: Arc<Corpus>,
    options: ReaderOptions,
    engine: Box<dyn Engine>,
    /// The last batch that the engine gave, unless it has been moved since.
    pending: Option<Pending>,
    /// The sweeps after which the engine stops.
    limit: u64,
    /// Whether an error has stopped the engine.
    failed: bool,
    /// An epoch and a batch size, and the batches that they make.
    counted: Option<((u64, usize), u64)>,
}

/// The options of a run that is long enough to hold `sweep`.
fn reaching(options: &ReaderOptions, sweep: u64) -> ReaderOptions {
    let mut options = options.clone();
    let order = &mut options.order;
    let spans_sweeps = order.cross_sweeps || order.epoch_size.is_some();
    if order.endless || order.max_samples.is_some() || order.sweeps.is_some_and(|sweeps| sweep < sweeps) {
        return options;
    }
    // An end after each sweep would cut short a batch or an epoch that goes on into the next.
    (order.endless, order.sweeps) = (spans_sweeps, (!spans_sweeps).then_some(sweep.saturating_add(1)));
    options
}

impl Run {
    pub fn new(corpus: Arc<Corpus>, builder: Builder) -> Result<Self> {
        let options = builder.reader_options()?;
        let first = reaching(&options, 0);
        let limit = first.order.sweep_limit();
        Ok(Self {
            engine: engine::open(&corpus, &builder.order(first.order))?,
            corpus,
            options,
            pending: None,
            limit,
            failed: false,
            counted: None,
        })
    }

    /// After the last batch that Python has claimed.
    pub fn position(&self) -> &Position {
        self.pending.as_ref().and_then(Pending::position_before).unwrap_or_else(|| self.engine.position())
    }

    pub fn epoch(&self) -> u64 {
        self.position().epoch(&self.options.order)
    }

    pub fn state(&self) -> State {
        let ReaderOptions { order, batch, .. } = &self.options;
        State::new(self.corpus.fingerprint().clone(), order, batch, self.position().clone())
    }

    /// A state from the end of a run restores a run that has ended.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        let position = state.position();
        self.go_to(state, position.current_sweep().saturating_sub(position.starts_sweep().into()))
    }

    /// Lengthens a run that has used up its sweeps, or that could do so in the middle of an epoch.
    pub fn prolong(&mut self) -> Result<()> {
        let sweep = self.reach_of_epoch(self.position().sweep());
        if self.ends_at(self.position()) || sweep > self.limit {
            self.withdraw();
            self.go_to(&self.state(), sweep)?;
        }
        Ok(())
    }

    /// The last sweep that an epoch may take in if it is under way in `sweep`.
    fn reach_of_epoch(&self, sweep: u64) -> u64 {
        if self.options.order.epoch_size.is_some() { u64::MAX } else { sweep }
    }

    pub fn seek(&mut self, seek: impl FnOnce(&mut Reader) -> Result<()>) -> Result<()> {
        let state = self.locate(seek)?;
        self.go_to(&state, state.position().sweep())
    }

    pub fn set_batch_size(&mut self, size: usize) -> Result<()> {
        if self.withdraw() {
            self.recover()?;
        }
        self.engine.set_batch_size(size)
    }

    pub fn batches_in_epoch(&mut self, epoch: u64) -> Result<u64> {
        let key = (epoch, self.position().batch_size());
        let count = match self.counted {
            Some((known, count)) if known == key => count,
            _ => self.batches_after(&self.locate(|probe| probe.seek_epoch(epoch))?)?,
        };
        Ok(self.counted.insert((key, count)).1)
    }

    /// The batches from `state` to the end of its epoch.
    pub fn batches_after(&self, state: &State) -> Result<u64> {
        let mut probe = self.probe(self.reach_of_epoch(state.position().current_sweep()))?;
        probe.restore(state)?;
        probe.batches_left_in_epoch()
    }

    /// Whether [`recover`](Self::recover) must come before the next batch.
    pub fn needs_recovery(&self) -> bool {
        self.failed || self.pending.as_ref().is_some_and(Pending::is_withdrawn)
    }

    /// Starts the engine again where the reader stands.
    pub fn recover(&mut self) -> Result<()> {
        self.withdraw();
        self.engine.restore(&self.state()).map(|()| (self.failed, self.pending) = (false, None))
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
            if self.ends_at(self.engine.position()) {
                // Only on seeing its end does the engine release the last window's chunks.
                self.engine.next()?;
            }
        }
    }

    fn offer(&self, with_state: bool) -> Option<Offer> {
        self.pending.as_ref()?.offer(|| with_state.then(|| self.engine.state()))
    }

    /// Keeps any other thread from moving the reader by a claim. True if the engine is then a batch ahead.
    fn withdraw(&self) -> bool {
        self.pending.as_ref().is_some_and(Pending::withdraw)
    }

    fn ends_at(&self, position: &Position) -> bool {
        position.current_sweep() >= self.limit
    }

    /// A reader that is only moved and asked, and so starts no thread.
    fn probe(&self, sweep: u64) -> Result<Reader> {
        Reader::new(self.corpus.clone(), reaching(&self.options, sweep))
    }

    /// Where a seek would lead if the run had no last sweep.
    fn locate(&self, seek: impl FnOnce(&mut Reader) -> Result<()>) -> Result<State> {
        let mut probe = self.probe(u64::MAX)?;
        probe.set_batch_size(self.position().batch_size())?;
        seek(&mut probe).map(|()| probe.state())
    }

    /// If it fails, the position stays.
    fn go_to(&mut self, state: &State, sweep: u64) -> Result<()> {
        let order = reaching(&self.options, sweep).order;
        self.withdraw();
        self.engine.restore_in_run(state, &order)?;
        (self.limit, self.failed, self.pending) = (order.sweep_limit(), false, None);
        Ok(())
    }
}

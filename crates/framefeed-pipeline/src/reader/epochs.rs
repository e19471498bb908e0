//! A reader whose run grows to take in whichever epoch is asked for.

use std::time::Duration;

use framefeed_core::Result;
use framefeed_randomizer::{Order, Position, State};

use super::Reader;
use crate::ReaderOptions;

/// For a training loop that counts the epochs itself, rather than leaving that to `order.sweeps`.
///
/// The run is lengthened a sweep at a time. Unlike an endless one, it loads no chunk for a sweep that
/// never comes. It does not go past `order.max_samples`.
///
/// ```
/// # use framefeed_core::{DenseSamples, StreamInfo};
/// # use framefeed_pipeline::{Corpus, Epochs, InMemory, Reader, Source};
/// # let mut data = InMemory::new(vec![StreamInfo::dense("x", [1])]);
/// # data.push(b"one", vec![DenseSamples::from_f32(vec![5.0], 1)?.into()])?;
/// # let reader = Reader::new(Corpus::survey(vec![Source::new(data)])?, Default::default())?;
/// let mut epochs = Epochs::new(reader)?;
/// for epoch in 0..3 {
///     for batch in epochs.rest_of_epoch()? {
///         assert_eq!(batch?.step().epoch, epoch);
///     }
/// }
/// assert_eq!(epochs.epoch(), 3);
/// # Ok::<(), framefeed_core::Error>(())
/// ```
pub struct Epochs<B = framefeed_core::Minibatch> {
    reader: Reader<B>,
    /// The options as they were given. The reader's own have the run's present length.
    options: ReaderOptions,
    /// An epoch and a batch size, and the batches that they make.
    counted: Option<((u64, usize), u64)>,
}

impl<B: Send + 'static> Epochs<B> {
    /// Takes over a reader where it stands.
    pub fn new(reader: Reader<B>) -> Result<Self> {
        let mut epochs = Self { options: reader.options().clone(), reader, counted: None };
        epochs.restore(&epochs.reader.state()).map(|()| epochs)
    }

    /// The reader, to ask for its position, its state and the like.
    pub fn reader(&self) -> &Reader<B> {
        &self.reader
    }

    /// The epoch of the next batch.
    pub fn epoch(&self) -> u64 {
        self.reader.position().epoch(&self.options.order)
    }

    /// The batches from here to the end of the epoch.
    pub fn rest_of_epoch(&mut self) -> Result<impl Iterator<Item = Result<B>>> {
        if self.must_grow_at(self.reader.position()) {
            self.grow_from(&self.reader.state())?;
        }
        let epoch = self.epoch();
        Ok(std::iter::from_fn(move || (self.epoch() == epoch).then(|| self.next())?))
    }

    /// Whether at `position` the run has used up its sweeps, or could do so in the middle of an epoch.
    pub fn must_grow_at(&self, position: &Position) -> bool {
        let limit = self.reader.options().order.sweep_limit();
        position.current_sweep() >= limit || self.reach_of_epoch(position.sweep()) > limit
    }

    /// Goes to `state`, in a run that holds the rest of its epoch.
    pub fn grow_from(&mut self, state: &State) -> Result<()> {
        self.go_to(state, self.reach_of_epoch(state.position().sweep()))
    }

    /// Goes to `state`. One from the end of a run gives a run that has ended.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        let position = state.position();
        self.go_to(state, position.current_sweep().saturating_sub(position.starts_sweep().into()))
    }

    /// Goes to `state` in the run as it is, such as to try again after an error.
    pub fn retry_from(&mut self, state: &State) -> Result<()> {
        self.reader.restore(state)
    }

    /// Goes where `seek`, such as a call of [`Reader::seek_epoch`], would lead if the run had no end.
    pub fn seek(&mut self, seek: impl FnOnce(&mut Reader) -> Result<()>) -> Result<()> {
        let state = self.locate(seek)?;
        self.go_to(&state, state.position().sweep())
    }

    /// As [`Reader::set_batch_size`].
    pub fn set_batch_size(&mut self, size: usize) -> Result<()> {
        self.reader.set_batch_size(size)
    }

    /// As [`Reader::largest_batches`].
    pub fn largest_batches(&mut self) -> Result<Vec<B>> {
        self.reader.largest_batches()
    }

    /// As [`Reader::wait`].
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        self.reader.wait(timeout)
    }

    /// The batches in the whole of an epoch. It reads no data.
    pub fn batches_in_epoch(&mut self, epoch: u64) -> Result<u64> {
        let key = (epoch, self.reader.position().batch_size());
        let count = match self.counted {
            _ if let (Some(steps), None) =
                (self.options.order.epoch_steps, self.options.order.max_samples) =>
            {
                steps
            }
            Some((known, count)) if known == key => count,
            _ => self.batches_after(&self.locate(|probe| probe.seek_epoch(epoch))?)?,
        };
        Ok(self.counted.insert((key, count)).1)
    }

    /// The batches from `state` to the end of its epoch. It reads no data.
    pub fn batches_after(&self, state: &State) -> Result<u64> {
        let mut probe = self.probe(self.reach_of_epoch(state.position().current_sweep()))?;
        probe.restore(state)?;
        probe.batches_left_in_epoch()
    }

    /// The last sweep that an epoch may take in if it is under way in `sweep`.
    fn reach_of_epoch(&self, sweep: u64) -> u64 {
        if self.options.order.has_own_epochs() { u64::MAX } else { sweep }
    }

    /// The order of a run that is long enough to hold `sweep`.
    fn reaching(&self, sweep: u64) -> Order {
        let mut order = self.options.order.clone();
        if order.endless || order.max_samples.is_some() || order.sweeps.is_some_and(|sweeps| sweep < sweeps) {
            return order;
        }
        // An end after each sweep would cut short a batch or an epoch that goes on into the next.
        let spans_sweeps = order.cross_sweeps || order.has_own_epochs();
        (order.endless, order.sweeps) = (spans_sweeps, (!spans_sweeps).then_some(sweep.saturating_add(1)));
        order
    }

    fn probe(&self, sweep: u64) -> Result<Reader> {
        self.reader.probe(self.reaching(sweep))
    }

    fn locate(&self, seek: impl FnOnce(&mut Reader) -> Result<()>) -> Result<State> {
        let mut probe = self.probe(u64::MAX)?;
        probe.set_batch_size(self.reader.position().batch_size())?;
        probe.origin = Some(self.reader.position().clone());
        seek(&mut probe).map(|()| probe.state())
    }

    /// If it fails, the position stays.
    fn go_to(&mut self, state: &State, sweep: u64) -> Result<()> {
        self.reader.restore_in_run(state, &self.reaching(sweep))
    }
}

/// The batches of the run as long as it is now, whatever their epoch.
impl<B: Send + 'static> Iterator for Epochs<B> {
    type Item = Result<B>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.reader.next()?;
        if self.reader.position().current_sweep() >= self.reader.options().order.sweep_limit() {
            // Only on seeing its end does the reader release the last window's chunks.
            self.reader.next();
        }
        Some(batch)
    }
}

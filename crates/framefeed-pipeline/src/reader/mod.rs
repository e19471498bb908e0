//! Runs the plan and the fill on worker threads, and delivers their minibatches in order.

mod back_end;
mod cores;
pub(crate) mod epochs;
pub(crate) mod examples;
mod failures;
mod largest;
pub(crate) mod options;
pub(crate) mod outline;
mod prefetch;

use std::sync::Arc;
use std::time::Duration;

use framefeed_core::destination::Destination;
use framefeed_core::{ErrorKind, Minibatch, Result, StreamInfo};
use framefeed_io::{Cancellation, Lease};
use framefeed_randomizer::{Mode, Order, Plan, PlannedBatch, Position, Schedule, Split, State};

use self::back_end::{BackEnd, DeviceBackEnd, HostBackEnd};
use self::failures::Failures;
use self::options::{check_array_sizes, check_lists, check_window_budget, usual_samples};
use self::prefetch::Prefetcher;
use crate::JobPart;
use crate::corpus::exact_crop::in_whole_frames;
use crate::corpus::losses::LeftOut;
use crate::fill::Filler;
use crate::fill::dense::FillScratch;
use crate::load::fetch_ahead::{BatchesAhead, ChunksAhead};
use crate::load::read_ahead::ReadAhead;
use crate::load::windows::{OpenWindow, OpenWindows, ReadSettings, WindowData};
use crate::{Corpus, ReaderOptions, Report};

/// The default number of lanes, which is the number of GPUs in a usual node.
const LANES: usize = 8;

struct Filled<B> {
    minibatch: B,
    left_out: LeftOut,
    /// The plan of the minibatch, which holds the position after it and keeps its windows loaded.
    planned: PlannedBatch<OpenWindow>,
}

enum RunState<B> {
    /// No batch has been asked for since the reader was made or moved, so nothing has been read.
    Idle(Box<Plan<OpenWindows>>),
    Running(Prefetcher<Filled<B>>),
    /// The run has ended, or an error has been delivered. Neither waits for the workers, one of
    /// which may be loading a slow chunk: they are joined when the reader is moved or dropped.
    Stopped {
        _workers: Option<Prefetcher<Filled<B>>>,
    },
    /// A store has been unavailable. The next batch is tried anew.
    Interrupted {
        _workers: Prefetcher<Filled<B>>,
    },
}

/// Delivers a corpus as minibatches, filled ahead of the caller on worker threads.
///
/// An error ends the iteration; the [`state`](Self::state) stays at the last good batch. Only after a store
/// has been [unavailable](ErrorKind::Unavailable) does it go on, with the same batch. Dropping the reader stops its threads.
pub struct Reader<B = Minibatch> {
    corpus: Arc<Corpus>,
    options: ReaderOptions,
    windows: OpenWindows,
    run: RunState<B>,
    position: Position,
    /// For a reader that seeks on behalf of another, where that one stands.
    origin: Option<Position>,
    last: Option<PlannedBatch<OpenWindow>>,
    /// What had been loaded ahead when the batch size changed, until the reader has passed it.
    spared: Vec<Arc<WindowData>>,
    back_end: Box<dyn BackEnd<B>>,
    failures: Failures,
}

impl Reader {
    /// A reader at the start of its run. It reads nothing until a batch is asked for.
    pub fn new(corpus: impl Into<Arc<Corpus>>, options: ReaderOptions) -> Result<Self> {
        Self::open(corpus.into(), options, |_, _, _| Ok(Box::new(HostBackEnd)))
    }
}

impl<B: Send + 'static> Reader<B> {
    /// A reader whose workers send each minibatch to `destination`, such as a GPU. The memory comes
    /// from the destination, so `options` must have no allocator.
    pub fn with_destination(
        corpus: impl Into<Arc<Corpus>>,
        options: ReaderOptions,
        destination: impl Destination<Batch = B>,
    ) -> Result<Self> {
        Self::open(corpus.into(), options, |corpus, options, settings| {
            Ok(Box::new(DeviceBackEnd::new(corpus, options, settings, destination)?))
        })
    }

    fn open(
        corpus: Arc<Corpus>,
        options: ReaderOptions,
        back_end: impl FnOnce(&Corpus, &ReaderOptions, &ReadSettings) -> Result<Box<dyn BackEnd<B>>>,
    ) -> Result<Self> {
        let mut options = options.for_corpus(&corpus);
        options.prefetch.validate()?;
        options::warn_of_small_size(&corpus, &options.batch);
        let is_timed = options.batch.crop_seconds.is_some();
        options.batch = options.batch.at_rate(corpus.rate())?;
        options.batch.crop =
            options.batch.crop.map(|len| in_whole_frames(&corpus.streams, len, is_timed)).transpose()?;
        let ragged = corpus.table.as_ref().and_then(|table| table.ragged.as_ref());
        if let Some(error) = ragged.filter(|_| options.batch.mode != Mode::Sequences) {
            return Err(error.clone());
        }
        let crop = corpus.crop_for(&options.batch)?;
        options.batch.per_speaker.map_or(Ok(()), |count| corpus.check_speakers(count))?;
        corpus.check_reading_of_takes(&options.order, &options.batch)?;
        let ReaderOptions { order, batch, .. } = &mut options;
        let schedule =
            corpus.recipe().map(|recipe| Schedule::new(&recipe, order, batch)).transpose()?.flatten();
        if corpus.lengths().is_some() {
            order.scatter = schedule
                .as_ref()
                .is_some_and(Schedule::is_scattered)
                .then_some(true)
                .or(order.scatter.and(Some(false)));
        }
        let deals_runs = order.shuffle && order.split == Split::Batches && order.scatter != Some(true);
        if deals_runs && batch.mode == Mode::Sequences && corpus.sources[0].deserializer.has_pieces() {
            batch.lanes.get_or_insert(LANES);
        }
        let settings = ReadSettings {
            mode: batch.mode,
            seed: order.seed,
            shuffles: order.shuffle,
            crop,
            schedule: schedule.map(Arc::new),
            roster: corpus.roster().map(Arc::new),
        };
        Self::with_settings(corpus, options, settings, back_end)
    }

    /// A reader of the same data, at the start of a run as long as `order` says. It is only moved and asked, and so
    /// starts no thread.
    fn probe(&self, order: Order) -> Result<Reader> {
        let (options, settings) = (self.options.clone().order(order), self.windows.settings.clone());
        Reader::with_settings(self.corpus.clone(), options, settings, |_, _, _| Ok(Box::new(HostBackEnd)))
    }

    fn with_settings(
        corpus: Arc<Corpus>,
        options: ReaderOptions,
        settings: ReadSettings,
        back_end: impl FnOnce(&Corpus, &ReaderOptions, &ReadSettings) -> Result<Box<dyn BackEnd<B>>>,
    ) -> Result<Self> {
        let windows = OpenWindows::new(corpus.clone(), settings);
        let plan = Plan::new(windows.clone(), options.order.clone(), options.batch.clone(), options.rank)?;
        check_array_sizes(&corpus, &options)?;
        check_window_budget(&corpus, &options, windows.settings.schedule.as_deref())?;
        let (position, back_end) = (plan.position().clone(), back_end(&corpus, &options, &windows.settings)?);
        Ok(Self {
            origin: None,
            corpus,
            options,
            windows,
            run: RunState::Idle(plan.into()),
            position,
            last: None,
            spared: Vec::new(),
            back_end,
            failures: Failures::default(),
        })
    }

    /// The corpus, which other readers can share.
    pub fn corpus(&self) -> &Arc<Corpus> {
        &self.corpus
    }

    /// One stream of one utterance, as in validation: see [`Corpus::compute`].
    pub fn compute(
        &self,
        stream: &str,
        audio: &framefeed_corpus::Waveform<'_>,
    ) -> Result<framefeed_core::StreamBatch> {
        self.corpus.compute(stream, audio)
    }

    /// The options that the reader was made with, times turned into samples, and `order.scatter` and `batch.lanes` as
    /// they apply.
    pub fn options(&self) -> &ReaderOptions {
        &self.options
    }

    /// The streams, as minibatches have them.
    pub fn streams(&self) -> impl ExactSizeIterator<Item = &StreamInfo> {
        self.corpus.streams()
    }

    /// What was skipped when the corpus was opened, and why.
    pub fn report(&self) -> &Report {
        self.corpus.report()
    }

    /// Where the reader stands: after the last batch handed over, whatever has been prefetched.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// The [`position`](Self::position), in the form to save with a checkpoint.
    pub fn state(&self) -> State {
        State::new(
            self.corpus.fingerprint().clone(),
            &self.options.order,
            &self.options.batch,
            self.position.clone(),
        )
    }

    /// Continues from a saved state, reading nothing that came before it. See [`Plan::restore`] and
    /// [`Plan::resume`] for what may differ; a state of another corpus or order is refused with the cause.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        let corpus = self.corpus.clone();
        self.replan(|plan| {
            let changes = plan.resume(state, corpus.fingerprint(), |saved| corpus.earlier_recipe(saved))?;
            for (what, names) in [("with", changes.added), ("without", changes.removed)] {
                names.iter().for_each(|name| log::warn!("the run goes on {what} the corpus `{name}`"));
            }
            if let Some(step) = changes.estimated_step {
                log::warn!(
                    "the state has no count of steps, so the weights go on from an estimate, step {step}"
                );
            }
            Ok(())
        })
    }

    /// As [`restore`](Self::restore), in a run as long as `order` says: its `sweeps`, `max_samples`
    /// and `endless` replace the reader's. Unlike a new reader, this one keeps what it has on a device.
    pub fn restore_in_run(&mut self, state: &State, order: &Order) -> Result<()> {
        let before = self.options.order.clone();
        let own = &mut self.options.order;
        (own.sweeps, own.max_samples, own.endless) = (order.sweeps, order.max_samples, order.endless);
        self.restore(state).inspect_err(|_| self.options.order = before)
    }

    /// Changes the batch size: from the next batch, or with `bucket`, `lanes` or bptt from the next sweep.
    pub fn set_batch_size(&mut self, size: usize) -> Result<()> {
        if size == self.position.batch_size() {
            return Ok(());
        }
        let mut plan = self.new_plan()?;
        plan.restore(&self.position).and_then(|()| plan.resize(size))?;
        if let RunState::Running(workers) = &mut self.run {
            workers.halt();
        }
        self.spared = self.windows.live_windows();
        self.follow(plan);
        Ok(())
    }

    /// Goes to the start of an epoch: of a sweep, unless the order has epochs of its own.
    pub fn seek_epoch(&mut self, epoch: u64) -> Result<()> {
        self.seek(|plan| plan.seek_epoch(epoch))
    }

    /// Goes to the start of a sweep.
    pub fn seek_sweep(&mut self, sweep: u64) -> Result<()> {
        self.seek(|plan| plan.seek_sweep(sweep))
    }

    /// Goes to the first sequence that starts at or after `sample`, counted from the start of the
    /// run and over all ranks.
    pub fn seek_sample(&mut self, sample: u64) -> Result<()> {
        self.seek(|plan| plan.seek_sample(sample))
    }

    /// Goes from the start of a sweep to one part's share of its batches, and gives their number. It reads no data.
    pub fn seek_part(&mut self, part: JobPart) -> Result<u64> {
        let own = part.of(self.batches_left_in_sweep()?);
        let mut position = self.position.clone();
        let mut plan = self.new_plan()?;
        plan.restore(&position)?;
        for planned in plan.take(if own.is_empty() { 0 } else { own.start as usize }) {
            position = planned?.position_after().clone();
        }
        self.replan(|plan| plan.restore(&position)).map(|()| own.end - own.start)
    }

    /// The batches from here to the end of the sweep, or of the run if that comes first. At the
    /// start of a sweep, that is the number in the sweep. It reads no data.
    pub fn batches_left_in_sweep(&self) -> Result<u64> {
        self.new_plan()?.batches_left_in_sweep(&self.position)
    }

    /// As [`batches_left_in_sweep`](Self::batches_left_in_sweep), to the end of the epoch.
    pub fn batches_left_in_epoch(&self) -> Result<u64> {
        self.new_plan()?.batches_left_in_epoch(&self.position)
    }

    /// Waits until `next` would return at once; false if `timeout` comes first.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        Ok(self.running()?.is_none_or(|prefetcher| prefetcher.wait(timeout)))
    }

    fn new_plan(&self) -> Result<Plan<OpenWindows>> {
        Plan::new(
            self.windows.clone(),
            self.options.order.clone(),
            self.options.batch.clone(),
            self.options.rank,
        )
    }

    fn seek(&mut self, seek: impl FnOnce(&mut Plan<OpenWindows>) -> Result<()>) -> Result<()> {
        let (size, origin) =
            (self.position.batch_size(), self.origin.as_ref().unwrap_or(&self.position).clone());
        self.replan(|plan| {
            plan.resize(size).and_then(|()| plan.carry_over(&origin)).and_then(|()| seek(plan))
        })
    }

    /// Replaces the plan with a new one that `place` has moved. If that fails, nothing changes.
    fn replan(&mut self, place: impl FnOnce(&mut Plan<OpenWindows>) -> Result<()>) -> Result<()> {
        let mut plan = self.new_plan()?;
        place(&mut plan)?;
        self.spared.clear();
        self.follow(plan);
        Ok(())
    }

    fn follow(&mut self, plan: Plan<OpenWindows>) {
        self.position = plan.position().clone();
        let (RunState::Running(mut workers)
        | RunState::Interrupted { _workers: mut workers }
        | RunState::Stopped { _workers: Some(mut workers) }) =
            std::mem::replace(&mut self.run, RunState::Idle(plan.into()))
        else {
            return;
        };
        if workers.halt() {
            self.forget_windows();
            (self.last, self.spared, self.run) =
                (None, Vec::new(), RunState::Interrupted { _workers: workers });
        }
    }

    /// Windows remember their errors, and a thread that loads ahead may still hold one when the reader tries again.
    fn forget_windows(&mut self) {
        self.windows = OpenWindows::new(self.corpus.clone(), self.windows.settings.clone());
    }

    fn running(&mut self) -> Result<Option<&Prefetcher<Filled<B>>>> {
        self.run = match std::mem::replace(&mut self.run, RunState::Stopped { _workers: None }) {
            RunState::Idle(plan) => RunState::Running(self.start(*plan)?),
            RunState::Interrupted { .. } => {
                let mut plan = self.new_plan()?;
                plan.restore(&self.position)?;
                RunState::Running(self.start(plan)?)
            }
            run => run,
        };
        Ok(if let RunState::Running(prefetcher) = &self.run { Some(prefetcher) } else { None })
    }

    fn start(&self, plan: Plan<OpenWindows>) -> Result<Prefetcher<Filled<B>>> {
        Cancellation::new().govern(|| self.start_threads(plan))
    }

    fn start_threads(&self, plan: Plan<OpenWindows>) -> Result<Prefetcher<Filled<B>>> {
        let ReaderOptions { order, batch, prefetch, rank, .. } = &self.options;
        let size = usual_samples(&self.corpus, batch, self.position.batch_size() as u64);
        let batch_bytes = Filler::sample_bytes(&self.corpus).saturating_mul(size);
        let (threads, depth) = prefetch.resolve(batch_bytes, self.corpus.computes(), *rank);
        check_lists(&self.corpus, &self.options, size, depth)?;
        let fill = self.back_end.start(&self.corpus, &self.options, threads, depth)?;

        // Shuffled frames come from all over their window, whatever the rank and however far in.
        let scattered = batch.mode == Mode::Frames && order.shuffle;
        let reads_all = scattered || rank.world() == 1 || order.split == Split::Chunks;
        let from_start = scattered || self.position.starts_sweep();
        let ahead = prefetch.ahead(&self.corpus);
        let whole_windows = (scattered && ahead > 0).then(|| ChunksAhead::new(ahead));
        let read_ahead =
            Arc::new(ReadAhead::start(self.windows.clone(), reads_all, from_start, whole_windows)?);
        let worker = || {
            let (fill, read_ahead, mut scratch) = (fill.clone(), read_ahead.clone(), FillScratch::default());
            move |(planned, _requests): (PlannedBatch<OpenWindow>, Lease)| {
                planned.windows().iter().for_each(|window| read_ahead.announce(window.data()));
                let (minibatch, left_out) = fill(&planned, &mut scratch)?;
                Ok(Filled { minibatch, left_out, planned })
            }
        };
        Prefetcher::start(
            BatchesAhead::new(plan, if scattered { 0 } else { ahead }),
            worker,
            threads.min(depth),
            depth,
        )
    }
}

impl<B: Send + 'static> Iterator for Reader<B> {
    type Item = Result<B>;

    fn next(&mut self) -> Option<Self::Item> {
        let filled = self.running().and_then(|prefetcher| prefetcher.and_then(Prefetcher::next).transpose());
        let filled = self.corpus.unless_changed(filled);
        let hand_over = |filled: Filled<B>| {
            let (Filled { planned, left_out, .. }, schedule) =
                (&filled, self.windows.settings.schedule.as_deref());
            self.failures.check_row(&self.corpus, planned, left_out)?;
            if planned.position_after().has_steady_shares() {
                self.failures.check_share(
                    &self.corpus,
                    &self.options,
                    schedule,
                    planned.step().sweep,
                    left_out,
                )?;
            }
            self.corpus.admit_skips(left_out)?;
            self.back_end.hand_over(&filled.minibatch).map(|()| filled)
        };
        match filled.and_then(|filled| filled.map(hand_over).transpose()) {
            Ok(Some(Filled { minibatch, planned, .. })) => {
                self.position.clone_from(planned.position_after());
                if !self.spared.is_empty()
                    && let Some(reached) = planned.windows().last().map(|window| window.id())
                {
                    self.spared
                        .retain(|window| (window.id.sweep, window.id.index) > (reached.sweep, reached.index));
                }
                self.last = Some(planned);
                Some(Ok(minibatch))
            }
            ending => {
                let is_outage = ending.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable);
                if ending.is_err() {
                    self.forget_windows();
                }
                self.run = match std::mem::replace(&mut self.run, RunState::Stopped { _workers: None }) {
                    RunState::Running(workers) if is_outage => RunState::Interrupted { _workers: workers },
                    RunState::Running(workers) => RunState::Stopped { _workers: Some(workers) },
                    stopped => stopped,
                };
                (self.last, self.spared) = (None, Vec::new());
                ending.err().map(Err)
            }
        }
    }
}

impl<B> std::fmt::Debug for Reader<B> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader")
            .field("corpus", &self.corpus)
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}

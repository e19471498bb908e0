//! The plan: it yields batches, and can be restored, resized and moved.

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result, Step};

use crate::catalog::needs_index;
use crate::dealer::Dealer;
use crate::options::check_size;
use crate::position::{BatchSizes, PlanCursor};
use crate::schedule::AttachedLedger;
use crate::slots::Slots;
use crate::walk::{OrderWalk, damaged};
use crate::{Batching, Catalog, Lengths, Mode, Order, PlannedBatch, Position, Rank, Recipe, Schedule, Split};

/// The steps that a seek may have to plan: some minutes' work.
const MAX_PASSED: u64 = 1 << 28;

enum Stepper<D> {
    Dealer(Dealer<D>),
    Slots(Slots<D>),
}

/// One rank's batches, in order.
///
/// It can fail only where the [`Catalog`] does. After an error it must be moved, by
/// [`restore`](Self::restore) or a seek, before it is used again.
pub struct Plan<C: Catalog = Arc<Lengths>> {
    pub(crate) walk: OrderWalk<C>,
    stepper: Stepper<C::Data>,
    pub(crate) position: Position,
    /// The place in the same run from which seeks go on. See [`carry_over`](Self::carry_over).
    origin: Option<Position>,
}

impl<C: Catalog> Plan<C> {
    /// A plan at the start of the run.
    pub fn new(catalog: C, order: Order, mut batching: Batching, rank: Rank) -> Result<Self> {
        order.validate()?;
        batching.counts_steps = catalog.schedule().is_some_and(|schedule| schedule.follows_steps());
        batching.validate()?;
        // Lengths alone have no rate.
        let batching = batching.at_rate(None)?.within(&order);
        if let Some(key) = batching.cause_to_cut_ahead().filter(|_| order.split == Split::Sequences) {
            return Err(Error::config(format!("{key} cannot be used with order.split = \"sequences\"")));
        }
        let schedule = match (catalog.schedule(), catalog.lengths()) {
            (Some(schedule), _) => Some(schedule.clone()),
            (None, Some(lengths)) => {
                Schedule::new(&Recipe::new(lengths.clone()), &order, &batching)?.map(Arc::new)
            }
            (None, None)
                if batching.crop.is_some() || order.scatter == Some(true) || order.temperature.is_some() =>
            {
                return Err(needs_index("cropping, scattering or mixing"));
            }
            (None, None) => None,
        };
        Self::start(OrderWalk::new(catalog, schedule, order, batching, rank))
    }

    fn start(mut walk: OrderWalk<C>) -> Result<Self> {
        walk.follow(None)?;
        let (stepper, position) = Self::anchored(&mut walk)?;
        Ok(Self { walk, stepper, position, origin: None })
    }

    /// Starts afresh at the walk's place.
    fn anchored(walk: &mut OrderWalk<C>) -> Result<(Stepper<C::Data>, Position)> {
        let anchor = walk.cursor();
        walk.sizes = walk.sizes.settled(anchor.sweep);
        let stepper = match walk.batching.mode {
            Mode::Bptt => Stepper::Slots(Slots::new(walk)?),
            _ => Stepper::Dealer(Dealer::new(anchor)),
        };
        let position = Position {
            next: anchor,
            anchor,
            steps: 0,
            world: walk.rank.world,
            chunk_rank: walk.owner().index,
            size: walk.sizes,
            configured_size: walk.batching.samples(),
            unfinished: Vec::new(),
            open_sweeps: None,
            taken: 0,
            mix: walk
                .scheduled
                .as_ref()
                .filter(|(schedule, _)| schedule.is_mix() && walk.route.is_none())
                .map(|(_, mix)| mix.clone()),
            variety: walk.scheduled.as_ref().and_then(|(schedule, _)| schedule.variety_name()),
            course: walk.settle_course(anchor),
            ledger: AttachedLedger(walk.ledger(anchor, walk.open_window())),
        };
        Ok((stepper, position))
    }

    pub(crate) fn anchor_here(&mut self) -> Result<()> {
        (self.stepper, self.position) = Self::anchored(&mut self.walk)?;
        Ok(())
    }

    /// Where the plan stands: after the last batch that it returned.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Goes to a position of a plan of the same lengths and options.
    ///
    /// The length of the run may differ. So may the world size, unless a sweep is under way in bptt
    /// mode or with an [independent](Split::is_independent) split. A different configured batch size counts as a
    /// [`resize`](Self::resize). Other weights of a mix hold from the next window on, and each corpus keeps its place.
    pub fn restore(&mut self, position: &Position) -> Result<()> {
        let same_ranks =
            (position.world, position.chunk_rank) == (self.walk.rank.world, self.walk.owner().index);
        let mut position = position.clone();
        self.take_weights(&position)?;
        if !same_ranks {
            self.adopt(&mut position)?;
        }
        check_size(position.size.current).and(check_size(position.size.later)).map_err(|_| damaged())?;
        self.replay(&position)?;
        let configured = self.walk.batching.samples();
        if position.configured_size == configured { Ok(()) } else { self.resize(configured as usize) }
    }

    pub(crate) fn check_variety(&self, position: &Position) -> Result<()> {
        if position.variety == self.position.variety {
            return Ok(());
        }
        let [saved, now] =
            [position, &self.position].map(|own| own.variety.as_deref().unwrap_or("no speeds"));
        Err(Error::new(
            ErrorKind::State,
            format!("the state was saved with {saved}, but this reader has {now}"),
        ))
    }

    /// Goes by the weights that led to `position`, and after its window by this plan's own.
    fn take_weights(&mut self, position: &Position) -> Result<()> {
        self.check_variety(position)?;
        if !self.walk.can_follow(position)? {
            let error =
                Error::new(ErrorKind::State, "the state is of another mix of the corpora than this reader's");
            return Err(
                error.note("weights can be given or taken away only in training, and where ranks keep step")
            );
        }
        match (&position.mix, self.walk.scheduled.as_mut().filter(|(schedule, _)| schedule.is_mix())) {
            (None, _) => Ok(()),
            (Some(saved), Some((schedule, mix))) if schedule.admits(saved) => {
                // A place within a sweep names a window, which other weights could leave empty.
                let PlanCursor { sweep, window, .. } = position.next;
                let window =
                    window.saturating_add((!position.next.starts_sweep() || position.steps > 0).into());
                let from =
                    if window < saved.windows() { (sweep, window) } else { (sweep.saturating_add(1), 0) };
                *mix = saved.turning_to(schedule.first_mix(), from).map_or_else(|| saved.clone(), Arc::new);
                Ok(())
            }
            (Some(_), _) => Err(damaged()),
        }
    }

    /// Makes seeks stay in the run that has led to `position`. A mix then keeps the changes of its weights, and
    /// with [`Order::epoch_steps`](field@Order::epoch_steps) a later epoch is counted from there.
    pub fn carry_over(&mut self, position: &Position) -> Result<()> {
        self.take_weights(position)?;
        self.walk.follow(position.course.as_ref())?;
        self.origin = Some(position.clone());
        Ok(())
    }

    /// Turns the position of another world's rank into one for this rank.
    fn adopt(&mut self, position: &mut Position) -> Result<()> {
        let own_chunks = self.walk.order.split == Split::Chunks;
        let Order { split, cross_sweeps, .. } = self.walk.order;
        // Ranks that go at their own pace meet only at the start, and between sweeps that no batch
        // crosses. Otherwise one may stand at a sweep's start while another is past it.
        let at_start = if own_chunks { position.next.sweep == 0 } else { position.sample() == 0 };
        let met = position.starts_sweep() && (!cross_sweeps || at_start || position.world == 1);
        let obstacle = match self.walk.batching.mode {
            _ if split == Split::Sequences && !met && position.world > 1 => {
                Some("with order.split = \"sequences\"")
            }
            _ if own_chunks && !met => Some("with order.split = \"chunks\""),
            Mode::Bptt if position.steps > 0 => Some("in bptt mode"),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            let saved_by = if split.is_independent() {
                format!("rank {} of ", position.chunk_rank)
            } else {
                String::new()
            };
            let when = if position.starts_sweep() { "under order.cross_sweeps" } else { "in mid-sweep" };
            let Rank { index, world } = self.walk.rank;
            let message = format!(
                "the state was saved {when} by {saved_by}a world of {}, and {obstacle} rank {index} of \
                 {world} cannot continue from it",
                position.world
            );
            return Err(Error::new(ErrorKind::State, message));
        }
        if own_chunks {
            position.next = match self.walk.catalog.lengths().cloned() {
                Some(lengths) => self.walk.sweep_start(&lengths, position.next.sweep, 1 << 61)?,
                None => {
                    let all = position.next.sample.saturating_mul(position.world.into());
                    PlanCursor { sample: all / u64::from(self.walk.rank.world), ..position.next }
                }
            };
        }
        (position.anchor, position.steps) = (position.next, 0);
        Ok(())
    }

    fn replay(&mut self, position: &Position) -> Result<()> {
        self.replay_steps(position)?;
        self.position.taken = Some(position.taken).filter(|&taken| taken < 1 << 62).ok_or_else(damaged)?;
        Ok(())
    }

    fn replay_steps(&mut self, position: &Position) -> Result<()> {
        self.walk.sizes = position.size;
        self.walk.follow(position.course.as_ref())?;
        let lists_slots = self.walk.batching.mode == Mode::Bptt && self.walk.catalog.lengths().is_none();
        if lists_slots {
            self.walk.go_to(position.anchor);
        } else {
            self.walk.go_to_checked(position.anchor)?;
        }
        self.anchor_here()?;
        if lists_slots && let Stepper::Slots(slots) = &mut self.stepper {
            slots.refill(&mut self.walk, position)?;
            if position.unfinished.is_empty() && self.walk.is_at_barrier(position.anchor) {
                return self.anchor_here();
            }
            self.position = Position { size: position.size, steps: position.steps, ..self.position.clone() };
            (self.position.next, self.position.unfinished) = (position.next, position.unfinished.clone());
            self.position.set_open_sweeps(slots.open_sweeps());
            return Ok(());
        }
        let mut steps = 0;
        while steps < position.steps
            && self.position.next <= position.next
            && self.next().transpose()?.is_some()
        {
            steps += 1;
        }
        let arrived = (self.position.next, steps) == (position.next, position.steps);
        match self.stepper {
            _ if arrived => Ok(()),
            // The run's length has changed, and with it the last batches; what is left is cut anew.
            Stepper::Dealer(_) => {
                self.walk.sizes = position.size;
                self.walk.follow(position.course.as_ref())?;
                self.walk.go_to_checked(position.next)?;
                self.anchor_here()
            }
            Stepper::Slots(_) => Err(Error::new(
                ErrorKind::State,
                "the slots cannot be restored: the state is damaged, or it is from the last steps of a run \
                 of another length",
            )),
        }
    }

    /// Changes the batch size: from the next batch, or with `bucket`, `lanes` or bptt from the next sweep.
    pub fn resize(&mut self, size: usize) -> Result<()> {
        let size = size as u64;
        check_size(size)?;
        let mut position = self.position.clone();
        if position.size.later == size {
            return Ok(());
        }
        let batching = &self.walk.batching;
        if batching.mode == Mode::Bptt {
            batching.slots_of(size, self.walk.order.split, self.walk.rank)?;
        }
        let later_from_sweep = position.next.sweep + u64::from(!position.next.starts_sweep());
        let current = position.size.in_sweep(later_from_sweep.saturating_sub(1));
        if !batching.resizes_by_sweep() || current != position.size.in_sweep(position.anchor.sweep) {
            (position.anchor, position.steps) = (position.next, 0);
        }
        position.size = match batching.resizes_by_sweep() {
            true => BatchSizes { current, later: size, later_from_sweep },
            false => BatchSizes::fixed(size),
        };
        self.replay(&position)
    }

    /// Goes to the first sequence that starts at or after `sample`, counted from the start of the
    /// run and over all ranks. In bptt mode the slots start empty.
    pub fn seek_sample(&mut self, sample: u64) -> Result<()> {
        self.refuse_uncounted_steps()?;
        let lengths = self.known_lengths("seeking to a sample")?;
        check_reach(sample)?;
        self.keep_only_latest_size();
        self.walk.seek(&lengths, sample)?;
        self.anchor_here()
    }

    /// Goes to the start of a sweep.
    pub fn seek_sweep(&mut self, sweep: u64) -> Result<()> {
        self.refuse_uncounted_steps()?;
        self.go_to_sweep(sweep)
    }

    fn keep_only_latest_size(&mut self) {
        self.walk.sizes = BatchSizes::fixed(self.position.size.later);
    }

    fn refuse_uncounted_steps(&self) -> Result<()> {
        let refusal = |_| Err(Error::config("with order.epoch_steps, only an epoch can be sought"));
        self.walk.order.epoch_steps.map_or(Ok(()), refusal)
    }

    fn go_to_sweep(&mut self, sweep: u64) -> Result<()> {
        self.keep_only_latest_size();
        let counts_samples = self.walk.order.max_samples.or(self.walk.order.epoch_size).is_some();
        let start = if self.walk.catalog.lengths().is_some() || (counts_samples && sweep > 0) {
            let lengths = self.known_lengths("seeking in a run that counts samples")?;
            check_reach(sweep.saturating_mul(lengths.num_samples()))?;
            let start = self.walk.sweep_start(&lengths, sweep, u64::MAX)?;
            check_reach(start.sample).map(|()| start)?
        } else {
            check_reach(sweep)?;
            PlanCursor::sweep_start(sweep, 0)
        };
        self.walk.go_to(start);
        self.anchor_here()
    }

    /// Goes to the start of an epoch: of a sweep, unless the order has epochs of its own. One that is counted in
    /// steps is found by planning the steps before it.
    pub fn seek_epoch(&mut self, epoch: u64) -> Result<()> {
        if let Some(steps) = self.walk.order.epoch_steps {
            let (target, size) = (epoch.saturating_mul(steps), self.position.size.later);
            match self
                .origin
                .clone()
                .into_iter()
                .chain([self.position.clone()])
                .find(|own| own.taken <= target)
            {
                Some(earlier) => self.replay(&earlier).and_then(|()| self.resize(size as usize))?,
                None => self.go_to_sweep(0)?,
            }
            framefeed_core::limits::check("the steps to pass over", target - self.position.taken, MAX_PASSED)
                .map_err(|error| error.with_kind(ErrorKind::Config))?;
            while self.position.taken < target && self.next().transpose()?.is_some() {}
            return Ok(());
        }
        match self.walk.epoch_size() {
            Some(size) => self
                .seek_sample(epoch.saturating_mul(size).saturating_mul(self.walk.chunk_rank().world.into())),
            None => self.seek_sweep(epoch),
        }
    }

    /// The batches from `position` to the end of its sweep, or of the run if that comes first. At
    /// the start of a sweep, that is the number in the sweep. The catalog opens no window for it.
    pub fn batches_left_in_sweep(&self, position: &Position) -> Result<u64> {
        self.count_until(position, |step| step.end_of_sweep)
    }

    /// As [`batches_left_in_sweep`](Self::batches_left_in_sweep), to the end of the epoch.
    pub fn batches_left_in_epoch(&self, position: &Position) -> Result<u64> {
        self.count_until(position, |step| step.end_of_epoch)
    }

    fn count_until(&self, position: &Position, is_last: impl Fn(Step) -> bool) -> Result<u64> {
        self.known_lengths("counting batches")?;
        let OrderWalk { catalog, order, batching, rank, .. } = &self.walk;
        let schedule = self.walk.scheduled.clone().map(|own| own.0);
        let mut plan =
            Plan::start(OrderWalk::new(catalog, schedule, order.clone(), batching.clone(), *rank))?;
        plan.restore(position)?;
        let mut count = 0;
        for batch in plan {
            count += 1;
            if is_last(batch?.step) {
                break;
            }
        }
        Ok(count)
    }

    /// The rest of the run. If whole batches are dealt out, it has those of every rank, as a world of 1 cuts them.
    pub fn of_every_rank(mut self) -> Self {
        if self.walk.order.split == Split::Batches && matches!(self.stepper, Stepper::Dealer(_)) {
            self.walk.rank = Rank::ONLY;
        }
        self
    }

    fn known_lengths(&self, purpose: &str) -> Result<Arc<Lengths>> {
        self.walk.catalog.lengths().cloned().ok_or_else(|| needs_index(purpose))
    }
}

fn check_reach(target: u64) -> Result<()> {
    framefeed_core::limits::check("the place to seek", target, 1 << 61)
        .map_err(|error| error.with_kind(ErrorKind::Config))
}

impl<C: Catalog> Iterator for Plan<C> {
    type Item = Result<PlannedBatch<C::Data>>;

    fn next(&mut self) -> Option<Self::Item> {
        let dealt = match &mut self.stepper {
            Stepper::Dealer(dealer) => dealer.step(&mut self.walk),
            Stepper::Slots(slots) => slots.step(&mut self.walk),
        };
        Some(dealt.transpose()?.map(|dealt| {
            let position = &mut self.position;
            let stretch = |at: PlanCursor| (at.sweep, at.window, at.unit > 0);
            // Slots that are still running out hold sequences of the sweep before.
            let is_amid_slots = dealt.steps > 0 && matches!(self.stepper, Stepper::Slots(_));
            if matches!(self.stepper, Stepper::Slots(_)) || stretch(position.next) != stretch(dealt.next) {
                let window = dealt.of_all_ranks.last().map(|(window, _)| window);
                position.ledger.0 = self.walk.ledger(dealt.next, window).filter(|_| !is_amid_slots);
            }
            position.course = self.walk.settle_course(dealt.anchor);
            (position.next, position.anchor, position.steps) = (dealt.next, dealt.anchor, dealt.steps);
            position.size = position.size.settled(dealt.anchor.sweep);
            position.unfinished = dealt.unfinished;
            position.set_open_sweeps(match &self.stepper {
                Stepper::Slots(slots) => slots.open_sweeps(),
                Stepper::Dealer(_) => 0,
            });

            let mut step = Step::default();
            (step.sweep, step.end_of_sweep) = (dealt.sweep, dealt.ends_sweep);
            (step.epoch, step.end_of_epoch) = (dealt.epoch, dealt.ends_epoch);
            if let Some(steps) = self.walk.order.epoch_steps {
                (step.epoch, position.taken) = (position.taken / steps, position.taken + 1);
                step.end_of_epoch = position.taken.is_multiple_of(steps);
            }
            step.total_samples = (self.walk.owner() == Rank::ONLY).then_some(dealt.total_samples);
            step.total_sequences = step.total_samples.and(dealt.total_sequences);
            PlannedBatch {
                content: dealt.content,
                of_all_ranks: dealt.of_all_ranks,
                step,
                after: position.clone(),
            }
        }))
    }
}

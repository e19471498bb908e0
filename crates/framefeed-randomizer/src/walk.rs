//! Goes through the windows of a run.

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result, limits};

use crate::position::{BatchSizes, PlanCursor, Position};
use crate::random::SeedPurpose;
use crate::schedule::{Course, Ledger, Mark, Route, Turn, WeightHistory, WindowSource};
use crate::window::Cutting;
use crate::{
    Batching, Catalog, Lengths, Mode, Order, Random, Rank, Roster, Schedule, Split, Window, WindowId,
    course_window,
};

/// The sweeps that one minibatch may span. It holds a window of each, at about a kilobyte.
pub(crate) const MAX_SPANNED: u64 = 1 << 16;
/// How far a seek may go when a rank's chunks differ in each sweep, so that all must be added up.
const MAX_SWEEPS_TO_ADD: u64 = 1 << 20;

/// A state has a flag for each sequence of a window, and a training loop may ask for one at every step.
const MOST_LISTED: usize = 1 << 18;

/// Goes through the order, sweep by sweep and window by window, opening each when it is needed.
pub(crate) struct OrderWalk<C: Catalog> {
    pub(crate) catalog: C,
    pub(crate) order: Order,
    pub(crate) batching: Batching,
    pub(crate) rank: Rank,
    pub(crate) sizes: BatchSizes,
    /// What the windows hold, if not whole chunks; and by which weights.
    pub(crate) scheduled: Option<(Arc<Schedule>, Arc<WeightHistory>)>,
    /// What they hold instead, once the corpora have changed or if the weights follow the steps.
    pub(crate) route: Option<Route>,
    /// The most sequences of a window that has a [`Ledger`].
    pub(crate) most_listed: usize,
    /// The scheduled window that was last looked ahead to, and its weights.
    ahead: Option<(WindowId, Arc<WeightHistory>)>,
    cursor: PlanCursor,
    window: Option<Arc<Window<C::Data>>>,
    chunk_order: Option<(u64, Arc<[u32]>)>,
}

impl<C: Catalog> OrderWalk<C> {
    pub(crate) fn new(
        catalog: C,
        schedule: Option<Arc<Schedule>>,
        order: Order,
        batching: Batching,
        rank: Rank,
    ) -> Self {
        let sizes = BatchSizes::fixed(batching.samples());
        Self {
            catalog,
            order,
            batching,
            rank,
            sizes,
            scheduled: schedule.map(|schedule| (schedule.clone(), schedule.first_mix().clone())),
            route: None,
            most_listed: MOST_LISTED,
            ahead: None,
            cursor: PlanCursor::default(),
            window: None,
            chunk_order: None,
        }
    }

    pub(crate) fn cursor(&self) -> PlanCursor {
        self.cursor
    }

    pub(crate) fn go_to(&mut self, cursor: PlanCursor) {
        (self.cursor, self.window) = (cursor, None);
    }

    /// The batches that the ranks take together in a step.
    pub(crate) fn hands(&self) -> u32 {
        if self.order.split == Split::Batches { self.rank.world } else { 1 }
    }

    /// Which share of the chunks this walk covers.
    pub(crate) fn chunk_rank(&self) -> Rank {
        if self.order.split == Split::Chunks { self.rank } else { Rank::ONLY }
    }

    /// The rank that a position belongs to: this one if it goes at its own pace.
    pub(crate) fn owner(&self) -> Rank {
        if self.order.split.is_independent() { self.rank } else { Rank::ONLY }
    }

    /// The distance from each unit that this rank may take to the next.
    pub(crate) fn stride(&self) -> u64 {
        if self.order.split == Split::Sequences { self.rank.world.into() } else { 1 }
    }

    /// The units ahead that are left to other ranks, before one that this rank may take.
    pub(crate) fn units_to_pass(&self) -> u64 {
        let stride = self.stride();
        (u64::from(self.rank.index) + stride - self.cursor.turn % stride) % stride
    }

    /// What a cursor's `turn` grows by in passing these chunks.
    fn turns_in(&self, lengths: &Lengths, chunks: &[u32]) -> u64 {
        match (self.order.split, self.batching.mode) {
            (Split::Sequences, Mode::Frames) => lengths.samples_in(chunks),
            (Split::Sequences, _) => {
                chunks.iter().map(|&chunk| lengths.chunk(chunk as usize).len() as u64).sum()
            }
            _ => 0,
        }
    }

    /// This walk's part of a number of samples over all ranks.
    fn share(&self, samples: u64) -> u64 {
        samples.div_ceil(self.chunk_rank().world.into())
    }

    pub(crate) fn epoch_size(&self) -> Option<u64> {
        self.order.epoch_size.map(|size| self.share(size))
    }

    fn sample_limit(&self) -> u64 {
        self.order.max_samples.map_or(u64::MAX, |limit| self.share(limit))
    }

    pub(crate) fn is_finished(&self) -> bool {
        // A whole sweep without a sample will never add up to a limit in samples.
        let barren = self.order.max_samples.is_some() && self.cursor.sweep > 0 && self.cursor.sample == 0;
        self.cursor.sweep >= self.order.sweep_limit() || self.cursor.sample >= self.sample_limit() || barren
    }

    /// The end of the epoch or of the run, whichever comes first after `from`.
    pub(crate) fn stop_after(&self, from: PlanCursor) -> u64 {
        let epoch_end = self.epoch_size().map(|size| (from.sample / size + 1).saturating_mul(size));
        epoch_end.unwrap_or(u64::MAX).min(self.sample_limit())
    }

    /// Whether the walk, having come from `from`, stands where all ranks must finish together.
    pub(crate) fn is_at_barrier(&self, from: PlanCursor) -> bool {
        let new_sweep = self.cursor.sweep > from.sweep;
        let barren = self.cursor.sample == from.sample;
        let resized = self.batching.mode == Mode::Bptt
            && self.sizes.in_sweep(from.sweep) != self.sizes.in_sweep(self.cursor.sweep);
        (new_sweep && (!self.order.cross_sweeps || barren || resized))
            || self.cursor.sample >= self.stop_after(from)
            || self.is_finished()
    }

    pub(crate) fn epoch_of(&self, cursor: PlanCursor) -> u64 {
        self.epoch_size().map_or(cursor.sweep, |size| cursor.sample / size)
    }

    fn chunks(&mut self, sweep: u64) -> Arc<[u32]> {
        if let Some((_, chunks)) = self.chunk_order.as_ref().filter(|(cached, _)| *cached == sweep) {
            return chunks.clone();
        }
        let mut chunks: Vec<u32> = (0..self.catalog.num_chunks() as u32).collect();
        if self.order.shuffle {
            Random::new(&[SeedPurpose::Chunks as u64, self.order.seed, sweep]).shuffle(&mut chunks);
        }
        let share = self.chunk_rank();
        let own = chunks.into_iter().skip(share.index()).step_by(share.world()).collect();
        self.chunk_order.insert((sweep, own)).1.clone()
    }

    fn window_chunks(&self) -> usize {
        self.batching.window_in(&self.order).unwrap_or(1)
    }

    fn num_windows(&self) -> usize {
        if let Some((_, mix)) = &self.scheduled {
            return mix.windows();
        }
        let share = self.chunk_rank();
        let chunks = self.catalog.num_chunks().saturating_sub(share.index()).div_ceil(share.world());
        chunks.div_ceil(self.window_chunks())
    }

    fn window_id(&mut self, sweep: u64, index: usize) -> Option<WindowId> {
        let Some((schedule, mix)) = &self.scheduled else {
            let chunks = self.chunks(sweep).chunks(self.window_chunks()).nth(index)?.to_vec();
            return Some(WindowId { sweep, index, chunks, shares: None });
        };
        if index >= mix.windows() {
            return None;
        }
        let is_known =
            |(id, own): &(WindowId, Arc<WeightHistory>)| (id.sweep, id.index) == (sweep, index) && own == mix;
        let known = self.ahead.take().filter(is_known);
        let found = known.unwrap_or_else(|| (schedule.window(mix, sweep, index), mix.clone()));
        Some(self.ahead.insert(found).0.clone())
    }

    /// Opens a window; `None` if the sweep has no such one.
    pub(crate) fn open(&mut self, sweep: u64, index: usize) -> Result<Option<Arc<Window<C::Data>>>> {
        if let Some(route) = &mut self.route {
            let Some(course) = route.at(sweep, index).cloned() else { return Ok(None) };
            let (order, batching, sizes) = (&self.order, &self.batching, self.sizes);
            let cutting = Cutting { order, batching, size: sizes.in_sweep(sweep), whole_groups: false };
            let next_size = |sweep| (sweep < order.sweep_limit()).then(|| sizes.in_sweep(sweep));
            return course_window::open(route, &course, &self.catalog, cutting, next_size)
                .map(Arc::new)
                .map(Some);
        }
        let Some(id) = self.window_id(sweep, index) else { return Ok(None) };
        let next = match self.window_id(sweep, index + 1) {
            None if sweep.saturating_add(1) < self.order.sweep_limit() => self.window_id(sweep + 1, 0),
            next => next,
        };
        let (size, whole_groups) =
            (self.sizes.in_sweep(sweep), next.as_ref().is_some_and(|own| own.sweep == sweep));
        let cutting = Cutting { order: &self.order, batching: &self.batching, size, whole_groups };
        let schedule = self.scheduled.as_ref().map(|(schedule, _)| &**schedule);
        Window::open(&self.catalog, schedule, id, next, cutting)?.unless_all_spare().map(Arc::new).map(Some)
    }

    /// The window that holds the next unit. If the sweep has none left, moves to the start of the
    /// next sweep, without opening it, and returns `None`.
    pub(crate) fn window(&mut self) -> Result<Option<Arc<Window<C::Data>>>> {
        let from_start = self.cursor.starts_sweep();
        while self.window.is_none() {
            let PlanCursor { sweep, window: index, unit, sample, turn } = self.cursor;
            match self.open(sweep, index)? {
                Some(window) if unit < window.num_units() => self.window = Some(window),
                Some(_) => self.cursor = PlanCursor { window: index + 1, unit: 0, ..self.cursor },
                None => {
                    // Without an index, a seek cannot count the turns of earlier sweeps, so they start
                    // again, as in CNTK; but not before every rank has had one.
                    let restarts = self.catalog.lengths().is_none() && turn >= self.stride();
                    let turn = if restarts { 0 } else { turn };
                    let sample = sample.saturating_add(if from_start { self.empty_sweep()? } else { 0 });
                    self.cursor = PlanCursor { turn, ..PlanCursor::sweep_start(sweep + 1, sample) };
                    break;
                }
            }
        }
        Ok(self.window.clone())
    }

    /// The samples that a sweep counts for if it has none. A rank that is never given a sequence would
    /// never end an epoch, so each of its sweeps counts as a whole one.
    fn empty_sweep(&self) -> Result<u64> {
        let Some(epoch) = self.epoch_size() else { return Ok(0) };
        if self.chunk_rank() == Rank::ONLY && self.order.endless {
            return Err(Error::new(
                ErrorKind::Empty,
                "the corpus has no sequences, so an epoch would never end",
            ));
        }
        let always_empty =
            self.chunk_rank() != Rank::ONLY && (!self.order.shuffle || self.num_windows() == 0);
        Ok(if always_empty { epoch } else { 0 })
    }

    /// Refuses to go on with `what`, which began in `sweep`, once it holds too many sweeps' windows.
    pub(crate) fn check_span(&self, what: &str, sweep: u64, limit: u64) -> Result<()> {
        if self.cursor.sweep - sweep <= limit {
            return Ok(());
        }
        let message = format!("{what} would span more than the limit of {limit} sweeps");
        Err(Error::config(message).note("lower batch.size, or turn order.cross_sweeps off"))
    }

    /// Passes the units of the current window before `unit`. Tells whether that ended the sweep.
    pub(crate) fn advance(&mut self, unit: u64) -> Result<bool> {
        let window = self.window.as_ref().expect("`window` has returned one");
        self.cursor.sample += window.samples_before(unit) - window.samples_before(self.cursor.unit);
        if self.order.split == Split::Sequences {
            self.cursor.turn += unit - self.cursor.unit;
        }
        self.cursor.unit = unit;
        if unit < window.num_units() {
            return Ok(false);
        }
        self.go_to(PlanCursor { window: self.cursor.window + 1, unit: 0, ..self.cursor });
        Ok(self.window()?.is_none())
    }

    /// Goes to `cursor`, which comes from a saved state, after checking that it is a real place.
    pub(crate) fn go_to_checked(&mut self, cursor: PlanCursor) -> Result<()> {
        const FAR: u64 = 1 << 62;
        self.go_to(cursor);
        let mut real = cursor.sweep.max(cursor.sample).max(cursor.turn) < FAR
            && (self.route.is_some() || cursor.window < self.num_windows().max(1));
        let on_course = if real { self.course_up_to(cursor)? } else { None };
        let mut within_window = 0;
        if real && !cursor.starts_sweep() {
            self.window =
                self.open(cursor.sweep, cursor.window)?.filter(|window| cursor.unit < window.num_units());
            real = self.window.is_some();
            within_window = self.window.as_ref().map_or(0, |window| window.samples_before(cursor.unit));
        }
        if self.route.is_some() {
            real &=
                on_course.is_some_and(|own| own.at.sample.checked_add(within_window) == Some(cursor.sample));
        } else if real && let Some(start) = self.scheduled_start(cursor.sweep, cursor.window) {
            real = start.sample.checked_add(within_window) == Some(cursor.sample);
        } else if real
            && let Some(lengths) = self.catalog.lengths().filter(|_| self.chunk_rank() == Rank::ONLY).cloned()
        {
            let earlier = cursor.window * self.window_chunks();
            let within_sweep = lengths.samples_in(&self.chunks(cursor.sweep)[..earlier]) + within_window;
            real = cursor.sweep.checked_mul(lengths.num_samples()) == cursor.sample.checked_sub(within_sweep);
        }
        if real { Ok(()) } else { Err(damaged()) }
    }

    /// The start of a window, if there is a schedule.
    fn scheduled_start(&self, sweep: u64, window: usize) -> Option<PlanCursor> {
        let (schedule, mix) = self.scheduled.as_ref()?;
        let [sample, sequences] = schedule.before(mix, mix.number_of(sweep, window));
        let turn = match (self.order.split, self.batching.mode) {
            (Split::Sequences, Mode::Frames) => sample,
            (Split::Sequences, _) => sequences,
            _ => 0,
        };
        Some(PlanCursor { sweep, window, unit: 0, sample, turn })
    }

    /// The start of sweep `last`, or of an earlier one if that holds `sample`.
    pub(crate) fn sweep_start(&mut self, lengths: &Lengths, last: u64, sample: u64) -> Result<PlanCursor> {
        let last = last.min(self.order.sweep_limit());
        if let Some(start) = self.travel(last, sample)? {
            return Ok(start);
        }
        if self.scheduled.is_some() {
            let start = |sweep| self.scheduled_start(sweep, 0).expect("there is a schedule");
            let sweep =
                if sample == u64::MAX { last } else { last_where(last, |own| start(own).sample <= sample) };
            return Ok(start(sweep));
        }
        if self.chunk_rank() == Rank::ONLY || !self.order.shuffle || self.num_windows() == 0 {
            let chunks = self.chunks(0);
            let per_sweep = match lengths.samples_in(&chunks) {
                0 => self.empty_sweep()?,
                samples => samples,
            };
            let sweep = sample.checked_div(per_sweep).unwrap_or(last).min(last);
            let turn = sweep * self.turns_in(lengths, &chunks);
            return Ok(PlanCursor { turn, ..PlanCursor::sweep_start(sweep, sweep * per_sweep) });
        }
        let about = sample.saturating_mul(self.rank.world.into()) / lengths.num_samples().max(1);
        limits::check(
            "with order.split = \"chunks\", the sweep to go to",
            last.min(about),
            MAX_SWEEPS_TO_ADD,
        )
        .map_err(|error| error.with_kind(ErrorKind::Config))?;
        let mut start = PlanCursor::default();
        while start.sweep < last {
            let end = start.sample + lengths.samples_in(&self.chunks(start.sweep));
            if end > sample {
                break;
            }
            start = PlanCursor::sweep_start(start.sweep + 1, end);
        }
        Ok(start)
    }

    /// Goes to the first unit that starts at or after `sample`, counted over all ranks.
    pub(crate) fn seek(&mut self, lengths: &Lengths, sample: u64) -> Result<()> {
        let sample = self.share(sample);
        let is_first = sample == 0 && self.route.is_none();
        let mut cursor =
            if is_first { PlanCursor::default() } else { self.sweep_start(lengths, u64::MAX, sample)? };
        self.go_to(cursor);
        if (cursor.sample == sample && cursor.starts_sweep()) || self.is_finished() {
            return Ok(());
        }
        if self.scheduled.is_some() && self.route.is_none() {
            let start =
                |window| self.scheduled_start(cursor.sweep, window as usize).expect("there is a schedule");
            cursor = start(last_where(self.num_windows() as u64 - 1, |own| start(own).sample <= sample));
        }
        let all = if self.scheduled.is_some() || self.route.is_some() {
            Arc::default()
        } else {
            self.chunks(cursor.sweep)
        };
        for chunks in all.chunks(self.window_chunks()) {
            let end = cursor.sample + lengths.samples_in(chunks);
            if end > sample {
                break;
            }
            let turn = cursor.turn + self.turns_in(lengths, chunks);
            cursor = PlanCursor { window: cursor.window + 1, sample: end, turn, ..cursor };
        }
        self.go_to(cursor);
        if let Some(window) = self.window()? {
            self.advance(window.unit_at(sample - cursor.sample))?;
        }
        Ok(())
    }
}

/// A run whose corpora have changed, or whose weights follow the steps.
impl<C: Catalog> OrderWalk<C> {
    pub(crate) fn as_mix(&self, roster: &Roster) -> Result<Arc<Schedule>> {
        let own = self.scheduled.as_ref().map(|own| &own.0).filter(|own| own.is_mix());
        own.cloned().map_or_else(|| roster.as_mix(&self.order, &self.batching), Ok)
    }

    fn follows_steps(&self) -> bool {
        self.scheduled.as_ref().is_some_and(|own| own.0.follows_steps())
    }

    /// Whether this walk can go on from a position as it is, if that is of the same sequences.
    pub(crate) fn can_follow(&self, position: &Position) -> Result<bool> {
        let is_mix = self.scheduled.as_ref().is_some_and(|own| own.0.is_mix());
        Ok(match (&position.course, self.catalog.roster().filter(|_| !self.order.split.is_independent())) {
            (Some(course), Some(roster)) => {
                Route::can_follow(roster, &*self.as_mix(roster)?, course, self.hands())
            }
            (Some(_), None) => false,
            (None, _) => !self.follows_steps() && position.mix.is_some() == is_mix,
        })
    }

    /// Takes up a saved course. Without one it takes the run's own, if that follows the steps.
    pub(crate) fn follow(&mut self, course: Option<&Arc<Course>>) -> Result<()> {
        self.route = None;
        if course.is_none() && !self.follows_steps() {
            return Ok(());
        }
        let roster = self
            .catalog
            .roster()
            .ok_or_else(|| Error::config("weights that follow the steps need a roster"))?;
        let route = match course {
            Some(course) => Route::along(roster, self.as_mix(roster)?, course),
            None => Route::from_turn(roster, self.as_mix(roster)?, Turn::default(), self.hands()),
        };
        route.map(|route| self.route = Some(route)).ok_or_else(damaged)
    }

    /// The course of a cursor's window. The earlier ones are no longer needed.
    pub(crate) fn settle_course(&mut self, at: PlanCursor) -> Option<Arc<Course>> {
        let route = self.route.as_mut()?;
        route.forget_before(at.sweep, at.window);
        route.at(at.sweep, at.window).cloned()
    }

    /// Opens the windows before a cursor's, which a step may have spanned, and gives the course there.
    fn course_up_to(&mut self, to: PlanCursor) -> Result<Option<Arc<Course>>> {
        while let Some(&Mark { sweep, window, sample, .. }) =
            self.route.as_ref().map(|route| &route.latest().at)
            && sample <= to.sample
            && (sweep, window) < (to.sweep, to.window)
            && to.sweep - sweep <= 4 * MAX_SPANNED
        {
            self.open(sweep, window)?;
        }
        Ok(self.route.as_ref().and_then(|route| route.at(to.sweep, to.window)).cloned())
    }

    /// The start of sweep `last`, or of an earlier window if that holds `sample`. `None` if that lies before the
    /// run's latest change; the walk is then that of a run which always had this config.
    fn travel(&mut self, last: u64, sample: u64) -> Result<Option<PlanCursor>> {
        let holds = |mark: &Mark| mark.key() <= (last, 0) && mark.sample <= sample;
        let Some(mut course) = self.route.as_mut().and_then(|route| route.start_for(holds)) else {
            self.route = None;
            return Ok(None);
        };
        loop {
            let route = self.route.as_mut().expect("it has given the course");
            let leap = |sweeps| route.leap(&course, sweeps).filter(|later| holds(&later.at));
            if let sweeps @ 1.. = last_where(last - course.at.sweep, |sweeps| leap(sweeps).is_some()) {
                course = leap(sweeps).map_or(course.clone(), Arc::new);
            }
            route.restart(course.clone());
            let Mark { sweep, window, sample: first, .. } = course.at;
            let here = Ok(Some(PlanCursor { sweep, window, unit: 0, sample: first, turn: 0 }));
            if sweep == last || first == sample {
                return here;
            }
            self.open(sweep, window)?;
            match self
                .route
                .as_ref()
                .and_then(|route| route.after(sweep, window))
                .filter(|next| holds(&next.at))
            {
                Some(next) => course = next.clone(),
                None => return here,
            }
        }
    }

    /// The window that the walk stands in, if it has been opened.
    pub(crate) fn open_window(&self) -> Option<&Arc<Window<C::Data>>> {
        self.window.as_ref()
    }

    /// What tells each corpus's place at a cursor, if a state should and can. `window` is the one that it lies within.
    pub(crate) fn ledger(
        &self,
        at: PlanCursor,
        window: Option<&Arc<Window<C::Data>>>,
    ) -> Option<Arc<Ledger>> {
        let Batching { stream_bounds, per_speaker, mode, .. } = &self.batching;
        let needs_more_than_lengths =
            self.route.is_some() || !stream_bounds.is_empty() || per_speaker.is_some();
        let roster = self.catalog.roster().filter(|own| own.lists_places || needs_more_than_lengths)?.clone();
        if self.order.split.is_independent() || (*mode != Mode::Sequences && !at.starts_sweep()) {
            return None;
        }
        let (mut sequences, mut batch_ends, mut parts) = (Vec::new(), Vec::new(), Vec::new());
        if at.unit > 0 {
            let window = window.filter(|own| own.members_by_unit().size_hint().0 <= self.most_listed)?;
            let id = window.id();
            for (unit, member) in window.members_by_unit() {
                self.catalog.parts_of(window.data(), member, &mut parts);
                sequences.extend(parts.drain(..).map(|(slot, sequence)| {
                    let pass = id.shares.as_ref().map_or(id.sweep, |all| all[slot as usize].pass);
                    let first = roster.recipe.lengths.chunk_start(id.chunks[slot as usize] as usize);
                    (unit, (pass, first + sequence as usize))
                }));
            }
            batch_ends.extend(window.batch_ends());
        }
        let source = match (&self.route, &self.scheduled) {
            (Some(route), _) => {
                let course = route.at(at.sweep, at.window)?.clone();
                let last = if at.unit > 0 { route.after(at.sweep, at.window)? } else { &course };
                let offsets = last.at.offsets.clone();
                WindowSource::Course(route.schedule.clone(), route.tracks.clone(), course, offsets)
            }
            (None, Some((schedule, mix))) => WindowSource::Schedule(schedule.clone(), mix.clone()),
            (None, None) => WindowSource::Chunks(self.window_chunks()),
        };
        let (sweep, window, tally) = (at.sweep, at.window, Default::default());
        Some(Arc::new(Ledger { roster, source, sweep, window, sequences, batch_ends, tally }))
    }
}

/// The last number up to `most` for which `holds`, which holds for 0 and stops at most once. Small ones come first,
/// since they are the likely ones.
fn last_where(most: u64, holds: impl Fn(u64) -> bool) -> u64 {
    let (mut found, mut step, mut grows) = (0_u64, 1_u64, true);
    while step > 0 {
        let next = found.checked_add(step).filter(|&next| next <= most && holds(next));
        (found, grows) = (next.unwrap_or(found), grows && next.is_some());
        step = if grows { step.saturating_mul(2) } else { step / 2 };
    }
    found
}

pub(crate) fn damaged() -> Error {
    Error::new(ErrorKind::State, "the state is damaged: its position is not a place in this order")
}

//! Goes on from the state of a run that had other corpora, other weights or other bounds.

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Result};

use crate::fingerprint::HASHED;
use crate::options::check_size;
use crate::position::{BatchSizes, PlanCursor};
use crate::schedule::{CorpusPlace, Route, Standing, Turn};
use crate::walk::damaged;
use crate::window::Cutting;
use crate::{
    Amount, Catalog, Fingerprint, Lengths, Mode, Plan, Position, Rank, Recipe, Roster, Schedule, Split,
    State, Window, WindowId,
};

/// What a plan has found different in the run that it [resumes](Plan::resume).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resumption {
    /// The corpora that the state's run did not have.
    pub added: Vec<String>,
    /// The corpora that it had, and that the plan lacks.
    pub removed: Vec<String>,
    /// The step from which the weights' schedule goes on, if the state had no count and it had to be estimated.
    pub estimated_step: Option<u64>,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::State, message.into())
}

impl<C: Catalog> Plan<C> {
    /// Goes on from a state, as [`restore`](Self::restore) does, after checking that it is of this `corpus` and order.
    ///
    /// If the catalog has a [`Roster`], corpora may have been added or removed, weights given or taken away, and the
    /// bounds on a batch changed. Each corpus then goes on from its place. A state of one corpus, or of an early
    /// release, does not list those places. `earlier` is then given its fingerprint, and gives the recipe of those
    /// of today's corpora that have it, if any do.
    pub fn resume(
        &mut self,
        state: &State,
        corpus: &Fingerprint,
        earlier: impl FnOnce(&Fingerprint) -> Option<Recipe>,
    ) -> Result<Resumption> {
        let (walk, position) = (&self.walk, state.position());
        let current = State::new(corpus.clone(), &walk.order, &walk.batching, self.position.without_ledger());
        // Corpora without keys differ only by their lengths, so a new name beside the old ones is a new corpus.
        let listed = state.standing().zip(walk.catalog.roster());
        let is_same_data = state.corpus() == corpus
            && !listed.is_some_and(|(standing, roster)| is_partly_renamed(&roster.recipe, &standing.corpora));
        let is_unchanged = is_same_data && state.has_bounds_of(&current) && walk.can_follow(position)?;
        let Some(roster) =
            walk.catalog.roster().filter(|_| !is_unchanged && !walk.order.split.is_independent()).cloned()
        else {
            state.check_matches(&current)?;
            return self.restore(position).map(|()| Resumption::default());
        };
        state.check_order_matches(&current)?;
        self.check_variety(position)?;
        let standing = match state.standing() {
            Some(standing) => standing.clone(),
            None => self.standing_by_planning(state, &current, earlier)?,
        };
        let absent = position.course.as_ref().map_or(&[][..], |course| course.absent());
        let (places, mut changes) = match_by_name(&roster.recipe, &standing.corpora, absent, is_same_data)
            .and_then(|found| found.ok_or_else(|| state.refusal_of_corpus(corpus)))?;

        let configured = self.walk.batching.samples();
        let size = if position.configured_size == configured { position.size.later } else { configured };
        check_size(size).map_err(|_| damaged())?;
        self.walk.sizes = BatchSizes::fixed(size);
        let schedule = self.walk.as_mix(&roster)?;
        let counted = standing.step.or(self.walk.order.epoch_steps.map(|_| position.taken));
        if counted.is_none() && roster.recipe.follows_steps() && position.sample() > 0 {
            changes.estimated_step = Some(self.estimate_steps(&schedule, position)?);
        }
        let PlanCursor { sweep, window, sample, .. } = position.next;
        let window = if position.next.starts_sweep() { 0 } else { window.saturating_add(1) };
        let step = counted.or(changes.estimated_step).unwrap_or(0);
        let turn = Turn { places, sweep, window, sample, step, swept: standing.swept };
        let is_near = sweep.max(sample).max(window as u64).max(position.taken) < 1 << 61;
        let route = Route::from_turn(&roster, schedule, turn, self.walk.hands()).filter(|_| is_near);
        self.walk.route = Some(route.ok_or_else(damaged)?);
        self.walk.go_to(PlanCursor { sweep, window, unit: 0, sample, turn: 0 });
        if window > 0 {
            // This passes over windows that are empty, and over the sweep if nothing is left of it.
            self.walk.window()?;
        }
        self.anchor_here()?;
        self.position.taken = position.taken;
        Ok(changes)
    }

    /// Finds each corpus's place by planning the state's window again, with the corpora that it had.
    fn standing_by_planning(
        &self,
        state: &State,
        current: &State,
        earlier: impl FnOnce(&Fingerprint) -> Option<Recipe>,
    ) -> Result<Standing> {
        let (position, mode) = (state.position(), self.walk.batching.mode);
        let in_mid_sweep = |cause: &str| {
            let error = match state.corpus() == current.corpus() {
                true => refusal("the state was saved with other weights or bounds"),
                false => state.refusal_of_corpus(current.corpus()),
            };
            error.note(format_args!("{cause}, corpora, weights and bounds can change only between sweeps"))
        };
        let too_large = || in_mid_sweep("with a window as large as this");
        if mode != Mode::Sequences && !position.starts_sweep() {
            return Err(in_mid_sweep("in frames and bptt mode"));
        }
        let (order, batching) =
            state.options_over(&self.walk.order, &self.walk.batching).ok_or_else(too_large)?;
        let mut recipe = earlier(state.corpus()).ok_or_else(|| {
            state.refusal_of_corpus(current.corpus()).note(
                "this state does not list its corpora, so they must all still be here, unchanged and in their \
                 order; to remove one of several, first restore the state with the old corpora and save it again",
            )
        })?;
        // The state's own weights take the place of these.
        let amount = if position.mix.is_some() { Amount::Repeat(1.0) } else { Amount::Once };
        recipe.parts.iter_mut().for_each(|part| (part.amount, part.points) = (amount, Vec::new()));
        let schedule = Schedule::new(&recipe, &order, &batching)?.map(Arc::new);
        let catalog = EarlierCorpora { schedule, roster: Arc::new(Roster::new(recipe, true)) };
        let mut plan = Plan::new(catalog, order, batching, Rank::ONLY)?;
        plan.walk.most_listed = usize::MAX;
        let configured_size = plan.walk.batching.samples();
        plan.restore(&Position { anchor: position.next, steps: 0, configured_size, ..position.clone() })?;
        plan.position().standing().ok_or_else(too_large)
    }

    /// The steps that the samples before a position have made, if its batches were like this plan's.
    fn estimate_steps(&self, schedule: &Schedule, position: &Position) -> Result<u64> {
        let (order, batching) = (&self.walk.order, &self.walk.batching);
        let cutting = Cutting {
            order,
            batching,
            size: position.size.current.clamp(1, i32::MAX as u64),
            whole_groups: false,
        };
        let id = schedule.window(schedule.first_mix(), 0, 0);
        let window = Window::open(&self.walk.catalog, Some(schedule), id, None, cutting)?;
        let in_a_batch = window.samples_before(window.num_units()) as f64 / window.batch_ends().len() as f64;
        let hands = if order.split == Split::Batches { position.world.max(1) } else { 1 };
        Ok((position.sample() as f64 / in_a_batch / f64::from(hands)).round() as u64)
    }
}

/// Whether a recipe has some of the saved names, but not just those in their order.
fn is_partly_renamed(recipe: &Recipe, saved: &[CorpusPlace]) -> bool {
    let names = || recipe.parts.iter().map(|part| &part.name);
    saved.iter().any(|place| names().any(|name| *name == place.name))
        && saved.iter().map(|place| &place.name).ne(names())
}

/// The place of each of a recipe's corpora, and then of the others. `None` if they have no name in common.
fn match_by_name(
    recipe: &Recipe,
    present: &[CorpusPlace],
    absent: &[CorpusPlace],
    is_same_data: bool,
) -> Result<Option<(Vec<CorpusPlace>, Resumption)>> {
    let (mut saved, mut changes) = ([present, absent].concat(), Resumption::default());
    // The same data under other names is the same run.
    if is_same_data
        && present.iter().map(|place| &place.corpus).eq(recipe.parts.iter().map(|part| &part.fingerprint))
    {
        saved.iter_mut().zip(&recipe.parts).for_each(|(place, part)| place.name.clone_from(&part.name));
        return Ok(Some((saved, changes)));
    }
    let is_gone = |place: &&CorpusPlace| recipe.parts.iter().all(|part| part.name != place.name);
    changes.removed.extend(present.iter().filter(is_gone).map(|place| place.name.clone()));
    let (count, mut places) = (saved.len(), Vec::new());
    for part in &recipe.parts {
        changes.added.extend(present.iter().all(|place| place.name != part.name).then(|| part.name.clone()));
        let place = saved.iter().position(|place| place.name == part.name).map(|at| saved.remove(at));
        if let Some(place) = place.as_ref().filter(|place| place.corpus != part.fingerprint) {
            let message = format!(
                "the state is of another corpus `{}`: it had {}, and this one has {}; {HASHED}",
                part.name, place.corpus, part.fingerprint
            );
            return Err(refusal(message).note("to read it from its start, give it another name"));
        }
        places.push(place.unwrap_or_else(|| part.first_place()));
    }
    Ok((saved.len() < count).then(|| ([places, saved].concat(), changes)))
}

/// The corpora that a saved run had, as far as their lengths tell.
struct EarlierCorpora {
    schedule: Option<Arc<Schedule>>,
    roster: Arc<Roster>,
}

impl Catalog for EarlierCorpora {
    type Data = ();

    fn num_chunks(&self) -> usize {
        self.roster.recipe.lengths.num_chunks()
    }

    fn lengths(&self) -> Option<&Arc<Lengths>> {
        Some(&self.roster.recipe.lengths)
    }

    fn schedule(&self) -> Option<&Arc<Schedule>> {
        self.schedule.as_ref()
    }

    fn roster(&self) -> Option<&Arc<Roster>> {
        Some(&self.roster)
    }

    fn open(&self, _: &WindowId, _: Option<WindowId>) -> Result<()> {
        Ok(())
    }

    fn corpus_of(&self, chunk: u32) -> usize {
        self.roster.recipe.chunks_of_parts().partition_point(|own| own.end <= chunk as usize)
    }
}

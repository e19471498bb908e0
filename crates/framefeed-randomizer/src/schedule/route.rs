//! Works out the windows of a [`Course`], one from another.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::course::{Course, Mark};
use super::place::{CorpusPlace, Flags, OwnRun};
use super::roster::Roster;
use super::sweeps::Schedule;
use super::track::{FAR, Track};
use crate::WindowId;

/// What a share of a sweep is counted in.
pub(crate) const MILLION: u32 = 1_000_000;

/// Where a run stands when its corpora or its weights change.
#[derive(Default)]
pub(crate) struct Turn {
    /// The place of each of today's corpora, and then of those that have been removed. It may be empty at the start.
    pub(crate) places: Vec<CorpusPlace>,
    pub(crate) sweep: u64,
    pub(crate) window: usize,
    pub(crate) sample: u64,
    pub(crate) step: u64,
    /// The millionths of the sweep that are over.
    pub(crate) swept: u32,
}

#[derive(Clone)]
pub(crate) struct Route {
    roster: Arc<Roster>,
    pub(crate) schedule: Arc<Schedule>,
    pub(crate) tracks: Arc<[Arc<Track>]>,
    /// The course at each window from the oldest that is still needed, up to the one after the last that was opened.
    known: BTreeMap<(u64, usize), Arc<Course>>,
}

impl Route {
    fn new(roster: &Arc<Roster>, schedule: Arc<Schedule>, places: &[CorpusPlace]) -> Option<Self> {
        let track = |part: usize| roster.track(&schedule, part, places.get(part)?);
        let tracks = (0..roster.recipe.parts.len()).map(track).collect::<Option<_>>()?;
        Some(Self { roster: roster.clone(), schedule, tracks, known: BTreeMap::new() })
    }

    /// The route of a saved course. `None` if that is damaged.
    pub(crate) fn along(roster: &Arc<Roster>, schedule: Arc<Schedule>, course: &Arc<Course>) -> Option<Self> {
        let mut route = Self::new(roster, schedule, &course.places)?;
        let (count, most) = (route.tracks.len(), route.schedule.most_in_a_sweep());
        let is_sound = |mark: &Mark| {
            let fits = |((&offset, &end), track): ((&i64, &i64), &Arc<Track>)| {
                let most = if track.passes.size > 0 { most } else { 0 };
                (track.start()..FAR).contains(&offset)
                    && (offset..=offset.max(track.run.window[1]) + most).contains(&end)
            };
            (mark.offsets.len(), mark.ends.len()) == (count, count)
                && mark.offsets.iter().zip(&mark.ends).zip(route.tracks.iter()).all(fits)
                && mark.sweep.max(mark.sample).max(mark.batches).max(mark.window as u64) < FAR as u64
        };
        (is_sound(&course.at) && course.sweep_start.iter().all(is_sound)).then_some(())?;
        route.restart(course.clone());
        Some(route)
    }

    /// The route from a turn on, with `hands` batches in a step. `None` if a place is damaged.
    pub(crate) fn from_turn(
        roster: &Arc<Roster>,
        schedule: Arc<Schedule>,
        turn: Turn,
        hands: u32,
    ) -> Option<Self> {
        let Turn { mut places, sweep, window, sample, step, swept } = turn;
        if places.is_empty() {
            places.extend(roster.recipe.parts.iter().map(|part| part.first_place()));
        }
        let mut route = Self::new(roster, schedule, &places)?;
        let (schedule, hands) = (&route.schedule, if roster.recipe.follows_steps() { hands } else { 0 });
        let left = |amount: u64| {
            u128::from(amount) * u128::from(MILLION.saturating_sub(swept)) / u128::from(MILLION)
        };
        let (mut offsets, mut ends) = (Vec::new(), Vec::new());
        for (part, (track, place)) in route.tracks.iter().zip(&mut places).enumerate() {
            offsets.push(track.start());
            // A corpus without a weight has one pass in each sweep, so this sweep finishes the one that is under way.
            ends.push(match schedule.comes_once[part] {
                true => track.end_of_pass(window == 0 || (place.own, place.shared) == (None, None)),
                false => track.start() + left(schedule.stair_at(step).0.amounts[part]) as i64,
            });
            place.own = Some(OwnRun { end: 0, ..track.run });
        }
        let batches = step.checked_mul(hands.into()).filter(|&own| own < FAR as u64)?;
        let at = Mark { sweep, window, sample, batches, offsets, ends };
        let course = Course {
            weights: schedule.hash_of_weights(),
            hands,
            places: places.into(),
            at,
            sweep_start: None,
        };
        route.restart(Arc::new(route.tidied(course)));
        Some(route)
    }

    /// Whether a course is one of these corpora and weights.
    pub(crate) fn can_follow(roster: &Roster, schedule: &Schedule, course: &Course, hands: u32) -> bool {
        let (parts, hands) = (&roster.recipe.parts, if roster.recipe.follows_steps() { hands } else { 0 });
        let present = course.places.iter().take(course.at.offsets.len());
        present.map(|place| &place.corpus).eq(parts.iter().map(|part| &part.fingerprint))
            && (course.hands, &course.weights) == (hands, &schedule.hash_of_weights())
    }

    /// Leaves out of a course what it has passed, so that states stay small.
    fn tidied(&self, mut course: Course) -> Course {
        let mut places = course.places.to_vec();
        for ((place, track), &offset) in places.iter_mut().zip(self.tracks.iter()).zip(&course.at.offsets) {
            if offset >= track.run.window[1] {
                (place.own, place.pending) =
                    (Some(OwnRun { window: [0, 0], end: 0, ..track.run }), Flags::default());
                let is_over = |pass: u64| offset as u64 >= (pass + 1).saturating_mul(track.passes.size);
                place.shared.take_if(|shared| shared.window[1] == [0, 0] || is_over(shared.pass));
            }
        }
        course.places = places.into();
        course
    }

    pub(crate) fn restart(&mut self, course: Arc<Course>) {
        self.known = BTreeMap::from([(course.at.key(), course)]);
    }

    pub(crate) fn at(&self, sweep: u64, window: usize) -> Option<&Arc<Course>> {
        self.known.get(&(sweep, window))
    }

    /// The course after a window that has been opened.
    pub(crate) fn after(&self, sweep: u64, window: usize) -> Option<&Arc<Course>> {
        self.known.range((sweep, window.saturating_add(1))..).next().map(|(_, course)| course)
    }

    pub(crate) fn latest(&self) -> &Arc<Course> {
        self.known.last_key_value().expect("a route has a course").1
    }

    pub(crate) fn forget_before(&mut self, sweep: u64, window: usize) {
        while self.known.len() > 1
            && self.known.first_key_value().is_some_and(|(key, _)| *key < (sweep, window))
        {
            self.known.pop_first();
        }
    }

    /// The samples of a course's window unless a stair ends in it, and the batches that are left of the stair.
    pub(crate) fn reach(&self, course: &Course) -> (u64, Option<u64>) {
        let left = course.at.left();
        let windows = left.div_ceil(self.schedule.in_a_window()).max(1);
        let batches = |step: u64| step * u64::from(course.hands) - course.at.batches;
        (left.div_ceil(windows), self.schedule.stair_at(course.step()).1.map(batches))
    }

    /// A course's window, with about so many samples.
    pub(crate) fn window(&self, course: &Course, samples: u64) -> WindowId {
        let (Mark { sweep, window, offsets, .. }, ends) = (&course.at, course.at.offsets_after(samples));
        self.schedule.window_of(*sweep, *window, |part, add| {
            let all = self.tracks[part].sequences(offsets[part]..ends[part]);
            for pass in all.chunk_by(|one, other| one.0 == other.0) {
                add(pass[0].0, pass.iter().map(|own| own.1).collect());
            }
        })
    }

    /// Notes the course after that window, which has `progress` and `batches`. With `evens_out`, a sweep has whole steps.
    pub(crate) fn pass(
        &mut self,
        course: &Course,
        [samples, progress, batches]: [u64; 3],
        evens_out: bool,
    ) -> Arc<Course> {
        let (at, mut next) = (&course.at, course.clone());
        (next.at.offsets, next.at.sample) = (at.offsets_after(samples), at.sample + progress);
        next.at.batches += if course.hands > 0 { batches } else { 0 };
        if next.at.left() == 0 {
            if evens_out {
                next.at.batches = next.at.batches.next_multiple_of(course.hands.max(1).into());
            }
            next = self.starting(next, at.sweep + 1);
        } else {
            next.at.window += 1;
            next.sweep_start = if at.window == 0 { Some(at.clone()) } else { next.sweep_start };
            let [before, now] = [course, &next].map(|own| self.schedule.stair_at(own.step()).0);
            if before.first_step != now.first_step {
                next.at.aim(next.at.left(), &now.amounts);
            }
        }
        let next = Arc::new(next);
        self.known.split_off(&(at.sweep, at.window + 1));
        self.known.insert(next.at.key(), next.clone());
        next
    }

    /// A course whose offsets are those at the start of `sweep`.
    fn starting(&self, mut course: Course, sweep: u64) -> Course {
        let amounts = &self.schedule.stair_at(course.step()).0.amounts;
        (course.at.sweep, course.at.window, course.sweep_start) = (sweep, 0, None);
        course.at.aim(amounts.iter().sum(), amounts);
        self.tidied(course)
    }

    /// The course so many sweeps later. `None` unless it starts a sweep and nothing more will change.
    pub(crate) fn leap(&self, course: &Course, sweeps: u64) -> Option<Course> {
        let (stair, None) = self.schedule.stair_at(course.step()) else { return None };
        let (at, mut later, mut samples) = (&course.at, course.clone(), 0_u128);
        for (part, track) in self.tracks.iter().enumerate() {
            let (amount, place) = (stair.amounts[part] as i64, &course.places[part]);
            let is_plain = amount == 0 || (place.shared.is_none() && at.offsets[part] >= track.run.window[1]);
            (at.window == 0 && is_plain && at.ends[part] - at.offsets[part] == amount).then_some(())?;
            let offset = amount.checked_mul(sweeps.try_into().ok()?)?.checked_add(at.offsets[part])?;
            later.at.offsets[part] = Some(offset).filter(|&own| own < FAR)?;
            samples += track.samples_before(offset) - track.samples_before(at.offsets[part]);
        }
        later.at.sample = at.sample.checked_add(samples.try_into().ok()?).filter(|&own| own < FAR as u64)?;
        // Past the last stair the steps decide nothing, so they are only estimated, for a later schedule's sake.
        let batches = u128::from(at.batches) * u128::from(later.at.sample) / u128::from(at.sample.max(1));
        later.at.batches = (batches.min(FAR as u128 / 2) as u64).max(at.batches);
        Some(self.starting(later, at.sweep.checked_add(sweeps)?))
    }

    /// The latest course for which `holds`, of those that need no planning. A run that follows the steps has its start.
    pub(crate) fn start_for(&mut self, holds: impl Fn(&Mark) -> bool) -> Option<Arc<Course>> {
        let oldest = self.known.first_key_value()?.1.clone();
        if holds(&oldest.at) {
            return Some(oldest);
        }
        if let Some(at) = oldest.sweep_start.clone().filter(holds) {
            return Some(Arc::new(Course { at, sweep_start: None, ..(*oldest).clone() }));
        }
        let hands = Some(oldest.hands).filter(|&hands| hands > 0)?;
        *self = Self::from_turn(&self.roster, self.schedule.clone(), Turn::default(), hands)?;
        Some(self.latest().clone())
    }
}

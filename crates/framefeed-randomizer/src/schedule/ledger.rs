//! Tells each corpus's place within a window, for a state. The work is put off until a state is asked for.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::course::Course;
use super::mix::WeightHistory;
use super::place::{CorpusPlace, Flags, OwnRun, SharedLots, SharedPass};
use super::roster::Roster;
use super::route::MILLION;
use super::sweeps::Schedule;
use super::track::{FAR, Occurrence, Track};
use crate::options::is_default;

/// Where a run stands, corpus by corpus.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Standing {
    pub(crate) corpora: Vec<CorpusPlace>,
    /// The millionths of the sweep that are over.
    pub(crate) swept: u32,
    /// The steps so far, if they are counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) step: Option<u64>,
}

/// What has put a window together.
pub(crate) enum WindowSource {
    /// A window has so many whole chunks.
    Chunks(usize),
    Schedule(Arc<Schedule>, Arc<WeightHistory>),
    /// The course at the window's start, and the offsets at its end.
    Course(Arc<Schedule>, Arc<[Arc<Track>]>, Arc<Course>, Vec<i64>),
}

/// One window, or the border before it if it lists no sequences.
pub(crate) struct Ledger {
    pub(crate) roster: Arc<Roster>,
    pub(crate) source: WindowSource,
    pub(crate) sweep: u64,
    pub(crate) window: usize,
    /// Each of the window's sequences, after the unit with which it is delivered. The units rise.
    pub(crate) sequences: Vec<(u64, Occurrence)>,
    /// The units with which its batches end, if it is cut ahead.
    pub(crate) batch_ends: Vec<u64>,
    pub(crate) tally: OnceLock<Tally>,
}

pub(crate) struct Tally {
    places: Vec<CorpusPlace>,
    /// Each corpus's flags at the window's start.
    pending: Vec<Vec<bool>>,
    /// The corpus and the flag of each of the window's sequences.
    flags: Vec<(usize, usize)>,
    /// The share of the sweep that is over at the window's start and at its end.
    swept: [f64; 2],
}

impl Ledger {
    /// Where the run stands before a unit of the window.
    pub(crate) fn standing(&self, unit: u64) -> Standing {
        let Tally { places, pending, flags, swept } = self.tally.get_or_init(|| self.tally());
        let (mut pending, delivered) = (pending.clone(), self.sequences.partition_point(|own| own.0 < unit));
        flags[..delivered].iter().for_each(|&(part, flag)| pending[part][flag] = false);
        let place = |(place, own): (&CorpusPlace, Vec<bool>)| CorpusPlace {
            pending: Flags::new(&own),
            ..place.clone()
        };
        let swept = swept[0] + (swept[1] - swept[0]) * delivered as f64 / flags.len().max(1) as f64;
        let step = match &self.source {
            WindowSource::Course(_, _, course, _) if course.hands > 0 => {
                let batches = course.at.batches + self.batch_ends.partition_point(|&end| end <= unit) as u64;
                Some(batches.div_ceil(course.hands.into()))
            }
            _ => None,
        };
        Standing {
            corpora: places.iter().zip(pending).map(place).collect(),
            swept: (swept * f64::from(MILLION)) as u32,
            step,
        }
    }

    fn tally(&self) -> Tally {
        let (recipe, chunks) = (&self.roster.recipe, self.roster.recipe.chunks_of_parts());
        let ends: Vec<_> = chunks.iter().map(|own| recipe.lengths.chunk_start(own.end)).collect();
        let part_of = |own: Occurrence| ends.partition_point(|&end| end <= own.1);
        let mut listed = vec![Vec::new(); ends.len()];
        self.sequences.iter().for_each(|&(_, own)| listed[part_of(own)].push(own));
        listed.iter_mut().for_each(|own| own.sort_unstable());
        let mut pending: Vec<_> = listed.iter().map(|own| vec![true; own.len()]).collect();

        let mut places: Vec<_> = recipe.parts.iter().map(|part| part.first_place()).collect();
        let windows = [self.window, self.window + usize::from(!self.sequences.is_empty())];
        let mut share_pass = |lots: SharedLots, window: [[usize; 2]; 2]| {
            for (place, own) in places.iter_mut().zip(&chunks) {
                let (chunks, first) =
                    ([own.start, recipe.lengths.num_chunks()], recipe.lengths.chunk_start(own.start));
                let sequences = [first, recipe.lengths.all().len()];
                place.shared = Some(SharedPass { pass: self.sweep, lots, chunks, sequences, window });
            }
        };
        let swept = match &self.source {
            WindowSource::Chunks(each) => {
                let all = recipe.lengths.num_chunks();
                let passed = windows.map(|own| own.saturating_mul(*each).min(all));
                share_pass(SharedLots::Chunks, passed.map(|own| [own, 0]));
                passed.map(|own| own as f64 / all.max(1) as f64)
            }
            WindowSource::Schedule(schedule, mix) => {
                let offset = |part, window| mix.offset(part, mix.number_of(self.sweep, window));
                if schedule.is_mix() {
                    for (number, place) in (0..).zip(&mut places) {
                        let offset = |window| offset(number as usize, window).min(FAR as u128) as i64;
                        let (scatter, end) = (schedule.is_scattered(), offset(mix.windows()));
                        place.own = Some(OwnRun { number, scatter, window: windows.map(offset), end });
                    }
                } else {
                    let within = windows.map(|own| (offset(0, own) - offset(0, 0)) as u64);
                    let lots = if schedule.is_scattered() { SharedLots::Scattered } else { SharedLots::Runs };
                    share_pass(
                        lots,
                        within.map(|own| schedule.corpora[0].count_before(&schedule.ruler, self.sweep, own)),
                    );
                }
                windows.map(|own| own as f64 / mix.windows() as f64)
            }
            WindowSource::Course(schedule, tracks, course, after) => {
                let at = &course.at;
                for (part, (track, place)) in tracks.iter().zip(&mut places).enumerate() {
                    let run = track.run_at(at.offsets[part]..after[part], at.ends[part]);
                    (place.own, place.shared) = (Some(run), course.places[part].shared);
                    if at.offsets[part] < track.run.window[1] {
                        let owed = track.owed(at.offsets[part]..FAR);
                        let owed: HashSet<_> = listed[part].iter().copied().chain(owed).collect();
                        listed[part] = track.unpassed(run.window[0]..run.window[1]);
                        pending[part] = listed[part].iter().map(|own| owed.contains(own)).collect();
                    }
                }
                let taken = after.iter().zip(&at.offsets).map(|(to, from)| (to - from) as u64).sum::<u64>();
                [at.left(), at.left() - taken]
                    .map(|left| (1.0 - left as f64 / schedule.in_a_sweep() as f64).max(0.0))
            }
        };
        let flag = |&(_, own): &(u64, Occurrence)| {
            (part_of(own), listed[part_of(own)].partition_point(|&other| other < own))
        };
        Tally { flags: self.sequences.iter().map(flag).collect(), places, pending, swept }
    }
}

/// A position's ledger. It follows from the rest of the position, and so is neither stored nor compared.
#[derive(Clone, Default)]
pub(crate) struct AttachedLedger(pub(crate) Option<Arc<Ledger>>);

impl PartialEq for AttachedLedger {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for AttachedLedger {}

impl std::fmt::Debug for AttachedLedger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("..")
    }
}

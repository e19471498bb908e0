//! The corpora of a config, by name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use framefeed_core::Result;
use framefeed_core::sync::lock;

use super::place::CorpusPlace;
use super::recipe::Recipe;
use super::sweeps::Schedule;
use super::track::Track;
use crate::{Batching, Order};

/// What lets a plan [resume](crate::Plan::resume) a run of other corpora, and follow weights that change with the
/// steps. Like a [`Schedule`], it serves plans of the same options.
#[derive(Debug)]
pub struct Roster {
    pub(crate) recipe: Recipe,
    /// Whether states tell each corpus's place. Otherwise that is found by planning the saved window again.
    pub(crate) lists_places: bool,
    as_mix: OnceLock<Result<Arc<Schedule>>>,
    /// The latest track of each corpus. A reader restores its own place often, and a track takes a pass to make.
    tracks: Mutex<HashMap<usize, (CorpusPlace, Arc<Track>)>>,
}

impl Roster {
    /// The recipe's parts need their fingerprints. `is_composed` tells whether the catalog
    /// [composes](crate::Catalog::compose) its sequences.
    pub fn new(recipe: Recipe, is_composed: bool) -> Self {
        let lists_places = is_composed || recipe.parts.len() > 1;
        Self { recipe, lists_places, as_mix: OnceLock::new(), tracks: Mutex::default() }
    }

    /// A schedule in which each corpus has passes of its own, whether or not it has a weight.
    pub(crate) fn as_mix(&self, order: &Order, batching: &Batching) -> Result<Arc<Schedule>> {
        self.as_mix.get_or_init(|| Schedule::of_mix(&self.recipe, order, batching).map(Arc::new)).clone()
    }

    /// `None` if `place` cannot be one of that corpus.
    pub(super) fn track(&self, schedule: &Schedule, part: usize, place: &CorpusPlace) -> Option<Arc<Track>> {
        if let Some((_, track)) = lock(&self.tracks).get(&part).filter(|(known, _)| known == place) {
            return Some(track.clone());
        }
        let track = Arc::new(Track::new(&schedule.corpora[part], &schedule.ruler, place)?);
        lock(&self.tracks).insert(part, (place.clone(), track.clone()));
        Some(track)
    }
}

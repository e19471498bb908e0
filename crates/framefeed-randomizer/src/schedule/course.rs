//! A run whose windows follow from each other, because its corpora or its weights change along the way.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::place::CorpusPlace;
use crate::options::is_default;

/// All that tells a window of such a run, and through it the later ones.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Course {
    /// A hash of the weights that it follows.
    pub(super) weights: String,
    /// The batches in a step, if the weights follow the steps; otherwise 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) hands: u32,
    /// Where each corpus stood at the latest change. Those that have been removed come last.
    pub(crate) places: Arc<[CorpusPlace]>,
    pub(crate) at: Mark,
    /// The start of the sweep, unless that is `at` or came before the latest change.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) sweep_start: Option<Mark>,
}

/// The start of a window.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Mark {
    pub(crate) sweep: u64,
    pub(crate) window: usize,
    /// The samples before it, from the start of the run.
    pub(crate) sample: u64,
    /// The steps before it times [`Course::hands`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) batches: u64,
    /// Each corpus's offset in its own run.
    pub(crate) offsets: Vec<i64>,
    /// The offsets with which the sweep will end.
    pub(crate) ends: Vec<i64>,
}

impl Mark {
    pub(crate) fn key(&self) -> (u64, usize) {
        (self.sweep, self.window)
    }

    /// The nominal samples that are left of the sweep.
    pub(crate) fn left(&self) -> u64 {
        self.ends.iter().zip(&self.offsets).map(|(end, offset)| (end - offset) as u64).sum()
    }

    /// The offsets after a window of about so many samples.
    pub(super) fn offsets_after(&self, samples: u64) -> Vec<i64> {
        let left = u128::from(self.left().max(1));
        let after = |(offset, end): (&i64, &i64)| {
            offset + ((end - offset) as u128 * u128::from(samples)).div_ceil(left) as i64
        };
        self.offsets.iter().zip(&self.ends).map(after).collect()
    }

    /// Shares `left` samples among the corpora as `amounts` do.
    pub(super) fn aim(&mut self, left: u64, amounts: &[u64]) {
        let all = u128::from(amounts.iter().sum::<u64>().max(1));
        let end =
            |(offset, &amount): (&i64, &u64)| offset + (u128::from(left) * u128::from(amount) / all) as i64;
        self.ends = self.offsets.iter().zip(amounts).map(end).collect();
    }
}

impl Course {
    /// The corpora that have been removed.
    pub(crate) fn absent(&self) -> &[CorpusPlace] {
        self.places.get(self.at.offsets.len()..).unwrap_or_default()
    }

    pub(super) fn step(&self) -> u64 {
        self.at.batches.checked_div(self.hands.into()).unwrap_or(0)
    }
}

//! How far each corpus has come at each window, through any changes of the weights.

use serde::{Deserialize, Serialize};

use super::recipe::MAX_REPEAT;

/// A stretch of the run with the same weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Era {
    /// The sweep and the window with which it starts.
    from: (u64, usize),
    /// The samples that each corpus gives to a sweep.
    amounts: Vec<u64>,
}

/// The weights that a run has had, each with the window from which it held.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WeightHistory {
    /// The windows in a sweep. Their number stays as it was at the start of the run, so that places keep their meaning.
    windows: usize,
    eras: Vec<Era>,
}

impl WeightHistory {
    pub(super) fn new(windows: usize, amounts: Vec<u64>) -> Self {
        Self { windows, eras: vec![Era { from: (0, 0), amounts }] }
    }

    pub(crate) fn windows(&self) -> usize {
        self.windows
    }

    /// The samples that each corpus gives to a sweep under the latest weights.
    pub(super) fn amounts(&self) -> &[u64] {
        &self.eras[self.eras.len() - 1].amounts
    }

    /// A window's number from the start of the run.
    pub(crate) fn number_of(&self, sweep: u64, window: usize) -> u128 {
        u128::from(sweep) * self.windows as u128 + window as u128
    }

    /// The samples that a corpus has given before the window with this number.
    pub(super) fn offset(&self, part: usize, number: u128) -> u128 {
        let start = |era: &Era| self.number_of(era.from.0, era.from.1).min(number);
        let ends = self.eras.iter().skip(1).map(start).chain([number]);
        let given = self
            .eras
            .iter()
            .zip(ends)
            .map(|(era, end)| (end - start(era)).saturating_mul(era.amounts[part].into()));
        given.fold(0, u128::saturating_add) / self.windows as u128
    }

    /// This mix up to a window, and from there on the weights of `next`. `None` if it has those already.
    pub(crate) fn turning_to(&self, next: &Self, from: (u64, usize)) -> Option<Self> {
        if self.amounts() == next.amounts() {
            return None;
        }
        let mut eras: Vec<_> = self.eras.iter().filter(|era| era.from < from).cloned().collect();
        match eras.last() {
            None => return Some(next.clone()),
            Some(last) if last.amounts == next.amounts() => {}
            Some(_) => eras.push(Era { from, amounts: next.amounts().into() }),
        }
        Some(Self { windows: self.windows, eras })
    }

    /// Whether this, from a saved state, can be a mix of corpora of these `sizes`, whose mix is now `own`.
    pub(super) fn is_sound(&self, own: &Self, sizes: impl ExactSizeIterator<Item = u64> + Clone) -> bool {
        let in_a_window = |amounts: &[u64], windows: usize| {
            amounts.iter().map(|&own| own as f64).sum::<f64>() / windows as f64
        };
        let most = 1000.0 * in_a_window(own.amounts(), own.windows).max(sizes.clone().sum::<u64>() as f64);
        let is_sound = |era: &Era| {
            era.amounts.len() == sizes.len()
                && era
                    .amounts
                    .iter()
                    .zip(sizes.clone())
                    .all(|(&amount, size)| amount as f64 <= MAX_REPEAT * size as f64)
                && (1.0 / 1000.0..=most).contains(&in_a_window(&era.amounts, self.windows))
                && era.from.1 <= self.windows
        };
        (1..=1 << 40).contains(&self.windows)
            && self.eras.first().is_some_and(|first| first.from == (0, 0))
            && self.eras.is_sorted_by(|one, next| one.from < next.from)
            && self.eras.iter().all(is_sound)
    }
}

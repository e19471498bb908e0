//! How many sequences each filter has left out.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use framefeed_core::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

/// How many sequences each filter has left out, by the filter's key in the config, such as `select.where`.
///
/// A sequence counts once, for the first filter that refuses it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FilterCounts(BTreeMap<String, usize>);

impl FilterCounts {
    /// Counts so many more for a filter.
    pub fn add(&mut self, filter: &str, count: usize) {
        match self.0.get_mut(filter) {
            Some(own) => *own += count,
            None => self.0.extend((count > 0).then(|| (filter.into(), count))),
        }
    }

    /// Adds all that `other` has counted.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(filter, count)| self.add(filter, count));
    }

    /// The sequences that one filter has left out.
    pub fn get(&self, filter: &str) -> usize {
        self.0.get(filter).copied().unwrap_or(0)
    }

    /// The sequences that all have left out together.
    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// Each filter that has left something out, with its count, in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0.iter().map(|(filter, &count)| (&**filter, count))
    }

    /// The error for a corpus of which they leave nothing.
    pub fn nothing_left(&self) -> Error {
        let message = match Vec::from_iter(self.iter())[..] {
            [] => "the corpus has no sequences".into(),
            [(filter, all)] => format!("{filter} leaves out all {all} utterances"),
            _ => format!("the filters leave out all {} utterances: {self}", self.total()),
        };
        Error::new(ErrorKind::Empty, message)
    }
}

/// As in `3 by prepare, 10 by select.where`.
impl Display for FilterCounts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(place, (filter, count))| {
            write!(f, "{}{count} by {filter}", if place > 0 { ", " } else { "" })
        })
    }
}

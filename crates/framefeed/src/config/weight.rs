//! The value of a corpus's `weight`.

use serde::Deserialize;

/// A corpus's share beside the others: a number, or a list of `[step, weight]`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a number, or a list of [step, weight] with whole steps, such as [[0, 1], [5000, 0.2]]"
)]
#[non_exhaustive]
pub enum Weight {
    /// The same at every step.
    Fixed(f64),
    /// Some steps, rising, each with the weight there. Between two it changes linearly, and beyond the first and
    /// the last it stays. A step that is listed twice makes a jump.
    ByStep(Vec<(u64, f64)>),
}

impl From<f64> for Weight {
    fn from(weight: f64) -> Self {
        Self::Fixed(weight)
    }
}

impl Weight {
    pub(crate) fn points(&self) -> &[(u64, f64)] {
        if let Self::ByStep(points) = self { points } else { &[] }
    }

    /// The most that it ever is.
    pub(crate) fn peak(&self) -> f64 {
        match self {
            Self::Fixed(weight) => *weight,
            Self::ByStep(points) => points.iter().map(|point| point.1).fold(0.0, f64::max),
        }
    }
}

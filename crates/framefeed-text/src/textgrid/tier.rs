//! One tier of a TextGrid.

use std::borrow::Cow;

use framefeed_core::quoted;

use crate::Interval;

/// One row of labels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tier<'a> {
    /// Such as `words` or `phones`.
    pub name: Cow<'a, [u8]>,
    /// Whether it marks points in time, so that its intervals have no duration.
    pub has_points: bool,
    /// Its intervals, in the file's order.
    pub intervals: Vec<Interval<'a>>,
}

/// The note that tells which tiers a file has.
pub(super) fn listed(tiers: &[Tier<'_>]) -> String {
    const SHOWN: usize = 8;
    let names: Vec<_> = tiers.iter().take(SHOWN).map(|tier| quoted(&tier.name)).collect();
    format!("the file has [{}]", names.join(", "))
}

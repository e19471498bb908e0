//! Finds the stretches that meet a given one, in a time that grows only with their number.

use std::ops::Range;

use framefeed_io::MappedVec;
use serde::{Deserialize, Serialize};

/// Lists of stretches, each in order of its starts. A list is searched as a tree whose root is its middle.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Spans {
    /// The start and the end of each, and the latest end in the part of its list that it is the middle of.
    times: MappedVec<[f64; 3]>,
}

impl Spans {
    /// Adds a list, and gives its places.
    pub(super) fn push(&mut self, sorted: impl Iterator<Item = [f64; 2]>) -> Range<usize> {
        let mut own: Vec<_> = sorted.map(|[start, end]| [start, end, end]).collect();
        note_ends(&mut own);
        self.times.extend_from_slice(&own);
        self.times.len() - own.len()..self.times.len()
    }

    /// Calls `visit` with the place of each of a `list` that touches `stretch`, in order.
    pub(super) fn meeting(&self, list: Range<usize>, stretch: &Range<f64>, visit: &mut impl FnMut(usize)) {
        if list.is_empty() {
            return;
        }
        let middle = list.start + list.len() / 2;
        let [start, end, latest] = self.times[middle];
        if latest < stretch.start {
            return;
        }
        self.meeting(list.start..middle, stretch, visit);
        if start <= stretch.end {
            if end >= stretch.start {
                visit(middle);
            }
            self.meeting(middle + 1..list.end, stretch, visit);
        }
    }
}

fn note_ends(list: &mut [[f64; 3]]) -> f64 {
    let (before, rest) = list.split_at_mut(list.len() / 2);
    let Some((middle, after)) = rest.split_first_mut() else { return f64::NEG_INFINITY };
    middle[2] = middle[1].max(note_ends(before)).max(note_ends(after));
    middle[2]
}

#[cfg(test)]
mod tests {
    use super::Spans;

    #[test]
    fn a_search_finds_what_looking_at_all_finds() {
        let stretch = |at: usize| [at as f64, (at + if at % 17 == 3 { 40 } else { at % 3 }) as f64];
        let mut spans = Spans::default();
        for len in [0, 1, 2, 7, 100] {
            let list = spans.push((0..len).map(stretch));
            for wanted in (0..150).map(|at| f64::from(at) - 0.5..f64::from(at + at % 4)) {
                let mut found = Vec::new();
                spans.meeting(list.clone(), &wanted, &mut |place| found.push(place - list.start));
                let meets = |&at: &usize| stretch(at)[0] <= wanted.end && stretch(at)[1] >= wanted.start;
                assert_eq!(found, Vec::from_iter((0..len).filter(meets)));
            }
        }
    }
}

//! Where turns leave silence, and where they overlap.

use std::collections::HashMap;
use std::ops::Range;

use framefeed_core::Supervision;

/// The stretches in which at least so many speak, in order. One speaker counts once, however many of that speaker's
/// turns overlap, and a turn without a name counts as a speaker of its own.
pub fn stretches_with(speakers: usize, turns: &[Supervision]) -> Vec<Range<f64>> {
    let edges = turns.iter().enumerate().flat_map(|(number, turn)| {
        let speaker = turn.speaker().ok_or(number);
        [(turn.start, speaker, 1), (turn.end, speaker, -1)]
    });
    let mut edges: Vec<_> = edges.collect();
    edges.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (mut speaking, mut stretches) = (HashMap::<_, i32>::new(), Vec::<Range<f64>>::new());
    for (&(start, speaker, change), &(end, ..)) in edges.iter().zip(edges.iter().skip(1)) {
        *speaking.entry(speaker).or_default() += change;
        speaking.retain(|_, turns| *turns > 0);
        // Sums of times leave slivers between turns that only touch.
        if speaking.len() >= speakers && end - start > 1e-6 {
            let start = stretches.pop_if(|last| last.end == start).map_or(start, |last| last.start);
            stretches.push(start..end);
        }
    }
    stretches
}

/// The stretches in which several speak at once.
pub fn overlaps(turns: &[Supervision]) -> Vec<Range<f64>> {
    stretches_with(2, turns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_speakers_overlap() {
        let turns = [
            (0.0, 4.0, "a"),
            (1.0, 2.0, "a"),
            (3.0, 6.0, "b"),
            (6.0, 7.0, "a"),
            (8.0, 9.0, "b"),
            (8.5, 8.5, "c"),
        ];
        let turns = turns.map(|(start, end, name)| Supervision::new(start, end).with("speaker", name));
        assert_eq!(overlaps(&turns), [Range { start: 3.0, end: 4.0 }]);
        assert_eq!(stretches_with(1, &turns), [0.0..7.0, 8.0..9.0]);
        assert_eq!(overlaps(&[Supervision::new(0.0, 2.0), Supervision::new(1.0, 3.0)]).len(), 1);
    }
}

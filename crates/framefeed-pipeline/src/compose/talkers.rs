//! Draws an utterance of another speaker, or finds those of the same one, at once however unequal the speakers' shares are.

use std::ops::Range;

use framefeed_randomizer::Random;
use rayon::prelude::*;

/// The utterances of one corpus, in order of their speakers.
pub(crate) struct Talkers(Vec<u32>);

impl Talkers {
    /// `speaker` gives a number that only the utterances of one speaker share.
    pub(crate) fn new(mut utterances: Vec<u32>, speaker: impl Fn(u32) -> u64 + Sync) -> Self {
        utterances.par_sort_unstable_by_key(|&own| (speaker(own), own));
        Self(utterances)
    }

    /// How many speakers there are, up to `most`.
    pub(crate) fn count(&self, most: usize, speaker: impl Fn(u32) -> u64) -> usize {
        self.0.chunk_by(|&one, &other| speaker(one) == speaker(other)).take(most).count()
    }

    /// The utterances of one speaker, in order of their numbers.
    pub(crate) fn of(&self, wanted: u64, speaker: impl Fn(u32) -> u64) -> &[u32] {
        &self.0[self.places(wanted, speaker)]
    }

    fn places(&self, wanted: u64, speaker: impl Fn(u32) -> u64) -> Range<usize> {
        self.0.partition_point(|&own| speaker(own) < wanted)
            ..self.0.partition_point(|&own| speaker(own) <= wanted)
    }

    /// Any utterance whose speaker is none of `taken`, which all differ.
    pub(crate) fn other(
        &self,
        taken: &[u64],
        speaker: impl Fn(u32) -> u64,
        random: &mut Random,
    ) -> Option<u32> {
        let mut holes: Vec<_> = taken.iter().map(|&own| self.places(own, &speaker)).collect();
        holes.sort_by_key(|hole| hole.start);
        let count = self.0.len() - holes.iter().map(Range::len).sum::<usize>();
        let past =
            |place: usize, hole: &Range<usize>| if place >= hole.start { place + hole.len() } else { place };
        (count > 0).then(|| self.0[holes.iter().fold(random.below(count), past)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_utterance_of_the_other_speakers_comes_and_none_of_those_taken() {
        let (speaker, mut random) = (|own: u32| u64::from(own % 4), Random::new(&[0]));
        let talkers = Talkers::new((0..10).collect(), speaker);
        let drawn: std::collections::BTreeSet<_> =
            (0..200).filter_map(|_| talkers.other(&[2, 0], speaker, &mut random)).collect();
        assert_eq!(Vec::from_iter(drawn), [1, 3, 5, 7, 9]);
        assert_eq!(
            (talkers.other(&[0, 1, 2, 3], speaker, &mut random), talkers.count(9, speaker)),
            (None, 4)
        );
    }
}

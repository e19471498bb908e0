//! From a CTC model's scores to its transcript, and how far that is from the true one.

use std::collections::HashMap;
use std::ops::AddAssign;

use rapidfuzz::distance::levenshtein::distance;

/// The classes that a CTC model spells: each frame's best, with repeats merged and then blanks dropped.
///
/// `scores` has `classes` values for each frame. Of equal scores, the first counts.
///
/// ```
/// let scores = [0.1, 0.9, 0.2, 0.8, 0.7, 0.3, 0.4, 0.6];
/// assert_eq!(framefeed_eval::decode_greedily(&scores, 2, 0), [1, 1]);
/// ```
///
/// # Panics
/// If `classes` is 0.
pub fn decode_greedily(scores: &[f32], classes: usize, blank: u32) -> Vec<u32> {
    let mut path: Vec<u32> = scores.chunks_exact(classes).map(|frame| best_class(frame) as u32).collect();
    path.dedup();
    path.retain(|&class| class != blank);
    path
}

/// The place of a frame's largest score. Of equal ones, the first counts.
pub fn best_class(scores: &[f32]) -> usize {
    (1..scores.len()).fold(0, |best, class| if scores[class] > scores[best] { class } else { best })
}

/// The edits that turn hypotheses into their references. Those of several utterances add up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Errors {
    /// The fewest substitutions, insertions and deletions.
    pub edits: u64,
    /// The words or characters in the references.
    pub length: u64,
}

impl Errors {
    /// In words, which are what stands between white space. Case and punctuation count.
    ///
    /// ```
    /// let errors = framefeed_eval::Errors::in_words("the cat sat down", "a cat  sat");
    /// assert_eq!((errors.edits, errors.rate()), (2, Some(0.5)));
    /// ```
    pub fn in_words(reference: &str, hypothesis: &str) -> Self {
        let mut numbers = HashMap::new();
        let [reference, hypothesis] = [reference, hypothesis].map(|text| {
            let number = |word| {
                let next = numbers.len() as u32;
                *numbers.entry(word).or_insert(next)
            };
            text.split_whitespace().map(number).collect::<Vec<u32>>()
        });
        Self::between(&reference, &hypothesis)
    }

    /// In Unicode's characters, with one space between words.
    ///
    /// ```
    /// let errors = framefeed_eval::Errors::in_characters("naïve  cat", " naive cats");
    /// assert_eq!((errors.edits, errors.length), (2, 9));
    /// ```
    pub fn in_characters(reference: &str, hypothesis: &str) -> Self {
        let characters = |text: &str| {
            Vec::from_iter(Vec::from_iter(text.split_whitespace()).join(" ").chars().map(u32::from))
        };
        Self::between(&characters(reference), &characters(hypothesis))
    }

    fn between(reference: &[u32], hypothesis: &[u32]) -> Self {
        let edits = distance(reference.iter().copied(), hypothesis.iter().copied());
        Self { edits: edits as u64, length: reference.len() as u64 }
    }

    /// The edits for each word or character of the references, if they have any.
    pub fn rate(self) -> Option<f64> {
        (self.length > 0).then(|| self.edits as f64 / self.length as f64)
    }
}

impl AddAssign for Errors {
    fn add_assign(&mut self, other: Self) {
        self.edits += other.edits;
        self.length += other.length;
    }
}

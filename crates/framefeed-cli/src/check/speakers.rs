//! Tells when a corpus lists its utterances speaker by speaker, so that a window has only a few of the speakers.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use framefeed::Corpus;
use indicatif::HumanCount;
use serde::Serialize;

use crate::places::places;

const SEPARATORS: &[u8] = b"-_/";

#[derive(Serialize)]
pub(super) struct SortedBySpeaker {
    speakers: usize,
    /// The share of the corpus that a window holds.
    window_share: f64,
}

impl SortedBySpeaker {
    /// It goes by Kaldi's rule that a key starts with its speaker, after any folders that all the keys share.
    pub(super) fn of(corpus: &Corpus, window: usize) -> Option<Self> {
        if corpus.num_chunks() <= window {
            return None;
        }
        let keys = || places(corpus).map(|(chunk, sequence)| corpus.key(chunk, sequence));
        let first = keys().next()?;
        let shared = keys()
            .map(|key| key.iter().zip(&**first).take_while(|(one, other)| one == other).count())
            .min()?;
        let (mut speakers, mut last, mut runs, mut utterances) = (HashSet::new(), Vec::new(), 0, 0);
        for key in keys() {
            let end = key[shared..].iter().position(|byte| SEPARATORS.contains(byte));
            let speaker = &key[..end.map_or(key.len(), |end| shared + end)];
            if *speaker != last {
                (last, runs) = (speaker.to_vec(), runs + 1);
                speakers.insert(last.clone());
            }
            utterances += 1;
        }
        let is_sorted = runs > 1 && runs <= 2 * speakers.len() && 2 * runs <= utterances;
        is_sorted.then(|| Self {
            speakers: speakers.len(),
            window_share: window as f64 / corpus.num_chunks() as f64,
        })
    }
}

impl Display for SortedBySpeaker {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the keys are sorted by speaker, and a window holds {:.1}% of the corpus, so nearby batches have few of \
             its {} speakers; order.scatter = true draws each window from all",
            self.window_share * 100.0,
            HumanCount(self.speakers as u64)
        )
    }
}

//! Counts the speakers, and tells when a corpus lists them one after another, so that a window has only a few.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use framefeed::{Builder, Config, Corpus, StreamConfig};
use framefeed_core::bstr::ByteSlice;
use indicatif::HumanCount;
use serde::Serialize;

use super::contents::CorpusContents;
use super::texts::{Role, Texts};
use crate::places::places;

const SEPARATORS: &[u8] = b"-_/";

/// The speakers of the usable sequences: those in the `texts` that were read, or else in the corpora's field `speaker`.
pub(super) fn count(config: &Config, corpus: &Corpus, texts: &Texts) -> Option<usize> {
    if !texts.speakers.is_empty() || config.corpora.is_empty() {
        return Some(texts.speakers.len()).filter(|&count| count > 0);
    }
    let keys: HashSet<_> = places(corpus).map(|(chunk, sequence)| corpus.key(chunk, sequence)).collect();
    let mut speakers = HashSet::new();
    for field in config.corpora.keys().filter_map(|name| open_field(config, name)) {
        for chunk in 0..field.num_chunks() {
            let is_usable = |key: &[u8]| keys.contains(key.as_bstr());
            speakers.extend(
                CorpusContents::of_chunk(&field, chunk, &[Some(Role::Speaker)], false, is_usable)
                    .texts
                    .speakers,
            );
        }
    }
    Some(speakers.len()).filter(|&count| count > 0)
}

/// The field `speaker` of one corpus, as strings. `None` if it has no such field.
fn open_field(config: &Config, name: &str) -> Option<Corpus> {
    let mut alone = config.clone();
    alone.corpora.retain(|other, _| other == name);
    let own = &mut alone.corpora[name];
    own.streams.clear();
    (own.select, alone.select, alone.index_cache) = (None, None, None);
    (alone.windows, alone.concatenate, alone.overlap) = (None, None, None);
    alone.streams = [("speaker".into(), StreamConfig::supplied().tokenizer("none"))].into();
    Builder::from(alone).open_sources().and_then(Corpus::survey).ok()
}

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

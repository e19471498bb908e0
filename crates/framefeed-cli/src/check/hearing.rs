//! All that a check learns by decoding the data. This is the work that its parts share.

use std::collections::HashMap;
use std::sync::Arc;

use framefeed::{Corpus, Error, Fingerprint, Result};
use framefeed_jobs::{Recordings, Work};
use serde::{Deserialize, Serialize};

use super::audio::AudioSummary;
use super::composed;
use super::contents::CorpusContents;
use super::texts::Role;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Hearing {
    /// That of the corpus whose places the texts name, as text.
    fingerprint: String,
    /// The faults of long recordings.
    pub(super) of_recordings: Vec<Error>,
    pub(super) contents: CorpusContents,
    /// By the names of their streams.
    pub(super) audio: HashMap<String, AudioSummary>,
    /// The faults of a sweep's concatenations or mixtures.
    pub(super) of_examples: Vec<Error>,
}

fn shown(fingerprint: &Fingerprint) -> String {
    format!("{fingerprint:?}")
}

impl Hearing {
    /// Reads the work's part of a corpus, which has been opened whole.
    pub(super) fn of(
        work: &Work<'_>,
        corpus: &Arc<Corpus>,
        recordings: Option<&Recordings>,
        examples: usize,
    ) -> Result<Self> {
        let (config, chunks) = (&work.config, corpus.chunks_of(work.part));
        work.watch(|| corpus.files_of(chunks.clone()))?;
        // Long recordings are decoded only for the summary of their audio, and not again for each window.
        let is_long =
            config.windows.is_some() || config.corpora.values().any(|own| !own.supervisions.is_empty());
        let (long, mut of_recordings) = (recordings.filter(|_| is_long), Vec::new());
        let contents =
            CorpusContents::read(corpus, chunks, &Role::of_streams(config, corpus), long.is_none());
        let of_long = long.map(|own| AudioSummary::of_recordings(work, own, examples, &mut of_recordings));
        let mut audio = of_long.transpose()?.unwrap_or_default();
        for info in corpus.stored_streams() {
            if !audio.contains_key(&info.name) {
                audio.extend(AudioSummary::of(work, info, examples)?.map(|own| (info.name.clone(), own)));
            }
        }
        let of_examples = composed::faults(work, corpus)?;
        Ok(Self { fingerprint: shown(corpus.fingerprint()), of_recordings, contents, audio, of_examples })
    }

    pub(super) fn problems(&self) -> impl Iterator<Item = &Error> {
        self.of_recordings.iter().chain(&self.contents.problems).chain(&self.of_examples)
    }

    /// Adds what the next part has heard.
    pub(super) fn append(&mut self, next: Self, examples: usize) {
        self.fingerprint = next.fingerprint;
        self.of_recordings.extend(next.of_recordings);
        self.contents.append(next.contents);
        for (stream, own) in next.audio {
            self.audio.entry(stream).or_default().append(own, examples);
        }
        self.of_examples.extend(next.of_examples);
    }

    pub(super) fn check_corpus(&self, corpus: &Corpus) -> Result<()> {
        match self.fingerprint == shown(corpus.fingerprint()) {
            true => Ok(()),
            false => Err(Error::config("the parts were made of another corpus")
                .note("remove their folder, and run them again")),
        }
    }
}

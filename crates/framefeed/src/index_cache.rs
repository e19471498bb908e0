//! What a config keeps in its `index_cache`.

use std::sync::Once;
use std::time::Duration;

use framefeed_pipeline::JoinCache;

use crate::Config;

const SLOW: Duration = Duration::from_secs(10);

impl Config {
    /// Where to keep the join of this config's own sources. It must be asked before they are opened.
    pub(crate) fn join_cache(&self) -> Option<JoinCache> {
        self.index_cache.as_ref()?;
        // Runs that differ only in how they go through the corpus share it.
        let mut settings = Self { streams: self.streams.clone(), augment: self.augment, ..Self::default() };
        (settings.corpora, settings.select) = (self.corpora.clone(), self.select.clone());
        settings.corpora.values_mut().for_each(crate::CorpusConfig::clear_share);
        settings.corpora.values_mut().for_each(|corpus| corpus.portion = None);
        (settings.windows, settings.overlap) = (self.windows.clone(), self.overlap.clone());
        settings.concatenate = self.concatenate.clone();
        settings.length_tolerance = self.length_tolerance;
        // An utterance without a speaker is skipped where batches are made of speakers.
        settings.batch.per_speaker = self.batch.per_speaker.map(|_| 1);
        let io = self.io();
        Some(JoinCache::new(io.clone(), format!("{settings:?}"), io.stamp_all(&self.deciding_files())))
    }

    /// Tells of the cache, once in a process, if opening took long without one.
    pub(crate) fn advise_after(&self, opening: Duration) {
        static ADVICE: Once = Once::new();
        if opening >= SLOW && self.index_cache.is_none() {
            ADVICE.call_once(|| {
                log::warn!(
                    "opening took {} s; with index_cache = \"index\" in the config, later runs and the other ranks map the index instead",
                    opening.as_secs()
                );
            });
        }
    }
}

//! Tells the plan the speakers that `batch.per_speaker` makes batches of.

use framefeed_core::{Error, Result};

use super::Corpus;

impl Corpus {
    /// A number that only the sequences of one speaker share.
    pub(crate) fn speaker_of(&self, chunk: usize, sequence: usize) -> Option<u64> {
        Some(self.composer()?.1.kin(self.number_of(chunk, sequence)?))
    }

    /// Refuses a corpus that cannot give `count` utterances of each speaker, and warns of the speakers who never come.
    pub(crate) fn check_speakers(&self, count: usize) -> Result<()> {
        if let Some(composition) = self.composition() {
            return Err(Error::config(format!(
                "batch.per_speaker cannot be used with {}",
                composition.table()
            )));
        }
        let Some(lengths) =
            self.lengths().filter(|_| self.composer().is_some_and(|own| own.1.names_speakers()))
        else {
            return Err(Error::config("batch.per_speaker needs [corpora] that name their speakers")
                .note("the config that the corpus is opened with must have the key too"));
        };
        let of_chunk =
            |chunk| (0..lengths.chunk(chunk).len()).filter_map(move |own| self.speaker_of(chunk, own));
        let mut speakers = Vec::from_iter((0..lengths.num_chunks()).flat_map(of_chunk));
        speakers.sort_unstable();
        let sizes = speakers.chunk_by(u64::eq).map(<[u64]>::len);
        let (all, rare) = (sizes.clone().count(), sizes.filter(|&size| size < count));
        match (rare.clone().count(), rare.sum::<usize>()) {
            (0, _) => {}
            (rare, _) if rare == all => {
                return Err(Error::config(format!(
                    "batch.per_speaker is {count}, but none of the {all} speakers has so many utterances"
                )));
            }
            (rare, utterances) => log::warn!(
                "batch.per_speaker is {count}, so {rare} of the {all} speakers never come, with {utterances} \
                 utterances in all"
            ),
        }
        Ok(())
    }
}

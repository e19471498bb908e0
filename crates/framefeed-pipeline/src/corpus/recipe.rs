//! Tells the plan how a corpus's sweeps are to differ: its parts, and its lengths at each speed.

use std::sync::Arc;

use framefeed_core::Storage;
use framefeed_corpus::Composition;
use framefeed_io::MappedVec;
use framefeed_randomizer::{Amount, Lengths, Recipe, Variety};
use rayon::prelude::*;

use super::Corpus;
use super::join::CHUNKS_IN_A_ROUND;
use super::stream::CorpusStream;

impl Corpus {
    /// `None` if the deserializer has no index.
    pub(crate) fn recipe(&self) -> Option<Recipe> {
        let lengths = self.lengths()?;
        let is_scattered = self.sources.iter().zip(0..).all(|(source, number)| {
            let is_bulky =
                |stream: &CorpusStream| stream.source == number && stream.read.storage == Storage::Dense;
            source.deserializer.is_scattered() || (number > 0 && !self.streams.iter().any(is_bulky))
        });
        // Utterances that agree in a field are mostly listed together, and scattering would leave few in a window.
        let needs_runs =
            matches!(self.composition(), Some(Composition::Concatenate(own)) if own.by.is_some());
        let mut recipe = Recipe::new(lengths.clone())
            .parts(self.sources[0].parts.clone())
            .is_scattered(is_scattered && !needs_runs);
        if !self.augments {
            recipe.parts.iter_mut().for_each(|part| (part.amount, part.points) = (Amount::Once, Vec::new()));
        }
        recipe.variety = self.variety.get_or_init(|| self.lengths_at_speeds(lengths)).clone();
        Some(recipe)
    }

    pub(super) fn lengths_at_speeds(&self, lengths: &Lengths) -> Option<Arc<Variety>> {
        let speeds = Some(self.speeds()).filter(|speeds| !speeds.is_empty())?;
        let of_each = |value: &(dyn Fn(usize, usize) -> u32 + Sync)| -> MappedVec<u32> {
            let round = |first: usize| -> Vec<u32> {
                let chunks = (first..lengths.num_chunks().min(first + CHUNKS_IN_A_ROUND)).into_par_iter();
                chunks
                    .flat_map_iter(|chunk| (0..lengths.chunk(chunk).len()).map(move |own| value(chunk, own)))
                    .collect()
            };
            (0..lengths.num_chunks()).step_by(CHUNKS_IN_A_ROUND).flat_map(round).collect()
        };
        let at = |&speed: &f64| {
            of_each(&|chunk, own| self.measure(chunk, own, speed).expect("checked at open").0.len)
        };
        let salts = of_each(&|chunk, own| self.key_hash(chunk, own) as u32);
        Some(Arc::new(Variety::new(
            &format!("the speeds {speeds:?}"),
            speeds.iter().map(at).collect(),
            salts,
        )))
    }
}

//! Renders a sweep's concatenations or mixtures, for the faults that no utterance has alone.

use std::collections::HashSet;

use framefeed::{Error, Reader};
use framefeed_corpus::Composition;

use crate::output::progress;

/// The faults of the first sweep's examples, but for those of utterances that are among the `known`.
pub(super) fn further_problems(reader: Reader, known: &[Error]) -> Vec<Error> {
    let corpus = reader.corpus().clone();
    if !matches!(corpus.composition(), Some(Composition::Concatenate(_) | Composition::Overlap(_))) {
        return Vec::new();
    }
    let (bar, mut fatal) = (progress(reader.batches_left_in_sweep().ok(), "batches"), None);
    // The reader would warn of each loss, which the report is about to tell.
    let level = log::max_level();
    log::set_max_level(log::LevelFilter::Error);
    for batch in bar.wrap_iter(reader) {
        if batch.map_err(|error| fatal = Some(error)).is_ok_and(|batch| batch.end_of_sweep())
            || fatal.is_some()
        {
            break;
        }
    }
    log::set_max_level(level);
    // A concatenation's fault is noted for each of its utterances.
    let mut told: HashSet<_> = known.iter().filter_map(|error| Some(error.key()?.to_owned())).collect();
    let found = corpus.skipped_while_reading().into_iter().chain(fatal);
    found.filter(|error| error.key().is_none_or(|key| told.insert(key.into()))).collect()
}

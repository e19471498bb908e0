//! Renders a sweep's concatenations or mixtures, for the faults that no utterance has alone.

use std::collections::HashSet;
use std::sync::Arc;

use framefeed::{Builder, Corpus, Error, Reader, Result};
use framefeed_corpus::Composition;
use framefeed_jobs::Work;

use crate::output::progress;

/// The faults of the first sweep's examples. A part takes those of one rank.
pub(super) fn faults(work: &Work<'_>, corpus: &Arc<Corpus>) -> Result<Vec<Error>> {
    let (number, count) = (work.part.number(), work.part.count());
    if !matches!(corpus.composition(), Some(Composition::Concatenate(_) | Composition::Overlap(_)))
        || work.part.is_trial()
    {
        return Ok(Vec::new());
    }
    let of_rank = |rank, world| {
        Reader::new(corpus.clone(), Builder::from(work.config.clone()).rank(rank, world).reader_options()?)
    };
    // Where the batches cannot be dealt to so many ranks, the first part takes all. The report tells of any other error.
    let reader = of_rank(number, count).or_else(|error| if number == 0 { of_rank(0, 1) } else { Err(error) });
    let Ok(reader) = reader else { return Ok(Vec::new()) };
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
    Ok(corpus.skipped_while_reading().into_iter().chain(fatal).collect())
}

/// Those `faults` that are not of an utterance among the `known`. A concatenation's is noted for each of its utterances.
pub(super) fn not_yet_told(faults: Vec<Error>, known: &[Error]) -> Vec<Error> {
    let mut told: HashSet<_> = known.iter().filter_map(|error| Some(error.key()?.to_owned())).collect();
    faults.into_iter().filter(|error| error.key().is_none_or(|key| told.insert(key.into()))).collect()
}

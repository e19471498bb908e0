//! A chunk whose sequences are single samples is prepared once, as a table, rather than row by row.

use framefeed_core::Samples;
use framefeed_io::Chunk;

use crate::corpus::Corpus;
use crate::corpus::stream::CorpusStream;
use crate::transform::normalize::Normalize;
use crate::transform::prepared::Prepared;

/// Each stream of the chunk, in which sample `i` is sequence `i`.
///
/// `None` also if anything is amiss: reading the sequences one by one then says what.
pub(crate) fn prepare(corpus: &Corpus, chunk: &dyn Chunk, number: usize) -> Option<Vec<Prepared>> {
    if corpus.sources.len() > 1 || corpus.computes() || !corpus.streams.iter().all(treats_samples_alone) {
        return None;
    }
    let (rows, count) = (chunk.as_rows()?, chunk.num_sequences());
    let fits = |(samples, stream): (&Samples, &CorpusStream)| {
        let marked = matches!(samples, Samples::Classes(labels) if labels.marks_starts());
        samples.len() == count && !marked && samples.check(&stream.stored).is_ok()
    };
    let as_indexed = corpus.lengths().is_none_or(|usable| {
        let index = corpus.index(0);
        let is_single = |sequence| index.lengths(sequence).iter().all(|&len| len == 1);
        usable.chunk(number).len() == count && index.chunk(number).all(is_single)
    });
    let sound =
        as_indexed && rows.len() == corpus.streams.len() && rows.iter().zip(&corpus.streams).all(fits);
    sound.then(|| {
        rows.into_iter()
            .map(|samples| Prepared { samples, len: count as u32, read_len: count as u32, extras: None })
            .collect()
    })
}

/// Whether what is done to a sample depends neither on its neighbours nor on its key.
fn treats_samples_alone(CorpusStream { options, .. }: &CorpusStream) -> bool {
    matches!(options.normalize, None | Some(Normalize::Global(_)))
        && options.deltas.is_none()
        && options.masks.is_none()
        && options.transforms.is_empty()
        && options.context == [0, 0]
        && !options.broadcast
        && options.factor() == 1
}

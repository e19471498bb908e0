//! Finds sequences in a corpus by their keys.

use framefeed::Corpus;

/// The chunk of each usable sequence, and its number in that chunk.
pub(crate) fn places(corpus: &Corpus) -> impl Iterator<Item = (usize, usize)> {
    let count = |chunk| corpus.lengths().map_or(0, |lengths| lengths.chunk(chunk).len());
    (0..corpus.num_chunks()).flat_map(move |chunk| (0..count(chunk)).map(move |sequence| (chunk, sequence)))
}

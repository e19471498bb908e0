//! Opens a sequence in each of a corpus's sources, and checks that it is what their indexes promised.

use framefeed_core::{Error, ErrorKind, Indexed, RawSamples, Result};
use framefeed_corpus::LoadedChunks;
use framefeed_io::Chunk;

use crate::corpus::Corpus;
use crate::corpus::pass::Pass;
use crate::random_context::RandomContext;

/// A sequence of a corpus in one pass, and the loaded chunks that hold it.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) corpus: &'a Corpus,
    /// The chunk of the first source.
    pub(crate) first: &'a dyn Chunk,
    /// Where those of the other sources are found.
    pub(crate) joined: &'a LoadedChunks,
    pub(crate) chunk: usize,
    pub(crate) sequence: usize,
    pub(crate) pass: Pass,
}

impl<'a> Address<'a> {
    pub(super) fn random_context(self) -> RandomContext<'a> {
        self.corpus.random_context(self.chunk, self.sequence, self.pass)
    }

    /// Adds the sequence's key to an error.
    pub(super) fn named(self, error: Error) -> Error {
        error.for_key(&self.corpus.key(self.chunk, self.sequence))
    }

    /// Adds to an error where a stream of the sequence is stored.
    pub(super) fn located(self, error: Error, stream: usize) -> Error {
        error.at(self.corpus.locate(self.chunk, self.sequence, stream))
    }

    /// A length that was only declared may prove unusable now. Had it been known, that would have been a skip.
    pub(super) fn of_length(self, error: Error) -> Error {
        if self.corpus.has_declared_lengths() { error.skippable() } else { error }
    }

    /// One entry for each of the corpus's streams. No audio is decoded yet.
    pub(super) fn open(self) -> Result<Vec<RawSamples>> {
        let streams = &self.corpus.streams;
        let all = match &self.corpus.table {
            None => self.first.open(self.sequence)?,
            Some(table) => {
                let row = table.row(self.chunk, self.sequence);
                let mut all = self.open_source(0, row[0] as usize)?;
                for (source, &number) in row.iter().enumerate().skip(1) {
                    all.extend(self.open_source(source, number as usize)?);
                }
                all
            }
        };
        if all.len() != streams.len() {
            let message = format!("the sequence has {} streams, expected {}", all.len(), streams.len());
            return Err(Error::malformed(message));
        }
        for (stream, raw) in streams.iter().zip(&all) {
            if let RawSamples::Ready(samples) = raw {
                samples.check(&stream.read)?;
            }
        }
        Ok(all)
    }

    /// The streams of the sequence `number` of a source's index.
    fn open_source(self, source: usize, number: usize) -> Result<Vec<RawSamples>> {
        let index = self.corpus.index(source);
        let opened = if source == 0 {
            self.first.open(number - index.chunk(self.chunk).start)?
        } else {
            let chunk = index.chunk_of(number);
            self.joined
                .get(&self.corpus.sources[source].deserializer, chunk)?
                .open(number - index.chunk(chunk).start)?
        };
        self.check_lengths(source, number, &opened).map(|()| opened)
    }

    /// Compares what a source has opened with the sequence `number` of its index.
    fn check_lengths(self, source: usize, number: usize, opened: &[RawSamples]) -> Result<()> {
        let index = self.corpus.index(source);
        let (expected, found) = (index.lengths(number), || opened.iter().map(RawSamples::len));
        let own = || self.corpus.streams.iter().filter(|stream| stream.source == source).zip(found());
        let each_agrees = opened.len() == expected.len()
            && own()
                .zip(expected)
                .all(|((stream, len), &own)| len == own || stream.read.indexed != Indexed::Exactly);
        // An index with one length for all streams has that of the stream which counts towards a batch's size.
        let counted =
            || own().find(|(stream, _)| stream.output.defines_mb_size).map(|(_, len)| len).or(found().max());
        if each_agrees || (!index.has_stream_lengths() && counted() == expected.iter().copied().max()) {
            return Ok(());
        }
        let found: Vec<_> = found().collect();
        let message = format!("the streams have {found:?} samples, expected {expected:?} as in the index");
        let location = self.corpus.sources[source].deserializer.locate(number);
        Err(Error::new(ErrorKind::LengthMismatch, message).at(location))
    }
}

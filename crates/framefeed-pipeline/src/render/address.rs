//! Opens a sequence in each of a corpus's sources, and checks that it is what their indexes promised.

use framefeed_core::{Error, ErrorKind, Indexed, RawSamples, Result};
use framefeed_corpus::{LoadedChunks, Take};
use framefeed_io::Chunk;
use smallvec::SmallVec;

use crate::corpus::Corpus;
use crate::corpus::pass::Pass;
use crate::corpus::rendition::Rendition;
use crate::corpus::takes::Leader;
use crate::random_context::RandomContext;

/// A sequence of a corpus, in one pass.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) corpus: &'a Corpus,
    pub(crate) chunk: usize,
    pub(crate) sequence: usize,
    pub(crate) pass: Pass,
    /// What the example that it leads is made of this time, unless that is just the sequence.
    pub(crate) take: Option<&'a Take>,
}

impl<'a> Address<'a> {
    pub(crate) fn of(corpus: &'a Corpus, rendition: &'a Rendition) -> Self {
        let &Rendition { chunk, sequence, pass, ref take } = rendition;
        Self { corpus, chunk, sequence, pass, take: take.as_ref() }
    }

    pub(crate) fn rendition(self) -> Rendition {
        let Self { chunk, sequence, pass, take, .. } = self;
        Rendition { chunk, sequence, pass, take: take.cloned() }
    }

    pub(super) fn random_context(self) -> RandomContext<'a> {
        self.corpus.random_context(self.chunk, self.sequence, self.pass)
    }

    /// Each stream's length as the plan knows it.
    pub(super) fn indexed_lengths(self) -> Option<SmallVec<[u32; 4]>> {
        let Self { chunk, sequence, pass, .. } = self;
        self.corpus.lengths_in(Leader { chunk, sequence, pass }, self.take)
    }

    /// The example's key, if that is not the sequence's.
    pub(crate) fn composed_key(self) -> Option<Vec<u8>> {
        self.corpus.composer()?.1.key_of(self.take?)
    }

    /// Adds the example's key to an error.
    pub(crate) fn named(self, error: Error) -> Error {
        error.for_key(self.composed_key().as_deref().unwrap_or(&self.corpus.key(self.chunk, self.sequence)))
    }

    /// Adds to an error where a stream of the sequence is stored.
    pub(super) fn located(self, error: Error, stream: usize) -> Error {
        error.at(self.corpus.locate(self.chunk, self.sequence, stream))
    }

    /// A length that was only declared may prove unusable now. Had it been known, that would have been a skip.
    pub(super) fn of_length(self, error: Error) -> Error {
        if self.corpus.has_declared_lengths() || self.take.is_some() { error.skippable() } else { error }
    }

    /// One entry for each of the corpus's streams, with no audio decoded yet. `first` is the sequence's chunk in the
    /// first source, and `joined` finds those of the others.
    pub(crate) fn open(self, first: &dyn Chunk, joined: &LoadedChunks) -> Result<Vec<RawSamples>> {
        let opened = self.open_sources(first, joined);
        opened.and_then(|all| self.check_forms(&all).map(|()| all)).map_err(|error| self.named(error))
    }

    /// As [`open`](Self::open), for a sequence whose chunk is not at hand.
    pub(super) fn open_alone(self, joined: &LoadedChunks) -> Result<Vec<RawSamples>> {
        self.open(&*joined.get(&self.corpus.sources[0].deserializer, self.chunk)?, joined)
    }

    fn open_sources(self, first: &dyn Chunk, joined: &LoadedChunks) -> Result<Vec<RawSamples>> {
        let Some(table) = &self.corpus.table else { return first.open(self.sequence) };
        let mut all = Vec::new();
        for (source, &number) in table.row(self.chunk, self.sequence).iter().enumerate() {
            let (index, number) = (self.corpus.index(source), number as usize);
            if let Some((corpora, take)) = self.corpus.sources[source].composer.as_ref().zip(self.take) {
                all.extend(corpora.open_take(take, joined)?);
                continue;
            }
            let own = if source == 0 {
                first.open(number - index.chunk(self.chunk).start)?
            } else {
                let (deserializer, chunk) =
                    (&self.corpus.sources[source].deserializer, index.chunk_of(number));
                joined.get(deserializer, chunk)?.open(number - index.chunk(chunk).start)?
            };
            self.check_lengths(source, number, &own)?;
            if source == 0 { all = own } else { all.extend(own) }
        }
        Ok(all)
    }

    /// Checks that there is an entry for each stream, and that those which are ready have its form.
    fn check_forms(self, all: &[RawSamples]) -> Result<()> {
        let streams = &self.corpus.streams;
        if all.len() != streams.len() {
            let message = format!("the sequence has {} streams, expected {}", all.len(), streams.len());
            return Err(Error::malformed(message));
        }
        streams.iter().zip(all).try_for_each(|(stream, raw)| match raw {
            RawSamples::Ready(samples) => samples.check(&stream.read),
            RawSamples::Audio(_) => Ok(()),
        })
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

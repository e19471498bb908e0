//! Reads a corpus's sequences one by one, outside any minibatch.

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, RawSamples, Result, Samples, simd};
use framefeed_corpus::LoadedChunks;
use framefeed_io::Chunk;

use super::address::Address;
use super::streams::render;
use crate::corpus::Corpus;
use crate::corpus::pass::Pass;
use crate::corpus::stream::CorpusStream;

/// A chunk of a [`Corpus`], for reading its sequences one by one and untransformed.
pub struct LoadedChunk<'a> {
    corpus: &'a Corpus,
    chunk: usize,
    first: Arc<dyn Chunk>,
    joined: LoadedChunks,
}

impl Corpus {
    /// Loads a chunk, to read its sequences outside any minibatch.
    pub fn load_chunk(&self, chunk: usize) -> Result<LoadedChunk<'_>> {
        let joined = LoadedChunks::default();
        Ok(LoadedChunk {
            corpus: self,
            chunk,
            first: joined.get(&self.sources[0].deserializer, chunk)?,
            joined,
        })
    }
}

impl LoadedChunk<'_> {
    /// The number of usable sequences.
    pub fn num_sequences(&self) -> usize {
        self.corpus
            .lengths()
            .map_or_else(|| self.first.num_sequences(), |lengths| lengths.chunk(self.chunk).len())
    }

    /// The samples of a sequence: one entry for each of [`Corpus::stored_streams`]. Steps draw their
    /// random numbers as in the first sweep with a seed of 0, and the speed is 1.
    pub fn read(&self, sequence: usize) -> Result<Vec<Samples>> {
        let rendered = self.open(sequence).and_then(|opened| render(self.address(sequence), opened, false));
        Ok(self.corpus.unless_changed(rendered)?.samples)
    }

    /// Reads a sequence for its faults, values that are not finite among them.
    pub(crate) fn verify(&self, sequence: usize) -> Result<()> {
        let is_finite = |(samples, stream): (&Samples, &CorpusStream)| match samples {
            Samples::Dense(dense) if !stream.options.allow_non_finite => simd::all_finite(&dense.values()),
            _ => true,
        };
        let Some(stream) =
            self.read(sequence)?.iter().zip(&self.corpus.streams).position(|own| !is_finite(own))
        else {
            return Ok(());
        };
        let message = format!("`{}` has a value that is NaN or infinite", self.corpus.streams[stream].name());
        Err(self.address(sequence).located(Error::new(ErrorKind::NotFinite, message), stream))
    }

    /// The samples of a sequence before any step: one entry for each of [`Corpus::untouched_streams`].
    pub fn read_untouched(&self, sequence: usize) -> Result<Vec<Samples>> {
        let read =
            self.open(sequence).and_then(|opened| opened.into_iter().map(RawSamples::into_samples).collect());
        self.corpus.unless_changed(read).map_err(|error| self.address(sequence).named(error))
    }

    /// As [`read_untouched`](Self::read_untouched), but it decodes no audio, and has `None` for those streams.
    pub fn read_without_audio(&self, sequence: usize) -> Result<Vec<Option<Samples>>> {
        let ready = |raw| if let RawSamples::Ready(samples) = raw { Some(samples) } else { None };
        self.corpus.unless_changed(self.open(sequence)).map(|opened| opened.into_iter().map(ready).collect())
    }

    fn open(&self, sequence: usize) -> Result<Vec<RawSamples>> {
        self.address(sequence).open(&*self.first, &self.joined)
    }

    fn address(&self, sequence: usize) -> Address<'_> {
        Address { corpus: self.corpus, chunk: self.chunk, sequence, pass: Pass::default(), take: None }
    }
}

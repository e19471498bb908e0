//! Reads a corpus's examples one by one, by key or by number, as validation would get them.

use std::borrow::Cow;
use std::sync::Arc;

use framefeed_core::bstr::BStr;
use framefeed_core::{Error, ErrorKind, Minibatch, Origin, Result, StreamBatch, Supervision};
use framefeed_corpus::LoadedChunks;
use framefeed_io::Chunk;
use framefeed_randomizer::Mode;

use crate::corpus::Corpus;
use crate::corpus::rendition::Rendition;
use crate::corpus::takes::Leader;
use crate::fill::alone::fill_alone;
use crate::render::address::Address;
use crate::render::prepare::prepare;
use crate::render::replay::{ExampleFacts, facts};

/// One example of a corpus, unaugmented and uncropped. Its streams have the form that they have in a minibatch.
#[non_exhaustive]
pub struct LoadedExample {
    /// A packed minibatch of just this example.
    pub batch: Minibatch,
    /// Its fields and its supervisions.
    pub facts: ExampleFacts,
}

impl LoadedExample {
    /// Its key.
    pub fn key(&self) -> Cow<'_, BStr> {
        self.batch.keys().next().expect("it has one sequence")
    }

    /// The arrays of the stream called `name`.
    pub fn stream(&self, name: &str) -> Result<&StreamBatch> {
        self.batch.stream(name)
    }

    /// The text of a stream of strings.
    pub fn string(&self, stream: &str) -> Result<&str> {
        Ok(&self.batch.strings(stream)?[0])
    }

    /// The field called `name`, whether or not a stream reads it.
    pub fn field(&self, name: &str) -> Option<&serde_json::Value> {
        self.facts.fields.get(name)
    }

    /// Who speaks when, in its own seconds.
    pub fn supervisions(&self) -> &[Supervision] {
        &self.facts.supervisions
    }
}

impl std::fmt::Debug for LoadedExample {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("LoadedExample").field("key", &self.key()).finish_non_exhaustive()
    }
}

/// A corpus's examples, in its own order. It keeps the chunk that it has last read from.
pub struct Examples {
    corpus: Arc<Corpus>,
    numbers: std::ops::Range<usize>,
    held: Option<HeldChunk>,
}

struct HeldChunk {
    number: usize,
    first: Arc<dyn Chunk>,
    joined: LoadedChunks,
}

impl Corpus {
    /// The example with this key. Under `[concatenate]` and `[overlap]` it is that utterance alone. A window
    /// that starts at random is found by any key that a minibatch gives it.
    ///
    /// No reader of the corpus is moved, and an error does not count as a loss.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use framefeed_core::{DenseSamples, StreamInfo};
    /// # use framefeed_pipeline::{Corpus, CorpusOptions, InMemory, Source};
    /// let mut data = InMemory::new(vec![StreamInfo::dense("x", [1])]);
    /// data.push(b"one", vec![DenseSamples::from_f32(vec![5.0, 6.0], 1)?.into()])?;
    /// let corpus = Arc::new(Corpus::open(vec![Source::new(data)], &CorpusOptions::default())?);
    /// assert_eq!(corpus.example("one")?.stream("x")?.matrix::<f32>()?.as_slice().unwrap(), [5.0, 6.0]);
    /// # Ok::<(), framefeed_core::Error>(())
    /// ```
    pub fn example(self: &Arc<Self>, key: impl AsRef<[u8]>) -> Result<LoadedExample> {
        self.examples()?.get_by_key(key)
    }

    /// Whether there is an [`example`](Self::example) with this key. It reads no file.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.find(&key).is_some() || self.drawn_window(key.as_ref(), None).is_some()
    }

    /// As [`example`](Self::example), by its number in the corpus's own order.
    pub fn example_at(self: &Arc<Self>, number: usize) -> Result<LoadedExample> {
        self.examples()?.get(number)
    }

    /// Each [`example`](Self::example) in turn. One that cannot be read is an error, after which the others follow.
    pub fn examples(self: &Arc<Self>) -> Result<Examples> {
        Ok(Examples { corpus: self.clone(), numbers: 0..self.num_sequences()?, held: None })
    }
}

impl Examples {
    /// The example with this number, wherever the iteration stands.
    pub fn get(&mut self, number: usize) -> Result<LoadedExample> {
        let corpus = &self.corpus;
        let Some((chunk, sequence)) = corpus.place(number) else {
            let message = format!("there is no example {number}; the corpus has {}", corpus.num_sequences()?);
            return Err(Error::new(ErrorKind::Range, message));
        };
        let drawn = corpus.drawn_window(&corpus.key(chunk, sequence), Some(number));
        self.load(&drawn.unwrap_or_else(|| corpus.plain_rendition(chunk, sequence)))
    }

    /// As [`Corpus::example`], wherever the iteration stands.
    pub fn get_by_key(&mut self, key: impl AsRef<[u8]>) -> Result<LoadedExample> {
        match self.corpus.number(&key) {
            Ok(number) => self.get(number),
            Err(missing) => self.load(&self.corpus.drawn_window(key.as_ref(), None).ok_or(missing)?),
        }
    }

    fn load(&mut self, rendition: &Rendition) -> Result<LoadedExample> {
        let (corpus, &Rendition { chunk, sequence, pass, ref take }) = (&self.corpus, rendition);
        let held = match self.held.take().filter(|held| held.number == chunk) {
            Some(held) => held,
            None => {
                let joined = LoadedChunks::default();
                HeldChunk {
                    number: chunk,
                    first: joined.get(&corpus.sources[0].deserializer, chunk)?,
                    joined,
                }
            }
        };
        let address = Address::of(corpus, rendition);
        let loaded = address.open(&*held.first, &held.joined).and_then(|opened| {
            let facts = facts(address, &opened)?;
            let mut prepared = prepare(address, opened, None, Mode::Sequences)?;
            prepared.rendition = Some(address.rendition());
            let origin = Origin { chunk: chunk as u32, sequence: sequence as u32, first: 0 };
            let measure = corpus.measure_in(Leader { chunk, sequence, pass }, take.as_ref());
            let samples = measure.map_or(0, |(measure, _)| measure.len as usize);
            let batch =
                fill_alone(corpus, prepared, origin, samples).map_err(|error| address.named(error))?;
            Ok(LoadedExample { batch, facts })
        });
        // A chunk may remember an error, such as that of a store which was down.
        self.held = loaded.is_ok().then_some(held);
        corpus.unless_changed(loaded)
    }
}

impl Iterator for Examples {
    type Item = Result<LoadedExample>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.numbers.nth(skipped).map(|number| self.get(number))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl ExactSizeIterator for Examples {}

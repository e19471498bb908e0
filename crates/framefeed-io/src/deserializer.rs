use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::Index;
use crate::files::StampedFile;
use crate::hints::Hints;
use framefeed_core::{Bytes, Location, RawSamples, Result, Samples, StreamInfo};

/// A source of sequences, in chunks. Its methods are called from worker threads.
///
/// Three methods are enough to be shuffled, shared among ranks and resumed. Giving an
/// [`index`](Self::index) as well adds keys, joining, seeking and a known number of batches.
pub trait Deserializer: Send + Sync {
    /// The streams that every sequence has.
    fn streams(&self) -> Vec<StreamInfo>;

    /// The number of chunks.
    fn num_chunks(&self) -> usize;

    /// Loads a chunk. It is called at most once for each chunk in each window that needs it.
    fn load_chunk(self: Arc<Self>, chunk: usize) -> Result<Box<dyn Chunk>>;

    /// The keys and lengths of all sequences, if they are known without loading any chunk.
    fn index(&self) -> Option<&Index> {
        None
    }

    /// The sequence of the [`index`](Self::index) that belongs to another deserializer's `key`.
    fn find(&self, key: &[u8]) -> Option<usize> {
        self.index()?.find(key)
    }

    /// Where a sequence of the [`index`](Self::index) is stored, for messages.
    fn locate(&self, _sequence: usize) -> Option<Location> {
        None
    }

    /// A hint that all of `chunk` will soon be read, so that a disk can serve it in one run.
    fn read_ahead(&self, _chunk: usize, _hints: &mut Hints) {}

    /// The same for some sequences of the [`index`](Self::index), in rising order. A deserializer with an index gets
    /// only this hint. With files in an object store it gets it for each batch, and what it adds to `hints` is fetched.
    ///
    /// By default it becomes a hint for each chunk that starts with one of them.
    fn read_ahead_sequences(&self, sequences: &[usize], hints: &mut Hints) {
        let chunks = self.index().into_iter().flat_map(|index| index.chunks_starting_with(sequences));
        chunks.for_each(|chunk| self.read_ahead(chunk, hints));
    }

    /// Why the length of a sequence of the [`index`](Self::index) may be wrong, if it rests on a
    /// guess. It is told to the user when that length is far from the other streams'.
    fn length_doubt(&self, _sequence: usize) -> Option<&'static str> {
        None
    }

    /// Whether a sequence is computed when it is read, as audio is decoded, rather than only found.
    ///
    /// A reader then computes each at most once a sweep, holds the results within a budget, and
    /// passes over a sequence whose error is [`skippable`](framefeed_core::Error::skippable).
    fn decodes(&self) -> bool {
        false
    }

    /// Whether each sequence is a file of its own, so that reading them in runs gains nothing. A shuffled reader
    /// then draws each window from the whole corpus, unless its order says otherwise.
    fn is_scattered(&self) -> bool {
        false
    }

    /// Whether its chunks are unpacked or fetched only in large pieces, as a `.tar.gz` is. A shuffled reader then
    /// gives each rank mostly its own chunks.
    fn has_pieces(&self) -> bool {
        false
    }

    /// What one stream of a sequence of the [`index`](Self::index) is made from, if that can be copied as it is: a
    /// whole audio file, or a text.
    fn original(&self, _sequence: usize, _stream: usize) -> Option<Result<Bytes>> {
        None
    }

    /// Every file that is read, so that a tool can keep its output off them.
    fn input_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The files that some sequences of the [`index`](Self::index) come from, so that a job can tell when those change.
    fn files_of(&self, sequences: &[usize]) -> Vec<PathBuf> {
        // Lists and archives are few. Where there is a file for each sequence, its place tells which.
        const FEW: usize = 1000;
        let located = sequences.iter().filter_map(|&sequence| Some(self.locate(sequence)?.path));
        self.input_files().into_iter().take(FEW).chain(located).collect()
    }

    /// Whether it reads this version of a file. It is asked when a mapped file has been written to, and the reader
    /// then stops. By default only the path counts, so a file that an older reader maps can stop this one too.
    fn reads(&self, file: &StampedFile) -> bool {
        self.input_files().iter().any(|own| own == file.path())
    }
}

/// A run of sequences that is loaded, and released, as one.
pub trait Chunk: Send + Sync {
    /// The number of sequences.
    fn num_sequences(&self) -> usize;

    /// The samples of a sequence, counted from the chunk's first: one entry for each stream.
    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>>;

    /// As [`sequence`](Self::sequence), with audio left undecoded, so that a reader can decode only its crop. Readers
    /// call this, and a chunk of audio should override it.
    fn open(&self, sequence: usize) -> Result<Vec<RawSamples>> {
        Ok(self.sequence(sequence)?.into_iter().map(RawSamples::Ready).collect())
    }

    /// If every sequence is one sample in every stream: all of them, as if they were one sequence.
    ///
    /// It changes no minibatch, and spares the fill a call and an allocation for each sample.
    fn as_rows(&self) -> Option<Vec<Samples>> {
        None
    }
}

impl Chunk for Vec<Vec<Samples>> {
    fn num_sequences(&self) -> usize {
        self.len()
    }

    fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
        Ok(self[sequence].clone())
    }
}

/// A chunk that loads nothing, and calls `read` with a number from `sequences` when asked for one.
///
/// It suits any format that can reach a single sequence cheaply: a rank then reads only its own.
pub fn chunk_on_demand(
    sequences: Range<usize>,
    read: impl Fn(usize) -> Result<Vec<Samples>> + Send + Sync + 'static,
) -> Box<dyn Chunk> {
    struct OnDemand<F>(Range<usize>, F);

    impl<F: Fn(usize) -> Result<Vec<Samples>> + Send + Sync> Chunk for OnDemand<F> {
        fn num_sequences(&self) -> usize {
            self.0.len()
        }

        fn sequence(&self, sequence: usize) -> Result<Vec<Samples>> {
            self.1(self.0.start + sequence)
        }
    }

    Box::new(OnDemand(sequences, read))
}

/// Writes `index`, `num_chunks` and `load_chunk` for a [`Deserializer`] whose chunks are [on demand](chunk_on_demand).
///
/// It takes the field that holds the [`Index`], and calls the type's own `read(sequence)`. That gives the samples of
/// its only stream, unless a second argument turns its result into those of every stream.
#[macro_export]
macro_rules! chunks_from_index {
    ($($field:ident).+) => {
        $crate::chunks_from_index!($($field).+, |samples| vec![framefeed_core::Samples::from(samples)]);
    };
    ($($field:ident).+, $to_streams:expr) => {
        fn index(&self) -> Option<&$crate::Index> {
            Some(&self.$($field).+)
        }

        fn num_chunks(&self) -> usize {
            self.$($field).+.num_chunks()
        }

        fn load_chunk(self: std::sync::Arc<Self>, chunk: usize) -> framefeed_core::Result<Box<dyn $crate::Chunk>> {
            let sequences = self.$($field).+.chunk(chunk);
            Ok($crate::chunk_on_demand(sequences, move |sequence| self.read(sequence).map($to_streams)))
        }
    };
}

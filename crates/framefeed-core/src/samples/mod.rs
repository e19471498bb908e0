//! One sequence of one stream, as a deserializer hands it over: still in the file's encoding.

mod classes;
mod dense;
mod sparse;

use std::ops::Range;
use std::sync::Arc;

pub use classes::{ClassSamples, Segment};
pub use dense::{Decoder, DenseSamples};
pub use sparse::SparseSamples;

use crate::{Error, ErrorKind, Result, Storage, StreamInfo, Supervision, limits};

/// The samples of one sequence in one stream. Cloning copies no values.
#[derive(Clone, Debug)]
pub enum Samples {
    /// For a [`Storage::Dense`] stream.
    Dense(DenseSamples),
    /// For a [`Storage::Sparse`] stream.
    Sparse(SparseSamples),
    /// For a [`Storage::Classes`] stream.
    Classes(ClassSamples),
    /// For a [`Storage::Text`] stream.
    Text(Arc<str>),
    /// For a [`Storage::Spans`] stream.
    Spans(Arc<[Supervision]>),
}

impl Samples {
    /// The number of samples; of a text its bytes, and of spans their number.
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Dense(samples) => samples.len(),
            Self::Sparse(samples) => samples.len(),
            Self::Classes(samples) => samples.len(),
            Self::Text(text) => text.len(),
            Self::Spans(spans) => spans.len(),
        }
    }

    /// Whether there are no samples.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first `len` samples of the sequence that has each of these `factor` times.
    ///
    /// Panics if that sequence is shorter, or if `factor` is 0.
    pub fn stretched(self, factor: u32, len: u32) -> Result<Self> {
        assert!(len.div_ceil(factor) as usize <= self.len(), "too few samples to stretch");
        limits::sequence_length(len.into())?;
        Ok(match self {
            Self::Dense(samples) => samples.stretched(factor, len).into(),
            Self::Sparse(samples) => samples.stretched(factor, len)?.into(),
            Self::Classes(samples) => samples.stretched(factor, len).into(),
            Self::Text(_) | Self::Spans(_) => return Err(cannot_be_cut()),
        })
    }

    /// `len` samples from `first` on. Past their end they start again from sample 0.
    ///
    /// Panics if some are asked for, and there is no sample `first`.
    pub fn excerpt(self, first: u32, len: u32) -> Result<Self> {
        if first == 0 && len as usize <= self.len() {
            return self.stretched(1, len);
        }
        assert!((first as usize) < self.len(), "no such sample");
        limits::sequence_length(len.into())?;
        let runs = runs(first as usize, len as usize, self.len());
        Ok(match self {
            Self::Dense(samples) => samples.excerpt(runs, len)?.into(),
            Self::Sparse(samples) => samples.gathered(runs.flatten())?.into(),
            Self::Classes(samples) => samples.excerpt(runs, len).into(),
            Self::Text(_) | Self::Spans(_) => return Err(cannot_be_cut()),
        })
    }

    /// Checks that these samples have the storage and the dimension of `stream`.
    pub fn check(&self, stream: &StreamInfo) -> Result<()> {
        let dim = stream.dim();
        let beyond = |what: &str, index: Option<u32>| {
            index.filter(|&index| index as usize >= dim).map(|index| format!("{what} {index} is not below"))
        };
        let (storage, fault) = match self {
            Self::Dense(samples) => (
                Storage::Dense,
                (samples.dim() != dim).then(|| format!("{} values a sample is not", samples.dim())),
            ),
            Self::Sparse(samples) => (Storage::Sparse, beyond("index", samples.max_index())),
            Self::Classes(samples) => (Storage::Classes, beyond("class id", samples.max_class())),
            Self::Text(_) => (Storage::Text, None),
            Self::Spans(_) => (Storage::Spans, None),
        };
        let error = match fault {
            _ if storage != stream.storage => Error::new(
                ErrorKind::WrongKind,
                format!("found {storage:?} samples, expected {:?}", stream.storage),
            ),
            Some(fault) => Error::new(ErrorKind::Dimension, format!("{fault} the stream's dimension, {dim}")),
            None if let Self::Spans(spans) = self
                && let Err(error) = spans.iter().try_for_each(Supervision::validate) =>
            {
                error
            }
            None => return Ok(()),
        };
        Err(error.context(format_args!("stream `{}`", stream.name)))
    }
}

fn cannot_be_cut() -> Error {
    Error::config("a text and a list of spans cannot be cut or repeated by samples")
}

/// The runs that make `len` samples from `first` on, of a sequence of `whole` that goes round.
fn runs(first: usize, len: usize, whole: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    (0..first + len)
        .step_by(whole)
        .map(move |start| first.saturating_sub(start)..whole.min(first + len - start))
}

impl From<DenseSamples> for Samples {
    fn from(samples: DenseSamples) -> Self {
        Self::Dense(samples)
    }
}

impl From<SparseSamples> for Samples {
    fn from(samples: SparseSamples) -> Self {
        Self::Sparse(samples)
    }
}

impl From<ClassSamples> for Samples {
    fn from(samples: ClassSamples) -> Self {
        Self::Classes(samples)
    }
}

impl From<&str> for Samples {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Vec<Supervision>> for Samples {
    fn from(spans: Vec<Supervision>) -> Self {
        Self::Spans(spans.into())
    }
}

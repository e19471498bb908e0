//! What a stream is called, and the form of its samples.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::names::SharedNames;
use crate::{ClassNames, Dtype, Error, Rate, Result, limits};

/// How a stream's samples are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// Every value of every sample.
    Dense,
    /// Any number of indexed values in a sample.
    Sparse,
    /// One class id in a sample: a sparse stream with exactly one non-zero in each row.
    Classes,
    /// One string for each sequence. Its length is its bytes in UTF-8.
    Text,
    /// A list of [supervisions](crate::Supervision) for each sequence. Its length is their number.
    Spans,
}

impl Storage {
    /// Whether a minibatch has such a stream as a list with an entry for each sequence, and in no array.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Text | Self::Spans)
    }
}

/// How a stream's length relates to the other streams' of the same sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Alignment {
    /// It has a length of its own, as a transcript does.
    Free,
    /// It has one sample a frame, so all such streams must be equally long.
    Frames,
    /// Class ids, one a frame, that may stop early; the remaining frames get this class.
    Filled(u32),
}

/// How well a deserializer's index knows the lengths of a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Indexed {
    /// The index has the true lengths.
    #[default]
    Exactly,
    /// It has those that a manifest declares. Batches are planned by those, and hold the true samples.
    AsDeclared,
    /// It has 0 for each, as for text that is tokenised only when it is read.
    Not,
}

/// The name and the form of a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamInfo {
    /// The name by which a minibatch gives the stream.
    pub name: String,
    /// The shape of one sample, row-major, of any rank.
    pub shape: Vec<usize>,
    /// How samples are stored.
    pub storage: Storage,
    /// The type of the values in a minibatch.
    pub dtype: Dtype,
    /// How the stream's length relates to the others'.
    pub alignment: Alignment,
    /// Whether this stream alone counts towards a minibatch's size; otherwise the longest does.
    pub defines_mb_size: bool,
    /// The time from one sample to the next in units of 100 ns, if the deserializer knows it. It is
    /// rounded; the [`rate`](Self::rate) is exact.
    pub period: Option<u32>,
    /// How well the index knows the stream's lengths. Frames and bptt mode need them exactly.
    pub indexed: Indexed,
    /// Whether it only describes its sequence, as a transcript or a speaker does. Its length then counts
    /// towards a minibatch's size only if it is aligned, if it defines that size, or if no other stream's does.
    pub is_annotation: bool,
    /// The rate, if `period` only rounds it.
    exact_rate: Option<Rate>,
    names: SharedNames,
}

impl StreamInfo {
    /// A dense `f32` stream.
    pub fn dense(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Self {
        Self {
            name: name.into(),
            shape: shape.into(),
            storage: Storage::Dense,
            dtype: Dtype::F32,
            alignment: Alignment::Free,
            defines_mb_size: false,
            period: None,
            indexed: Indexed::Exactly,
            is_annotation: false,
            exact_rate: None,
            names: SharedNames::default(),
        }
    }

    /// A sparse `f32` stream.
    pub fn sparse(name: impl Into<String>, shape: impl Into<Vec<usize>>) -> Self {
        Self { storage: Storage::Sparse, ..Self::dense(name, shape) }
    }

    /// A stream of class ids below `classes`.
    pub fn classes(name: impl Into<String>, classes: usize) -> Self {
        Self { storage: Storage::Classes, ..Self::dense(name, [classes]) }
    }

    /// A stream with one string for each sequence, which [`Minibatch::strings`](crate::Minibatch::strings) gives.
    pub fn strings(name: impl Into<String>) -> Self {
        Self { storage: Storage::Text, ..Self::dense(name, []).annotation() }
    }

    /// A stream with a list of supervisions for each sequence, which [`Minibatch::spans`](crate::Minibatch::spans)
    /// gives. A deserializer tells their times in seconds of the whole sequence, and a reader makes them follow
    /// its crop and its speed.
    pub fn spans(name: impl Into<String>) -> Self {
        Self { storage: Storage::Spans, ..Self::dense(name, []).annotation() }
    }

    /// Whether it is a stream of [`strings`](Self::strings).
    pub fn is_strings(&self) -> bool {
        self.storage == Storage::Text
    }

    /// Sets the names of the classes.
    pub fn named(self, names: Arc<dyn ClassNames>) -> Self {
        Self { names: SharedNames(AssertUnwindSafe(Some(names))), ..self }
    }

    /// The names of the classes, if a state list or a tokenizer gives them.
    pub fn class_names(&self) -> Option<&Arc<dyn ClassNames>> {
        self.names.0.as_ref()
    }

    /// The text that some of this stream's class ids spell.
    pub fn decode(&self, classes: &[u32]) -> Result<String> {
        let unnamed =
            || Error::config("its classes have no names").note("`states` or a tokenizer gives them");
        let text = self.class_names().ok_or_else(unnamed).and_then(|names| names.decode(classes));
        text.map_err(|error| error.context(format_args!("stream `{}`", self.name)))
    }

    /// Sets [`indexed`](field@Self::indexed).
    pub fn indexed(self, indexed: Indexed) -> Self {
        Self { indexed, ..self }
    }

    /// Sets [`is_annotation`](field@Self::is_annotation).
    pub fn annotation(self) -> Self {
        Self { is_annotation: true, ..self }
    }

    /// Sets [`dtype`](field@Self::dtype).
    pub fn dtype(self, dtype: Dtype) -> Self {
        Self { dtype, ..self }
    }

    /// Sets [`alignment`](field@Self::alignment).
    pub fn alignment(self, alignment: Alignment) -> Self {
        Self { alignment, ..self }
    }

    /// Sets [`defines_mb_size`](field@Self::defines_mb_size).
    pub fn defines_mb_size(self, defines_mb_size: bool) -> Self {
        Self { defines_mb_size, ..self }
    }

    /// Sets [`period`](field@Self::period).
    pub fn period(self, period: Option<u32>) -> Self {
        Self { period, exact_rate: None, ..self }
    }

    /// Sets the [`rate`](Self::rate), and with it the period. `None` changes nothing.
    pub fn at_rate(self, rate: impl Into<Option<Rate>>) -> Self {
        let Some(rate) = rate.into() else { return self };
        let period = rate.rounded_period();
        Self {
            period: Some(period),
            exact_rate: (Rate::from_period(period) != Some(rate)).then_some(rate),
            ..self
        }
    }

    /// The samples in a second, if the stream is known to run in time.
    pub fn rate(&self) -> Option<Rate> {
        let period = self.period?;
        self.exact_rate.filter(|rate| rate.rounded_period() == period).or_else(|| Rate::from_period(period))
    }

    /// Whether it is audio: dense samples at an audible rate, which are no frames of features.
    pub fn is_waveform(&self) -> bool {
        const LOWEST_HERTZ: f64 = 1000.0;
        (self.storage, self.alignment) == (Storage::Dense, Alignment::Free)
            && self.rate().is_some_and(|rate| rate.hertz() >= LOWEST_HERTZ)
    }

    /// The number of values in a sample.
    pub fn dim(&self) -> usize {
        self.shape.iter().fold(1, |dim, &axis| dim.saturating_mul(axis))
    }

    /// Refuses a dimension of zero or past the limit.
    pub fn validate(&self) -> Result<()> {
        let limit =
            if self.storage == Storage::Dense { limits::MAX_DENSE_DIM } else { limits::MAX_SPARSE_DIM };
        if !(1..=limit).contains(&self.dim()) {
            let (name, dim) = (&self.name, self.dim());
            return Err(Error::config(format!(
                "stream `{name}` has a dimension of {dim}; it must be from 1 to the limit of {limit}"
            )));
        }
        Ok(())
    }
}

//! What a schedule is made from.

use std::ops::Range;
use std::sync::Arc;

use derive_setters::Setters;
use framefeed_core::{Error, Result};
use framefeed_io::MappedVec;
use serde::{Deserialize, Serialize};

use super::place::CorpusPlace;
use crate::{Fingerprint, Lengths, Order, Split};

/// The times that a corpus may come round in a sweep.
pub(super) const MAX_REPEAT: f64 = 1e6;

/// How much of a corpus a sweep has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Amount {
    /// All of it, once.
    #[default]
    Once,
    /// A share of the hours, beside the other corpora's weights. A sweep is as long as all of them together.
    Weight(f64),
    /// A share of the sequences, in place of the hours.
    SequenceWeight(f64),
    /// All of it so many times, which need not be a whole number.
    Repeat(f64),
}

/// One of several corpora whose chunks follow each other.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MixPart {
    /// Its name, for messages and minibatches.
    pub name: String,
    /// The number of its chunks.
    pub chunks: usize,
    /// How much of it a sweep has.
    pub amount: Amount,
    /// For a weight that follows the steps: some steps, rising, each with the weight that takes the place of
    /// `amount`'s there. Between two it changes linearly.
    pub points: Vec<(u64, f64)>,
    /// What tells it from another corpus of that name, for a [`Roster`](crate::Roster).
    pub fingerprint: Fingerprint,
}

impl MixPart {
    /// The next `chunks` chunks.
    pub fn new(name: impl Into<String>, chunks: usize, amount: Amount) -> Self {
        Self { name: name.into(), chunks, amount, points: Vec::new(), fingerprint: Fingerprint::default() }
    }

    /// Its place before any of it has been read.
    pub(crate) fn first_place(&self) -> CorpusPlace {
        CorpusPlace { name: self.name.clone(), corpus: self.fingerprint.clone(), ..CorpusPlace::default() }
    }
}

/// The other lengths that sequences can have, as at other speeds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Variety {
    pub(super) name: Arc<str>,
    pub(super) lengths: Vec<MappedVec<u32>>,
    pub(super) salts: MappedVec<u32>,
}

impl Variety {
    /// For each variant, the length of each sequence; and a hash of each sequence's key. A state is refused under
    /// a variety of another `name`. Panics if there is no variant, if the lists differ in length, or if a length is 0.
    pub fn new(name: &str, lengths: Vec<MappedVec<u32>>, salts: MappedVec<u32>) -> Self {
        let is_sound = |own: &MappedVec<u32>| own.len() == salts.len() && !own.contains(&0);
        assert!(
            !lengths.is_empty() && lengths.iter().all(is_sound),
            "each sequence has a length in each variant"
        );
        Self { name: name.into(), lengths, salts }
    }
}

/// All that a [`Schedule`](crate::Schedule) needs to know of the data.
#[derive(Clone, Debug, Setters)]
#[setters(strip_option)]
#[non_exhaustive]
pub struct Recipe {
    /// The sequences' own lengths.
    #[setters(skip)]
    pub lengths: Arc<Lengths>,
    /// The corpora that the chunks are of. Default: one.
    pub parts: Vec<MixPart>,
    /// The lengths that they have in place of their own.
    pub variety: Option<Arc<Variety>>,
    /// What [`Order::scatter`](field@Order::scatter) defaults to.
    pub is_scattered: bool,
}

impl Recipe {
    /// One corpus, whose sequences keep their lengths.
    pub fn new(lengths: Arc<Lengths>) -> Self {
        Self { lengths, parts: Vec::new(), variety: None, is_scattered: false }
    }

    pub(super) fn is_mix(&self, order: &Order) -> Result<bool> {
        let has_parts = !self.parts.is_empty();
        let has_variants =
            self.variety.as_ref().is_none_or(|own| own.salts.len() == self.lengths.all().len());
        if !has_variants
            || (has_parts
                && self.parts.iter().map(|part| part.chunks).sum::<usize>() != self.lengths.num_chunks())
        {
            return Err(Error::config(
                "the corpora of a mix must have all the chunks, and a variety all the sequences",
            ));
        }
        if order.temperature.is_some() && !has_parts {
            return Err(Error::config("order.temperature needs [corpora]"));
        }
        Ok(order.temperature.is_some() || self.parts.iter().any(|part| part.amount != Amount::Once))
    }

    /// Whether any weight follows a schedule over the steps.
    pub fn follows_steps(&self) -> bool {
        self.parts.iter().any(|part| !part.points.is_empty())
    }

    pub(super) fn scatters(&self, order: &Order, is_mix: bool) -> bool {
        let is_asked = order.scatter.unwrap_or(self.is_scattered && order.split != Split::Chunks);
        // One window is drawn from the whole corpus as it is. In a mix, a small corpus is spread over many.
        is_asked && order.shuffle && (is_mix || self.lengths.num_chunks() > order.window)
    }

    /// The recipe of some of its parts alone. `salt` is given a sequence's number there, and gives the hash of its key.
    pub fn of_parts(&self, numbers: &[usize], salt: impl Fn(usize) -> u32) -> Self {
        let all = self.chunks_of_parts();
        let chunks = numbers.iter().flat_map(|&own| all[own].clone());
        let lengths = Lengths::from_chunks(chunks.clone().map(|own| self.lengths.chunk(own).iter().copied()));
        let sequences =
            chunks.flat_map(|own| self.lengths.chunk_start(own)..self.lengths.chunk_start(own + 1));
        let variety = self.variety.as_ref().map(|variety| {
            let lengths =
                variety.lengths.iter().map(|all| sequences.clone().map(|own| all[own]).collect()).collect();
            Arc::new(Variety {
                name: variety.name.clone(),
                lengths,
                salts: (0..sequences.clone().count()).map(salt).collect(),
            })
        });
        let parts = numbers.iter().map(|&own| self.parts[own].clone()).collect();
        Self { lengths: Arc::new(lengths), parts, variety, is_scattered: self.is_scattered }
    }

    /// The chunks of each part.
    pub fn chunks_of_parts(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let next = |part: &MixPart| {
            end += part.chunks;
            end - part.chunks..end
        };
        self.parts.iter().map(next).collect()
    }

    /// The samples that each corpus gives to a sweep. `sizes` are those that they have.
    pub(super) fn amounts(&self, sizes: &[u64], temperature: Option<f64>) -> Result<Vec<u64>> {
        let has_any = |is_it: fn(Amount) -> bool| self.parts.iter().any(|part| is_it(part.amount));
        let counts_sequences = has_any(|amount| matches!(amount, Amount::SequenceWeight(_)));
        let has_weights = counts_sequences || has_any(|amount| matches!(amount, Amount::Weight(_)));
        if has_weights && temperature.is_some() {
            return Err(Error::config("order.temperature is for corpora without weights"));
        }
        let refusal = |part: &MixPart, message: String| {
            Error::config(message).context(format_args!("corpus `{}`", part.name))
        };
        let all = sizes.iter().sum::<u64>() as f64;
        let wish = |((part, &size), chunks): ((&MixPart, &u64), Range<usize>)| match part.amount {
            Amount::Weight(value) | Amount::SequenceWeight(value) | Amount::Repeat(value)
                if !(0.0..=1e15).contains(&value) =>
            {
                Err(refusal(part, format!("a weight or a repeat is {value}; it must be a number from 0 up")))
            }
            Amount::Weight(weight) | Amount::SequenceWeight(weight) if weight > 0.0 && size == 0 => {
                Err(refusal(part, "it has a weight, but no usable sequence".into()))
            }
            Amount::SequenceWeight(weight) => {
                let sequences: usize = chunks.map(|chunk| self.lengths.chunk(chunk).len()).sum();
                Ok(weight * size as f64 / sequences.max(1) as f64)
            }
            _ if counts_sequences => {
                Err(refusal(part, "it needs an `utterance_weight`, since another corpus has one".into()))
            }
            Amount::Weight(weight) => Ok(weight),
            _ if has_weights => {
                Err(refusal(part, "it needs a `weight`, since another corpus has one".into()))
            }
            Amount::Repeat(times) => Ok(times * size as f64),
            Amount::Once => Ok(size as f64),
        };
        let mut wishes =
            self.parts.iter().zip(sizes).zip(self.chunks_of_parts()).map(wish).collect::<Result<Vec<_>>>()?;
        let sweep = if has_weights { all } else { wishes.iter().sum() };
        if let Some(power) = temperature {
            // It is rounded, since machines differ in the last bits of a power, and all ranks must agree.
            let raised = |wish: f64| f64::from(((wish / sweep).powf(power) as f32).max(f32::MIN_POSITIVE));
            wishes.iter_mut().filter(|wish| **wish > 0.0).for_each(|wish| *wish = raised(*wish));
        }
        let total: f64 = wishes.iter().sum();
        if total == 0.0 {
            return Err(Error::config("every corpus has a weight or a repeat of 0"));
        }
        let amount = |((part, &size), wish): ((&MixPart, &u64), f64)| match (wish * (sweep / total)).round() {
            samples if samples > MAX_REPEAT * size as f64 => Err(refusal(
                part,
                format!("it would come round more than the limit of {MAX_REPEAT} times in a sweep"),
            )),
            samples => Ok(samples as u64),
        };
        self.parts.iter().zip(sizes).zip(wishes).map(amount).collect()
    }
}

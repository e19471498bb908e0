//! Whatever a fill needs of a whole sequence, worked out once however many batches it spans.

use framefeed_core::{Error, ErrorKind, Result, Samples};
use framefeed_randomizer::Mode;
use xxhash_rust::xxh3::xxh3_64;

use super::loaded::{Address, Sequence};
use crate::{Normalize, Normalizer};

/// One stream of one sequence, ready to be cut.
pub(crate) struct Prepared {
    pub(crate) samples: Samples,
    /// The samples that it delivers, which for a broadcast stream are more than it stores.
    pub(crate) len: u32,
    /// The samples that the deserializer gave.
    pub(crate) read_len: u32,
    /// Behind a pointer, since frame mode reads one of these at random for every frame.
    pub(crate) extras: Option<Box<Extras>>,
}

impl Prepared {
    /// The sequence's own normaliser, or its speaker's.
    #[inline]
    pub(crate) fn normalizer(&self) -> Option<&Normalizer> {
        self.extras.as_ref()?.normalizer.as_ref()
    }
}

/// What only some transforms need.
pub(crate) struct Extras {
    pub(crate) normalizer: Option<Normalizer>,
    pub(crate) identity: Option<Identity>,
}

/// What the randomness of a sequence's transforms depends on.
pub(crate) struct Identity {
    pub(crate) key: Vec<u8>,
    pub(crate) key_hash: u64,
    pub(crate) sweep: u64,
}

/// Reads a sequence, and prepares each of its streams. `planned_len` stands in for an index.
pub(crate) fn prepare(address: Address<'_>, planned_len: Option<u32>, mode: Mode) -> Result<Vec<Prepared>> {
    let Sequence { samples, read_lengths, measure } = address.read(mode != Mode::Sequences)?;
    let key = || address.corpus.key(address.chunk, address.sequence);
    if let Some(planned) = planned_len.filter(|&planned| planned != measure.len) {
        let message =
            format!("the sequence has {} samples, but had {planned} when its chunk was loaded", measure.len);
        return Err(Error::new(ErrorKind::LengthMismatch, message).for_key(&key()));
    }
    let mut prepared = Vec::with_capacity(samples.len());
    for ((stream, samples), read_len) in address.corpus.streams.iter().zip(samples).zip(read_lengths) {
        let normalizer = match (&stream.options.normalize, &samples) {
            (Some(Normalize::Utterance { variance }), Samples::Dense(dense)) => {
                Some(Normalizer::fit(dense, *variance))
            }
            (Some(Normalize::ByKey(lookup)), Samples::Dense(dense)) => {
                let found = lookup.normalizer(&key());
                Some(found.and_then(|normalizer| normalizer.check_dim(dense.dim()).map(|()| normalizer)))
            }
            _ => None,
        };
        let identity = (!stream.options.transforms.is_empty()).then(|| {
            let key = key().to_vec();
            Identity { key_hash: xxh3_64(address.corpus.portable_key(&key)), key, sweep: address.pass.sweep }
        });
        let normalizer = normalizer.transpose().map_err(|error| error.for_key(&key()))?;
        prepared.push(Prepared {
            len: measure.delivered(stream, samples.len() as u32),
            read_len,
            extras: (normalizer.is_some() || identity.is_some())
                .then(|| Box::new(Extras { normalizer, identity })),
            samples: match samples {
                Samples::Classes(labels) if mode == Mode::Frames => labels.for_random_access().into(),
                samples => samples,
            },
        });
    }
    Ok(prepared)
}

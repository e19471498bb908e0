//! What tells one corpus from another.

use serde::{Deserialize, Serialize};

/// What a refusal says of two fingerprints.
pub(crate) const HASHED: &str =
    "the hash covers the keys, their order, their lengths, and any [windows], [concatenate] or [overlap]";

/// What tells one corpus from another, as far as the order goes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fingerprint {
    chunks: u64,
    sequences: u64,
    samples: u64,
    /// The hash is written in hexadecimal, since some readers of JSON round large numbers.
    hash: String,
}

impl Fingerprint {
    /// Counts that are not known are 0.
    pub fn new(chunks: u64, sequences: u64, samples: u64, hash: u64) -> Self {
        Self { chunks, sequences, samples, hash: format!("{hash:016x}") }
    }

    /// The chunks, the sequences and the samples.
    pub fn counts(&self) -> [u64; 3] {
        [self.chunks, self.sequences, self.samples]
    }
}

impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { chunks, sequences, samples, hash } = self;
        if *sequences > 0 {
            write!(f, "{sequences} sequences of {samples} samples in ")?;
        }
        write!(f, "{chunks} chunk{}, hash {hash}", if *chunks == 1 { "" } else { "s" })
    }
}

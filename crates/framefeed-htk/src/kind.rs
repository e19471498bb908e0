use std::fmt;
use std::str::FromStr;

use framefeed_core::{Error, Result};
use serde::{Deserialize, Serialize};

const BASE_NAMES: [&str; 13] = [
    "WAVEFORM",
    "LPC",
    "LPREFC",
    "LPCEPSTRA",
    "LPDELCEP",
    "IREFC",
    "MFCC",
    "FBANK",
    "MELSPEC",
    "USER",
    "DISCRETE",
    "PLP",
    "ANON",
];
const BASE_MASK: u16 = 0x3F;
/// The qualifiers, from the lowest bit above the base kind's.
const QUALIFIERS: [&str; 10] = ["E", "N", "D", "A", "C", "Z", "K", "0", "V", "T"];
const COMPRESSED: u16 = 0x400;
const CHECKSUM: u16 = 0x1000;
const VQ_INDEX: u16 = 0x4000;

/// What a file holds: a base kind and qualifier bits. It parses from, and prints as, `MFCC_E_D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ParameterKind(pub u16);

impl ParameterKind {
    /// Mel-frequency cepstral coefficients.
    pub const MFCC: Self = Self(6);
    /// Log mel filterbank energies.
    pub const FBANK: Self = Self(7);
    /// Anything else.
    pub const USER: Self = Self(9);
    pub(crate) const ANON: Self = Self(12);

    /// This kind with `_C`: values stored as scaled 16-bit integers.
    pub fn compressed(self) -> Self {
        Self(self.0 | COMPRESSED)
    }

    /// Whether it has `_C`.
    pub fn is_compressed(self) -> bool {
        self.0 & COMPRESSED != 0
    }

    /// Whether it has `_K`.
    pub fn is_checksummed(self) -> bool {
        self.0 & CHECKSUM != 0
    }

    /// This kind without `_C` and `_K`, which tell only how values are stored.
    pub fn content(self) -> Self {
        Self(self.0 & !(COMPRESSED | CHECKSUM))
    }

    pub(crate) fn base_name(self) -> Option<&'static str> {
        BASE_NAMES.get(usize::from(self.0 & BASE_MASK)).copied()
    }

    /// Whether frames are vectors of real numbers, rather than audio or codebook indices.
    pub(crate) fn holds_features(self) -> bool {
        !matches!(self.base_name(), None | Some("WAVEFORM" | "DISCRETE")) && self.0 & VQ_INDEX == 0
    }

    pub(crate) fn value_size(self) -> usize {
        let short =
            self.is_compressed() || matches!(self.base_name(), Some("WAVEFORM" | "DISCRETE" | "IREFC"));
        if short { 2 } else { 4 }
    }
}

impl fmt::Display for ParameterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.base_name().unwrap_or("UNKNOWN"))?;
        let mut present = QUALIFIERS.iter().zip(6..).filter(|(_, bit)| self.0 >> bit & 1 == 1);
        present.try_for_each(|(qualifier, _)| write!(f, "_{qualifier}"))
    }
}

impl FromStr for ParameterKind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split('_');
        let place =
            |names: &[&str], part: &str| names.iter().position(|name| name.eq_ignore_ascii_case(part));
        let base = parts.next().and_then(|base| place(&BASE_NAMES, base));
        let bits = base.and_then(|base| {
            parts.try_fold(base, |bits, part| Some(bits | 0x40 << place(&QUALIFIERS, part)?))
        });
        let kind = bits.map(|bits| Self(bits as u16));
        kind.ok_or_else(|| Error::config(format!("{text:?} is not an HTK parameter kind, such as MFCC_E_D")))
    }
}

//! How many sequences a run may lose.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// By default a corpus may lose so many sequences, or this share of them if that is more.
const DEFAULT_COUNT: usize = 10;
const DEFAULT_PERCENT: f64 = 5.0;

/// The sequences that may be skipped before that is an error: the config's `max_errors`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum MaxErrors {
    /// 10 sequences of each corpus or 5% of it, whichever is more, but never 100 in a row while reading.
    #[default]
    Few,
    /// This many sequences, of all the corpora together.
    Count(usize),
    /// This percentage of each corpus.
    Percent(f64),
}

impl MaxErrors {
    /// How many of `size` sequences may be skipped.
    pub fn of(self, size: usize) -> usize {
        let share = |percent: f64| (size as f64 * percent / 100.0) as usize;
        match self {
            Self::Few => share(DEFAULT_PERCENT).max(DEFAULT_COUNT),
            Self::Count(count) => count,
            Self::Percent(percent) => share(percent),
        }
    }

    /// The same for a corpus that may be one of a mix.
    pub(crate) fn of_corpus(self, size: usize, is_mixed: bool) -> usize {
        // However small a corpus of a mix is, the mix is another without it.
        let must_stay = self == Self::Few && is_mixed;
        self.of(size).min(size.checked_sub(1).filter(|_| must_stay).unwrap_or(usize::MAX))
    }
}

impl From<usize> for MaxErrors {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

impl<'de> Deserialize<'de> for MaxErrors {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a count, or a share such as \"20%\"")]
        enum Written {
            Count(usize),
            Share(String),
        }

        match Written::deserialize(deserializer)? {
            Written::Count(count) => Ok(Self::Count(count)),
            Written::Share(text) => text
                .trim()
                .strip_suffix('%')
                .and_then(|number| number.trim_end().parse().ok())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Self::Percent)
                .ok_or_else(|| {
                    D::Error::custom(format!(
                        "expected a count, or a share from \"0%\" to \"100%\", found {text:?}"
                    ))
                }),
        }
    }
}

//! What is recorded of a job in parts, and of each part that is finished.

use std::collections::BTreeMap;
use std::path::PathBuf;

use framefeed::{JobPart, PartSkips};
use serde::{Deserialize, Serialize};

use crate::product::Product;

pub(super) const FORMAT: &str = "framefeed-part 2";

/// The command that ran a job, by which `merge` can do more of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invocation {
    /// Its arguments, the first being its name. URLs have lost their secrets.
    pub arguments: Vec<String>,
    /// The folder that it ran in.
    #[serde(with = "framefeed_io::files::path_as_bytes")]
    pub folder: PathBuf,
}

/// How a job is divided. It is recorded when a part starts.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Start {
    #[serde(with = "framefeed_io::files::path_as_bytes")]
    pub(super) output: PathBuf,
    pub(super) count: usize,
    /// Whether the job has divided itself, and so must leave the files that one run would.
    pub(super) is_unseen: bool,
    /// Whether its corpus is read without credentials, as the merge must then look at it.
    pub(super) is_anonymous: bool,
    pub(super) invocation: Option<Invocation>,
}

/// What a part is a part of.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) job: String,
    /// The digest of the config and the options.
    pub(super) settings: String,
    /// The digest of the user's functions.
    pub(super) functions: String,
    pub(super) is_by_bytes: bool,
    /// The digest of the division by bytes, or else of the keys and the lengths.
    pub(super) corpus: String,
    pub(super) part: JobPart,
    pub(super) is_unseen: bool,
}

impl Identity {
    /// In what this part is not of the same job as the `other`, whatever their corpora.
    pub(super) fn other_job(&self, other: &Self) -> Option<String> {
        Some(if self.job != other.job {
            format!("is of `{}`, not of `{}`", self.job, other.job)
        } else if self.part.count() != other.part.count() {
            format!("is one of {} parts, not of {}", self.part.count(), other.part.count())
        } else if (&self.settings, self.is_unseen) != (&other.settings, other.is_unseen) {
            "was made with another config, other options or another release".into()
        } else if self.functions != other.functions {
            "was made with other functions, or with other values in their variables".into()
        } else if self.is_by_bytes != other.is_by_bytes {
            format!(
                "was made {} an `index_cache`, which moves its borders",
                if self.is_by_bytes { "without" } else { "with" }
            )
        } else {
            return None;
        })
    }

    /// The same, with their corpora.
    pub(super) fn difference(&self, other: &Self) -> Option<String> {
        self.other_job(other)
            .or_else(|| (self.corpus != other.corpus).then(|| "was made of another corpus".into()))
    }
}

/// How a part has read its corpus.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Reading {
    /// Whether it has scanned only its own rows.
    pub(super) is_alone: bool,
    /// Whether its examples draw on the files of other parts.
    pub(super) draws_from_the_whole: bool,
    /// What it has concluded from samples of those, by subject.
    pub(super) conclusions: BTreeMap<String, String>,
}

impl Reading {
    /// A subject on which it differs from what is `known`.
    pub(super) fn conflict<'a>(&'a self, known: &BTreeMap<String, String>) -> Option<&'a str> {
        let differs =
            |(subject, own): &(&String, &String)| known.get(*subject).is_some_and(|other| other != *own);
        self.conclusions.iter().filter(|_| self.is_alone).find(differs).map(|(subject, _)| &**subject)
    }
}

/// The record of a finished part.
#[derive(Serialize, Deserialize)]
pub(super) struct Marker {
    pub(super) format: String,
    pub(super) identity: Identity,
    pub(super) reading: Reading,
    pub(super) skips: Option<PartSkips>,
    pub(super) product: Product,
    pub(super) has_notes: bool,
}

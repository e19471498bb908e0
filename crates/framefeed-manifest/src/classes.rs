//! What gives labels their ids. It is never the set of values at hand, which differs from corpus to corpus.

use std::collections::{BTreeSet, HashMap};

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_corpus::names_audio;
use framefeed_text::{States, needs_states, own_id};

use crate::manifest::Manifest;
use crate::names::{OTHER_LABEL_NAMES, is_speaker};

/// The classes of a field of labels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Classes {
    /// The corpus lists them in the order of their ids, as a `ClassLabel` does.
    Declared(Vec<String>),
    /// The values are whole numbers, and so their own ids. This is the largest.
    Numbered(u32),
    /// The values are names, which have no ids yet. These occur, sorted by bytes. Any whole numbers come first and
    /// in their own order, unless they are speakers.
    Named(Vec<String>),
}

impl Classes {
    /// Tells of a class that may be only a slip in typing.
    pub fn warning(&self) -> Option<Error> {
        let Self::Named(names) = self else { return None };
        let strays: Vec<_> = names.iter().filter(|name| own_id(name).is_none()).collect();
        if let Some(stray) = strays.first().filter(|_| 2 * strays.len() < names.len()) {
            let message =
                format!("the label {} is a class of its own among numbers", quoted(stray.as_bytes()));
            return Some(Error::new(ErrorKind::Ambiguous, message));
        }
        let mut by_letters = HashMap::new();
        let (one, other) = names.iter().find_map(|name| {
            let letters = name.trim_end_matches(['.', ',']).to_lowercase();
            Some((by_letters.insert(letters, name)?, name))
        })?;
        let [one, other] = [one, other].map(|name| quoted(name.as_bytes()));
        Some(Error::new(ErrorKind::Ambiguous, format!("the labels {one} and {other} are two classes")))
    }
}

impl Manifest {
    /// The field of the classes. Beside transcripts only `label` counts, since a `category` may then be anything.
    pub fn label_field(&self, has_transcripts: bool) -> Option<String> {
        let is_class = |text: &String| {
            own_id(text).is_some() || (text.parse::<f64>().is_err() && !names_audio(text.as_bytes()))
        };
        let mut others = OTHER_LABEL_NAMES
            .iter()
            .filter(|_| !has_transcripts)
            .filter_map(|name| self.field_among(&[name]));
        self.field_among(&["label"]).or_else(|| {
            others.find(|field| {
                let texts = self.sample_texts(field);
                !texts.is_empty() && texts.iter().all(is_class)
            })
        })
    }

    /// The classes of a field, by all the utterances.
    pub fn classes(&self, field: &str) -> Result<Classes> {
        let declared = self.declared_classes(field);
        if let Some(names) = the_same(&declared) {
            return Ok(Classes::Declared(names.to_vec()));
        }
        let mut names = BTreeSet::new();
        self.for_each_text(field, |label| {
            if let Some(label) = label.ok().filter(|label| !label.is_empty() && !names.contains(*label)) {
                names.insert(label.to_owned());
            }
        })?;
        let mut names = Vec::from_iter(names);
        if self.holds_speakers(field) || declared.iter().any(Option::is_some) {
            return Ok(Classes::Named(names));
        }
        // A stray `-1` or `n/a` then leaves the numbers from 0 their own ids.
        names.sort_by_key(|name| own_id(name).unwrap_or(u32::MAX));
        Ok(names.last().and_then(|last| own_id(last)).map_or(Classes::Named(names), Classes::Numbered))
    }

    /// What each of its files that has utterances lists.
    fn declared_classes(&self, field: &str) -> Vec<Option<&[String]>> {
        self.listings.iter().filter(|own| own.len() > 0).map(|own| own.class_names(field)).collect()
    }

    fn holds_speakers(&self, field: &str) -> bool {
        let is_utt2spk = || self.path().file_stem().is_some_and(|stem| is_speaker(&stem.to_string_lossy()));
        is_speaker(field) || (is_utt2spk() && self.fields() == ["text"])
    }
}

fn the_same<'a>(lists: &[Option<&'a [String]>]) -> Option<&'a [String]> {
    lists.first().copied().flatten().filter(|&first| lists.iter().all(|&other| other == Some(first)))
}

/// The state list of a stream of labels whose config has none, from its field in each corpus. `None` means that
/// the labels must be whole numbers.
pub fn stated_classes<'a>(
    stream: &str,
    mut fields: impl Iterator<Item = (&'a Manifest, &'a str)> + Clone,
) -> Result<Option<States>> {
    let declared: Vec<_> =
        fields.clone().flat_map(|(manifest, field)| manifest.declared_classes(field)).collect();
    if let Some(names) = the_same(&declared) {
        Ok(Some(States::Names(names.to_vec())))
    } else if declared.iter().any(Option::is_some) {
        Err(needs_states("the files do not all list the same classes in the same order"))
    } else if is_speaker(stream) || fields.any(|(manifest, field)| manifest.holds_speakers(field)) {
        Err(needs_states("a speaker is a name, even in digits")
            .note("tokenizer = \"ids\" takes numbers that are already class ids"))
    } else {
        Ok(None)
    }
}

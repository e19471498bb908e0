//! Finds the files of timed text for a corpus to evaluate on, where training needs to know who speaks when.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, Result};
use framefeed_manifest::{Manifest, SPEAKER_NAMES, TimedSurvey};

use crate::{Config, CorpusConfig, Format, Target};

/// Sets the `supervisions` and `regions` of `corpus`, unless it states them. Gives whether anything has changed.
///
/// Another corpus may have other audio under the same names, so it never gets the files of the training corpora.
pub(super) fn find(training: &Config, corpus: &mut CorpusConfig, manifest: &Manifest) -> Result<bool> {
    let (before, trained) = (corpus.clone(), || training.corpora.values());
    let has_regions = trained().any(|own| !own.regions.is_empty());
    let is_same = |own: &&CorpusConfig| resolved(training, &own.path) == resolved(training, &before.path);
    let (supervisions, regions) = match trained().find(is_same) {
        Some(same) => (same.supervisions.clone(), same.regions.clone()),
        None if !corpus.supervisions.is_empty() || !needs_turns(training) => Default::default(),
        None => match manifest.guess_timed_files()?.filter(|found| is_its_own(training, corpus, found)) {
            Some(found) => {
                (found.supervisions.files, if has_regions { found.regions.files } else { Vec::new() })
            }
            None if tells_what_is_said(corpus, manifest) => Default::default(),
            None => {
                let (path, regions) = (&corpus.path[0], if has_regions { ", regions = \"...\"" } else { "" });
                let advice =
                    format!("write evaluate = {{ path = {path:?}, supervisions = \"...\"{regions} }}");
                let message = "the corpus has no supervisions, and does not get those of the training corpus";
                return Err(Error::config(message).note(advice));
            }
        },
    };
    for (own, found) in [(&mut corpus.supervisions, supervisions), (&mut corpus.regions, regions)] {
        if own.is_empty() {
            *own = found;
        }
    }
    if corpus.tiers.is_empty() && !corpus.supervisions.is_empty() {
        corpus.tiers = trained().map(|own| own.tiers.clone()).find(|own| !own.is_empty()).unwrap_or_default();
    }
    corpus.speaker_scope = corpus.speaker_scope.or(trained().find_map(|own| own.speaker_scope));
    Ok(*corpus != before)
}

/// Whether one supervision over all of a file, with no fields, would be a wrong answer.
fn needs_turns(training: &Config) -> bool {
    let mut targets = training.streams.values().filter_map(|stream| stream.target);
    training.corpora.values().any(|own| !own.supervisions.is_empty())
        || targets.any(|target| target == Target::Activity || training.windows.is_some())
}

fn resolved<'a>(config: &Config, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let all = paths.into_iter().map(|path| config.base.join(path));
    all.map(|path| path.canonicalize().unwrap_or(path)).collect()
}

fn words(path: &Path) -> Vec<String> {
    path.to_string_lossy()
        .to_lowercase()
        .split(|char: char| !char.is_alphabetic())
        .map(String::from)
        .collect()
}

/// Whether the files that were `found` are clearly the corpus's. They lie in it, or have a word of its path that no
/// training corpus has, such as `dev`; or they lie nearer to it than to those, and are none of theirs.
fn is_its_own(training: &Config, corpus: &CorpusConfig, found: &TimedSurvey) -> bool {
    let own = resolved(training, &corpus.path).swap_remove(0);
    let audio = resolved(training, training.corpora.values().flat_map(|other| &other.path));
    let named = training
        .corpora
        .values()
        .filter_map(|other| training.io().find(&training.base, &other.supervisions).ok());
    let named: Vec<_> = named.flatten().map(|own| own.path.canonicalize().unwrap_or(own.path)).collect();
    let mut telling = words(&own);
    audio.iter().flat_map(|other| words(other)).for_each(|word| telling.retain(|own| *own != word));
    let shared =
        |one: &Path, other: &Path| one.iter().zip(other).take_while(|(one, other)| one == other).count();
    resolved(training, &found.supervisions.files).iter().all(|file| {
        let depth = shared(file, &own);
        let is_nearer = audio.iter().all(|other| shared(file, other) < depth);
        file.starts_with(&own)
            || words(&file.iter().skip(depth).collect::<PathBuf>()).iter().any(|word| telling.contains(word))
            || (is_nearer && !named.iter().any(|other| file.starts_with(other)))
    })
}

/// Whether its own rows can stand for supervisions. The speakers of a folder are only the names of its subfolders.
fn tells_what_is_said(corpus: &CorpusConfig, manifest: &Manifest) -> bool {
    matches!(manifest.transcript_field(), Ok(Some(_)))
        || manifest.lists_supervisions()
        || (corpus.format != Some(Format::Folder) && manifest.field_among(&SPEAKER_NAMES).is_some())
}

//! Finds the files of timed text for a corpus to evaluate on, where the training corpora have some.

use std::path::PathBuf;

use framefeed_core::{Error, Result};
use framefeed_manifest::{Manifest, SPEAKER_NAMES};

use crate::{Config, CorpusConfig, Format};

/// Sets the `supervisions` and `regions` of `corpus`, unless it states them. Gives whether anything has changed.
///
/// Another corpus may have other audio under the same names, so it never gets the files of the training corpora.
pub(super) fn find(training: &Config, corpus: &mut CorpusConfig, manifest: &Manifest) -> Result<bool> {
    let timed: Vec<_> = training
        .corpora
        .values()
        .filter(|own| !own.supervisions.is_empty() || !own.regions.is_empty())
        .collect();
    let before = corpus.clone();
    let resolved = |paths: &[PathBuf]| -> Vec<_> {
        paths
            .iter()
            .map(|path| training.base.join(path))
            .map(|path| path.canonicalize().unwrap_or(path))
            .collect()
    };
    let fill = |own: &mut Vec<PathBuf>, found: &[PathBuf]| {
        own.extend_from_slice(if own.is_empty() { found } else { &[] })
    };
    if let Some(same) = timed.iter().find(|own| resolved(&own.path) == resolved(&corpus.path)) {
        fill(&mut corpus.supervisions, &same.supervisions);
        fill(&mut corpus.regions, &same.regions);
    } else if corpus.supervisions.is_empty() && timed.iter().any(|own| !own.supervisions.is_empty()) {
        let trained_on =
            timed.iter().filter_map(|own| training.io().find(&training.base, &own.supervisions).ok());
        let trained_on = resolved(&Vec::from_iter(
            trained_on.flatten().map(|own| std::path::absolute(&own.path).unwrap_or(own.path)),
        ));
        let own = resolved(&corpus.path);
        let is_trained_on = |file: &PathBuf| {
            let is_below = |folders: &[PathBuf]| folders.iter().any(|folder| file.starts_with(folder));
            is_below(&trained_on) && !is_below(&own)
        };
        match manifest
            .guess_timed_files()?
            .filter(|found| !resolved(&found.supervisions.files).iter().any(is_trained_on))
        {
            Some(found) => {
                fill(&mut corpus.supervisions, &found.supervisions.files);
                fill(
                    &mut corpus.regions,
                    if timed.iter().all(|own| own.regions.is_empty()) { &[] } else { &found.regions.files },
                );
            }
            None if tells_what_is_said(corpus, manifest) => {}
            None => {
                let path = corpus.path[0].to_string_lossy();
                let regions =
                    if timed.iter().all(|own| own.regions.is_empty()) { "" } else { ", regions = \"...\"" };
                return Err(Error::config(
                    "the corpus has no supervisions, and does not get those of the training corpus",
                )
                .note(format_args!(
                    "write evaluate = {{ path = {path:?}, supervisions = \"...\"{regions} }}"
                )));
            }
        }
    }
    if corpus.tiers.is_empty() && !corpus.supervisions.is_empty() {
        corpus.tiers = timed.first().map(|own| own.tiers.clone()).unwrap_or_default();
    }
    Ok(*corpus != before)
}

/// Whether its own rows can stand for supervisions. The speakers of a folder are only the names of its subfolders.
fn tells_what_is_said(corpus: &CorpusConfig, manifest: &Manifest) -> bool {
    matches!(manifest.transcript_field(), Ok(Some(_)))
        || manifest.lists_supervisions()
        || (corpus.format != Some(Format::Folder) && manifest.field_among(&SPEAKER_NAMES).is_some())
}

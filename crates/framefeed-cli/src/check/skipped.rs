//! A sequence is skipped at its first problem. This finds its others, to save a second run.

use std::collections::HashSet;

use framefeed::{Corpus, Error, ErrorKind, Source};
use framefeed_io::keys::tails;
use rayon::prelude::*;

use super::contents::CorpusContents;
use crate::places::places;

/// The problems that each source, read alone, has with the keys of `skipped`.
pub(super) fn further_problems(sources: &[Source], skipped: &[Error]) -> Vec<Error> {
    if skipped.is_empty() || sources.len() == 1 {
        return Vec::new();
    }
    let keys: HashSet<&[u8]> = skipped.iter().filter_map(|error| Some(&**error.key()?)).collect();
    let in_any_folder: HashSet<&[u8]> = keys.iter().flat_map(|key| tails(key)).collect();
    // The key is left out, since a joined source may spell it otherwise.
    let identity = |error: &Error| (error.location().map(ToString::to_string), error.message().to_owned());
    let known: HashSet<_> = skipped.iter().map(identity).collect();
    let empty = |error: &Error| error.kind() == ErrorKind::Empty;

    let mut problems = Vec::new();
    for (number, source) in sources.iter().enumerate() {
        // A broadcast stream cannot stand alone.
        let Ok(alone) = Corpus::survey(vec![source.clone()]) else { continue };
        let wanted = |key: &[u8]| if number == 0 { &keys } else { &in_any_folder }.contains(key);
        // An empty entry has been told already, as a length mismatch.
        let faults =
            alone.report().skipped.iter().filter(|fault| !empty(fault) && !known.contains(&identity(fault)));
        problems.extend(faults.filter(|fault| fault.key().is_some_and(|key| wanted(key))).cloned());

        let holding = places(&alone).filter(|&(chunk, sequence)| wanted(&alone.key(chunk, sequence)));
        let mut chunks: Vec<_> = holding.map(|(chunk, _)| chunk).collect();
        chunks.dedup();
        problems.par_extend(
            chunks
                .par_iter()
                .flat_map(|&chunk| CorpusContents::of_chunk(&alone, chunk, &[], true, wanted).problems),
        );
    }
    problems
}

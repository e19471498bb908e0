//! Finds the fields that `select.where` names in each corpus.

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_corpus::Selection;
use framefeed_manifest::Manifest;
use indexmap::IndexSet;

use crate::config::{Config, CorpusConfig};

/// The field that each name stands for: that of this name, or else the one that a stream of this name reads.
pub(super) fn in_corpus(
    config: &Config,
    corpus: &CorpusConfig,
    manifest: Option<&Manifest>,
    selection: &Selection,
) -> Vec<String> {
    let field = |name: &String| match config.field_of(corpus, name) {
        read if read != *name && manifest.is_some_and(|own| own.field_among(&[name]).is_none()) => read,
        _ => name.clone(),
    };
    selection.tested_fields().iter().map(field).collect()
}

/// Refuses a name that none of the `corpora` has as a field.
pub(super) fn check(
    config: &Config,
    selection: &Selection,
    corpora: &[(&CorpusConfig, Option<&Manifest>)],
) -> Result<()> {
    let tested = |&(corpus, manifest): &(_, Option<_>)| {
        Some((manifest?, in_corpus(config, corpus, manifest, selection)))
    };
    let corpora: Vec<(&Manifest, _)> = corpora.iter().filter_map(tested).collect();
    'names: for (number, name) in selection.tested_fields().iter().enumerate() {
        // A sample of each is looked at first, since a corpus that lacks the field must otherwise be gone through.
        if corpora.iter().any(|(manifest, fields)| manifest.fields().contains(&fields[number])) {
            continue;
        }
        for (manifest, fields) in &corpora {
            match manifest.kind_of(&fields[number]) {
                Err(error) if error.is_fatal() => return Err(error),
                Err(error) if error.kind() == ErrorKind::Config => {}
                _ => continue 'names,
            }
        }
        return Err(unknown(selection, name, corpora.iter().flat_map(|(manifest, _)| manifest.fields())));
    }
    Ok(())
}

/// The error for a `name` that is none of the `fields`.
pub(super) fn unknown(selection: &Selection, name: &str, fields: impl Iterator<Item = String>) -> Error {
    let fields: IndexSet<_> = ["key", "duration"].into_iter().map(String::from).chain(fields).collect();
    let fields = Vec::from_iter(fields).join(", ");
    Error::config(format!("no utterance has the field `{name}`; the fields are {fields}"))
        .note("a text needs quotes")
        .context(selection.name_of_condition())
}

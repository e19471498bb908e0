//! Applies `[select]` to the streams that name their own files.

use std::collections::HashSet;
use std::sync::Arc;

use framefeed_core::{Error, Result, StreamInfo};
use framefeed_io::keys::{basename, tails};
use framefeed_manifest::{Manifest, Selection};
use framefeed_pipeline::{KeyMatch, Source};

use super::{selection, text_options};
use crate::{Config, Format};

/// The sources, less the utterances that are not wanted. The `corpora` have left theirs out themselves.
pub(crate) fn select(
    config: &Config,
    mut sources: Vec<Source>,
    corpora: Option<Source>,
) -> Result<Vec<Source>> {
    let Some(first) = sources.first().cloned() else { return Ok(sources) };
    match (corpora, &config.select) {
        (Some(corpora), shared) => {
            let corpora = corpora.deserializer().clone();
            let selects = shared.is_some() || config.corpora.values().any(|corpus| corpus.select.is_some());
            // Otherwise what the corpora have left out would count as missing from them.
            if selects && !Arc::ptr_eq(first.deserializer(), &corpora) {
                sources[0] = first.keeping(move |key, _| {
                    corpora.find(key).or_else(|| corpora.find(basename(key))).is_some()
                });
            }
        }
        (None, Some(select)) if select.split.is_some() => {
            return Err(Error::config("select: `split` needs corpora"));
        }
        (None, Some(select)) => {
            let selection = selection(config, select)?;
            sources[0] = by_key(config, first, &selection)?;
            if selection.needs_seconds() {
                let timed = sources
                    .iter_mut()
                    .find(|source| source.streams().iter().any(|own| has_rate(config, own)));
                let timed = timed.ok_or_else(|| {
                    Error::config("select: min_seconds and max_seconds need a stream that knows its rate")
                        .note("`frame_period` gives one to features")
                })?;
                *timed = timed
                    .clone()
                    .keeping(move |_, seconds| seconds.is_none_or(|own| selection.wants_seconds(own)));
            }
        }
        (None, None) => {}
    }
    Ok(sources)
}

fn has_rate(config: &Config, stream: &StreamInfo) -> bool {
    let table = config.streams.get(&stream.name);
    !table.is_some_and(|table| table.broadcast)
        && (stream.rate().is_some() || table.is_some_and(|table| table.frame_period.is_some()))
}

fn by_key(config: &Config, first: Source, selection: &Arc<Selection>) -> Result<Source> {
    let is_short = config.streams.first().is_some_and(|(_, stream)| stream.key == KeyMatch::Basename);
    let (selection, other_groups) = (selection.clone(), in_other_groups(config, selection)?);
    let wants = {
        let selection = selection.clone();
        move |key: &[u8]| {
            let key = if is_short { basename(key) } else { key };
            selection.wants_key(key) && !tails(key).any(|tail| other_groups.contains(tail))
        }
    };
    if let Some(index) = first.deserializer().index() {
        let as_listed = |key| if is_short { basename(key) } else { key };
        (0..index.len()).for_each(|sequence| selection.preview(as_listed(index.key(sequence))));
        (0..index.len()).for_each(|sequence| _ = wants(index.key(sequence)));
        selection.check_spellings()?;
        selection.warnings().iter().for_each(|warning| log::warn!("{warning}"));
    }
    Ok(first.keeping(move |key, _| wants(key)))
}

/// The keys whose value in the stream `by` is on the other side of `part`. One that the stream lacks is not among
/// them, and so is skipped with a message.
fn in_other_groups(config: &Config, selection: &Selection) -> Result<HashSet<Vec<u8>>> {
    let mut keys = HashSet::new();
    let Some(by) = &selection.options().by else { return Ok(keys) };
    let stream = config.streams.get(by).filter(|stream| stream.format == Format::Text).ok_or_else(|| {
        Error::config(format!(
            "select: by = {by:?} needs corpora, or a stream of that name with format = \"text\""
        ))
    })?;
    Manifest::open(&text_options(config, stream))?.for_each_keyed_text(by, |found| {
        keys.extend(
            found
                .ok()
                .filter(|(_, group)| !selection.wants_group(group.as_bytes()))
                .map(|(key, _)| key.to_vec()),
        );
    })?;
    Ok(keys)
}

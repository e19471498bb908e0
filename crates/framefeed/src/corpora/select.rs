//! Applies `[select]` to the streams that name their own files.

use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{Error, ErrorKind, Example, Field, Result, StreamInfo};
use framefeed_corpus::{Clip, Selection};
use framefeed_io::Deserializer;
use framefeed_io::keys::{basename, tails};
use framefeed_pipeline::{KeyMatch, Source};

use super::tested_fields;
use crate::config::Config;
use crate::formats::Format;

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
            let filters = corpora.index().into_iter().flat_map(|index| index.filtered().iter());
            let filters: Vec<_> = filters.map(|(filter, _)| filter).collect();
            // Otherwise what the corpora have left out would count as missing from them.
            if (selects || !filters.is_empty()) && !Arc::ptr_eq(first.deserializer(), &corpora) {
                // Their index does not tell which filter took which key.
                let name = if filters.is_empty() { "select".into() } else { filters.join(" or ") };
                sources[0] = first.leaving_out(move |key, _| {
                    corpora.find(key).or_else(|| corpora.find(basename(key))).is_none().then(|| name.clone())
                });
            }
        }
        (None, Some(select)) if select.split.is_some() => {
            return Err(Error::config("select: `split` needs corpora"));
        }
        (None, Some(select)) => {
            let selection = config.open_selection(select, None)?;
            sources[0] = by_key(config, &sources, &selection)?;
            if selection.options().condition.is_some() {
                let place = if selection.tests_duration() {
                    timed(config, &sources, "`duration` in `where` needs")?
                } else {
                    0
                };
                sources[place] = by_fields(config, &sources, place, selection.clone())?;
            }
            if selection.needs_seconds() {
                let place = timed(config, &sources, "min_seconds and max_seconds need")?;
                let filter = move |_: &[u8], seconds: Option<f64>| {
                    selection.leaves_out_seconds(seconds?).map(String::from)
                };
                sources[place] = sources[place].clone().leaving_out(filter);
            }
        }
        (None, None) => {}
    }
    Ok(sources)
}

/// The place of the first source that tells durations. `who_needs` that starts a sentence.
fn timed(config: &Config, sources: &[Source], who_needs: &str) -> Result<usize> {
    sources.iter().position(|source| source.streams().iter().any(|own| has_rate(config, own))).ok_or_else(
        || {
            Error::config(format!("select: {who_needs} a stream that knows its rate"))
                .note("`frame_period` gives one to features")
        },
    )
}

fn has_rate(config: &Config, stream: &StreamInfo) -> bool {
    let table = config.streams.get(&stream.name);
    !table.is_some_and(|table| table.broadcast)
        && (stream.rate().is_some() || table.is_some_and(|table| table.frame_period.is_some()))
}

/// The first source, less the sequences whose examples are not wanted. Those have a key and the field `by`.
fn by_key(config: &Config, sources: &[Source], selection: &Arc<Selection>) -> Result<Source> {
    let (as_listed, texts) = (spelling(config), text_streams(config, sources));
    let groups = selection.options().by.as_ref().map(|by| {
        texts.iter().find(|(name, _)| name == by).map(|(_, stream)| stream.clone()).ok_or_else(|| {
            Error::config(format!(
                "select: by = {by:?} needs corpora, or a stream of that name with format = \"text\""
            ))
        })
    });
    let groups = groups.transpose()?;
    let own = selection.clone();
    let filter = move |key: &[u8]| {
        let (mut example, by) = (Example::new(as_listed(key)), own.options().by.as_deref());
        let group = groups.as_ref().and_then(|groups| text_of(&**groups, &example.key));
        example.fields.extend(by.zip(group));
        // An example without its group is kept, so that the join skips it with a message.
        own.leaves_out(&example, by).ok()?.map(String::from)
    };
    if let Some(index) = sources[0].deserializer().index() {
        (0..index.len()).for_each(|sequence| selection.preview(as_listed(index.key(sequence))));
        (0..index.len()).for_each(|sequence| _ = filter(index.key(sequence)));
        selection.check_spellings(false)?;
        selection.warnings().iter().for_each(|warning| log::warn!("{warning}"));
    }
    Ok(sources[0].clone().leaving_out(move |key, _| filter(key)))
}

/// The source at `place`, less the sequences that fail `where`. Their fields are the streams of text.
fn by_fields(config: &Config, sources: &[Source], place: usize, selection: Arc<Selection>) -> Result<Source> {
    let (as_listed, mut texts) = (spelling(config), text_streams(config, sources));
    let names = || texts.iter().map(|(name, _)| name.clone());
    if let Some(name) = selection.tested_fields().iter().find(|&name| names().all(|own| own != *name)) {
        return Err(tested_fields::unknown(&selection, name, names())
            .note("without corpora, a field is a stream with format = \"text\""));
    }
    texts.retain(|(name, _)| selection.tested_fields().contains(name));
    let filter = move |key: &[u8], seconds: Option<f64>| {
        let mut example = Example::new(as_listed(key));
        example.fields.extend(texts.iter().filter_map(|(name, own)| Some((&**name, text_of(&**own, key)?))));
        let seconds =
            &mut || seconds.ok_or_else(|| Error::new(ErrorKind::Empty, "the sequence has no length"));
        let filter = selection.leaves_out_by_fields(&example, (&(), selection.tested_fields()), seconds);
        filter.map(|filter| filter.map(String::from)).map_err(|error| error.for_key(key))
    };
    // A filter cannot fail in the join, so a field that the expression cannot read is told now. A sequence without
    // a length is kept, so that the join skips it with a message.
    if let Some(index) = sources[place].deserializer().index() {
        let mut faults = (0..index.len()).filter_map(|sequence| filter(index.key(sequence), None).err());
        faults.find(|fault| fault.kind() != ErrorKind::Empty).map_or(Ok(()), Err)?;
    }
    Ok(sources[place].clone().leaving_out(move |key, seconds| filter(key, seconds).ok()?))
}

/// How a selection spells a source's keys.
fn spelling(config: &Config) -> fn(&[u8]) -> &[u8] {
    let is_short = config.streams.first().is_some_and(|(_, stream)| stream.key == KeyMatch::Basename);
    if is_short { basename } else { |key| key }
}

fn text_streams(config: &Config, sources: &[Source]) -> Vec<(String, Arc<dyn Deserializer>)> {
    let is_text = |name: &str| config.streams.get(name).is_some_and(|stream| stream.format == Format::Text);
    let named =
        sources.iter().map(|source| (source.streams().swap_remove(0).name, source.deserializer().clone()));
    named.filter(|(name, _)| is_text(name)).collect()
}

fn text_of(stream: &dyn Deserializer, key: &[u8]) -> Option<Field<Clip>> {
    let text = stream.original(tails(key).find_map(|tail| stream.find(tail))?, 0)?.ok()?;
    Some(Field::Value(Value::string(text.to_vec())))
}

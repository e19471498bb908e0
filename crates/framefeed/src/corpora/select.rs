//! Applies `[select]` to the streams that name their own files.

use std::sync::Arc;

use framefeed_core::value::Value;
use framefeed_core::{Error, Example, Field, Result, StreamInfo};
use framefeed_corpus::Selection;
use framefeed_io::Deserializer;
use framefeed_io::keys::{basename, tails};
use framefeed_pipeline::{KeyMatch, Source};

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
                    .leaving_out(move |_, seconds| selection.leaves_out_seconds(seconds?).map(String::from));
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

/// The first source, less the sequences whose examples are not wanted. Those have a key and the field `by`.
fn by_key(config: &Config, sources: &[Source], selection: &Arc<Selection>) -> Result<Source> {
    let is_short = config.streams.first().is_some_and(|(_, stream)| stream.key == KeyMatch::Basename);
    let as_listed: fn(&[u8]) -> &[u8] = if is_short { basename } else { |key| key };
    let groups = selection.options().by.as_ref().map(|by| text_stream(config, sources, by)).transpose()?;
    let own = selection.clone();
    let filter = move |key: &[u8]| {
        let (mut example, by) = (Example::new(as_listed(key)), own.options().by.as_deref());
        let group = groups.as_ref().and_then(|groups| {
            groups.original(tails(&example.key).find_map(|tail| groups.find(tail))?, 0)?.ok()
        });
        example.fields.extend(by.zip(group.map(|group| Field::Value(Value::string(group.to_vec())))));
        // An example without its group is kept, so that the join skips it with a message.
        own.leaves_out(&example, by).ok()?.map(String::from)
    };
    if let Some(index) = sources[0].deserializer().index() {
        (0..index.len()).for_each(|sequence| selection.preview(as_listed(index.key(sequence))));
        (0..index.len()).for_each(|sequence| _ = filter(index.key(sequence)));
        selection.check_spellings()?;
        selection.warnings().iter().for_each(|warning| log::warn!("{warning}"));
    }
    Ok(sources[0].clone().leaving_out(move |key, _| filter(key)))
}

fn text_stream(config: &Config, sources: &[Source], name: &str) -> Result<Arc<dyn Deserializer>> {
    let is_text = config.streams.get(name).is_some_and(|stream| stream.format == Format::Text);
    let source = sources.iter().find(|source| is_text && source.streams()[0].name == name);
    source.map(|source| source.deserializer().clone()).ok_or_else(|| {
        Error::config(format!(
            "select: by = {name:?} needs corpora, or a stream of that name with format = \"text\""
        ))
    })
}

//! What templates, prompts and placeholders add to a stream of the corpora.

use framefeed_core::{Error, Result};
use framefeed_corpus::{Corpora, FieldReading, FieldStream};
use framefeed_manifest::{FieldKind, Manifest};
use framefeed_pipeline::{Placeholder, StreamOptions};

use crate::{Config, StreamConfig};

/// The stream called `name`, with what its `table` says of its text.
pub(super) fn worded(name: &str, table: &StreamConfig, reading: FieldReading) -> FieldStream {
    let mut stream = FieldStream::new(name, reading);
    (stream.wording, stream.inputs) = (table.wording(name), table.model_inputs());
    (stream.min_per_second, stream.max_per_second) = (table.min_per_second, table.max_per_second);
    stream
}

/// Refuses a field in braces that a corpus does not have as text.
pub(super) fn check_field(manifest: &Manifest, field: &str) -> Result<()> {
    match manifest.kind_of(field) {
        Ok(FieldKind::Text | FieldKind::Numbers(_)) => Ok(()),
        Ok(_) => Err(Error::config(format!("{{{field}}} holds no text"))
            .note("`placeholder` repeats a token for each stretch of the audio")),
        Err(error) => {
            Err(error.note("the `tags` of a corpus, or of `evaluate`, give all its utterances a field"))
        }
    }
}

/// Refuses a `key` of a stream that has files of its own.
pub(super) fn needs_corpus(key: &str) -> Error {
    Error::config(format!(
        "`{key}` needs the stream to be a field of a corpus, and not to have files of its own"
    ))
}

pub(super) fn placeholder(table: &StreamConfig, stream: &FieldStream) -> Result<Option<Placeholder>> {
    let id = stream.tokenizer().and_then(|tokenizer| tokenizer.placeholder());
    table.placeholder.as_ref().zip(id).map(|(own, id)| own.with_id(id)).transpose()
}

/// The stream of what a model is fed, if the labels at this `place` among `streams` ask for it. It gets a name that
/// no other stream has.
pub(super) fn inputs(config: &Config, streams: &[FieldStream], place: usize) -> Result<Option<FieldStream>> {
    let labels = &streams[place];
    let Some(usual) = labels.inputs.map(|inputs| inputs.name()) else { return Ok(None) };
    if labels.name == usual {
        return Err(Error::config(format!("stream `{usual}` holds labels, and adds a stream of that name"))
            .note("call it `labels`"));
    }
    let is_taken = config.streams.contains_key(usual) || streams.iter().any(|stream| stream.name == usual);
    let name = if is_taken { format!("{}_{usual}", labels.name) } else { usual.into() };
    Ok(Some(labels.clone().into_inputs(name, place)))
}

/// The name and the options of each stream of inputs. `of_labels` gives the options of a stream by its place.
pub(super) fn options_of_inputs<'a>(
    corpora: &Corpora,
    of_labels: impl Fn(usize) -> &'a StreamOptions,
) -> Vec<(String, StreamOptions)> {
    let with_options = |stream: &FieldStream| {
        let mut options = StreamOptions::default();
        options.placeholder = of_labels(stream.inputs_of?).placeholder.clone();
        // A model puts audio wherever it finds the placeholder, be that in a gap.
        options.pad = options.placeholder.as_ref().is_some_and(|own| own.id == 0).into();
        Some((stream.name.clone(), options))
    };
    corpora.field_streams().filter_map(with_options).collect()
}

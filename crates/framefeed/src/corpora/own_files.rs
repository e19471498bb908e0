//! A stream of audio or text that names its own files is short for a corpus of that one stream.

use std::sync::Arc;

use framefeed_core::Result;
use framefeed_corpus::{Corpora, CorpusPart, FieldReading, FieldStream, StreamOrigin};
use framefeed_manifest::Manifest;
use framefeed_randomizer::Mode;

use super::listed::wanted_fields;
use super::reading;
use crate::formats::audio::AudioForm;
use crate::formats::{Format, Opened, Request};

/// A stream of `format = "audio"`. Opening reads every file's header, so all lengths are exact.
pub(crate) fn open_audio(request: &Request<'_>) -> Result<Opened> {
    const FIELD: &str = "audio";
    let (name, table) = (request.name(), request.stream());
    let form = AudioForm::new(request.config, name, table)?;
    let manifest = Manifest::of_audio_files(&request.files().into(), table.segments.as_deref())?;
    let reader = manifest.clip_reader(FIELD, &form.options.clone().requires_files(true))?;
    let steps = form.steps(reader.rate())?;
    let mut opened = open(request, Arc::new(manifest), FIELD, FieldReading::Audio(reader.into()), true)?;
    opened.steps = steps;
    Ok(opened)
}

/// A stream of `format = "text"`.
pub(crate) fn open_text(request: &Request<'_>) -> Result<Opened> {
    let (config, name, table) = (request.config, request.name(), request.stream());
    let manifest = Arc::new(Manifest::text(&request.files().into())?);
    let reading =
        reading::of_text(config, name, table, &[(manifest.clone(), name.into(), manifest.kind_of(name)?)]);
    let reading = reading.map_err(|error| error.context(format_args!("stream `{name}`")))?;
    let is_alone = config.streams.values().all(|stream| stream.format == Format::Text);
    let is_exact = is_alone || config.batch.mode != Mode::Sequences || reading::needs_lengths(table);
    open(request, manifest, name, reading, is_exact)
}

fn open(
    request: &Request<'_>,
    manifest: Arc<Manifest>,
    field: &str,
    reading: FieldReading,
    exact_lengths: bool,
) -> Result<Opened> {
    let streams = vec![FieldStream { exact_lengths, ..FieldStream::new(request.name(), reading) }];
    let origins = vec![StreamOrigin::Field(field.into())];
    let lists = manifest.example_lists(&wanted_fields(&streams, &origins))?;
    let part = CorpusPart::new(request.name(), lists, origins);
    Corpora::open(streams, vec![part], &request.config.io()).map(Opened::new)
}

//! A stream of audio or text that names its own files is short for a corpus of that one stream.

use std::sync::Arc;

use framefeed_core::Result;
use framefeed_corpus::{Corpora, CorpusPart, FieldReading, FieldStream, StreamOrigin};
use framefeed_manifest::Manifest;
use framefeed_randomizer::Mode;

use super::listed::wanted_fields;
use super::{prompts, reading};
use crate::formats::audio::AudioForm;
use crate::formats::{Format, Opened, Request};

/// Streams of `format = "audio"` that name the same files. Opening reads every file's header, so all lengths are exact.
pub(crate) fn open_audio(request: &Request<'_>) -> Result<Opened> {
    const FIELD: &str = "audio";
    let config = request.config;
    let form = |(name, _)| {
        let table = config.completed_stream(name, |other| config.name_the_same_audio(name, other))?;
        Ok((name, AudioForm::new(config, name, &table)?))
    };
    let forms = request.streams().map(form).collect::<Result<Vec<_>>>()?;
    let manifest = Manifest::of_audio_files(&request.files().into(), request.stream().segments.as_deref())?;
    let (mut streams, mut steps) = (Vec::new(), Vec::new());
    for (name, form) in forms {
        let reader = manifest.clip_reader(FIELD, &form.options.clone().requires_files(true))?;
        steps.push(form.steps(reader.rate())?);
        streams.push(FieldStream {
            exact_lengths: true,
            ..FieldStream::new(name, FieldReading::Audio(reader.into()))
        });
    }
    let mut opened = open(request, Arc::new(manifest), FIELD, streams)?;
    (opened.steps, opened.later_steps) = (steps.remove(0), steps);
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
    let stream = FieldStream { exact_lengths: is_exact, ..prompts::worded(name, table, reading) };
    if let Some(field) = stream.other_fields().next() {
        return Err(prompts::needs_corpus(&format!("{{{field}}}")).context(format_args!("stream `{name}`")));
    }
    open(request, manifest, name, vec![stream])
}

fn open(
    request: &Request<'_>,
    manifest: Arc<Manifest>,
    field: &str,
    streams: Vec<FieldStream>,
) -> Result<Opened> {
    let origins = vec![StreamOrigin::Field(field.into()); streams.len()];
    let lists = manifest.example_lists(&wanted_fields(&streams, &origins))?;
    let part = CorpusPart::new(request.name(), lists, origins);
    Corpora::open(streams, vec![part], &request.config.io()).map(Opened::new)
}

//! What a stream with a `target` makes of each example as a whole.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::{FieldReading, FieldStream, SUPERVISIONS, WhisperLabels, WhisperOptions};
use framefeed_manifest::{LANGUAGE_NAMES, Manifest};

use super::reading;
use crate::{Config, CorpusConfig, Format, StreamConfig, Target};

/// What Transformers calls the ids that a decoder is fed.
const DECODER_INPUTS: &str = "decoder_input_ids";

/// The field that a corpus is asked for.
pub(super) fn field(target: Target, stream: &StreamConfig) -> String {
    match target {
        Target::Whisper => stream.field.as_deref().unwrap_or("text").into(),
        Target::Supervisions | Target::Activity => SUPERVISIONS.into(),
    }
}

/// Refuses activity of files that tell nothing of who speaks when, since every frame would be active.
pub(super) fn check_turns(config: &Config, corpus: &CorpusConfig, target: Target) -> Result<()> {
    let is_bare =
        matches!(corpus.format, Some(Format::Folder | Format::Audio)) && corpus.supervisions.is_empty();
    if target == Target::Activity && is_bare && config.concatenate.is_none() && config.overlap.is_none() {
        return Err(Error::config("target = \"activity\" needs turns, and a folder of audio has none")
            .note("the corpus's `supervisions` names files of them, such as RTTM"));
    }
    Ok(())
}

/// How the stream called `name` is read from these `manifests`.
pub(super) fn reading<'a>(
    config: &Config,
    name: &str,
    stream: &StreamConfig,
    mut manifests: impl Iterator<Item = &'a Manifest>,
) -> Result<FieldReading> {
    if stream.target != Some(Target::Whisper) {
        return Ok(FieldReading::Supervisions);
    }
    if stream.aligned.is_some() {
        return Err(Error::config("`aligned` does not apply to target = \"whisper\"").note(
            "its labels are of the whole example; [windows] cuts recordings together with their text",
        ));
    }
    if config.streams.values().all(|own| own.target.is_some()) {
        return Err(Error::config("target = \"whisper\" needs a stream of audio"));
    }
    let tokenizer = stream.tokenizer.as_deref().ok_or_else(|| {
        Error::config("target = \"whisper\" needs `tokenizer`, the path of the model's tokenizer.json")
    })?;
    let usual = WhisperOptions::new(reading::tokenizer_options(config, stream, tokenizer));
    let labels = WhisperLabels::open(
        (usual.clone())
            .timestamps(stream.timestamps.unwrap_or(usual.timestamps))
            .previous_text(stream.previous_text.unwrap_or(usual.previous_text))
            .max_length(stream.max_length.map_or(usual.max_length, |most| most as usize)),
    )?;
    let has_language = |own: &Manifest| {
        own.field_among(&LANGUAGE_NAMES).is_some()
            || own.has_only_in_supervisions("language").unwrap_or(false)
    };
    if labels.needs_language() && !manifests.all(has_language) {
        log::warn!(
            "stream `{name}` has no `prefix` and a corpus has no `language`, so its labels tell Whisper neither the \
             language nor the task; write prefix = [\"<|en|>\", \"<|transcribe|>\"], with the corpus's language"
        );
    }
    Ok(FieldReading::WhisperLabels(Arc::new(labels)))
}

/// The stream of what the decoder is fed, if `labels` hide a prompt. It is named so that none of `streams` has its name.
pub(super) fn decoder_inputs(labels: &FieldStream, streams: &[FieldStream]) -> Option<FieldStream> {
    let FieldReading::WhisperLabels(own) = &labels.reading else { return None };
    let is_taken = streams.iter().any(|stream| stream.name == DECODER_INPUTS);
    let name = if is_taken { format!("{}_{DECODER_INPUTS}", labels.name) } else { DECODER_INPUTS.into() };
    own.has_prompts().then(|| FieldStream::new(name, FieldReading::WhisperInputs(own.clone())))
}

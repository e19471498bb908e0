//! What a stream with a `target` makes of each example as a whole.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::{FieldReading, SUPERVISIONS, WhisperLabels, WhisperOptions};
use framefeed_manifest::{LANGUAGE_NAMES, Manifest};

use super::{prompts, reading};
use crate::{Config, CorpusConfig, Format, StreamConfig, Target};

/// The field that a corpus is asked for.
pub(super) fn field(manifest: &Manifest, target: Target, stream: &StreamConfig) -> Result<String> {
    let field = if target == Target::Whisper { stream.own_field("") } else { SUPERVISIONS };
    // A supervision has its `text` under that name, whatever the corpus calls it.
    if stream.template.is_some() && field != "text" {
        prompts::check_field(manifest, field)?;
    }
    Ok(field.into())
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
        Error::config("target = \"whisper\" needs `tokenizer`, such as \"openai/whisper-small\" or the path of a tokenizer.json")
    })?;
    let usual = WhisperOptions::new(reading::tokenizer_options(config, stream, tokenizer));
    let labels = WhisperLabels::open(
        (usual.clone())
            .wording(config.streams[name].wording(name))
            .timestamps(stream.timestamps.unwrap_or(usual.timestamps))
            .previous_text(stream.previous_text.unwrap_or(usual.previous_text))
            .max_length(stream.max_length.map_or(usual.max_length, |most| most as usize)),
    )?;
    let has_language = |own: &Manifest| {
        own.field_among(&LANGUAGE_NAMES).is_some()
            || own.has_only_in_supervisions("language").unwrap_or(false)
    };
    if labels.needs_language() && !manifests.all(has_language) {
        return Err(Error::config("Whisper must be told the language, but a corpus has no field `language`")
            .note("give that corpus, or `evaluate`, tags = { language = \"en\" }")
            .note("or write prefix = [\"<|en|>\", \"<|transcribe|>\"]"));
    }
    Ok(FieldReading::WhisperLabels(Arc::new(labels)))
}

//! What a stream's keys, and what its field holds, make of that field.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::{ArrayOptions, FieldReading, NO_FIELD};
use framefeed_manifest::{FieldKind, Manifest, TEXT_NAMES, stated_classes};
use framefeed_text::{Tokenizer, TokenizerKind, TokenizerOptions, Unit};

use super::prompts;
use crate::{Config, StreamConfig};

/// The `tokenizer` that leaves text as it is.
const NO_TOKENIZER: &str = "none";

/// The field of a stream, and what it holds. A stream with keys for audio is audio, and if it names no field and
/// its own name is none, it is the corpus's audio.
pub(super) fn field(manifest: &Manifest, name: &str, stream: &StreamConfig) -> Result<(String, FieldKind)> {
    let field = stream.own_field(name);
    if stream.template.is_some() {
        let checked = if field == NO_FIELD { Ok(()) } else { prompts::check_field(manifest, field) };
        return match stream.asks_for_audio() {
            true => Err(Error::config("`template` does not apply to a field of audio")),
            false => checked.map(|()| (field.into(), FieldKind::Text)),
        };
    }
    let kind = manifest.kind_of(field);
    if !stream.asks_for_audio() {
        let is_text = |name: &str| TEXT_NAMES.iter().any(|usual| usual.eq_ignore_ascii_case(name));
        return match kind? {
            FieldKind::Audio if is_text(name) => {
                Err(Error::config(format!("its field `{field}` names audio files, and holds no text"))
                    .note("`field` picks another, and `columns` names those of a table without a header"))
            }
            kind => Ok((field.into(), kind)),
        };
    }
    let field = match (kind, manifest.audio_field().filter(|_| stream.field.is_none())) {
        (Ok(FieldKind::Audio), _) => field,
        (_, Some(own)) => own,
        (Ok(FieldKind::KaldiFeatures(_)), None) => {
            return Err(Error::config(
                "`audio`, `augment` and `features` need audio, but the field holds stored features",
            ));
        }
        (kind, None) => kind.map(|_| field)?,
    };
    Ok((field.into(), FieldKind::Audio))
}

/// How a field that is no audio is read. `fields` are that field in each corpus, with what it holds there.
pub(super) fn of_text(
    config: &Config,
    name: &str,
    stream: &StreamConfig,
    fields: &[(Arc<Manifest>, String, FieldKind)],
) -> Result<FieldReading> {
    let kinds: Vec<_> = fields.iter().map(|(.., kind)| kind.clone()).collect();
    let reading = match (stream.tokenizer.as_deref(), stream.dim, &kinds[..]) {
        (Some(NO_TOKENIZER), ..) => FieldReading::Strings,
        (Some(tokenizer), ..) => {
            let mut options = tokenizer_options(config, stream, tokenizer);
            if options.kind == TokenizerKind::Listed(Unit::Label)
                && options.states.is_none()
                && stream.template.is_none()
            {
                options.states =
                    stated_classes(name, fields.iter().map(|(manifest, field, _)| (&**manifest, &**field)))?;
            }
            return Ok(FieldReading::Tokens(Arc::new(Tokenizer::open(&options)?)));
        }
        (None, ..) if text_key(stream).is_some() => FieldReading::Strings,
        (None, Some(dim), _) => FieldReading::Numbers(dim),
        (None, None, &[FieldKind::Numbers(dim), ..]) if kinds.iter().all(|kind| *kind == kinds[0]) => {
            FieldReading::Numbers(dim)
        }
        (None, None, _) => FieldReading::Strings,
    };
    let is_strings = matches!(reading, FieldReading::Strings);
    if stream.separator.is_some() && !is_strings {
        return Err(Error::config("`separator` does not apply to numbers")
            .note("tokenizer = \"none\" makes them strings"));
    }
    match token_key(stream).or(stream.dim.filter(|_| is_strings).map(|_| "dim")) {
        Some(key) => Err(Error::config(format!(
            "`{key}` needs a `tokenizer`, such as \"label\", \"words\" or \"chars\""
        ))),
        None => Ok(reading),
    }
}

/// A stream's keys for its `tokenizer`.
pub(super) fn tokenizer_options(config: &Config, stream: &StreamConfig, tokenizer: &str) -> TokenizerOptions {
    let mut options = TokenizerOptions::new(tokenizer)
        .base(&config.base)
        .io(config.io())
        .reserve_blank(stream.reserve_blank);
    (options.states, options.unknown, options.dim) =
        (stream.states.clone(), stream.unknown.clone(), stream.dim);
    (options.prefix, options.suffix) = (stream.prefix.clone(), stream.suffix.clone());
    options.separator = stream.separator.clone();
    options.placeholder = stream.placeholder.as_ref().map(|own| own.token.clone());
    options
}

/// How stored arrays are read. `fields` are their field in each corpus, and the first gives their form.
pub(super) fn of_arrays(
    stream: &StreamConfig,
    fields: &[(Arc<Manifest>, String, FieldKind)],
) -> Result<FieldReading> {
    if let Some(key) = string_key(stream) {
        return Err(Error::config(format!("`{key}` does not apply to a field of stored arrays")));
    }
    let options = ArrayOptions { dim: stream.dim, dtype: stream.dtype, ..ArrayOptions::default() };
    let reader = |(manifest, field, kind): &(Arc<Manifest>, String, FieldKind)| match kind {
        FieldKind::Array => manifest.array_reader(field, &options),
        _ => Err(Error::config(format!("`{field}` holds stored arrays in only some of the corpora"))),
    };
    let mut readers = fields.iter().map(reader).collect::<Result<Vec<_>>>()?;
    Ok(FieldReading::Array(readers.swap_remove(0).into()))
}

fn token_key(stream: &StreamConfig) -> Option<&'static str> {
    let keys = [
        ("states", stream.states.is_some()),
        ("unknown", stream.unknown.is_some()),
        ("prefix", !stream.prefix.is_empty()),
        ("suffix", !stream.suffix.is_empty()),
        ("reserve_blank", stream.reserve_blank),
        ("prompt", stream.prompt.is_some()),
        ("inputs", stream.inputs.is_some()),
        ("placeholder", stream.placeholder.is_some()),
    ];
    keys.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
}

/// The first key that is set, of those that make a field text even if it holds numbers.
fn text_key(stream: &StreamConfig) -> Option<&'static str> {
    stream.key_of_utterance().or(stream.clean.first().map(|_| "clean"))
}

/// The first key that is set, of those that only a field of text takes.
fn string_key(stream: &StreamConfig) -> Option<&'static str> {
    let key = stream.tokenizer.as_ref().map(|_| "tokenizer").or(token_key(stream)).or(text_key(stream));
    key.or(stream.separator.as_ref().map(|_| "separator"))
}

pub(super) fn refuse_text_keys(stream: &StreamConfig) -> Result<()> {
    match string_key(stream).or(stream.dim.map(|_| "dim")).or(stream.frame_period.map(|_| "frame_period")) {
        Some(key) => Err(Error::config(format!("`{key}` does not apply to a field of audio"))),
        None => Ok(()),
    }
}

/// Whether a key of the stream goes by its lengths.
pub(super) fn needs_lengths(stream: &StreamConfig) -> bool {
    let has_number =
        stream.min_length.or(stream.max_length).or(stream.upsample).or(stream.max_in_batch).is_some();
    has_number
        || stream.defines_mb_size
        || stream.count_total
        || stream.broadcast
        || stream.aligned == Some(true)
}

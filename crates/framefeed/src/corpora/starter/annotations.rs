//! The streams of a first config that hold what the corpus tells of its utterances.

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_manifest::{Classes, Coverage, LANGUAGE_NAMES, Manifest, SPEAKER_NAMES};
use toml::Value;

use super::writing::Purpose;
use crate::formats::Format;

pub(super) const TOKENS: &str =
    "# tokenizer = \"bytes\" # ids in place of strings; or a SentencePiece model or a tokenizer.json\n";
const CLASS: &str = "tokenizer = \"label\" # one class id for each utterance\n";
const SPEAKER_CLASS: &str = "# tokenizer = \"label\" # one class id for each utterance\n\
    # states = \"speakers.txt\" # `framefeed vocab --tokenizer label --field speaker CONFIG` lists them\n";

pub(super) fn head(stream: &str, field: &str) -> String {
    let field = if stream == field { String::new() } else { format!("field = {}\n", Value::from(field)) };
    format!("[streams.{stream}]\n{field}")
}

pub(super) fn annotations(manifest: &Manifest, format: Format, purpose: Purpose) -> Result<Vec<String>> {
    let unreadable = |stream: &str, error: Error| {
        error.context(format_args!("stream `{stream}`")).note(format_args!(
            "to do without it, write a config with format = \"{format}\" and `path` in [corpora.train], and \
             [streams.audio]"
        ))
    };
    let covered = |stream, field: Option<String>| {
        let coverage = field.as_ref().map(|field| manifest.coverage(field)).transpose();
        coverage.map(|coverage| field.zip(coverage)).map_err(|error| unreadable(stream, error))
    };
    let mut tables = Vec::new();
    let field = manifest.transcript_field().map_err(|error| unreadable("text", error))?;
    // The sample that gave the fields may have missed the few utterances with a transcript.
    let name = field.as_deref().unwrap_or("text");
    let text = match manifest.coverage(name) {
        // Labels with times beside the audio are no transcripts, and need keys that cannot be guessed.
        Err(error) if format == Format::Folder && error.kind() == ErrorKind::WrongKind => {
            log::warn!("the config leaves out the stream `text`: {error}");
            None
        }
        Err(error) => return Err(unreadable("text", error)),
        Ok(coverage) => (field.is_some() || coverage.present > 0).then_some(coverage),
    };
    tables.extend(text.as_ref().map(|coverage| target("text", name, coverage, TOKENS)));

    // The folders of transcribed audio may stand for anything, and those of other audio for classes.
    let is_folder = format == Format::Folder;
    let has_text = field.is_some() || text.is_some();
    let label = manifest.label_field(has_text).filter(|_| !is_folder || !has_text);
    if let Some((field, coverage)) = covered("label", label)? {
        let keys =
            if coverage.present > 0 { class_keys(manifest.classes(&field)?, purpose) } else { "".into() };
        let is_stray = is_folder && coverage.present < coverage.absent;
        let table = if is_stray { extra } else { target };
        tables.push(table("label", &field, &coverage, &keys));
    }
    for (stream, names, keys) in
        [("speaker", &SPEAKER_NAMES[..], SPEAKER_CLASS), ("language", &LANGUAGE_NAMES, "")]
    {
        let is_meant = |_: &String| !is_folder || (has_text && manifest.names_files_by_speaker());
        let found = covered(stream, manifest.field_among(names).filter(is_meant))?;
        tables.extend(found.map(|(field, coverage)| extra(stream, &field, &coverage, keys)));
    }
    Ok(tables)
}

/// The table of what a model is to learn. An utterance without it is a fault, which the reader tells of.
fn target(stream: &str, field: &str, coverage: &Coverage, keys: &str) -> String {
    match (coverage.present, coverage.absent + coverage.faulty) {
        (0, _) => extra(stream, field, coverage, keys),
        (_, 0) => head(stream, field) + keys,
        (_, lacking) => {
            format!(
                "# {lacking} of the utterances lack this, and are skipped:\n{}{keys}",
                head(stream, field)
            )
        }
    }
}

/// The table of what is only good to know. It is a comment if some utterances do not have it, since it would
/// cost them.
fn extra(stream: &str, field: &str, coverage: &Coverage, keys: &str) -> String {
    let (table, absent) = (head(stream, field) + keys, coverage.absent);
    if absent == 0 {
        return table;
    }
    log::warn!(
        "the config leaves out the stream `{stream}`, since {absent} of the utterances have no one `{field}`"
    );
    let lines = table.lines().map(|line| format!("# {}\n", line.trim_start_matches("# ")));
    format!("# {absent} of the utterances lack this:\n{}", lines.collect::<String>())
}

/// The keys that give a label the same id, out of the same number, in every corpus that the config reads.
fn class_keys(classes: Classes, purpose: Purpose) -> String {
    classes.warning().filter(|_| purpose == Purpose::Saving).inspect(|warning| log::warn!("{warning}"));
    match (classes, purpose) {
        (Classes::Numbered(largest), _) => {
            format!("{CLASS}dim = {} # the classes; each label is its own id\n", largest + 1)
        }
        (Classes::Declared(names), _) | (Classes::Named(names), Purpose::Saving) if !names.is_empty() => {
            let names: String =
                names.into_iter().map(|name| format!("    {},\n", Value::from(name))).collect();
            format!("{CLASS}states = [ # the classes, in the order of their ids\n{names}]\n")
        }
        _ => String::new(),
    }
}

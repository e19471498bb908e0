//! The characters, words or labels in a field of text.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use framefeed::{Config, CorpusConfig, Error, Format, Result, StreamConfig};
use framefeed_io::files;
use framefeed_manifest::recognize::is_named_as_input_cfg;
use framefeed_manifest::{Classes, SPEAKER_NAMES, TEXT_NAMES};
use framefeed_mlf::Vocabulary;
use framefeed_text as text;

use crate::named_files::io;
use crate::output::counted;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Unit {
    Chars,
    Words,
    Label,
}

/// Adds the names in a field of the corpus, the config or the file at `path`, and gives the files that were read.
/// `classes` gets those of each field of labels.
pub(super) fn add_names(
    vocabulary: &mut Vocabulary,
    classes: &mut Vec<Classes>,
    path: &Path,
    unit: Unit,
    field: Option<&str>,
) -> Result<Vec<PathBuf>> {
    let (splitter, usual) = match unit {
        Unit::Chars => (text::Unit::Chars, TEXT_NAMES.to_vec()),
        Unit::Words => (text::Unit::Words, TEXT_NAMES.to_vec()),
        Unit::Label => (text::Unit::Label, [&["label"][..], &SPEAKER_NAMES].concat()),
    };
    let mut inputs = vec![path.to_owned()];
    let is_config = files::has_extension(path, &["toml"]) || is_named_as_input_cfg(path);
    let config = is_config.then(|| Config::load(path)).transpose()?;
    // A config may have only the stream of tokens, under any name.
    let is_named = |config: &&Config| usual.iter().any(|name| config.streams.contains_key(*name));
    let tokens =
        config.iter().filter(|config| !is_named(config)).flat_map(|config| cut_into(config, splitter)).next();
    let field = field.or(tokens.map(|(name, _)| &**name));
    let corpora = match &config {
        Some(config) => corpora_of(config, field, &usual),
        None => vec![(corpus_at(path)?, field.map(String::from))],
    };
    let config = config.unwrap_or_default();
    for (corpus, field) in corpora {
        let Some(manifest) = corpus.open_manifest(&config)? else { continue };
        let is_plain = corpus.format == Some(Format::Text);
        let field = match field {
            None if unit != Unit::Label && !is_plain => manifest.transcript_field()?,
            field => field.or_else(|| manifest.field_among(&usual)).or_else(|| is_plain.then(String::new)),
        };
        let in_shards =
            || manifest.supervisions_in_shards()?.fields.into_iter().find(|own| usual.contains(&&**own));
        let field = field.or_else(in_shards).ok_or_else(|| {
            Error::config(format!("name one of its fields with --field: {}", manifest.fields().join(", ")))
                .in_file(path)
        })?;
        classes.extend((unit == Unit::Label).then(|| manifest.classes(&field)).transpose()?);
        let mut add = |name: &str| {
            Some(name)
                .filter(|name| !name.is_empty())
                .into_iter()
                .for_each(|name| vocabulary.add_name(name.as_bytes()));
            Ok::<_, Infallible>(())
        };
        let of_field =
            cut_into(&config, splitter).filter(|(name, _)| config.field_of(&corpus, name) == field);
        let separator = of_field.filter_map(|(_, stream)| stream.separator.as_deref()).next();
        let whole = separator.map(str::trim);
        // Joining texts adds what none of them need have.
        let is_composed =
            config.windows.is_some() || config.concatenate.is_some() || config.overlap.is_some();
        if unit != Unit::Label && (is_composed || separator.is_some()) {
            whole.into_iter().for_each(|token| _ = add(token));
            splitter.space().into_iter().for_each(|space| _ = add(space));
        }
        let (mut first_fault, mut faults) = (None, 0);
        manifest.for_each_text(&field, |text| match text {
            Ok(text) => _ = splitter.split(text, whole, &mut add),
            Err(fault) => (first_fault, faults) = (first_fault.take().or(Some(fault)), faults + 1),
        })?;
        first_fault
            .iter()
            .for_each(|first| log::warn!("passed over {}, such as {first}", counted(faults, "utterance")));
        inputs.extend(manifest.files().iter().map(|file| file.path().to_owned()));
    }
    Ok(inputs)
}

/// The streams of a config whose tokenizer cuts text into this `unit`.
fn cut_into(config: &Config, unit: text::Unit) -> impl Iterator<Item = (&String, &StreamConfig)> {
    let is_kind = move |kind: &str| text::TokenizerKind::from(kind) == text::TokenizerKind::Listed(unit);
    config.streams.iter().filter(move |(_, stream)| stream.tokenizer.as_deref().is_some_and(is_kind))
}

/// Puts labels in the order of the ids that they have without a state list, if they have any.
pub(super) fn keep_own_order(vocabulary: &mut Vocabulary, classes: &[Classes]) {
    for own in classes {
        own.warning().inspect(|warning| log::warn!("{warning}"));
        if let (Classes::Declared(names), _) | (Classes::Named(names), 1) = (own, classes.len()) {
            names.iter().for_each(|name| vocabulary.place_name(name.as_bytes()));
        }
    }
    if !classes.is_empty() && classes.iter().all(|own| matches!(own, Classes::Numbered(_))) {
        let mut numbers = vocabulary.lines();
        numbers.sort_by_cached_key(|(number, _)| text::own_id(&String::from_utf8_lossy(number)));
        numbers.iter().for_each(|(number, _)| vocabulary.place_name(number));
    }
}

fn lines(paths: &[PathBuf]) -> CorpusConfig {
    CorpusConfig::default().format(Format::Text).path(paths.to_vec())
}

/// A file that is no corpus has lines of a key and a value. So does a file of a Kaldi directory, which stands for itself.
fn corpus_at(path: &Path) -> Result<CorpusConfig> {
    let found =
        Format::of_corpus(&io(), path)?.filter(|(format, _)| path.is_dir() || *format != Format::KaldiDir);
    let Some((format, paths)) = found else { return Ok(lines(&[path.into()])) };
    let mut corpus = CorpusConfig::default().format(format).path(paths);
    corpus.open_by_guess(&Config::default())?;
    Ok(corpus)
}

/// Each corpus of a config that has the stream, and its field if that is known.
fn corpora_of(config: &Config, field: Option<&str>, usual: &[&str]) -> Vec<(CorpusConfig, Option<String>)> {
    let name = field.or_else(|| usual.iter().copied().find(|name| config.streams.contains_key(*name)));
    if let Some(stream) =
        name.and_then(|name| config.streams.get(name)).filter(|own| own.format == Format::Text)
    {
        return vec![(lines(&stream.path), None)];
    }
    let of_corpus = |corpus: &CorpusConfig| {
        let own =
            name.and_then(|name| corpus.streams.get(name)).filter(|own| own.format == Some(Format::Text));
        (
            own.map_or_else(|| corpus.clone(), |own| lines(&own.path)),
            name.map(|name| config.field_of(corpus, name)),
        )
    };
    config.corpora.values().map(of_corpus).collect()
}

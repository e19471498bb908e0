//! The characters, words or labels in a field of text.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use framefeed::{Clean, Config, CorpusConfig, Error, Format, Result, StreamConfig};
use framefeed_io::files;
use framefeed_manifest::recognize::is_named_as_input_cfg;
use framefeed_manifest::{Classes, SPEAKER_NAMES, TEXT_NAMES};
use framefeed_mlf::Vocabulary;
use framefeed_text as text;

use super::filled;
use crate::named_files::io;
use crate::output::counted;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Unit {
    Chars,
    Words,
    Label,
}

/// Adds the names in a field of the corpus, the config or the file at `path`, and gives the files that were read.
/// `classes` gets those of each field of labels. Any steps of `clean` replace those of a config's streams.
pub(super) fn add_names(
    vocabulary: &mut Vocabulary,
    classes: &mut Vec<Classes>,
    path: &Path,
    unit: Unit,
    field: Option<&str>,
    clean: &[Clean],
) -> Result<Vec<PathBuf>> {
    let (splitter, usual) = match unit {
        Unit::Chars => (text::Unit::Chars, TEXT_NAMES.to_vec()),
        Unit::Words => (text::Unit::Words, TEXT_NAMES.to_vec()),
        Unit::Label => (text::Unit::Label, [&["label"][..], &SPEAKER_NAMES].concat()),
    };
    let mut inputs = vec![path.to_owned()];
    let is_config = files::has_extension(path, &["toml"]) || is_named_as_input_cfg(path);
    let mut config = is_config.then(|| Config::load(path)).transpose()?;
    let streams = config.iter_mut().flat_map(|config| config.streams.values_mut());
    streams.filter(|_| !clean.is_empty()).for_each(|stream| stream.clean = clean.into());
    // A config may have only the stream of tokens, under any name.
    let is_named = |config: &&Config| usual.iter().any(|name| config.streams.contains_key(*name));
    let tokens =
        config.iter().filter(|config| !is_named(config)).flat_map(|config| cut_into(config, splitter)).next();
    let field = field.or(tokens.map(|(name, _)| &**name));
    let name = config.as_ref().and_then(|config| {
        field
            .or_else(|| usual.iter().copied().find(|name| config.streams.contains_key(*name)))
            .map(String::from)
    });
    let corpora = match &config {
        Some(config) => corpora_of(config, name.as_deref()),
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
        let of_field = |(own, _): &(&String, _)| config.field_of(&corpus, own) == field;
        let named = name.as_ref().and_then(|name| config.streams.get_key_value(name));
        let is_named_one = |(own, _): &(&String, _)| Some(*own) == name.as_ref();
        let stream = cut_into(&config, splitter).find(is_named_one);
        let stream = stream.or_else(|| cut_into(&config, splitter).find(of_field)).or(named);
        let clean = stream.map_or(clean, |(_, own)| &own.clean);
        let with_fields = stream.filter(|(_, own)| own.template.is_some() || own.prompt.is_some());
        // The classes that a corpus states are those of the field as it stands.
        let has_own_order = unit == Unit::Label && clean.is_empty() && with_fields.is_none();
        classes.extend(has_own_order.then(|| manifest.classes(&field)).transpose()?);
        let mut add = |name: &str| {
            Some(name)
                .filter(|name| !name.is_empty())
                .into_iter()
                .for_each(|name| vocabulary.add_name(name.as_bytes()));
            Ok::<_, Infallible>(())
        };
        let separator =
            cut_into(&config, splitter).filter(of_field).find_map(|(_, stream)| stream.separator.as_deref());
        let whole = separator.map(str::trim);
        // Joining texts adds what none of them need have.
        let is_composed =
            config.windows.is_some() || config.concatenate.is_some() || config.overlap.is_some();
        if unit != Unit::Label && (is_composed || separator.is_some()) {
            whole.into_iter().for_each(|token| _ = add(token));
            splitter.space().into_iter().for_each(|space| _ = add(space));
        }
        let (mut first_fault, mut faults) = (None, 0);
        let mut visit = |text: Result<&str>, clean: &[Clean]| match text {
            Ok(text) => _ = splitter.split(&text::clean(clean, text), whole, &mut add),
            Err(fault) => (first_fault, faults) = (first_fault.take().or(Some(fault)), faults + 1),
        };
        match with_fields {
            Some((name, _)) => filled::for_each_text(&config, &corpus, name, |text| visit(text, &[]))?,
            None => manifest.for_each_text(&field, |text| visit(text, clean))?,
        }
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
fn corpora_of(config: &Config, name: Option<&str>) -> Vec<(CorpusConfig, Option<String>)> {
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

//! The characters, words or labels in a field of text.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use framefeed::manifest::{
    Classes, CorpusFormat, Manifest, ManifestOptions, SPEAKER_NAMES, TEXT_NAMES, recognize,
};
use framefeed::mlf::Vocabulary;
use framefeed::{Config, Error, Format, Result, files, text};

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
    for (options, field) in manifests(path, field, &usual)? {
        let manifest = Manifest::open(&options.clone().io(crate::io()))?;
        let is_plain = options.format == CorpusFormat::Text;
        let field = match field {
            None if unit != Unit::Label && !is_plain => manifest.transcript_field()?,
            field => field.or_else(|| manifest.field_among(&usual)).or_else(|| is_plain.then(String::new)),
        };
        let field = field.ok_or_else(|| {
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
        let (mut first_fault, mut faults) = (None, 0);
        manifest.for_each_text(&field, |text| match text {
            Ok(text) => _ = splitter.split(text, &mut add),
            Err(fault) => (first_fault, faults) = (first_fault.take().or(Some(fault)), faults + 1),
        })?;
        first_fault
            .iter()
            .for_each(|first| log::warn!("passed over {}, such as {first}", counted(faults, "utterance")));
        inputs.extend(manifest.files().iter().map(|file| file.path().to_owned()));
    }
    Ok(inputs)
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

/// Each manifest at `path`, and its field if that is known.
fn manifests(
    path: &Path,
    field: Option<&str>,
    usual: &[&str],
) -> Result<Vec<(ManifestOptions, Option<String>)>> {
    let lines = |path: &Path| ManifestOptions::new(CorpusFormat::Text, path);
    if !files::has_extension(path, &["toml"]) {
        // A file of a Kaldi directory stands for itself.
        let corpus = recognize(&crate::io(), path)?
            .filter(|corpus| path.is_dir() || corpus.format != CorpusFormat::KaldiDir);
        return Ok(vec![(corpus.unwrap_or_else(|| lines(path)), field.map(String::from))]);
    }
    let config = Config::load(path)?;
    let name = field.or_else(|| usual.iter().copied().find(|name| config.streams.contains_key(*name)));
    if let Some(stream) =
        name.and_then(|name| config.streams.get(name)).filter(|own| own.format == Format::Text)
    {
        return Ok(vec![(lines(path).paths(stream.path.clone()).base(&config.base), None)]);
    }
    let of_corpus = |corpus: &framefeed::CorpusConfig| {
        let own =
            name.and_then(|name| corpus.streams.get(name)).filter(|own| own.format == Some(Format::Text));
        let options = own.map(|own| lines(path).paths(own.path.clone()).base(&config.base));
        Some((
            options.or_else(|| corpus.manifest_options(&config.base))?,
            name.map(|name| config.field_of(corpus, name)),
        ))
    };
    Ok(config.corpora.values().filter_map(of_corpus).collect())
}

//! Turns a training config into one that reads the corpus of `evaluate`, with the streams as they are in training.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result, Storage, StreamInfo};
use framefeed_corpus::{AudioOptions, NO_FIELD};
use framefeed_manifest::recognize::is_named_as_input_cfg;
use framefeed_manifest::{
    FieldKind, GuessedPaths, LANGUAGE_NAMES, Manifest, Reach, SPEAKER_NAMES, TEXT_NAMES, names_training_set,
};
use framefeed_mlf::States;

use super::evaluated_times;
use super::starter::guess_paths;
use crate::formats::audio::AudioForm;
use crate::sources::{self, Additions};
use crate::{Config, CorpusConfig, Evaluate, Format, SelectConfig, SourceConfig, StreamConfig};

/// Fields of text for which a plain transcript cannot stand in.
const OTHER_TEXTS: [&str; 4] = ["tgt_text", "caption", "phn", "ltr"];

/// The config that is evaluated with, and what its data tells of the streams.
struct Training<'a> {
    config: Config,
    additions: &'a Additions,
    streams: OnceCell<Vec<StreamInfo>>,
}

/// The config whose own corpus is `corpus`.
pub(crate) fn replace_corpora(
    config: &Config,
    additions: &Additions,
    corpus: &CorpusConfig,
) -> Result<Config> {
    let mut config = Config { evaluate: Evaluate::No, augment: false, ..config.clone() };
    let training = Training { config: config.clone(), additions, streams: OnceCell::new() };
    let mut corpus = corpus.clone();
    if corpus.amounts().next().is_some() {
        return Err(Error::config("each utterance comes once, so there is no `weight` and no `repeat`"));
    }
    for stream in config.streams.values_mut() {
        (stream.min_per_second, stream.max_per_second) = (None, None);
        // The bounds of a stream of another utterance leave out no example.
        if stream.other_of.is_none() {
            (stream.min_length, stream.max_length) = (None, None);
        }
    }
    config.evaluate = Evaluate::Own;
    if corpus.path.is_empty() && corpus.streams.is_empty() {
        return select_anew(config, corpus);
    }
    (config.select, config.corpora) = (None, Default::default());

    let picks = |own: &SelectConfig| own.split.is_some() || own.keys.is_some() || own.condition.is_some();
    let is_guessed = corpus.format.is_none() && !corpus.select.as_ref().is_some_and(picks);
    let is_trained_on = |path: &PathBuf| {
        let resolved = |path| config.base.join(path).canonicalize().ok();
        training
            .config
            .corpora
            .values()
            .flat_map(|own| &own.path)
            .any(|own| own == path || resolved(own).is_some_and(|own| Some(own) == resolved(path)))
    };
    if let Some(select) = corpus.select.as_mut().filter(|_| corpus.path.iter().any(is_trained_on)) {
        keep_groups(select, &training.config);
    }
    let is_stated = corpus.format.is_some();
    training.recognize(&mut corpus)?;
    let mut manifest = training.open_manifest(&mut corpus, is_stated)?;
    if manifest.as_ref().map_or(Ok(false), |own| evaluated_times::find(&training.config, &mut corpus, own))? {
        manifest = corpus.open_unprepared(&training.config)?;
    }
    if let Some(manifest) = manifest.as_ref().filter(|_| is_guessed) {
        refuse_several_splits(manifest, &config.base.join(&corpus.path[0]))?;
    }
    let manifest = config.prepared(manifest)?;
    for (name, stream) in std::mem::take(&mut config.streams) {
        let moved = training.move_stream(&name, stream, &mut corpus, manifest.as_ref());
        config.streams.extend(moved.map_err(|error| in_stream(error, &name))?.map(|stream| (name, stream)));
    }
    if manifest.is_some() || !corpus.streams.is_empty() {
        config.corpora.insert(Evaluate::CORPUS.into(), corpus);
    } else {
        config.select = corpus.select;
    }
    config.validate()?;
    for name in Vec::from_iter(config.streams.keys().cloned()) {
        training.keep_form(&mut config, &name, manifest.as_ref()).map_err(|error| in_stream(error, &name))?;
    }
    Ok(config)
}

/// Applies a table with only a `select`, which picks another part of the config's own corpora.
fn select_anew(mut config: Config, mut table: CorpusConfig) -> Result<Config> {
    let select = table.select.take().filter(|_| table == CorpusConfig::default());
    let mut select = select.ok_or_else(|| Error::config("missing key `path`"))?;
    keep_groups(&mut select, &config);
    for own in config.corpora.values_mut().filter_map(|corpus| corpus.select.as_mut()) {
        if select.split.is_some() || select.keys.is_some() {
            (own.split, own.keys, own.exclude, own.part) = Default::default();
        }
        own.condition = own.condition.take().filter(|_| select.condition.is_none());
        own.part = own.part.filter(|_| select.part.is_none());
        (own.by, own.min_seconds, own.max_seconds) = (own.part.and(own.by.take()), None, None);
    }
    config.select = Some(select);
    Ok(config)
}

/// The same field must be hashed on both sides of `part`, or they would overlap.
fn keep_groups(select: &mut SelectConfig, training: &Config) {
    let mut all = training.corpora.values().flat_map(|corpus| &corpus.select).chain(&training.select);
    select.by = select.by.take().or(select.part.and(all.find_map(|own| own.by.clone())));
}

/// Refuses a corpus with several splits, since the training split may be among them.
fn refuse_several_splits(manifest: &Manifest, path: &Path) -> Result<()> {
    let splits = manifest.splits(manifest.io().is_file(path));
    let (what, key) = match manifest.split_lists()? {
        Some(_) => ("lists of several splits".into(), "keys"),
        None if splits.is_empty() => return Ok(()),
        None => (format!("several splits: {}", splits.join(", ")), "split"),
    };
    Err(Error::config(format!("this holds {what}"))
        .note(format_args!("evaluate.select.{key} picks one"))
        .in_file(path))
}

fn in_stream(error: Error, name: &str) -> Error {
    error.context(format_args!("stream `{name}`"))
}

/// The one value that all of them are, if there is one.
fn shared<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}

/// The names of a stream's classes, if its data states them, as a `ClassLabel` does.
fn stated_names(stream: &StreamInfo) -> Option<Vec<String>> {
    // Digits that are sorted as names differ from their ids early on.
    const COMPARED: u32 = 1000;
    let (names, classes) = (stream.class_names()?, stream.dim() as u32);
    let is_named = (0..classes.min(COMPARED)).any(|class| names.name(class) != Some(class.to_string()));
    is_named.then(|| (0..classes).map(|class| names.name(class)).collect())?
}

fn is_audio(name: &str, stream: &StreamConfig) -> bool {
    stream.format == Format::Audio
        || stream.asks_for_audio()
        || [Some(name), stream.field.as_deref()].contains(&Some("audio"))
}

impl Training<'_> {
    /// Gives a corpus its format. A path that is no corpus, but holds all the streams, becomes the path of each.
    fn recognize(&self, corpus: &mut CorpusConfig) -> Result<()> {
        let (None, Some(first)) = (corpus.format, corpus.path.first()) else { return Ok(()) };
        let path = self.config.base.join(first);
        if is_named_as_input_cfg(&path) {
            let note = "name one of its manifests, or open it by its path with evaluate = true";
            return Err(Error::config("expected one corpus, but NeMo's input_cfg is several")
                .note(note)
                .in_file(path));
        }
        let files = self.config.streams.values().map(|stream| (stream.format, &stream.path));
        let only_format = shared(files).map(|(format, _)| format).filter(|&own| own != Format::Supplied);
        let may_be_corpus = only_format.is_none_or(|format| format == Format::Audio);
        match may_be_corpus.then(|| Format::of_corpus(&self.config.io(), &path)).transpose()?.flatten() {
            Some((format, paths)) => {
                corpus.format = Some(format);
                if corpus.path.len() == 1 {
                    corpus.path =
                        paths.iter().map(|path| self.config.path_to(path)).collect::<Result<_>>()?;
                }
            }
            None if only_format.is_some() => {
                let source = SourceConfig::default().path(std::mem::take(&mut corpus.path));
                for name in self.config.streams.keys() {
                    corpus.streams.entry(name.clone()).or_insert_with(|| source.clone());
                }
            }
            None => {
                let note = "for streams in files of their own, give evaluate.streams.NAME.path";
                return Err(Error::config("expected a corpus").note(note).in_file(path));
            }
        }
        Ok(())
    }

    /// A corpus of the training set's format was written by the same tool, and so takes the keys that say how.
    /// Unless its format `is_stated`, the place of its audio is guessed as `init` would.
    fn open_manifest(&self, corpus: &mut CorpusConfig, is_stated: bool) -> Result<Option<Manifest>> {
        let alike = || self.config.corpora.values().filter(|own| own.format == corpus.format);
        let open = |corpus: &CorpusConfig| corpus.open_unprepared(&self.config);
        let mut inherited = corpus.clone();
        macro_rules! inherit {
            ($($key:ident),*) => {
                $(inherited.$key = inherited.$key.or(shared(alike().map(|own| own.$key.clone())).flatten());)*
            };
        }
        inherit!(replace_prefix, id, start, end, duration, channel, time_unit, quotes);
        let has_header =
            || open(corpus).is_ok_and(|own| own.is_some_and(|own| own.guessed_columns().is_none()));
        if alike().any(|own| own.columns.is_some()) && !has_header() {
            inherit!(columns);
        }
        let open_first =
            |own: &mut CorpusConfig| if is_stated { open(own) } else { own.open_by_guess(&self.config) };
        let mut manifest = match open_first(&mut inherited) {
            // It lacks a column that the training set has.
            Err(error) if error.kind() == ErrorKind::Config && inherited != *corpus => {
                inherited = corpus.clone();
                inherit!(replace_prefix);
                open_first(&mut inherited)?
            }
            manifest => manifest?,
        };
        let has_shared_root =
            alike().any(|own| own.root.as_deref().is_some_and(|root| !names_training_set(root)));
        // What the training config states is worth more than what a search finds.
        let reach = if has_shared_root { Reach::Usual } else { Reach::Nearby };
        let guess = manifest
            .as_ref()
            .filter(|_| !is_stated)
            .map(|own| guess_paths(own, reach))
            .transpose()?
            .flatten();
        if let Some(GuessedPaths { root, extension }) = guess {
            let written = |root: PathBuf| match GuessedPaths::is_below_each_manifest(&root) {
                true => Ok(root),
                false => self.config.path_to(&root),
            };
            inherited.root = inherited.root.or(root.map(written).transpose()?);
            inherited.extension = inherited.extension.or(extension);
            manifest = open(&inherited)?;
        }
        // The training set's `root` may have other audio under the same names, so it is only the last resort.
        let finds_audio = |manifest: &Manifest| {
            let options = AudioOptions::default().rate(16000);
            manifest
                .guess_audio_field()
                .ok()
                .flatten()
                .is_none_or(|field| manifest.clip_reader(field, &options).is_ok())
        };
        let has_extension = alike().any(|own| own.extension.is_some());
        if (has_shared_root || has_extension) && !manifest.as_ref().is_none_or(finds_audio) {
            inherit!(extension);
            if has_shared_root {
                inherit!(root);
            }
            manifest = open(&inherited)?;
        }
        *corpus = inherited;
        Ok(manifest)
    }

    /// The stream as it reads `corpus`, which is told where to find it. `None` if it can do without.
    fn move_stream(
        &self,
        name: &str,
        mut stream: StreamConfig,
        corpus: &mut CorpusConfig,
        manifest: Option<&Manifest>,
    ) -> Result<Option<StreamConfig>> {
        if self.additions.supplies(name) || stream.target.is_some() || stream.own_field(name) == NO_FIELD {
            return Ok(Some(stream));
        }
        let has_files = stream.format != Format::Supplied;
        stream.segments = None;
        if let Some(source) = corpus.streams.get_mut(name).filter(|source| !source.path.is_empty()) {
            let stored =
                || shared(self.config.corpora.values().filter_map(|own| own.streams.get(name)?.format));
            source.format = source.format.or(has_files.then_some(stream.format)).or_else(stored);
            if has_files {
                stream = corpus.stream(name, &stream);
                corpus.streams.shift_remove(name);
            } else {
                stream.field = None;
            }
            return Ok(Some(stream));
        }
        let given = corpus.streams.get(name).and_then(|source| source.field.clone());
        let fields = self.fields_of(name, &stream);
        let Some(field) = given.or_else(|| self.find_field(name, &stream, &fields, manifest?)) else {
            let is_among = |names: &[&str]| fields.iter().any(|field| names.contains(&&**field));
            if stream.tokenizer.is_none() && (is_among(&SPEAKER_NAMES) || is_among(&LANGUAGE_NAMES)) {
                log::warn!("the corpus to evaluate on has no `{name}`, so its batches lack that stream");
                return Ok(None);
            }
            let known = manifest.map(|manifest| format!("; its fields are {}", manifest.fields().join(", ")));
            return Err(Error::config(format!(
                "the corpus does not have `{}`{}",
                fields[0],
                known.unwrap_or_default()
            ))
            .note(format_args!(
                "give evaluate.streams.{name}.field, or its files as evaluate.streams.{name}.path{}",
                if self.is_tag(&fields[0]) {
                    format!(", or one value as evaluate.tags.{}", fields[0])
                } else {
                    "".into()
                }
            )));
        };
        corpus.streams.entry(name.into()).or_default().field = Some(field);
        (stream.format, stream.path, stream.root, stream.replace_prefix) =
            (Format::Supplied, Vec::new(), None, None);
        Ok(Some(stream))
    }

    fn is_tag(&self, field: &str) -> bool {
        self.config.corpora.values().any(|corpus| corpus.tags.names().any(|tag| tag == field))
    }

    /// The names that a stream's field has in the training corpora.
    fn fields_of(&self, name: &str, stream: &StreamConfig) -> Vec<String> {
        let own = self.config.corpora.values().map(|corpus| self.config.field_of(corpus, name));
        own.chain([stream.own_field(name).into()]).collect()
    }

    /// One of those `fields`, or else the one that `framefeed init` would take for the same purpose.
    fn find_field(
        &self,
        name: &str,
        stream: &StreamConfig,
        fields: &[String],
        manifest: &Manifest,
    ) -> Option<String> {
        if stream.format == Format::Kaldi {
            let has_features =
                matches!(manifest.kind_of("features"), Ok(FieldKind::KaldiFeatures(_) | FieldKind::Array));
            return has_features.then(|| "features".into());
        }
        if ![Format::Supplied, Format::Audio, Format::Text].contains(&stream.format) {
            return None;
        }
        if let Some(field) = fields.iter().find(|field| manifest.kind_of(field).is_ok()) {
            return Some(field.clone());
        }
        if is_audio(name, stream) {
            // Of a noisy and a clean recording, nothing tells which one a corpus's only audio is.
            let all = self.config.streams.iter().filter(|(name, stream)| is_audio(name, stream));
            let recordings = all.map(|(name, stream)| match stream.format {
                Format::Supplied => (self.fields_of(name, stream), &stream.path),
                _ => (Vec::new(), &stream.path),
            });
            return shared(recordings).and(manifest.guess_audio_field().ok()?).map(String::from);
        }
        let transcripts: Vec<_> = TEXT_NAMES.into_iter().filter(|name| !OTHER_TEXTS.contains(name)).collect();
        let families = [&transcripts[..], &SPEAKER_NAMES, &LANGUAGE_NAMES];
        let is_its_own = |names: &&[&str]| names.iter().any(|own| fields[0].eq_ignore_ascii_case(own));
        let family = families.into_iter().find(is_its_own)?;
        let unusual = || {
            let found = manifest.transcript_field().ok()?.filter(|_| family == transcripts);
            found.filter(|field| !OTHER_TEXTS.contains(&&*field.to_lowercase()))
        };
        manifest.field_among(family).or_else(unusual)
    }

    /// Writes into a stream's table the rate or the classes that it leaves to the training data.
    fn keep_form(&self, config: &mut Config, name: &str, manifest: Option<&Manifest>) -> Result<()> {
        let corpus =
            config.corpora.get(Evaluate::CORPUS).filter(|_| config.streams[name].format == Format::Supplied);
        let stream = corpus
            .map_or_else(|| config.streams[name].clone(), |own| own.stream(name, &config.streams[name]));
        let kind =
            stream.field.as_ref().zip(manifest).and_then(|(field, manifest)| manifest.kind_of(field).ok());
        if stream.format == Format::Audio || kind == Some(FieldKind::Audio) {
            let field = |name: &str| {
                corpus
                    .filter(|_| config.streams[name].format == Format::Supplied)
                    .map(|own| config.field_of(own, name))
            };
            let reads_the_same = |other: &str| {
                config.name_the_same_audio(name, other)
                    || field(name).is_some_and(|own| Some(own) == field(other))
            };
            let completed = config.completed_stream(name, reads_the_same)?;
            if AudioForm::new(config, name, &completed)?.options.rate.is_none() {
                let rate = self.stream(name, "no `audio.rate`")?.and_then(StreamInfo::rate);
                config.streams[name].audio.rate = rate.map(|rate| rate.hertz().round() as u32);
            }
            if stream.audio.tracks && config.overlap.is_none() {
                config.streams[name].audio.trained_tracks =
                    self.stream(name, "`audio.tracks`")?.map_or(0, StreamInfo::dim);
            }
            return Ok(());
        }
        let has_ids = [Format::Mlf, Format::MlfBinary, Format::KaldiAlignment, Format::Npy]
            .contains(&stream.format)
            || matches!(stream.tokenizer.as_deref(), Some("label" | "ids"));
        if !has_ids || stream.states.is_some() || stream.dim.is_some() {
            return Ok(());
        }
        let own = config.open_stream(name).map(|opened| opened.deserializer.streams().swap_remove(0));
        if own.as_ref().is_ok_and(|own| own.storage != Storage::Classes) {
            return Ok(());
        }
        let Some(trained) = self.stream(name, "no `dim`")? else { return Ok(()) };
        let is_numbered = own.as_ref().is_ok_and(|own| stated_names(own).is_none());
        // Numbers are ids, unless the training set has them as names.
        let are_its_labels =
            |names: &Vec<String>| !is_numbered || names.iter().all(|name| name.parse::<u32>().is_ok());
        match stated_names(trained).filter(|names| stream.tokenizer.is_some() && are_its_labels(names)) {
            Some(names) => config.streams[name].states = Some(States::Names(names)),
            None if own.is_ok_and(|own| own.dim() == trained.dim()) => {}
            None => config.streams[name].dim = Some(trained.dim()),
        }
        Ok(())
    }

    /// A stream as the training data has it. What the stream `has` tells why that must be opened.
    fn stream(&self, name: &str, has: &str) -> Result<Option<&StreamInfo>> {
        if self.streams.get().is_none() {
            let sources = sources::open(&self.config, self.additions).map_err(|error| {
                error.note(format_args!("the training data is opened since the stream has {has}"))
            })?;
            self.streams.get_or_init(|| sources.iter().flat_map(|source| source.streams()).collect());
        }
        Ok(self.streams.get().into_iter().flatten().find(|stream| stream.name == name))
    }
}

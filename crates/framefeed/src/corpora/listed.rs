//! One of a config's corpora, while its streams are being found.

use std::sync::Arc;

use framefeed_core::{Error, Result};
use framefeed_corpus::{
    Composition, CorpusPart, CorpusSelection, DURATION, FieldReading, FieldStream, RECORDING, RECORDING_ID,
    SPLITS, SUPERVISIONS, Selection, StreamOrigin, needs_whole,
};
use framefeed_manifest::{FieldKind, Manifest, SPEAKER_NAMES, WantedFields};

use super::{prompts, reading, targets, tested_fields};
use crate::config::{Config, CorpusConfig, Evaluate, StreamConfig};
use crate::formats::{Format, Opened, Request};
use crate::rates::{TimedStream, rates};

pub(super) struct ListedCorpus<'a> {
    name: &'a str,
    config: &'a CorpusConfig,
    manifest: Option<Arc<Manifest>>,
    /// Where it has each stream, by the stream's place among those of the corpora.
    pub(super) origins: Vec<Option<StreamOrigin>>,
}

/// How one corpus has one stream.
pub(super) enum FoundStream {
    Field(Arc<Manifest>, String, FieldKind),
    OwnFiles(Opened),
}

impl<'a> ListedCorpus<'a> {
    /// Opens its manifest, which is not yet [prepared](Self::prepared).
    pub(super) fn open(
        config: &Config,
        name: &'a str,
        corpus: &'a CorpusConfig,
        streams: usize,
    ) -> Result<Self> {
        let manifest = corpus.open_unprepared(config)?;
        Ok(Self { name, config: corpus, manifest: manifest.map(Arc::new), origins: vec![None; streams] })
    }

    pub(super) fn prepared(mut self, config: &Config) -> Result<Self> {
        let manifest = self.manifest.take().map(|own| Arc::into_inner(own).expect("nothing shares it yet"));
        self.manifest = config.prepared(manifest).map_err(|error| self.named(error))?.map(Arc::new);
        Ok(self)
    }

    /// What tells the fields that it has.
    pub(super) fn fields(&self) -> (&CorpusConfig, Option<&Manifest>) {
        (self.config, self.manifest.as_deref())
    }

    pub(super) fn named(&self, error: Error) -> Error {
        error.context(format_args!("corpus `{}`", self.name))
    }

    /// The field of audio that a stream reads here, if it reads one.
    pub(super) fn audio_field_of(&self, config: &Config, name: &str) -> Option<String> {
        let stream = self.config.stream(name, &config.streams[name]);
        let manifest = self
            .manifest
            .as_ref()
            .filter(|_| stream.format == Format::Supplied && stream.target.is_none())?;
        let (field, kind) = reading::field(manifest, name, &stream).ok()?;
        (kind == FieldKind::Audio).then_some(field)
    }

    /// Refuses a stream that names a field in braces which this corpus lacks.
    pub(super) fn check_other_fields(&self, stream: &FieldStream) -> Result<()> {
        let mut fields =
            self.manifest.iter().flat_map(|own| stream.other_fields().map(move |field| (own, field)));
        fields.try_for_each(|(manifest, field)| prompts::check_field(manifest, field))
    }

    pub(super) fn find(
        &self,
        config: &Config,
        number: usize,
        in_time: &[TimedStream],
    ) -> Result<FoundStream> {
        let (name, stream) = config.streams.get_index(number).expect("a stream's number");
        let mut stream = self.config.stream(name, stream);
        if stream.format == Format::Supplied {
            let manifest = self.manifest.as_ref().ok_or_else(|| {
                Error::config(format!("it has no `format`, and so needs `streams.{name}.format` and `.path`"))
            })?;
            if let Some(target) = stream.target {
                targets::check_turns(config, self.config, target)?;
                return Ok(FoundStream::Field(
                    manifest.clone(),
                    targets::field(manifest, target, &stream)?,
                    FieldKind::Text,
                ));
            }
            match reading::field(manifest, name, &stream)? {
                // Opening them reads the header of every matrix.
                (_, FieldKind::KaldiFeatures(_)) if manifest.is_scanned_alone() => {
                    return Err(needs_whole("a script of features"));
                }
                (_, FieldKind::KaldiFeatures(scripts)) => {
                    let scripts =
                        scripts.iter().map(|script| config.path_to(script)).collect::<Result<_>>()?;
                    stream = StreamConfig { format: Format::Kaldi, path: scripts, field: None, ..stream };
                    stream.validate_among(&[])?;
                }
                (field, kind) => return Ok(FoundStream::Field(manifest.clone(), field, kind)),
            }
        }
        stream.key_of_utterance().map_or(Ok(()), |key| Err(prompts::needs_corpus(key)))?;
        stream.root = stream.root.or_else(|| self.config.root.clone());
        stream.replace_prefix = stream.replace_prefix.or_else(|| self.config.replace_prefix.clone());
        let (format, numbers) = (stream.format, [number]);
        // The copy leaves out the corpora, since there may be hundreds.
        let mut alone = Config { corpora: Default::default(), ..config.clone() };
        alone.streams[number] = stream;
        let mut request = Request::new(&alone, &numbers);
        (request.frame_rate, request.any_rate) = rates(in_time);
        format.open(&request).map(FoundStream::OwnFiles)
    }

    /// The field by which `key` finds utterances that belong together, given the `name` of that or of a stream. A
    /// corpus to evaluate on may have its speakers under another of the usual names.
    fn kin_field(&self, config: &Config, key: &str, name: &str) -> Result<String> {
        let field = config.field_of(self.config, name);
        let found = match &self.manifest {
            Some(manifest) => manifest.kind_of(&field).map(|_| field.clone()).or_else(|error| {
                let may_differ = config.evaluate != Evaluate::No && SPEAKER_NAMES.contains(&&*field);
                manifest.field_among(&SPEAKER_NAMES).filter(|_| may_differ).ok_or(error)
            }),
            None => Err(Error::config(format!("no utterance has the field `{field}`; the fields are none"))),
        };
        found.map_err(|error| self.named(error.context(key)))
    }

    /// The corpus, once all its `streams` have been found. `shared` is the config's own `[select]`.
    pub(super) fn into_part(
        self,
        config: &Config,
        streams: &[FieldStream],
        shared: Option<&Arc<Selection>>,
    ) -> Result<CorpusPart> {
        let own = self
            .config
            .select
            .as_ref()
            .map(|select| config.open_selection(select, Some(self.name)))
            .transpose()?;
        own.iter().try_for_each(|own| tested_fields::check(config, own, &[self.fields()]))?;
        let with_field = |selection: Arc<Selection>| {
            let by = selection.options().by.as_ref().map(|by| config.field_of(self.config, by));
            let known = by.as_ref().map(|by| match &self.manifest {
                Some(manifest) => manifest.kind_of(by),
                None => Err(Error::config(format!("no utterance has the field `{by}`; the fields are none"))),
            });
            known.transpose().map_err(|error| self.named(error.context("select.by")))?;
            let tested = tested_fields::in_corpus(config, self.config, self.manifest.as_deref(), &selection);
            Ok(CorpusSelection { selection, by, tested })
        };
        let selections =
            shared.cloned().into_iter().chain(own).map(with_field).collect::<Result<Vec<_>>>()?;

        let composition = config.composition(self.config);
        let by =
            if let Some(Composition::Concatenate(own)) = &composition { own.by.as_deref() } else { None };
        if let Some((by, manifest)) = by.zip(self.manifest.as_ref()) {
            manifest.kind_of(by).map_err(|error| self.named(error.context("concatenate.by")))?;
        }

        let others = streams.iter().filter_map(|stream| stream.other_of.as_deref());
        let others = others
            .map(|name| Ok((name, self.kin_field(config, "other_of", name)?)))
            .collect::<Result<Vec<_>>>()?;
        let groups_speakers = config.batch.per_speaker.is_some() && config.evaluate == Evaluate::No;
        let speaker =
            groups_speakers.then(|| self.kin_field(config, "batch.per_speaker", "speaker")).transpose()?;

        let origins: Vec<_> = self.origins.into_iter().flatten().collect();
        let mut wanted = wanted_fields(streams, &origins);
        wanted.values.extend(by.into_iter().chain(composition.as_ref().map(|_| SUPERVISIONS)));
        wanted.values.extend(config.windows.iter().flat_map(|_| [RECORDING, RECORDING_ID]));
        let kin_fields = others.iter().map(|(_, field)| field).chain(&speaker);
        // Supervisions tell whether a speaker's name holds only within one recording.
        wanted.values.extend(kin_fields.flat_map(|field| [field, SUPERVISIONS]));
        wanted.for_windows = config.windows.is_some();
        for CorpusSelection { selection, by, tested } in &selections {
            // The other fields are read from the row. These are not in it, or may be in a file that must be watched.
            for (field, manifest) in tested.iter().filter_map(|field| Some(field).zip(self.manifest.as_ref()))
            {
                wanted.values.extend(
                    (field == "text" || manifest.has_only_in_supervisions(field)?).then_some(&**field),
                );
            }
            let needs_seconds = selection.needs_seconds() || selection.tests_duration();
            wanted.values.extend(by.as_deref());
            wanted.values.extend(selection.options().split.as_ref().map(|_| SPLITS));
            wanted.values.extend((needs_seconds && wanted.audio.is_empty()).then_some(DURATION));
        }
        let counts_seconds = streams.iter().any(FieldStream::filters_by_seconds);
        wanted.values.extend((counts_seconds && wanted.audio.is_empty()).then_some(DURATION));
        // A text of supervisions leaves out those that stand out of their utterance.
        let needs_duration = wanted.audio.is_empty() || streams.iter().any(FieldStream::reads_text);
        wanted.values.extend((wanted.values.contains(&SUPERVISIONS) && needs_duration).then_some(DURATION));
        let lists = self.manifest.map(|manifest| manifest.example_lists(&wanted)).transpose()?;
        let mut part = CorpusPart::new(self.name, lists.unwrap_or_default(), origins);
        selections.into_iter().for_each(|selection| part.select(selection));
        others.into_iter().for_each(|(name, field)| part.find_others_by(name, field));
        speaker.into_iter().for_each(|field| part.name_speakers_by(field));
        composition.into_iter().for_each(|composition| part.compose(composition));
        Ok(part)
    }
}

/// The fields that a corpus's examples need for these streams.
pub(super) fn wanted_fields<'a>(streams: &'a [FieldStream], origins: &'a [StreamOrigin]) -> WantedFields<'a> {
    let mut wanted = WantedFields::default();
    for (stream, origin) in streams.iter().zip(origins) {
        match (origin, &stream.reading) {
            (StreamOrigin::Field(field), FieldReading::Audio(reader)) => {
                wanted.audio.push((field, &stream.name, reader))
            }
            (StreamOrigin::Field(field), FieldReading::Array(reader)) => wanted.arrays.push((field, reader)),
            (StreamOrigin::Field(field), _) => {
                wanted.values.push(field);
                wanted.values.extend(stream.other_fields());
                wanted.values.extend(stream.needs_supervisions().then_some(SUPERVISIONS));
            }
            (StreamOrigin::Joined(..), _) => {}
        }
    }
    wanted
}

//! Opens a config's `[corpora]` as one deserializer.

mod evaluation;
mod mix;
mod reading;
mod select;
mod starter;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed_core::{Alignment, Error, Result};
use framefeed_io::Deserializer;
use framefeed_io::files::remote;
use framefeed_manifest::{
    CorpusFormat, FieldKind, FieldStream, Input, Manifest, ManifestDeserializer, ManifestOptions, Part,
    Reading, Selection, TEXT_NAMES, suggests_transcript,
};
use framefeed_pipeline::{SequenceStep, StreamOptions, Verify};
use framefeed_randomizer::Mode;
use rayon::prelude::*;

pub(crate) use self::evaluation::replace_corpora;
pub(crate) use self::mix::Mix;
pub(crate) use self::select::select;
pub(crate) use self::starter::config_of_path;
pub use self::starter::starter_config;
use crate::formats::Request;
use crate::formats::audio::AudioForm;
use crate::sources::{Timed, rates, timed_streams};
use crate::{Config, CorpusConfig, Format, Opened, SelectConfig, StreamConfig};

impl Config {
    /// Whether the corpora serve the stream with this number, unless a source that is given in code does.
    pub(crate) fn is_of_corpora(&self, number: usize) -> bool {
        !self.corpora.is_empty() && self.streams[number].format == Format::Supplied
    }

    /// Whether a stream tells what is said, rather than who says it or the like.
    pub(crate) fn is_transcript(&self, name: &str, stream: &StreamConfig) -> bool {
        let fields = self.corpora.values().map(|corpus| self.field_of(corpus, name));
        let files = stream.path.iter().filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned()));
        let is_usual = |own: String| {
            TEXT_NAMES.iter().any(|usual| own.eq_ignore_ascii_case(usual)) || suggests_transcript(&own)
        };
        match stream.tokenizer.as_deref() {
            Some("label") => false,
            None | Some("none" | "ids") => {
                stream.ignore_times || fields.chain(files).chain([name.into()]).any(is_usual)
            }
            Some(_) => true,
        }
    }

    /// How this config would write the path of a file that has been found.
    fn path_to(&self, found: &Path) -> Result<PathBuf> {
        Ok(match found.strip_prefix(&self.base) {
            _ if remote::url(found).is_some() => found.into(),
            Ok(below) => Path::new(".").join(below),
            Err(_) => std::path::absolute(found)?,
        })
    }

    /// The name of a stream's field in a corpus.
    pub fn field_of(&self, corpus: &CorpusConfig, stream: &str) -> String {
        let own = corpus.streams.get(stream).and_then(|own| own.field.as_ref());
        own.or_else(|| self.streams.get(stream)?.field.as_ref()).map_or(stream, String::as_str).into()
    }
}

/// A corpus whose streams are being opened.
struct Member<'a> {
    name: &'a str,
    config: &'a CorpusConfig,
    manifest: Option<Arc<Manifest>>,
    /// By the stream's place among those of the corpora.
    inputs: Vec<Option<Input>>,
}

/// How one corpus has one stream.
enum Found {
    Field(Arc<Manifest>, String, FieldKind),
    Stored(Opened),
}

impl Member<'_> {
    fn named(&self, error: Error) -> Error {
        error.context(format_args!("corpus `{}`", self.name))
    }

    fn find(&self, config: &Config, number: usize, in_time: &[Timed]) -> Result<Found> {
        let (name, stream) = config.streams.get_index(number).expect("a stream's number");
        let mut stream = self.config.stream(name, stream);
        if stream.format == Format::Supplied {
            let manifest = self.manifest.as_ref().ok_or_else(|| {
                Error::config(format!("it has no `format`, and so needs `streams.{name}.format` and `.path`"))
            })?;
            match reading::field(manifest, name, &stream)? {
                (_, FieldKind::KaldiFeatures(scripts)) => {
                    let scripts =
                        scripts.iter().map(|script| config.path_to(script)).collect::<Result<_>>()?;
                    stream = StreamConfig { format: Format::Kaldi, path: scripts, field: None, ..stream };
                    stream.validate_among(&[])?;
                }
                (field, kind) => return Ok(Found::Field(manifest.clone(), field, kind)),
            }
        }
        stream.root = stream.root.or_else(|| self.config.root.clone());
        stream.replace_prefix = stream.replace_prefix.or_else(|| self.config.replace_prefix.clone());
        let (format, numbers) = (stream.format, [number]);
        // Without the corpora, of which there may be hundreds.
        let mut alone = Config { corpora: Default::default(), ..config.clone() };
        alone.streams[number] = stream;
        let mut request = Request::new(&alone, &numbers);
        (request.frame_rate, request.any_rate) = rates(in_time);
        format.open(&request).map(Found::Stored)
    }

    fn into_part(self, config: &Config, shared: Option<&Arc<Selection>>) -> Result<Part> {
        let inputs: Vec<_> = self.inputs.iter().flatten().cloned().collect();
        let manifest = match (&self.manifest, &inputs[..]) {
            (Some(manifest), _) => manifest.clone(),
            (None, [Input::Stored(first), ..]) => Arc::new(Manifest::of_keys(first.clone())),
            (None, _) => unreachable!("a corpus without a manifest stores every stream"),
        };
        let own = self.config.select.as_ref().map(|select| selection(config, select)).transpose()?;
        let mut part = Part::new(manifest, inputs);
        for selection in shared.cloned().into_iter().chain(own) {
            let by = selection.options().by.as_ref().map(|by| config.field_of(self.config, by));
            let known = by.as_ref().map(|by| part.manifest.kind_of(by)).transpose();
            known.map_err(|error| self.named(error.context("select.by")))?;
            part.selections.push((selection, by));
        }
        Ok(part)
    }
}

fn selection(config: &Config, select: &SelectConfig) -> Result<Arc<Selection>> {
    Selection::open(&select.options(&config.base)).map(Arc::new)
}

/// The deserializer of the streams with these numbers, if the config has corpora. It adds the streams' steps
/// to their `options`, and those streams that run in time to `in_time`.
pub(crate) fn open(
    config: &Config,
    numbers: &[usize],
    options: &mut [StreamOptions],
    in_time: &mut Vec<Timed>,
) -> Result<Option<Opened>> {
    match (config.corpora.is_empty(), numbers) {
        (true, _) => return Ok(None),
        (false, []) => {
            return Err(Error::config("no stream reads the corpora").note("one without a `format` does"));
        }
        _ => {}
    }
    let shared = config.select.as_ref().map(|select| selection(config, select)).transpose()?;
    let corpora: Vec<_> = config.corpora.iter().collect();
    let members = corpora.into_par_iter().map(|(name, corpus)| {
        let manifest = corpus
            .manifest_options(&config.base)
            .map(|options| Manifest::open_cached(&options, &config.cache()).map(Arc::new));
        Ok(Member {
            name,
            config: corpus,
            manifest: manifest.transpose()?,
            inputs: vec![None; numbers.len()],
        })
    });
    let mut members = members.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;

    let has_times = |number: usize| {
        let name = config.streams.get_index(number).expect("a stream's number").0;
        config
            .corpora
            .values()
            .filter_map(|corpus| corpus.streams.get(name)?.format)
            .any(Format::follows_rate)
    };
    let mut places: Vec<usize> = (0..numbers.len()).collect();
    places.sort_by_key(|&place| has_times(numbers[place]));
    let mut streams = Vec::new();
    for place in places {
        let number = numbers[place];
        let (mut stream, steps) = open_stream(config, number, place, &mut members, in_time)?;
        // For labels with times, `frame_period` is only a default, which they have already applied.
        options[number].rate = options[number].rate.filter(|_| !has_times(number));
        stream.rate = options[number].rate;
        options[number].steps.splice(..0, steps);
        let form = match (&stream.reading, &members[0].inputs[place]) {
            (Reading::Audio(reader), _) => vec![reader.stream(&stream.name)],
            (_, Some(Input::Stored(stored))) if !has_times(number) => stored.streams(),
            _ => Vec::new(),
        };
        in_time.extend(timed_streams(config, form, &[number], options)?);
        streams.push((place, stream));
    }
    streams.sort_by_key(|(place, _)| *place);
    let mut streams: Vec<_> = streams.into_iter().map(|(_, stream)| stream).collect();
    require_lengths(config, numbers, &mut streams, &members);

    let parts =
        members.into_iter().map(|member| member.into_part(config, shared.as_ref())).collect::<Result<_>>()?;
    ManifestDeserializer::open(streams, parts, &config.cache()).map(|corpora| Some(Opened::new(corpora)))
}

/// One stream of the corpora by itself.
pub(crate) fn open_alone(config: &Config, number: usize) -> Result<Opened> {
    let mut options = vec![StreamOptions::default(); config.streams.len()];
    let mut opened = open(config, &[number], &mut options, &mut Vec::new())?.expect("the config has corpora");
    opened.steps = options.swap_remove(number).steps;
    Ok(opened)
}

/// Finds a stream in each corpus, and gives it with its steps.
fn open_stream(
    config: &Config,
    number: usize,
    place: usize,
    members: &mut [Member<'_>],
    in_time: &[Timed],
) -> Result<(FieldStream, Vec<Arc<dyn SequenceStep>>)> {
    let (name, table) = config.streams.get_index(number).expect("a stream's number");
    let in_stream = |error: Error| error.context(format_args!("stream `{name}`"));
    let (mut fields, mut steps) = (Vec::new(), Vec::new());
    for member in members {
        let found = member.find(config, number, in_time).map_err(|error| member.named(in_stream(error)))?;
        member.inputs[place] = Some(match found {
            Found::Field(manifest, field, kind) => {
                fields.push((manifest, field.clone(), kind));
                Input::Field(field)
            }
            Found::Stored(opened) => {
                steps = opened.steps;
                Input::Stored(opened.deserializer)
            }
        });
    }
    let kinds: Vec<_> = fields.iter().map(|(.., kind)| kind.clone()).collect();
    let reading = match &fields[..] {
        [] => Reading::Stored,
        [(manifest, field, _), others @ ..] if kinds.contains(&FieldKind::Audio) => {
            reading::refuse_text_keys(table).map_err(in_stream)?;
            let form = AudioForm::new(config, name, table)?;
            let reader = manifest.clip_reader(field, &form.options)?;
            // A corpus whose audio is all out of reach is a mistake in the config, not some bad files.
            others
                .iter()
                .try_for_each(|(manifest, field, _)| manifest.clip_reader(field, &form.options).map(drop))?;
            steps = form.steps(reader.rate())?;
            Reading::Audio(Box::new(reader))
        }
        _ => reading::of_text(config, table, &kinds).map_err(in_stream)?,
    };
    Ok((FieldStream::new(name, reading), steps))
}

/// Marks the streams whose true lengths the plan needs.
fn require_lengths(config: &Config, numbers: &[usize], streams: &mut [FieldStream], members: &[Member<'_>]) {
    let is_aligned = |(number, stream): (usize, &StreamConfig)| {
        let by_default = match numbers.iter().position(|&own| own == number) {
            Some(place) => members.iter().any(|member| {
                let has_frames =
                    |stored: &Arc<dyn Deserializer>| stored.streams()[0].alignment != Alignment::Free;
                matches!(&member.inputs[place], Some(Input::Stored(stored)) if has_frames(stored))
            }),
            None => stream.format != Format::Text && !stream.ignore_times && !config.is_of_corpora(number),
        };
        !stream.broadcast && stream.aligned.unwrap_or(by_default || stream.upsample.is_some())
    };
    let audio_must_be_exact =
        config.verify == Verify::Open || config.streams.values().enumerate().any(is_aligned);
    let is_measured = |stream: &FieldStream| matches!(stream.reading, Reading::Audio(_) | Reading::Stored);
    let has_other_measure = streams.iter().any(is_measured)
        || config.streams.values().any(|stream| ![Format::Text, Format::Supplied].contains(&stream.format));
    for (stream, &number) in streams.iter_mut().zip(numbers) {
        stream.exact_lengths = match stream.reading {
            _ if config.batch.mode != Mode::Sequences => true,
            Reading::Audio(_) => audio_must_be_exact,
            _ => !has_other_measure || reading::needs_lengths(&config.streams[number]),
        };
    }
}

/// A stream of `format = "text"`.
pub(crate) fn open_text(request: &Request<'_>) -> Result<Opened> {
    let (config, name, table) = (request.config, request.name(), request.stream());
    let manifest = Manifest::open_cached(&text_options(config, table), &config.cache())?;
    let reading = reading::of_text(config, table, &[manifest.kind_of(name)?]);
    let reading = reading.map_err(|error| error.context(format_args!("stream `{name}`")))?;
    let is_alone = config.streams.values().all(|stream| stream.format == Format::Text);
    let is_exact = is_alone || config.batch.mode != Mode::Sequences || reading::needs_lengths(table);
    let stream = FieldStream::new(name, reading).exact_lengths(is_exact);
    let part = Part::new(manifest, vec![Input::Field(name.into())]);
    ManifestDeserializer::open(vec![stream], vec![part], &request.cache()).map(Opened::new)
}

fn text_options(config: &Config, stream: &StreamConfig) -> ManifestOptions {
    ManifestOptions::new(CorpusFormat::Text, "").paths(stream.path.clone()).base(&config.base)
}

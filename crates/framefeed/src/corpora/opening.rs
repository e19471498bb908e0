//! Opens a config's `[corpora]` as one deserializer.

use std::sync::Arc;

use framefeed_core::{Alignment, Error, ErrorKind, Result};
use framefeed_corpus::{Corpora, CorpusPart, FieldReading, FieldStream, Partner, StreamOrigin};
use framefeed_io::{Deserializer, Io};
use framefeed_manifest::{FieldKind, Manifest};
use framefeed_pipeline::{SequenceStep, StreamOptions, Verify};
use framefeed_randomizer::Mode;
use rayon::prelude::*;

use super::listed::{FoundStream, ListedCorpus};
use super::{prompts, reading, targets, tested_fields};
use crate::config::{Config, StreamConfig};
use crate::formats::audio::AudioForm;
use crate::formats::{Format, Opened};
use crate::rates::{TimedStream, timed_streams};

/// A corpus that is given in code, with its name.
pub(crate) type NamedDeserializer = (String, Arc<dyn Deserializer>);

/// The deserializer of the streams with these numbers: the config's corpora, and then those `in_code`. It adds the
/// streams' steps to their `options`, and those streams that run in time to `in_time`.
pub(super) fn open(
    config: &Config,
    in_code: &[NamedDeserializer],
    numbers: &[usize],
    options: &mut [StreamOptions],
    in_time: &mut Vec<TimedStream>,
) -> Result<Corpora> {
    if numbers.is_empty() {
        return Err(Error::config("no stream reads the corpora").note("one without a `format` does"));
    }
    let shared = config.select.as_ref().map(|select| config.open_selection(select, None)).transpose()?;
    let tables = Vec::from_iter(&config.corpora).into_par_iter();
    let corpora: Vec<_> =
        tables.map(|(name, table)| ListedCorpus::open(config, name, table, numbers.len())).collect();
    let corpora = corpora.into_iter().collect::<Result<Vec<_>>>()?;
    // The user's function is called on this thread alone, and in order.
    let mut corpora =
        corpora.into_iter().map(|corpus| corpus.prepared(config)).collect::<Result<Vec<_>>>()?;
    let fields: Vec<_> = corpora.iter().map(ListedCorpus::fields).collect();
    if let Some(all) = fields
        .iter()
        .map(|own| own.1.filter(|own| own.is_emptied() && !own.is_scanned_alone()).map(Manifest::len))
        .sum::<Option<usize>>()
    {
        return Err(Error::new(ErrorKind::Empty, format!("prepare leaves out all {all} utterances"))
            .note("it must return the fields of one that is to stay"));
    }
    shared.iter().try_for_each(|selection| tested_fields::check(config, selection, &fields))?;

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
        let (mut stream, steps) = open_stream(config, number, place, &mut corpora, in_time)?;
        // For labels with times, `frame_period` is only a default, which they have already applied.
        options[number].rate = options[number].rate.filter(|_| !has_times(number));
        let table = &config.streams[number];
        (stream.rate, stream.has_own_time) = (options[number].rate, table.aligned == Some(false));
        stream.other_of = table.other_of.clone();
        options[number].steps.splice(..0, steps);
        if let FieldReading::Audio(reader) = &stream.reading {
            options[number].audio = Some(reader.options().clone().rate(reader.rate()));
        }
        options[number].placeholder = prompts::placeholder(&config.streams[number], &stream)?;
        let form = match (&stream.reading, &corpora[0].origins[place]) {
            (FieldReading::Audio(reader), _) => vec![reader.stream(&stream.name)],
            (FieldReading::Array(reader), _) => vec![reader.stream(&stream.name)],
            (_, Some(StreamOrigin::Joined(partner, _))) if !has_times(number) => {
                partner.deserializer().streams()
            }
            _ => Vec::new(),
        };
        in_time.extend(timed_streams(config, form, &[number], options)?);
        streams.push((place, stream));
    }
    streams.sort_by_key(|(place, _)| *place);
    let mut streams: Vec<_> = streams.into_iter().map(|(_, stream)| stream).collect();
    require_lengths(config, numbers, &mut streams, &corpora);
    for place in 0..numbers.len() {
        if let Some(inputs) = prompts::inputs(config, &streams, place)? {
            streams.push(inputs);
            corpora.iter_mut().for_each(|corpus| corpus.origins.push(corpus.origins[place].clone()));
        }
    }

    let parts = corpora.into_iter().map(|corpus| corpus.into_part(config, &streams, shared.as_ref()));
    let parts = parts.collect::<Result<_>>()?;
    concatenate(config, streams, parts, in_code)
}

/// The corpora that have been opened from files, followed by those `in_code`.
pub(super) fn concatenate(
    config: &Config,
    streams: Vec<FieldStream>,
    mut parts: Vec<CorpusPart>,
    in_code: &[NamedDeserializer],
) -> Result<Corpora> {
    let names: Vec<_> = streams.iter().map(|stream| &*stream.name).collect();
    // Nothing tells the cache when what is given in code has changed, but for its whole index.
    let io = if parts.is_empty() { Io::default() } else { config.io() };
    for (name, deserializer) in in_code {
        parts.push(CorpusPart::of_deserializer(name, deserializer.clone(), &names)?);
    }
    Corpora::open(streams, parts, &io)
}

/// One stream of the corpora by itself.
pub(crate) fn open_alone(config: &Config, number: usize) -> Result<Opened> {
    let (mut config, stream) = (config.clone(), &config.streams[number]);
    // A stream with a time of its own takes no part in a mixture, and so cannot make one by itself.
    if stream.other_of.is_some() || stream.crop_seconds.is_some() {
        (config.concatenate, config.overlap) = (None, None);
    }
    let mut options = vec![StreamOptions::default(); config.streams.len()];
    let mut opened = Opened::new(open(&config, &[], &[number], &mut options, &mut Vec::new())?);
    opened.steps = options.swap_remove(number).steps;
    Ok(opened)
}

/// Finds a stream in each corpus, and gives it with its steps.
fn open_stream(
    config: &Config,
    number: usize,
    place: usize,
    corpora: &mut [ListedCorpus<'_>],
    in_time: &[TimedStream],
) -> Result<(FieldStream, Vec<Arc<dyn SequenceStep>>)> {
    let (name, table) = config.streams.get_index(number).expect("a stream's number");
    let in_stream = |error: Error| error.context(format_args!("stream `{name}`"));
    let (mut fields, mut steps) = (Vec::new(), Vec::new());
    for corpus in &mut *corpora {
        let found = corpus.find(config, number, in_time).map_err(|error| corpus.named(in_stream(error)))?;
        corpus.origins[place] = Some(match found {
            FoundStream::Field(manifest, field, kind) => {
                fields.push((manifest, field.clone(), kind));
                StreamOrigin::Field(field)
            }
            FoundStream::OwnFiles(opened) => {
                steps = opened.steps;
                StreamOrigin::Joined(Arc::new(Partner::new(opened.deserializer)?), 0)
            }
        });
    }
    let reading = match &fields[..] {
        _ if table.target.is_some() => {
            targets::reading(config, name, table, fields.iter().map(|own| &*own.0)).map_err(in_stream)?
        }
        [] => FieldReading::Joined,
        [(manifest, field, _), others @ ..] if fields.iter().any(|own| own.2 == FieldKind::Audio) => {
            reading::refuse_text_keys(table).map_err(in_stream)?;
            let reads_the_same = |other: &str| {
                let mut fields =
                    corpora.iter().map(|own| [name, other].map(|name| own.audio_field_of(config, name)));
                fields.find(|[own, _]| own.is_some()).is_some_and(|[own, other]| own == other)
            };
            let form = AudioForm::new(config, name, &config.completed_stream(name, reads_the_same)?)?;
            let reader = manifest.clip_reader(field, &form.options)?;
            // A corpus whose audio is all out of reach is a mistake in the config, not some bad files.
            others
                .iter()
                .try_for_each(|(manifest, field, _)| manifest.clip_reader(field, &form.options).map(drop))?;
            steps = form.steps(reader.rate())?;
            FieldReading::Audio(reader.into())
        }
        _ if fields.iter().any(|own| own.2 == FieldKind::Array) => {
            reading::of_arrays(table, &fields).map_err(in_stream)?
        }
        _ => reading::of_text(config, name, table, &fields).map_err(in_stream)?,
    };
    let (is_transcript, separator) = (config.is_transcript(name, table), table.separator.clone());
    let stream = FieldStream { is_transcript, separator, ..prompts::worded(name, table, reading) };
    for corpus in corpora {
        corpus.check_other_fields(&stream).map_err(|error| corpus.named(in_stream(error)))?;
    }
    Ok((stream, steps))
}

/// Marks the streams whose true lengths the plan needs.
fn require_lengths(
    config: &Config,
    numbers: &[usize],
    streams: &mut [FieldStream],
    corpora: &[ListedCorpus<'_>],
) {
    let is_aligned = |(number, stream): (usize, &StreamConfig)| {
        let by_default = match numbers.iter().position(|&own| own == number) {
            Some(place) => corpora.iter().any(|corpus| {
                let has_frames = |own: &Partner| own.deserializer().streams()[0].alignment != Alignment::Free;
                matches!(&corpus.origins[place], Some(StreamOrigin::Joined(own, _)) if has_frames(own))
            }),
            None => stream.format != Format::Text && !stream.ignore_times && !config.is_of_corpora(number),
        };
        !stream.broadcast
            && !stream.has_own_time()
            && stream.aligned.unwrap_or(by_default || stream.upsample.is_some())
    };
    // Composed examples are laid out by the lengths in the index.
    let is_composed = config.corpora.values().any(|corpus| config.composition(corpus).is_some());
    let audio_must_be_exact =
        is_composed || config.verify == Verify::Open || config.streams.values().enumerate().any(is_aligned);
    let is_measured = |stream: &FieldStream| match &stream.reading {
        FieldReading::Array(reader) => !reader.stream(&stream.name).is_annotation,
        reading => matches!(reading, FieldReading::Audio(_) | FieldReading::Joined),
    };
    let has_other_measure = streams.iter().any(is_measured)
        || config.streams.values().any(|stream| ![Format::Text, Format::Supplied].contains(&stream.format));
    for (stream, &number) in streams.iter_mut().zip(numbers) {
        stream.exact_lengths = match stream.reading {
            _ if config.batch.mode != Mode::Sequences => true,
            FieldReading::Audio(_) => audio_must_be_exact,
            // Utterances are joined only while their tokens fit.
            FieldReading::WhisperLabels(_) => is_composed && config.windows.is_none(),
            _ => !has_other_measure || reading::needs_lengths(&config.streams[number]),
        };
    }
}

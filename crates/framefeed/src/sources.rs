//! Turns a config's streams, and the sources that are given in code, into the sources of a corpus.

use std::sync::Arc;

use framefeed_audio::Channel;
use framefeed_core::{Error, Result, StreamInfo};
use framefeed_pipeline::{KeyMatch, SequenceStep, Source, StreamOptions, Transform};

use crate::formats::Request;
use crate::formats::audio::AudioForm;
use crate::rates::{TimedStream, rates, timed_streams};
use crate::{Config, Format, StreamConfig};

/// What only code can add to a config.
#[derive(Clone, Default)]
pub(crate) struct Additions {
    /// The sources, each with the number of the config's streams before it.
    pub(crate) sources: Vec<(usize, Source)>,
    /// The corpora, each with its name.
    pub(crate) corpora: Vec<(String, Arc<dyn framefeed_io::Deserializer>)>,
    pub(crate) waveform_steps: Vec<(String, Arc<dyn SequenceStep>)>,
    pub(crate) steps: Vec<(String, Arc<dyn SequenceStep>)>,
    pub(crate) transforms: Vec<(String, Arc<dyn Transform>)>,
}

impl Additions {
    /// Whether the config alone decides which sequences are read, and how long they are.
    pub(crate) fn keep_lengths(&self) -> bool {
        self.corpora.is_empty()
            && self.sources.is_empty()
            && self.steps.is_empty()
            && self.waveform_steps.is_empty()
    }

    /// Whether a source that is joined by key has the stream.
    pub(crate) fn supplies(&self, name: &str) -> bool {
        self.sources.iter().any(|(_, source)| source.streams().iter().any(|stream| stream.name == name))
    }

    /// Refuses a step or a transform for a stream that the config lacks.
    pub(crate) fn check_names(&self, config: &Config) -> Result<()> {
        let steps = self.steps.iter().chain(&self.waveform_steps).map(|(name, _)| ("step", name));
        let mut added = steps.chain(self.transforms.iter().map(|(name, _)| ("transform", name)));
        if let Some((what, name)) = added.find(|(_, name)| !config.streams.contains_key(*name)) {
            return Err(Error::config(format!("there is a {what} for `{name}`, but no such stream")));
        }
        Ok(())
    }

    /// The options of each of the config's streams.
    fn stream_options(&self, config: &Config) -> Result<Vec<StreamOptions>> {
        self.check_names(config)?;
        config.streams.keys().map(|name| self.options_of(config, name)).collect()
    }

    fn options_of(&self, config: &Config, name: &str) -> Result<StreamOptions> {
        let mut options = config.stream_options(name, &config.streams[name])?;
        options.steps.extend(named(&self.steps, name));
        options.transforms.extend(named(&self.transforms, name));
        Ok(options)
    }

    /// The options of a stream of audio, with all its steps, where there are no files to tell its rate.
    pub(crate) fn without_corpus(
        &self,
        config: &Config,
        name: &str,
        table: &StreamConfig,
    ) -> Result<StreamOptions> {
        let form = AudioForm::new(config, name, table)?;
        let rate = form.options.rate.ok_or_else(|| {
            Error::config(format!(
                "stream `{name}`: without the corpus, nothing tells the rate that it had in training"
            ))
            .note("set its audio.rate")
        })?;
        let mut options = self.options_of(config, name)?;
        options.steps.splice(..0, named(&self.waveform_steps, name).chain(form.steps(rate)?));
        let is_mono = form.options.channel != Some(Channel::All);
        options.audio = Some(form.options);
        if is_mono {
            options.check_computing(name, rate, 1)?;
        }
        Ok(options)
    }

    /// The steps that come before all others, for a stream that is read as `read`.
    fn first_steps(&self, config: &Config, read: &StreamInfo) -> Result<Vec<Arc<dyn SequenceStep>>> {
        let own: Vec<_> = named(&self.waveform_steps, &read.name).collect();
        for step in &own {
            if step.stream(read.clone())? != *read {
                return Err(Error::config("a waveform step must leave the form of the stream as it is"));
            }
        }
        let augment = crate::augment::step(config, read)?;
        Ok(augment.into_iter().chain(own).collect())
    }

    /// Gives a source the options of the config's streams with these numbers.
    fn configure(
        &self,
        source: Source,
        config: &Config,
        numbers: &[usize],
        options: &[StreamOptions],
    ) -> Result<Source> {
        let streams = source.streams();
        numbers.iter().try_fold(source, |source, &number| {
            let (name, stream) = config.streams.get_index(number).expect("a stream's number");
            let source = if stream.key == KeyMatch::default() { source } else { source.key(stream.key) };
            let mut options = options[number].clone();
            if let Some(read) = streams.iter().find(|read| read.name == *name) {
                let read = &read.clone().at_rate(options.rate);
                options.speeds.extend(config.speeds_of(read));
                if let (None, Some(rate), true) = (&options.audio, read.rate(), read.is_waveform()) {
                    let table =
                        config.completed_stream(name, |other| config.name_the_same_audio(name, other))?;
                    options.audio =
                        Some(AudioForm::new(config, name, &table)?.options.rate(rate.hertz().round() as u32));
                }
                let first = self.first_steps(config, read);
                options
                    .steps
                    .splice(..0, first.map_err(|error| error.context(format_args!("stream `{name}`")))?);
            }
            Ok(source.stream(name, options))
        })
    }
}

fn named<T: Clone>(all: &[(String, T)], name: &str) -> impl Iterator<Item = T> {
    all.iter().filter(move |(of, _)| of == name).map(|(_, item)| item.clone())
}

/// The sources, in the order of their first streams.
pub(crate) fn open(config: &Config, additions: &Additions) -> Result<Vec<Source>> {
    let has_fields = !config.corpora.is_empty() && config.corpora.values().all(|own| own.format.is_some());
    if config.prepare.is_some() && !(has_fields && additions.corpora.is_empty()) {
        return Err(Error::config(
            "`prepare` needs corpora that all have a `format`, since only those have fields",
        )
        .note("`framefeed init PATH` writes a config with such a corpus"));
    }
    let mix = crate::corpora::Mix::new(config, &additions.corpora)?;
    let (config, alone) = (&*mix.of_files, mix.without_files()?.map(|source| (0, source)));
    let mut options = additions.stream_options(config)?;
    let mut waiting: Vec<usize> = (0..config.streams.len()).collect();
    let (mut sources, mut in_time) = (Vec::new(), Vec::new());

    for (place, source) in alone.iter().chain(&additions.sources) {
        let streams = source.streams();
        let is_its_own = |&mut number: &mut usize| {
            let (name, stream) = config.streams.get_index(number).expect("a stream's number");
            stream.format == Format::Supplied && streams.iter().any(|info| info.name == *name)
        };
        let numbers: Vec<usize> = waiting.extract_if(.., is_its_own).collect();
        for (name, stream) in numbers.iter().filter_map(|&number| config.streams.get_index(number)) {
            stream.validate_among(&[]).map_err(|error| error.context(format_args!("stream `{name}`")))?;
        }
        in_time.extend(timed_streams(config, streams, &numbers, &options)?);
        sources.push((
            numbers.first().copied().unwrap_or(*place),
            additions.configure(source.clone(), config, &numbers, &options)?,
        ));
    }

    let of_corpora: Vec<usize> = waiting.extract_if(.., |&mut number| config.is_of_corpora(number)).collect();
    // Labels with times come last, since they go by the rate of the others.
    let labels: Vec<usize> =
        waiting.extract_if(.., |&mut number| config.streams[number].format.follows_rate()).collect();
    sources.extend(open_files(config, additions, waiting, &mut options, &mut in_time)?);
    let corpora = mix.with_files(&of_corpora, &mut options, &mut in_time)?;
    if let Some(source) = &corpora {
        sources.push((of_corpora[0], additions.configure(source.clone(), config, &of_corpora, &options)?));
    }
    sources.extend(open_files(config, additions, labels, &mut options, &mut in_time)?);

    sources.sort_by_key(|(place, _)| *place);
    let sources = sources.into_iter().map(|(_, source)| source).collect();
    crate::corpora::select(config, sources, corpora)
}

/// The sources of streams that name their own files, each with the number of its first stream.
fn open_files(
    config: &Config,
    additions: &Additions,
    mut waiting: Vec<usize>,
    options: &mut [StreamOptions],
    in_time: &mut Vec<TimedStream>,
) -> Result<Vec<(usize, Source)>> {
    let mut sources = Vec::new();
    while let Some(&first) = waiting.first() {
        let shares = |number: &mut usize| *number == first || share_files(config, first, *number);
        let numbers: Vec<usize> = waiting.extract_if(.., shares).collect();
        let (format, mut request) = (config.streams[first].format, Request::new(config, &numbers));
        (request.frame_rate, request.any_rate) = rates(in_time);

        let opened = format.open(&request)?;
        for (&number, steps) in numbers.iter().zip([opened.steps].into_iter().chain(opened.later_steps)) {
            options[number].steps.splice(..0, steps);
        }
        if !format.follows_rate() {
            in_time.extend(timed_streams(config, opened.deserializer.streams(), &numbers, options)?);
        }
        sources.push((
            first,
            additions.configure(Source::shared(opened.deserializer), config, &numbers, options)?,
        ));
    }
    Ok(sources)
}

/// Whether two streams are of the same files, so that one deserializer serves both.
fn share_files(config: &Config, one: usize, other: usize) -> bool {
    // A batch has the streams of one source together, so audio is shared only among neighbours.
    let name = |number| config.streams.get_index(number).expect("a stream's number").0;
    if (one..=other).all(|own| config.name_the_same_audio(name(one), name(own))) {
        return true;
    }
    let (one, other) = (&config.streams[one], &config.streams[other]);
    let resolve = |path| {
        let path = config.base.join(path);
        path.canonicalize().unwrap_or(path)
    };
    one.format.has_fields()
        && one.format == other.format
        && one.path.iter().map(resolve).eq(other.path.iter().map(resolve))
}

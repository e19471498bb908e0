//! A config's examples before they are cut or joined, for the tools that go through each recording once.

use std::ops::Range;
use std::sync::Arc;

use framefeed::{
    Builder, Config, Deserializer, Error, ErrorKind, Result, Samples, Source, StreamConfig, Target,
    WindowsConfig,
};
use framefeed_core::{Example, Track};
use framefeed_corpus::{Clip, ClipReader, Corpora};

/// A recording is decoded so many seconds at a time.
const BLOCK_SECONDS: u64 = 60;
/// The streams that are added to a config, under names that none of its own would have.
const TURNS: &str = "(supervisions)";
const CONCATENATED_BY: &str = "(concatenate.by)";

/// Under `[windows]` the whole recordings, and otherwise the utterances, each with all its supervisions.
pub struct Recordings {
    /// Its sequences are the recordings.
    pub corpora: Arc<Corpora>,
    /// The streams that have files of their own, beside the corpora.
    pub(crate) others: Vec<Source>,
}

/// Whether a config cuts its examples by supervisions or regions, names files of those, or has a stream of them.
pub fn has_supervisions(config: &Config) -> bool {
    let reads_them = |stream: &StreamConfig| stream.target.is_some() || stream.separator.is_some();
    let names_them =
        config.corpora.values().any(|own| !own.supervisions.is_empty() || !own.regions.is_empty());
    config.windows.is_some() || names_them || config.streams.values().any(reads_them)
}

/// A config whose streams give each utterance as the corpus has it: its own, whole, and at its own level.
pub(crate) fn as_recorded(mut config: Config) -> Config {
    let mut kin_fields = Vec::from_iter(config.batch.per_speaker.take().map(|_| "speaker".to_owned()));
    for own in config.streams.values_mut() {
        (own.audio.peak, own.audio.loudness, own.crop_seconds, own.per_speed) = (None, None, None, false);
        if let Some(field) = own.other_of.take() {
            (own.aligned, own.min_length, own.max_length) = (Some(false), None, None);
            kin_fields.push(field);
        }
    }
    for field in kin_fields {
        // It may name a stream, whose field is read anyway.
        config.streams.entry(field).or_insert_with(|| StreamConfig::supplied().tokenizer("none"));
    }
    config
}

impl Recordings {
    /// `None` unless the config's corpora all have a format, without which they have no supervisions.
    pub fn open(config: &Config) -> Result<Option<Self>> {
        if config.corpora.is_empty() || config.corpora.values().any(|corpus| corpus.format.is_none()) {
            return Ok(None);
        }
        let mut config = as_recorded(config.clone());
        config.overlap = None;
        if let Some(by) = config.concatenate.take().and_then(|own| own.by) {
            // `by` may name a stream, whose field is read anyway.
            let field = (!config.streams.contains_key(&by)).then(|| StreamConfig::supplied().field(by));
            config.streams.extend(field.map(|own| (CONCATENATED_BY.into(), own.tokenizer("none"))));
        }
        config.streams.insert(TURNS.into(), StreamConfig::supplied().target(Target::Supervisions));
        if config.windows.is_none() {
            let utterances = Self::of(&config)?;
            // A recording that is too long for a sequence can only be meant for windows.
            if !utterances.has_too_long() {
                return Ok(Some(utterances));
            }
        }
        config.windows = Some(WindowsConfig::whole_recordings());
        Self::of(&config).map(Some)
    }

    fn of(config: &Config) -> Result<Self> {
        let mut others = Builder::from(config.clone()).open_sources()?;
        let place = others.iter().position(|source| source.corpora().is_some());
        let corpora = others.remove(place.expect("a stream reads them")).corpora().cloned();
        Ok(Self { corpora: corpora.expect("it was found by them"), others })
    }

    fn has_too_long(&self) -> bool {
        let index = self.corpora.index().expect("corpora have one");
        let is_whole_file = |sequence| {
            let example = self.corpora.example(sequence);
            example.is_ok_and(|own| own.tracks.iter().all(|track| track.clip.is_whole_file()))
        };
        (0..index.len()).any(|own| {
            index.fault(own).is_some_and(|fault| fault.kind() == ErrorKind::Limit) && is_whole_file(own)
        })
    }

    /// The streams that stand for the fields of audio in a sequence. Of those with one field it is the one with the
    /// highest rate, and besides that any which keeps several tracks apart.
    pub fn audio_streams(&self, sequence: usize) -> Vec<usize> {
        let corpora = &self.corpora;
        let read = |stream| Some((stream, corpora.field_of(sequence, stream)?, corpora.clip_reader(stream)?));
        let mut all: Vec<_> = (0..corpora.num_streams()).filter_map(read).collect();
        let keeps_apart = |reader: &ClipReader| reader.separate_tracks() > Some(1);
        all.sort_by_key(|&(_, field, reader)| (field, keeps_apart(reader), std::cmp::Reverse(reader.rate())));
        all.dedup_by(|next, last| next.1 == last.1 && keeps_apart(next.2) == keeps_apart(last.2));
        let mut streams: Vec<_> = all.into_iter().map(|(stream, ..)| stream).collect();
        streams.sort_unstable();
        streams
    }

    /// One of the [`audio_streams`](Self::audio_streams) of a sequence, whose `example` this is.
    pub fn audio(
        &self,
        sequence: usize,
        example: &Example<'_, Clip>,
        stream: usize,
    ) -> Result<RecordingAudio> {
        let (field, reader) = (self.corpora.field_of(sequence, stream), self.corpora.clip_reader(stream));
        let (field, reader) = field.zip(reader).expect("it is a stream of audio");
        let clip = example.tracks_of(field)?[0].clip.clone();
        // If the manifest has given the length, this is the first look at the header, whose fault opening would skip.
        let Range { start, end } = reader.stretch_of(&clip).map_err(Error::skippable)?;
        let len = ((end - start) * f64::from(reader.rate())).round() as u64;
        Ok(RecordingAudio { reader: reader.clone(), clip, len })
    }
}

/// The audio of one field of a recording. It may be far longer than a sequence can be.
pub struct RecordingAudio {
    /// What gives it the form of its stream.
    pub reader: Arc<ClipReader>,
    pub(crate) clip: Clip,
    /// Its samples at the stream's rate.
    pub len: u64,
}

impl RecordingAudio {
    /// The seconds that so many of its samples last.
    pub fn seconds(&self, samples: u64) -> f64 {
        samples as f64 / f64::from(self.reader.rate())
    }

    /// All its samples, in stretches that are short enough to be decoded at once.
    pub fn blocks(&self) -> Vec<Range<u64>> {
        let size = BLOCK_SECONDS * u64::from(self.reader.rate());
        (0..self.len).step_by(size as usize).map(|start| start..self.len.min(start + size)).collect()
    }

    /// The track of some samples.
    pub fn stretch(&self, samples: &Range<u64>) -> Track<'static, Clip> {
        let [start, seconds] = [samples.start, samples.end - samples.start].map(|own| self.seconds(own));
        Track { start, seconds, ..Track::new("", self.clip.clone()) }
    }

    /// Some samples, with their channels interleaved.
    pub(crate) fn decode(&self, samples: &Range<u64>) -> Result<Vec<f32>> {
        match self.reader.open(&[&self.stretch(samples)])?.into_samples()? {
            Samples::Dense(waveform) => Ok(waveform.to_vec()),
            _ => unreachable!("audio is dense"),
        }
    }
}

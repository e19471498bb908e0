//! The recordings that noises and rooms are drawn from, and the cache of what has been decoded of them.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use framefeed_audio::Channel;
use framefeed_core::sync::lock;
use framefeed_core::{Deserializer, Error, ErrorKind, Index, Result, Samples};
use framefeed_pipeline::{Corpus, CorpusOptions, Source};
use framefeed_randomizer::Random;

use crate::{AudioConfig, Config, SoundsConfig, StreamConfig};

const STREAM: &str = "sound";

pub(super) struct Sounds {
    deserializer: Arc<dyn Deserializer>,
    /// The sequences that can be used.
    usable: Vec<usize>,
}

impl Sounds {
    /// A recording that cannot be used is left out as an utterance would be: with a warning, unless `strict`.
    pub(super) fn open(config: &Config, table: &SoundsConfig, rate: u32, channel: Channel) -> Result<Self> {
        let deserializer = open(config, table, AudioConfig::default().rate(rate).channel(channel))?;
        let mut options = CorpusOptions::default();
        options.max_errors = config.corpus_options().max_errors;
        Corpus::open(vec![Source::shared(deserializer.clone())], &options)?;
        let index = deserializer.index().expect("audio has an index");
        let is_usable = |&sound: &usize| index.fault(sound).is_none() && index.lengths(sound)[0] > 0;
        let usable = (0..index.len()).filter(is_usable).collect();
        Ok(Self { deserializer, usable })
    }

    /// The files that it would read.
    pub(super) fn files(config: &Config, table: &SoundsConfig) -> Vec<PathBuf> {
        open(config, table, AudioConfig::default()).map(|own| own.input_files()).unwrap_or_default()
    }

    fn index(&self) -> &Index {
        self.deserializer.index().expect("audio has an index")
    }

    pub(super) fn draw(&self, random: &mut Random) -> usize {
        self.usable[random.below(self.usable.len())]
    }

    pub(super) fn longest(&self) -> usize {
        self.usable.iter().copied().max_by_key(|&sound| self.len(sound)).expect("one is usable")
    }

    pub(super) fn len(&self, sound: usize) -> usize {
        self.index().lengths(sound)[0] as usize
    }

    pub(super) fn read(&self, sound: usize, range: Range<usize>) -> Result<Vec<f32>> {
        let (index, expected) = (self.index(), self.len(sound));
        let chunk = index.chunk_of(sound);
        let pick =
            |_, len| if len as usize == expected { range.start as u32..range.end as u32 } else { 0..0 };
        let read =
            self.deserializer.clone().load_chunk(chunk)?.excerpt(sound - index.chunk(chunk).start, &pick);
        match &read?[..] {
            [Samples::Dense(samples)] if samples.len() == range.len() => Ok(samples.to_vec()),
            _ => Err(self
                .named(sound, Error::new(ErrorKind::LengthMismatch, "it has changed since it was opened"))),
        }
    }

    pub(super) fn named(&self, sound: usize, error: Error) -> Error {
        error.at(self.deserializer.locate(sound))
    }
}

fn open(config: &Config, table: &SoundsConfig, form: AudioConfig) -> Result<Arc<dyn Deserializer>> {
    let mut own =
        Config { base: config.base.clone(), index_cache: config.index_cache.clone(), ..Config::default() };
    let SoundsConfig { path, root, replace_prefix, segments, .. } = table.clone();
    #[cfg(feature = "manifest")]
    if let Some(format) = table.format {
        let corpus =
            crate::CorpusConfig { format: Some(format), path, root, replace_prefix, ..Default::default() };
        own.corpora.insert(STREAM.into(), corpus);
        // With it the index has the true lengths. The channel only marks the stream as audio.
        own.verify = framefeed_pipeline::Verify::Open;
        let form = AudioConfig { channel: form.channel.or(Some(Channel::Mix)), ..form };
        own.streams.insert(STREAM.into(), StreamConfig::supplied().audio(form));
        return Ok(own.open_stream(STREAM)?.deserializer);
    }
    let stream = StreamConfig { path, root, replace_prefix, segments, ..StreamConfig::audio_files("") };
    own.streams.insert(STREAM.into(), stream.audio(form));
    Ok(own.open_stream(STREAM)?.deserializer)
}

/// Keeps what is made first, until its budget is spent. Draws are uniform, so replacing entries would gain nothing.
pub(super) struct Cache<T> {
    kept: Mutex<Kept<T>>,
    bytes_of: fn(&T) -> usize,
}

struct Kept<T> {
    /// By the sound and the piece of it.
    entries: HashMap<(usize, usize), Arc<T>>,
    /// In bytes.
    room: usize,
}

impl<T> Cache<T> {
    pub(super) fn new(budget: usize, bytes_of: fn(&T) -> usize) -> Self {
        Self { kept: Mutex::new(Kept { entries: HashMap::new(), room: budget }), bytes_of }
    }

    pub(super) fn get(&self, key: (usize, usize), make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some(known) = lock(&self.kept).entries.get(&key) {
            return Ok(known.clone());
        }
        let made = Arc::new(make()?);
        let Kept { entries, room } = &mut *lock(&self.kept);
        if let Some(left) = room.checked_sub((self.bytes_of)(&made))
            && entries.insert(key, made.clone()).is_none()
        {
            *room = left;
        }
        Ok(made)
    }
}

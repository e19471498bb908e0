//! The recordings that noises and rooms are drawn from.

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use framefeed_audio::{Channel, has_audio_extension};
use framefeed_core::sync::lock;
use framefeed_core::{Error, ErrorKind, RawSamples, Result, Samples};
use framefeed_io::files::{MappingWatch, has_extension, remote};
use framefeed_io::{Cached, Deserializer, Hints, Index, Io, MemoryCache};
use framefeed_pipeline::{Corpus, CorpusOptions, MaxErrors, Source};
use framefeed_randomizer::Random;

use crate::{AudioConfig, Config, SoundsConfig, StreamConfig};

const STREAM: &str = "sound";
/// If so many recordings in a row fail for one utterance, hardly any is left.
const MAX_DRAWS: usize = 100;

pub(super) struct Sounds {
    io: Io,
    pub(super) is_in_store: bool,
    /// What has been decoded of them.
    cache: Arc<MemoryCache>,
    /// Keeps its entries apart from those of the other sets in that cache.
    number: usize,
    deserializer: Arc<dyn Deserializer>,
    /// The sequences that can be used.
    usable: Vec<usize>,
    /// The sequences that have been left out. They are only counted: no draw depends on it, since threads find them in any order.
    lost: Mutex<HashSet<usize>>,
    allowed: MaxErrors,
    mappings: MappingWatch,
}

impl Sounds {
    /// A recording that cannot be used is left out as an utterance would be: with a warning, up to `max_errors`.
    pub(super) fn open(
        config: &Config,
        table: &SoundsConfig,
        rate: u32,
        channel: Channel,
        max_seconds: f64,
        (cache, number): (Arc<MemoryCache>, usize),
    ) -> Result<Self> {
        // Only sounds without a limit on their length can be too long to read whole.
        let form = AudioConfig { in_stretches: max_seconds.is_infinite(), ..AudioConfig::default() };
        let deserializer = open(config, table, form.rate(rate).channel(channel))?;
        let allowed = config.corpus_options().max_errors;
        Corpus::open(
            vec![Source::shared(deserializer.clone())],
            &CorpusOptions::default().max_errors(allowed),
        )?;
        let (usable, lost, mappings) = Default::default();
        let io = config.io();
        let is_in_store =
            io.has_used_store() && deserializer.input_files().iter().any(|path| remote::url(path).is_some());
        let mut sounds =
            Self { io, is_in_store, cache, number, deserializer, usable, lost, allowed, mappings };
        let mut last_fault = None;
        for sound in 0..sounds.index().len() {
            let seconds = sounds.len(sound) as f64 / f64::from(rate);
            if seconds > max_seconds {
                let message = format!("it lasts {seconds:.1} s; the limit is {max_seconds} s");
                let fault = last_fault.insert(sounds.named(sound, Error::new(ErrorKind::Limit, message)));
                sounds.lose(sound, fault)?;
            } else if sounds.index().fault(sound).is_none() && seconds > 0.0 {
                sounds.usable.push(sound);
            }
        }
        last_fault.filter(|_| sounds.usable.is_empty()).map_or(Ok(sounds), Err)
    }

    /// The files that it would read.
    pub(super) fn files(config: &Config, table: &SoundsConfig) -> Vec<PathBuf> {
        // Any rate will do, but without one the files would all have to share theirs.
        open(config, table, AudioConfig::default().rate(16_000))
            .map(|own| own.input_files())
            .unwrap_or_default()
    }

    fn index(&self) -> &Index {
        self.deserializer.index().expect("audio has an index")
    }

    /// The recording that a [`draw`](Self::draw) tries first.
    pub(super) fn pick(&self, random: &mut Random) -> usize {
        self.usable[random.below(self.usable.len())]
    }

    /// What `make` gives, unless it is still in the cache under `key`.
    pub(super) fn cached<T: Cached>(
        &self,
        key: &impl Hash,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        self.cache.get(&(self.number, key), make)
    }

    /// If the recordings are in a store, has a helper run `get`, which puts `samples` of them into the cache under `key`.
    pub(super) fn read_ahead<T: Cached>(
        self: &Arc<Self>,
        key: &impl Hash,
        samples: usize,
        hints: &mut Hints,
        get: impl FnOnce(&Self) -> Result<Arc<T>> + Send + 'static,
    ) {
        if self.is_in_store {
            hints.count((samples * size_of::<f32>()) as u64);
            if self.cache.claim::<T>(&(self.number, key)) {
                let own = self.clone();
                self.io.fetch_ahead(0, hints, move || get(&own).is_ok());
            }
        }
    }

    /// What `read` makes of a random recording. A bad one is drawn again, so that it costs no utterance.
    pub(super) fn draw<T>(
        &self,
        random: &mut Random,
        mut read: impl FnMut(usize, &mut Random) -> Result<T>,
    ) -> Result<T> {
        let mut draws = 0;
        loop {
            let sound = self.pick(random);
            draws += 1;
            let is_gone = |fault: &Error| {
                fault.kind() == ErrorKind::Io && fault.location().is_some_and(|at| !self.io.is_file(&at.path))
            };
            let is_its_own = |fault: &Error| fault.is_skippable() || is_gone(fault);
            match read(sound, random) {
                Err(fault) if is_its_own(&fault) && draws < MAX_DRAWS => self.lose(sound, &fault)?,
                Err(fault) if is_its_own(&fault) => {
                    return Err(fault.note(format_args!("{MAX_DRAWS} draws in a row have failed")).fatal());
                }
                outcome => return outcome,
            }
        }
    }

    /// Logs a recording that is left out, once; or refuses if that makes too many.
    fn lose(&self, sound: usize, fault: &Error) -> Result<()> {
        let (is_new, count) = {
            let mut lost = lock(&self.lost);
            (lost.insert(sound), lost.len())
        };
        let allowed = self.allowed.of(self.index().len());
        if count > allowed {
            let lost = format!("recordings that cannot be used: {count}; allowed by max_errors: {allowed}");
            return Err(fault.clone().note(lost).fatal());
        }
        if is_new {
            log::warn!("left out a noise or an impulse response: {fault}");
        }
        Ok(())
    }

    pub(super) fn len(&self, sound: usize) -> usize {
        self.index().lengths(sound)[0] as usize
    }

    /// Whether all the recordings are files on a disk, of formats that can be decoded from any sample at no cost.
    pub(super) fn are_quick_to_seek(&self) -> bool {
        let mut files = self.deserializer.input_files();
        files.retain(|file| has_audio_extension(file));
        !self.is_in_store
            && !files.is_empty()
            && files.iter().all(|file| has_extension(file, &["wav", "flac"]))
    }

    /// A recording's samples, not yet decoded.
    pub(super) fn open_sound(&self, sound: usize) -> Result<RawSamples> {
        let (index, expected) = (self.index(), self.len(sound));
        let chunk = index.chunk_of(sound);
        let opened = self.deserializer.clone().load_chunk(chunk)?.open(sound - index.chunk(chunk).start);
        self.mappings.check(|file| self.deserializer.reads(file))?;
        opened?.pop().filter(|audio| audio.len() as usize == expected).ok_or_else(|| self.changed(sound))
    }

    /// Some samples of a recording that has been opened as `audio`.
    pub(super) fn decode(&self, sound: usize, audio: &RawSamples, range: Range<usize>) -> Result<Vec<f32>> {
        let decoded = audio.decode(range.start as u32..range.end as u32);
        self.mappings.check(|file| self.deserializer.reads(file))?;
        match decoded? {
            Samples::Dense(samples) => Ok(samples.to_vec()),
            _ => Err(self.changed(sound)),
        }
    }

    /// The name of the recording that a [`draw`](Self::draw) tries first.
    pub(super) fn describe(&self, random: &mut Random) -> String {
        String::from_utf8_lossy(framefeed_io::keys::basename(self.index().key(self.pick(random)))).into()
    }

    fn changed(&self, sound: usize) -> Error {
        self.named(sound, Error::new(ErrorKind::LengthMismatch, "it has changed since it was opened"))
    }

    pub(super) fn named(&self, sound: usize, error: Error) -> Error {
        error.at(self.deserializer.locate(sound))
    }
}

fn open(config: &Config, table: &SoundsConfig, form: AudioConfig) -> Result<Arc<dyn Deserializer>> {
    let mut own = Config { base: config.base.clone(), shared_io: Some(config.io()), ..Config::default() };
    let SoundsConfig { path, root, extension, replace_prefix, segments, .. } = table.clone();
    if let Some(format) = table.format {
        let corpus = crate::CorpusConfig {
            format: Some(format),
            path,
            root,
            extension,
            replace_prefix,
            ..Default::default()
        };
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

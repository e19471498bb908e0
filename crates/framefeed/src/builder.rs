use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use framefeed_core::{Allocator, Device, Error, Result};
use framefeed_io::Findings;
use framefeed_pipeline::{
    Corpus, JobPart, MaxErrors, Prefetch, Reader, ReaderOptions, SequenceStep, Source, Transform, Verify,
};
use framefeed_randomizer::{Batching, Order, Rank};

use crate::sources::{self, Additions};
use crate::{Config, Evaluate, Fields, Prepare, StreamConfig};

/// Opens a [`Reader`]. It has every option of a [`Config`], and those that only code can give.
#[derive(Clone, Default)]
pub struct Builder {
    config: Config,
    additions: Additions,
    rank: Option<(usize, usize)>,
    part: Option<JobPart>,
    findings: Option<Arc<Findings>>,
    allocator: Option<Arc<dyn Allocator>>,
    repeated_name: Option<(&'static str, String)>,
}

impl From<Config> for Builder {
    fn from(config: Config) -> Self {
        Self { config, ..Self::default() }
    }
}

impl Builder {
    /// No streams yet, and every option at its default.
    pub fn new() -> Self {
        Self::default()
    }

    /// The options so far.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Sets where relative paths start. Default: the working directory.
    pub fn base(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.base = folder.into();
        self
    }

    /// Adds a stream. The first stream or source sets the order; the others are joined to it by key.
    pub fn stream(mut self, name: impl Into<String>, stream: StreamConfig) -> Self {
        let name = name.into();
        if self.config.streams.insert(name.clone(), stream).is_some() {
            self.repeated_name = Some(("streams", name));
        }
        self
    }

    /// Adds a corpus, whose fields serve the streams that name no format. Several are read as one.
    pub fn corpus(mut self, name: impl Into<String>, corpus: crate::CorpusConfig) -> Self {
        let name = name.into();
        if self.config.corpora.insert(name.clone(), corpus).is_some() {
            self.repeated_name = Some(("corpora", name));
        }
        self
    }

    /// Makes a deserializer of your own the corpus `name`. It needs an index, and all the streams of the corpora.
    /// A [`corpus`](Self::corpus) of the same name, with no other keys, gives it a weight or a repeat.
    pub fn corpus_source(
        mut self,
        name: impl Into<String>,
        source: Arc<dyn framefeed_io::Deserializer>,
    ) -> Self {
        let name = name.into();
        if self.additions.corpora.iter().any(|(other, _)| *other == name) {
            self.repeated_name = Some(("corpora", name.clone()));
        }
        self.additions.corpora.push((name, source));
        self
    }

    /// Sets which utterances are wanted.
    pub fn select(mut self, select: crate::SelectConfig) -> Self {
        self.config.select = Some(select);
        self
    }

    /// Sets a function that gives each utterance new fields, or `None` to leave it out. See [`Prepare`].
    ///
    /// ```
    /// let builder = framefeed::Builder::new().prepare(|mut fields| {
    ///     let Some(text) = fields["text"].as_str().map(str::to_lowercase) else { return Ok(None) };
    ///     fields.insert("text".into(), text.into());
    ///     Ok(Some(fields))
    /// });
    /// ```
    pub fn prepare(
        mut self,
        function: impl Fn(Fields) -> Result<Option<Fields>> + Send + Sync + 'static,
    ) -> Self {
        self.config.prepare = Some(Prepare::new(function));
        self
    }

    /// Makes each example a window of a recording.
    pub fn windows(mut self, windows: crate::WindowsConfig) -> Self {
        self.config.windows = Some(windows);
        self
    }

    /// Makes each example several utterances in a row.
    pub fn concatenate(mut self, concatenate: crate::ConcatenateConfig) -> Self {
        self.config.concatenate = Some(concatenate);
        self
    }

    /// Makes each example an utterance with other speakers over it.
    pub fn overlap(mut self, overlap: crate::OverlapConfig) -> Self {
        self.config.overlap = Some(overlap);
        self
    }

    /// Adds the streams of a deserializer of your own. A [`StreamConfig::supplied`] of the same name, or a
    /// table without `format` in the config file, replaces a stream's options and gives it its place.
    pub fn source(mut self, source: Source) -> Self {
        self.additions.sources.push((self.config.streams.len(), source));
        self
    }

    /// Adds a step of your own to a [`stream`](Self::stream). It runs after those that the config asks for.
    pub fn step(mut self, stream: impl Into<String>, step: impl SequenceStep + 'static) -> Self {
        self.additions.steps.push((stream.into(), Arc::new(step)));
        self
    }

    /// Adds a step of your own to the waveforms of a [`stream`](Self::stream). It runs after `augment`, and before
    /// `audio.normalize` and `features`. It must keep the rate and the channels.
    pub fn waveform_step(mut self, stream: impl Into<String>, step: impl SequenceStep + 'static) -> Self {
        self.additions.waveform_steps.push((stream.into(), Arc::new(step)));
        self
    }

    /// Adds a transform of your own to a [`stream`](Self::stream).
    pub fn transform(mut self, stream: impl Into<String>, transform: impl Transform + 'static) -> Self {
        self.additions.transforms.push((stream.into(), Arc::new(transform)));
        self
    }

    /// Sets the order of the samples and the length of the run.
    pub fn order(mut self, order: Order) -> Self {
        self.config.order = order;
        self
    }

    /// Sets the size and the shape of minibatches.
    pub fn batch(mut self, batch: Batching) -> Self {
        self.config.batch = batch;
        self
    }

    /// Sets how far the reader works ahead.
    pub fn prefetch(mut self, prefetch: Prefetch) -> Self {
        self.config.prefetch = prefetch;
        self
    }

    /// Makes the reader one that evaluates: on the corpus at a path, on a [`CorpusConfig`](crate::CorpusConfig), or with
    /// `true` on the config's own data.
    pub fn evaluate(mut self, on: impl Into<Evaluate>) -> Self {
        self.config.evaluate = on.into();
        self
    }

    /// With false, turns off all that is random in the data, and the weights of corpora.
    pub fn augment(mut self, augment: bool) -> Self {
        self.config.augment = augment;
        self
    }

    /// Sets whether a sequence that cannot be used is an error, rather than skipped.
    pub fn strict(mut self, strict: bool) -> Self {
        self.config.strict = strict;
        self
    }

    /// Sets how many sequences may be skipped.
    pub fn max_errors(mut self, max_errors: impl Into<MaxErrors>) -> Self {
        self.config.max_errors = max_errors.into();
        self
    }

    /// Sets when the data itself is checked.
    pub fn verify(mut self, verify: Verify) -> Self {
        self.config.verify = verify;
        self
    }

    /// Sets how many frames apart aligned streams may be. They are then cut to the shortest.
    pub fn length_tolerance(mut self, frames: u32) -> Self {
        self.config.length_tolerance = frames;
        self
    }

    /// Sets a folder in which to keep indexes between runs.
    pub fn index_cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.config.index_cache = Some(folder.into());
        self
    }

    /// Sets how object stores are reached.
    #[cfg(feature = "storage")]
    pub fn storage(mut self, storage: framefeed_storage::StorageOptions) -> Self {
        self.config.storage = Some(storage);
        self
    }

    /// Sets where the minibatches go. A reader for a GPU is opened with `open_device`.
    pub fn device(mut self, device: Device) -> Self {
        self.config.device = device;
        self
    }

    /// Sets the MiB of a GPU's memory that frame mode may take for its shuffle windows.
    pub fn device_budget_mb(mut self, megabytes: u64) -> Self {
        self.config.device_budget_mb = Some(megabytes);
        self
    }

    /// Makes this reader that of process `rank`, from 0, of `world`.
    pub fn rank(mut self, rank: usize, world: usize) -> Self {
        self.rank = Some((rank, world));
        self
    }

    /// Opens only one part of the corpus, for a job that several processes share. Training has [`rank`](Self::rank).
    pub fn part(mut self, part: JobPart) -> Self {
        self.part = Some(part);
        self
    }

    /// Has the scan gather what it reads for another process, or take what others have gathered.
    pub fn findings(mut self, findings: Arc<Findings>) -> Self {
        self.findings = Some(findings);
        self
    }

    /// Sets where the memory of minibatches comes from.
    pub fn allocator(mut self, allocator: Arc<dyn Allocator>) -> Self {
        self.allocator = Some(allocator);
        self
    }

    /// Opens the corpus and a reader of it.
    pub fn open(&self) -> Result<Reader> {
        let device = self.config.device;
        if device != Device::Cpu {
            return Err(Error::config(format!("`device` is \"{device}\", but this reader is for the CPU"))
                .note("for CUDA, use `Builder::open_device`, with the feature `cuda`"));
        }
        let options = self.reader_options()?;
        Reader::new(self.open_corpus()?, options)
    }

    /// Opens only the corpus, for statistics or to share it among readers.
    pub fn open_corpus(&self) -> Result<Corpus> {
        let (started, settled) = (Instant::now(), self.settled()?);
        let mut options = settled.config.corpus_options().part(self.part.unwrap_or(JobPart::WHOLE));
        options.join_cache = settled.additions.keep_lengths().then(|| settled.config.join_cache()).flatten();
        let sources = settled.open_sources()?;
        if settled.config.evaluate != Evaluate::No {
            settled.config.clean_inputs_in_validation().iter().for_each(|warning| log::warn!("{warning}"));
        }
        self.config.advise_after(started.elapsed());
        Corpus::open(sources, &options)
    }

    /// Opens no corpus, but only what computes the streams of audio, for a server.
    pub fn open_preprocessor(&self) -> Result<crate::Preprocessor> {
        self.config.validate()?;
        crate::Preprocessor::new(&self.config, &self.additions)
    }

    /// The options for a [`Reader::new`] of a corpus that is already open.
    pub fn reader_options(&self) -> Result<ReaderOptions> {
        let Config { order, batch, prefetch, .. } = self.config.clone();
        let rank = self.rank.map_or(Ok(Rank::ONLY), |(rank, world)| Rank::new(rank, world))?;
        let mut options = ReaderOptions::default().order(order).batch(batch).prefetch(prefetch).rank(rank);
        options.allocator = self.allocator.clone();
        Ok(options)
    }

    /// Opens only the deserializers, not yet joined.
    pub fn open_sources(&self) -> Result<Vec<Source>> {
        let settled = self.settled()?;
        let io = settled.config.io();
        io.index_cache().prepare();
        let mut sources = sources::open(&settled.config, &settled.additions)?;
        sources.iter_mut().for_each(|source| source.uses_store |= io.has_used_store());
        Ok(sources)
    }

    /// The config that is really read: under [`evaluate`](Self::evaluate), it has that corpus as its own.
    pub fn settled_config(&self) -> Result<Config> {
        Ok(Config { shared_io: None, prepare: self.config.prepare.clone(), ..self.settled()?.config })
    }

    fn settled(&self) -> Result<Self> {
        self.config.validate()?;
        if let Some((things, name)) = &self.repeated_name {
            return Err(Error::config(format!("two {things} are called `{name}`")));
        }
        let mut own = self.clone();
        own.config = self.config.with_audio_as_corpus().unwrap_or(own.config);
        // A config that has been settled before is in the same opening still.
        if self.config.shared_io.is_none() {
            own.config.prepare = self.config.prepare.as_ref().map(Prepare::remembering);
        }
        own.config.shared_io = Some(self.config.new_io().with_findings(self.findings.clone()));
        match &self.config.evaluate {
            Evaluate::No => {}
            Evaluate::Own => own.config.augment = false,
            Evaluate::Corpus(corpus) => {
                let config = crate::corpora::replace_corpora(&own.config, &self.additions, corpus);
                own.config = config.map_err(|error| error.context("evaluate"))?;
                own.additions.corpora.retain(|_| corpus.path.is_empty() && corpus.streams.is_empty());
            }
        }
        Ok(own)
    }
}

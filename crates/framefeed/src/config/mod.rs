//! The config file. `docs/reference/config.md` describes every key.

mod audio;
mod augment;
mod beside;
mod composition;
mod corpus;
mod degradations;
mod evaluate;
mod load;
mod mistakes;
mod of_corpora;
mod overrides;
mod placeholder;
mod ranges;
mod same_audio;
mod stream;
mod syntax;
mod target;
mod text_keys;
mod weight;

use std::path::PathBuf;

use framefeed_core::{Device, Result};
use framefeed_io::Io;
use framefeed_io::files::{IndexCache, InputFiles, MemoryFiles, config_paths};
use framefeed_manifest::Prepare;
use framefeed_pipeline::{CorpusOptions, MaxErrors, Prefetch, Verify};
use framefeed_randomizer::{Batching, Order};
use indexmap::IndexMap;
use serde::Deserialize;

pub use audio::AudioConfig;
pub(crate) use audio::channel;
pub use augment::{AugmentConfig, EarlyReverbConfig, SoundsConfig};
pub use corpus::{CorpusConfig, SourceConfig};
pub use degradations::{ClipConfig, CodecConfig, CodecKind, DropConfig};
pub use evaluate::Evaluate;
pub use framefeed_corpus::{
    ConcatenateConfig, ListedKeys, OverlapConfig, SelectConfig, WindowStart, WindowsConfig,
};
pub use placeholder::PlaceholderConfig;
pub use stream::{NormalizeConfig, Per, StreamConfig};
pub use target::Target;
pub(crate) use text_keys::names_transcript;
pub use weight::Weight;

/// Everything that a config file holds.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The streams by name. The first sets the order, and the others are joined to it by key.
    pub streams: IndexMap<String, StreamConfig>,
    /// The corpora by name, which are read as one. They serve the streams that name no format.
    pub corpora: IndexMap<String, CorpusConfig>,
    /// Which utterances are wanted. Default: all.
    pub select: Option<SelectConfig>,
    /// Makes each example a window of a recording.
    pub windows: Option<WindowsConfig>,
    /// Makes each example several utterances in a row. An evaluation leaves them apart.
    pub concatenate: Option<ConcatenateConfig>,
    /// Makes each example an utterance with other speakers over it.
    pub overlap: Option<OverlapConfig>,
    /// The order of the samples and the length of the run.
    pub order: Order,
    /// The size and the shape of minibatches.
    pub batch: Batching,
    /// How far the reader works ahead.
    pub prefetch: Prefetch,
    /// If false, there are no masks, no dither, no `augment` and no weights of corpora, and a crop is taken from the
    /// middle. Default: true.
    pub augment: bool,
    /// What to evaluate on, in place of training.
    pub evaluate: Evaluate,
    /// Whether a sequence that cannot be used is an error, rather than skipped.
    pub strict: bool,
    /// The sequences that may be skipped; one more is an error.
    pub max_errors: MaxErrors,
    /// When the data itself is checked.
    pub verify: Verify,
    /// Aligned streams that are at most this many frames apart are cut to the shortest.
    pub length_tolerance: u32,
    /// A folder in which to keep indexes between runs.
    #[serde(deserialize_with = "config_paths::optional")]
    pub index_cache: Option<PathBuf>,
    /// How object stores are reached.
    #[cfg(feature = "storage")]
    pub storage: Option<framefeed_storage::StorageOptions>,
    /// Where the minibatches go.
    pub device: Device,
    /// The MiB of a GPU's memory that frame mode may take for its shuffle windows. Default: a quarter
    /// of what is free.
    pub device_budget_mb: Option<u64>,
    /// What rewrites each utterance's fields, after `tags` and before `select`. Only code can give it.
    #[serde(skip)]
    pub prepare: Option<Prepare>,
    /// Where relative paths start: the config file's folder.
    #[serde(skip)]
    pub base: PathBuf,
    /// The files that its `memory://` paths name.
    #[serde(skip)]
    pub memory_files: MemoryFiles,
    /// What [`io`](Self::io) gives while a corpus is being opened.
    #[serde(skip)]
    pub(crate) shared_io: Option<Io>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            streams: IndexMap::new(),
            corpora: IndexMap::new(),
            select: None,
            windows: None,
            concatenate: None,
            overlap: None,
            order: Order::default(),
            batch: Batching::default(),
            prefetch: Prefetch::default(),
            augment: true,
            evaluate: Evaluate::No,
            strict: false,
            max_errors: MaxErrors::default(),
            verify: Verify::default(),
            length_tolerance: 0,
            index_cache: None,
            #[cfg(feature = "storage")]
            storage: None,
            device: Device::default(),
            device_budget_mb: None,
            prepare: None,
            base: PathBuf::new(),
            memory_files: MemoryFiles::default(),
            shared_io: None,
        }
    }
}

impl Config {
    /// The store and the caches that the config asks for. Each corpus that is opened gets its own, which all its
    /// streams share. Without the feature `storage`, it reaches only local files.
    pub fn io(&self) -> Io {
        self.shared_io.clone().unwrap_or_else(|| self.new_io())
    }

    /// Resets all that only says how a machine reaches the data, and changes none of it.
    pub fn forget_machine(&mut self) {
        (self.prefetch, self.device, self.device_budget_mb, self.index_cache) = Default::default();
        #[cfg(feature = "storage")]
        self.storage.take();
    }

    /// Whether it sends no credentials to stores.
    pub fn is_anonymous(&self) -> bool {
        cfg_select! {
            feature = "storage" => self.storage.as_ref().is_some_and(|own| own.anonymous),
            _ => false,
        }
    }

    /// What a job writes its output through. It takes credentials even if the corpus is in a public bucket.
    pub fn io_for_writing(&self) -> Io {
        self.bare_io(false)
    }

    /// The config's stores without its index cache, and without credentials if it `is_anonymous`.
    pub fn bare_io(&self, #[cfg_attr(not(feature = "storage"), expect(unused))] is_anonymous: bool) -> Io {
        #[cfg(feature = "storage")]
        let storage = Some(self.storage.clone().unwrap_or_default().anonymous(is_anonymous));
        Self {
            #[cfg(feature = "storage")]
            storage,
            base: self.base.clone(),
            ..Self::default()
        }
        .new_io()
    }

    pub(crate) fn new_io(&self) -> Io {
        let index_cache = self.index_cache.as_ref().map(|folder| IndexCache::within(&self.base, folder));
        let io = Io::from(index_cache.unwrap_or_default());
        #[cfg(feature = "storage")]
        let io = {
            let mut options = self.storage.clone().unwrap_or_default();
            options.cache = options.cache.map(|folder| self.base.join(folder));
            io.with_store(framefeed_storage::ObjectStores::new(options))
        };
        let io = io.with_memory_files(self.memory_files.clone());
        self.prefetch.unpacked_mb.into_iter().fold(io, Io::with_unpacked_mb)
    }

    /// The files that a stream names.
    pub(crate) fn files_of(&self, stream: &StreamConfig) -> InputFiles {
        let (root, replace_prefix) = (stream.root.clone(), stream.replace_prefix.clone());
        InputFiles {
            paths: stream.path.clone(),
            base: self.base.clone(),
            root,
            replace_prefix,
            io: self.io(),
        }
    }

    /// What the config says of bad data, and whether it augments or evaluates.
    pub fn corpus_options(&self) -> CorpusOptions {
        CorpusOptions::default()
            .has_key_list(self.key_lists().next().is_some())
            .verify(self.verify)
            .length_tolerance(self.length_tolerance)
            .augment(self.augment)
            .evaluate(self.evaluate != Evaluate::No)
            .is_cropped(self.is_cropped())
            .max_errors(if self.strict { MaxErrors::Count(0) } else { self.max_errors })
    }

    /// Keeps only the streams that are `wanted`, and takes the others out of the corpora's tables too.
    pub fn retain_streams(&mut self, wanted: impl Fn(&str, &StreamConfig) -> bool) {
        self.streams.retain(|name, stream| wanted(name, stream));
        for corpus in self.corpora.values_mut() {
            corpus.streams.retain(|name, _| self.streams.contains_key(name));
        }
    }

    pub(crate) fn is_cropped(&self) -> bool {
        self.batch.crop.is_some() || self.batch.crop_seconds.is_some()
    }

    /// Refuses what is wrong with the options themselves, before any corpus is opened.
    pub fn validate(&self) -> Result<()> {
        if let Some(spelled_out) = self.with_audio_as_corpus() {
            return spelled_out.validate();
        }
        for (number, (name, stream)) in self.streams.iter().enumerate() {
            let in_corpora = self.formats_in_corpora(name, stream);
            let checked = stream.validate_among(&in_corpora).and_then(|()| self.validate_beside(number));
            checked.map_err(|error| error.context(format_args!("stream `{name}`")))?;
        }
        self.validate_corpora()?;
        self.validate_composition()?;
        #[cfg(feature = "storage")]
        self.storage.iter().try_for_each(framefeed_storage::StorageOptions::validate)?;
        self.order.validate()?;
        self.batch.validate()?;
        self.prefetch.validate()
    }
}

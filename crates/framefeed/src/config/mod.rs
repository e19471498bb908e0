//! The config file. `docs/reference/config.md` describes every key.

mod audio;
mod augment;
mod corpus;
mod evaluate;
mod mistakes;
mod overrides;
mod paths;
mod stream;
mod syntax;

use std::path::{Path, PathBuf};

use framefeed_core::{Device, Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::{self, IndexCache};
use framefeed_pipeline::{CorpusOptions, MaxErrors, Prefetch, Verify};
use framefeed_randomizer::{Batching, Order};
use indexmap::IndexMap;
use serde::Deserialize;

pub use audio::AudioConfig;
pub use augment::{AugmentConfig, SoundsConfig};
pub use corpus::{CorpusConfig, SelectConfig, SourceConfig};
pub use evaluate::Evaluate;
pub use stream::{NormalizeConfig, Per, StreamConfig, Target};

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
    #[serde(deserialize_with = "paths::optional")]
    pub index_cache: Option<PathBuf>,
    /// How object stores are reached.
    #[cfg(feature = "storage")]
    pub storage: Option<framefeed_storage::StorageOptions>,
    /// Where the minibatches go.
    pub device: Device,
    /// The MiB of a GPU's memory that frame mode may take for its shuffle windows. Default: a quarter
    /// of what is free.
    pub device_budget_mb: Option<u64>,
    /// Where relative paths start: the config file's folder.
    #[serde(skip)]
    pub base: PathBuf,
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
            base: PathBuf::new(),
            shared_io: None,
        }
    }
}

impl Config {
    /// Reads a config file. For the path of a corpus, it gives the config that `framefeed init` would write, but
    /// for its `states`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &[] as &[&str])
    }

    /// Reads a config file and applies settings such as `batch.size=256`, each with a TOML value.
    pub fn load_with(path: impl AsRef<Path>, settings: &[impl AsRef<str>]) -> Result<Self> {
        Self::from_file(path.as_ref(), &Vec::from_iter(settings.iter().map(AsRef::as_ref)))
    }

    fn from_file(path: &Path, settings: &[&str]) -> Result<Self> {
        Self::load_through(&Self::io_of(settings)?, path, settings)
    }

    /// A config may itself be in a store, which its settings say how to reach.
    fn io_of(settings: &[&str]) -> Result<Io> {
        let is_for_stores = |setting: &&str| setting.trim_start().starts_with("storage");
        let for_stores: Vec<_> = settings.iter().copied().filter(is_for_stores).collect();
        Ok(Self::from_table(toml::Table::new(), PathBuf::new(), &for_stores)?.io())
    }

    /// As [`load_with`](Self::load_with), for a config or a corpus in a store that `io` reaches. The result still
    /// reads its corpus as its own `[storage]` says.
    pub fn load_through(io: &Io, path: &Path, settings: &[&str]) -> Result<Self> {
        let (table, base) = Self::read_table(io, path)?;
        let config = Self::from_table(table, base, settings);
        config.map_err(|error| error.with_kind(ErrorKind::Config).in_file(path))
    }

    /// The text that [`load`](Self::load) parses, and the folder where its relative paths start. Of `settings`, only
    /// those of `storage` count.
    pub fn source_text(path: impl AsRef<Path>, settings: &[&str]) -> Result<(String, PathBuf)> {
        Self::read_table(&Self::io_of(settings)?, path.as_ref())
            .map(|(table, base)| (table.to_string(), base))
    }

    fn read_table(io: &Io, path: &Path) -> Result<(toml::Table, PathBuf)> {
        let error = match syntax::read(io, path) {
            Err(error) if error.is_fatal() => return Err(error),
            Ok(table) => return Ok((table, path.parent().unwrap_or(Path::new("")).into())),
            Err(error) => error,
        };
        let is_folder = io.is_folder(path);
        if (is_folder || (!files::has_extension(path, &["toml"]) && names_files(io, path)?))
            && let Some(text) = crate::corpora::config_of_path(io, path)?
        {
            return Ok((syntax::parse(&text)?, PathBuf::new()));
        }
        let error =
            if is_folder { Error::config("expected a config, or a folder with a corpus") } else { error };
        Err(error.with_kind(ErrorKind::Config).in_file(path))
    }

    /// Parses the text of a config file, whose relative paths start at `base`, and applies settings.
    pub fn parse(text: &str, base: impl Into<PathBuf>, settings: &[impl AsRef<str>]) -> Result<Self> {
        Self::from_table(
            syntax::parse(text)?,
            base.into(),
            &Vec::from_iter(settings.iter().map(AsRef::as_ref)),
        )
    }

    /// It is not generic, or every program would compile the parser of the whole config again.
    fn from_table(mut table: toml::Table, base: PathBuf, settings: &[&str]) -> Result<Self> {
        settings.iter().try_for_each(|setting| overrides::apply(&mut table, setting))?;
        let misfit = check_combinations(&table);
        #[cfg(not(feature = "storage"))]
        table.remove("storage");
        let config: Self =
            serde_path_to_error::deserialize(table).map_err(|error| mistakes::explain(&error))?;
        misfit.and_then(|()| config.validate())?;
        Ok(Self { base, ..config })
    }

    /// The store and the caches that the config asks for. Each corpus that is opened gets its own, which all its
    /// streams share. Without the feature `storage`, it reaches only local files.
    pub fn io(&self) -> Io {
        self.shared_io.clone().unwrap_or_else(|| self.new_io())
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
        self.prefetch.unpacked_mb.into_iter().fold(io, Io::with_unpacked_mb)
    }

    /// What the config says of bad data, and whether it augments or evaluates.
    pub fn corpus_options(&self) -> CorpusOptions {
        CorpusOptions::default()
            .has_key_list(self.key_lists().next().is_some())
            .verify(self.verify)
            .length_tolerance(self.length_tolerance)
            .augment(self.augment)
            .evaluate(self.evaluate != Evaluate::No)
            .is_cropped(self.batch.crop.is_some() || self.batch.crop_seconds.is_some())
            .max_errors(if self.strict { MaxErrors::Count(0) } else { self.max_errors })
    }

    /// Refuses what is wrong with the options themselves, before any corpus is opened.
    pub fn validate(&self) -> Result<()> {
        for (name, stream) in &self.streams {
            let in_corpora = self.formats_in_corpora(name, stream);
            let checked = stream.validate_among(&in_corpora);
            checked.map_err(|error| error.context(format_args!("stream `{name}`")))?;
        }
        self.validate_corpora()?;
        #[cfg(feature = "storage")]
        self.storage.iter().try_for_each(framefeed_storage::StorageOptions::validate)?;
        self.order.validate()?;
        self.batch.validate()?;
        self.prefetch.validate()
    }
}

/// Whether it is a file, or a pattern whose first match is one.
fn names_files(io: &Io, path: &Path) -> Result<bool> {
    match io.find(Path::new(""), &[path.into()]) {
        Err(error) if files::remote::url(path).is_some() => Err(error),
        found => Ok(found.is_ok_and(|found| io.is_file(&found[0].path))),
    }
}

/// Refuses what the parsed config no longer shows: which keys were written.
fn check_combinations(config: &toml::Table) -> Result<()> {
    let has = |table: &toml::Value, key: &str| table.get(key).is_some();
    if cfg!(not(feature = "storage")) && config.contains_key("storage") {
        return Err(Error::config(
            "`storage`: this build leaves out the cargo feature of that name, which the Python package has",
        ));
    }
    let mut streams = config.get("streams").and_then(toml::Value::as_table).into_iter().flatten();
    if let Some((name, _)) = streams.find(|(_, stream)| has(stream, "format") && !has(stream, "path")) {
        return Err(Error::config(format!("`streams.{name}`: missing key `path`")));
    }
    if config.get("batch").is_some_and(|batch| has(batch, "size") && has(batch, "seconds")) {
        return Err(Error::config("set only one of batch.size and batch.seconds"));
    }
    Ok(())
}

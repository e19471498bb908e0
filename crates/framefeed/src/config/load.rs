//! Reads a config from its text, from its file, or from the path of a corpus.

use std::path::{Path, PathBuf};

use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::Io;
use framefeed_io::files::{self, MemoryFiles};
use framefeed_manifest::recognize::why_no_corpus;

use super::{Config, mistakes, overrides, syntax};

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
    /// those of `storage` count. The path may be that of one of the `memory_files`.
    pub fn source_text(
        path: impl AsRef<Path>,
        settings: &[&str],
        memory_files: MemoryFiles,
    ) -> Result<(String, PathBuf)> {
        Self::read_table(&Self::io_of(settings)?.with_memory_files(memory_files), path.as_ref())
            .map(|(table, base)| (table.to_string(), base))
    }

    fn read_table(io: &Io, path: &Path) -> Result<(toml::Table, PathBuf)> {
        let as_config = match syntax::read(io, path) {
            Err(error) if error.is_fatal() => return Err(error),
            as_config => as_config.map(|table| {
                (table, files::remote::without_query(path).parent().unwrap_or(Path::new("")).into())
            }),
        };
        // An empty manifest is also an empty config.
        if as_config.as_ref().is_ok_and(|(table, _)| !table.is_empty() || syntax::is_named_as_config(path)) {
            return as_config;
        }
        let is_folder = io.is_folder(path);
        let file =
            if is_folder || files::has_extension(path, &["toml"]) { None } else { first_file(io, path)? };
        if (is_folder || file.is_some())
            && let Some(text) = crate::corpora::config_of_path(io, path)?
        {
            return Ok((syntax::parse(&text)?, PathBuf::new()));
        }
        let found = match file.filter(|file| !syntax::is_meant_as_config(io, file)) {
            Some(file) => {
                Err(Error::config(format!("expected a config or a corpus, but {}", why_no_corpus(io, &file)))
                    .note("a config names data as a stream's `path`; `framefeed info` tells what a file is"))
            }
            None if is_folder => Err(Error::config("expected a config, or a folder with a corpus")),
            None => as_config,
        };
        found.map_err(|error| error.with_kind(ErrorKind::Config).in_file(path))
    }

    /// Parses the text of a config file, whose relative paths start at `base`, and applies settings.
    pub fn parse(text: &str, base: impl Into<PathBuf>, settings: &[impl AsRef<str>]) -> Result<Self> {
        Self::from_table(
            syntax::parse(text)?,
            base.into(),
            &Vec::from_iter(settings.iter().map(AsRef::as_ref)),
        )
    }

    /// Parses one table of a config, such as a stream's, and explains a mistake as [`parse`](Self::parse) does.
    pub fn parse_table<T: serde::de::DeserializeOwned>(table: toml::Table) -> Result<T> {
        serde_path_to_error::deserialize(table).map_err(|error| mistakes::explain(&error))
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
}

/// The file that it is, or that is the first match of its pattern.
fn first_file(io: &Io, path: &Path) -> Result<Option<PathBuf>> {
    match io.find(Path::new(""), &[path.into()]) {
        Err(error) if files::remote::url(path).is_some() => Err(error),
        found => Ok(found.ok().map(|mut found| found.swap_remove(0).path).filter(|first| io.is_file(first))),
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
    let streams = || config.get("streams").and_then(toml::Value::as_table).into_iter().flatten();
    // Serde would take the items of a list for the keys, in their order.
    if let Some((name, _)) = streams().find(|(_, stream)| stream.is_array()) {
        return Err(Error::config(format!("`streams.{name}`: found a list, expected a table of keys")));
    }
    if let Some((name, _)) = streams().find(|(_, stream)| has(stream, "format") && !has(stream, "path")) {
        return Err(Error::config(format!("`streams.{name}`: missing key `path`")));
    }
    if config.get("batch").is_some_and(|batch| has(batch, "size") && has(batch, "seconds")) {
        return Err(Error::config("set only one of batch.size and batch.seconds"));
    }
    Ok(())
}

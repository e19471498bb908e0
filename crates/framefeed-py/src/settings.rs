//! Keyword arguments become changes to a config's TOML, so that one parser checks both.

use std::path::{Path, PathBuf};

use framefeed::{Config, Error, ErrorKind, MemoryFiles, Result, StreamInfo};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping, PyString};
use toml::{Table, Value};

use crate::errors::{WrapException, class_of};

/// Deeper than any key of a config, so that a dict that holds itself is an error.
const MAX_DEPTH: usize = 8;

/// A config's TOML, and where it came from.
pub struct Settings {
    table: Table,
    file: Option<PathBuf>,
    /// The keys that `None` was to remove, but that were not there.
    absent: Vec<Vec<String>>,
}

impl Settings {
    /// Also gives the folder where the file's relative paths start, which is empty for the working directory.
    /// `known` stands in for the file: its [`text`](Self::text) when it was first read.
    pub fn read(
        file: Option<PathBuf>,
        known: Option<String>,
        for_stores: &[String],
        memory_files: MemoryFiles,
    ) -> Result<(Self, PathBuf)> {
        let (text, base) = match (known, &file) {
            (None, Some(path)) => Config::source_text(
                path,
                &Vec::from_iter(for_stores.iter().map(String::as_str)),
                memory_files,
            )?,
            (known, _) => (known.unwrap_or_default(), PathBuf::new()),
        };
        Ok((Self { table: text.parse().map_err(Error::external)?, file, absent: Vec::new() }, base))
    }

    /// The `storage` table of a dict and the overrides, as settings with which to reach a config in a store.
    pub fn for_stores(changes: &Bound<'_, PyMapping>, overrides: &[String]) -> Result<Vec<String>> {
        let table = table_of(changes)?;
        let keys = table.get("storage").and_then(Value::as_table).into_iter().flatten();
        Ok(keys
            .map(|(key, value)| format!("storage.{key}={value}"))
            .chain(overrides.iter().cloned())
            .collect())
    }

    pub fn text(&self) -> String {
        self.table.to_string()
    }

    pub fn of_reader(config: &Config) -> Result<Self> {
        let tables = [
            ("order", Value::try_from(&config.order)),
            ("batch", Value::try_from(&config.batch)),
            ("prefetch", Value::try_from(config.prefetch)),
            ("device", Value::try_from(config.device.to_string())),
        ];
        let budget = config.device_budget_mb.map(|budget| ("device_budget_mb", Value::try_from(budget)));
        let table = tables
            .into_iter()
            .chain(budget)
            .map(|(name, table)| Ok((name.to_owned(), table.map_err(Error::external)?)));
        let mut table: Table = table.collect::<Result<_>>()?;
        if let (Some(_), Some(Value::Table(batch))) = (config.batch.seconds, table.get_mut("batch")) {
            batch.remove("size");
        }
        Ok(Self { table, file: None, absent: Vec::new() })
    }

    /// Merges in a dict, table by table. `None` removes a key.
    pub fn change(&mut self, changes: &Bound<'_, PyMapping>) -> Result<()> {
        merge(&mut self.table, changes, &[], &mut self.absent)
    }

    /// Gives a stream of a Python source a table, whose `dtype` defaults to the source's.
    pub fn add_source_stream(&mut self, info: &StreamInfo) -> Result<()> {
        let name = &info.name;
        let streams = self.table.entry("streams").or_insert_with(|| Table::new().into());
        let entry =
            streams.as_table_mut().map(|streams| streams.entry(name).or_insert_with(|| Table::new().into()));
        let Some(Value::Table(entry)) = entry else { return Ok(()) };
        if entry.contains_key("format") {
            return Err(Error::config(format!("two streams are called `{name}`")));
        }
        entry.entry("dtype").or_insert_with(|| info.dtype.to_string().into());
        Ok(())
    }

    pub fn parse(&self, base: &Path, overrides: &[String]) -> Result<Config> {
        let config = Config::parse(&self.text(), base, overrides).map_err(|error| {
            // The file is named only if the fault is its own.
            let in_file = self.file.as_ref().and_then(|file| Config::load(file).err());
            in_file.filter(|own| own.message() == error.message()).unwrap_or(error)
        })?;
        self.absent.iter().try_for_each(|path| self.check_spelling(path, base, overrides)).map(|()| config)
    }

    /// The text that gives the device, in settings that have been parsed.
    pub fn device_as_written(&self, overrides: &[String]) -> String {
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        let mut pairs = overrides.iter().filter_map(|setting| setting.split_once('='));
        let overridden = pairs.rfind(|(key, _)| unquoted(key) == "device").map(|(_, value)| value);
        unquoted(overridden.or_else(|| self.table.get("device")?.as_str()).unwrap_or("cpu"))
    }

    /// Whether a seed is written, in settings that have been parsed. A written 0 looks like the default there.
    pub fn sets_seed(&self, overrides: &[String]) -> bool {
        let written = self.table.get("order").and_then(|order| order.get("seed"));
        let is_about_seed = |setting: &String| {
            setting.trim_start_matches([' ', '"', '\'']).starts_with("order") && setting.contains("seed")
        };
        written.is_some() || overrides.iter().any(is_about_seed)
    }

    /// Removing a misspelt key would leave the real one in force. The parser is asked by setting it.
    fn check_spelling(&self, path: &[String], base: &Path, overrides: &[String]) -> Result<()> {
        let Some((key, tables)) = path.split_last() else { return Ok(()) };
        let mut trial = self.table.clone();
        if let Some(table) =
            tables.iter().try_fold(&mut trial, |table, name| table.get_mut(name)?.as_table_mut())
        {
            table.insert(key.clone(), Table::new().into());
        }
        match Config::parse(&trial.to_string(), base, overrides) {
            Err(error) if error.message().contains(&format!("unknown key `{key}`")) => Err(error),
            _ => Ok(()),
        }
    }
}

/// A dict as a table, without the keys that are `None`.
pub fn table_of(keys: &Bound<'_, PyMapping>) -> Result<Table> {
    let mut table = Table::new();
    merge(&mut table, keys, &[], &mut Vec::new()).map(|()| table)
}

fn merge(
    table: &mut Table,
    changes: &Bound<'_, PyMapping>,
    path: &[&str],
    absent: &mut Vec<Vec<String>>,
) -> Result<()> {
    let items: Vec<(Bound<'_, PyAny>, Bound<'_, PyAny>)> =
        changes.items().and_then(|items| items.extract()).wrap_exception(changes.py())?;
    for (key, value) in &items {
        if let ([name], Ok(key), Ok(true)) = (path, key.extract::<String>(), value.is_truthy()) {
            table.retain(|other, _| !Config::replaced_by(name, &key).contains(&other));
        }
    }
    for (key, value) in items {
        let key: String =
            key.extract().map_err(|_| refusal(path, format!("the key {key:?} is no string")))?;
        let path = [path, &[&key]].concat();
        if value.is_none() {
            if table.remove(&key).is_none() {
                absent.push(path.iter().map(ToString::to_string).collect());
            }
        } else if let Ok(changes) = value.cast::<PyMapping>()
            && path.len() < MAX_DEPTH
        {
            let entry = table.entry(&key).or_insert_with(|| Table::new().into());
            let mut inner = entry.as_table().cloned().unwrap_or_default();
            merge(&mut inner, changes, &path, absent)?;
            *entry = inner.into();
        } else {
            table.insert(key.clone(), convert(&value, &path, path.len())?);
        }
    }
    Ok(())
}

fn convert(value: &Bound<'_, PyAny>, path: &[&str], depth: usize) -> Result<Value> {
    if let Ok(flag) = value.extract::<bool>() {
        return Ok(flag.into());
    }
    if let Ok(text) = value.extract::<PathBuf>() {
        return text
            .to_str()
            .map(Value::from)
            .ok_or_else(|| refusal(path, format!("{value:?} is not UTF-8")));
    }
    // A dict comes here only within a list, such as that of noises.
    if let Ok(keys) = value.cast::<PyMapping>()
        && depth < MAX_DEPTH
    {
        let (mut table, path) = (Table::new(), [path, &vec!["[]"; depth - path.len()]].concat());
        return merge(&mut table, keys, &path, &mut Vec::new()).map(|()| table.into());
    }
    if let Ok(items) = value.try_iter()
        && value.len().is_ok()
        && !(value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>())
        && depth < MAX_DEPTH
    {
        let items = items.map(|item| convert(&item.wrap_exception(value.py())?, path, depth + 1));
        return items.collect::<Result<_>>().map(Value::Array);
    }
    match (value.extract::<i64>(), value.extract::<f64>()) {
        (Ok(whole), _) => Ok(whole.into()),
        (_, Ok(real)) if real.abs() >= i64::MAX as f64 => {
            Err(refusal(path, format!("{value} is not below 2^63")))
        }
        (_, Ok(real)) => Ok(real.into()),
        _ => Err(refusal(
            path,
            format!("expected a string, a path, a number or a list, found {}", class_of(value)),
        )),
    }
}

fn refusal(path: &[&str], message: String) -> Error {
    Error::new(ErrorKind::Config, format!("`{}`: {message}", path.join(".").replace(".[]", "[]")))
}

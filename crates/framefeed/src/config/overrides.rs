//! Settings such as `batch.size=256`, as `--set` takes them.

use framefeed_core::{Error, Result};
use toml::{Table, Value};

use crate::Config;

/// Each table's keys that say the same in different ways.
const RIVALS: [(&str, &[&str]); 4] = [
    ("order", &["sweeps", "max_samples", "endless"]),
    ("order", &["epoch_size", "epoch_steps"]),
    ("batch", &["size", "seconds"]),
    ("batch", &["crop", "crop_seconds"]),
];

impl Config {
    /// The keys of `table` that a setting of `key` replaces, such as `size` for `seconds` in `batch`.
    pub fn replaced_by(table: &str, key: &str) -> &'static [&'static str] {
        RIVALS.iter().find(|(own, keys)| *own == table && keys.contains(&key)).map_or(&[], |(_, keys)| keys)
    }
}

pub(super) fn apply(config: &mut Table, setting: &str) -> Result<()> {
    let fault = |message: &str| Error::config(format!("the setting {setting:?} {message}"));
    let (key, text) = setting.split_once('=').ok_or_else(|| fault("must be KEY=VALUE"))?;
    let mut keys = dotted_key(key).ok_or_else(|| fault("has no valid key before its `=`"))?;
    let value = match text.trim().parse() {
        Ok(value) => value,
        // A shell takes the quotes off `batch.mode="frames"`.
        Err(_) if !text.trim().starts_with(['[', '{', '"', '\'']) => Value::String(text.trim().into()),
        Err(error) => {
            return Err(fault(&format!("has no valid TOML value: {}", toml::de::Error::message(&error))));
        }
    };

    let last = keys.pop().expect("a key has at least one part");
    let mut table = config;
    for key in &keys {
        let inner = table.entry(key).or_insert_with(|| Table::new().into()).as_table_mut();
        table = inner.ok_or_else(|| fault(&format!("cannot be applied: `{key}` is no table")))?;
    }
    if let ([name], false) = (&keys[..], value == Value::Boolean(false)) {
        table.retain(|key, _| !Config::replaced_by(name, &last).contains(&key));
    }
    table.insert(last, value);
    Ok(())
}

/// The parts of a key such as `streams."my features".dim`, by TOML's own rules.
fn dotted_key(key: &str) -> Option<Vec<String>> {
    let mut value = Value::Table(format!("{key} = 0").parse().ok().filter(|_| !key.contains('\n'))?);
    let mut parts = Vec::new();
    while let Value::Table(table) = value {
        let part;
        (part, value) = table.into_iter().next()?;
        parts.push(part);
    }
    Some(parts)
}

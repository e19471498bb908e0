//! The likely reasons why a stream lacks a key that another has.

use std::collections::{HashMap, HashSet};

use framefeed_core::quoted;
use framefeed_io::keys::{Keys, basename, from_name};
use xxhash_rust::xxh3::xxh3_64;

/// Finds the keys that differ from another only in case or by an extension.
pub(crate) struct NearKeys {
    /// Each position is kept under the hash of its key in lower case and without an extension.
    by_outline: HashMap<u64, u32>,
}

fn outline(key: &[u8]) -> u64 {
    xxh3_64(&key.to_ascii_lowercase())
}

impl NearKeys {
    pub(crate) fn new(keys: &Keys) -> Self {
        let outlines = (0..keys.len()).rev().map(|at| (outline(&from_name(keys.get(at))), at as u32));
        Self { by_outline: outlines.collect() }
    }

    pub(crate) fn hint(&self, keys: &Keys, key: &[u8]) -> Option<String> {
        // A pattern of an MLF is stored without its folders.
        [key, basename(key)].into_iter().find_map(|key| {
            let stem = from_name(key);
            let near = [key, &stem].map(|form| self.by_outline.get(&outline(form)));
            near.into_iter().flatten().find_map(|&at| explain(key, keys.get(at as usize)))
        })
    }
}

fn explain(key: &[u8], near: &[u8]) -> Option<String> {
    if key != near && key.eq_ignore_ascii_case(near) {
        return Some(format!("{} and {} differ only in case", quoted(key), quoted(near)));
    }
    let (shorter, longer) = if key.len() < near.len() { (key, near) } else { (near, key) };
    let extension = longer.strip_prefix(shorter).filter(|rest| rest.starts_with(b"."))?;
    Some(format!(
        "{} may be {} with {} taken for an extension: HTK scripts and MLFs drop a name's last dot and what \
         follows, so add an extension to the names there",
        quoted(shorter),
        quoted(longer),
        quoted(extension)
    ))
}

/// The hint for two streams whose keys would match without their folders.
pub(crate) fn for_folders(ours: &Keys, theirs: &Keys) -> Option<String> {
    let names: HashSet<_> = (0..theirs.len()).map(|at| basename(theirs.get(at))).collect();
    let would_match = (0..ours.len()).any(|at| names.contains(basename(ours.get(at))));
    would_match.then(|| "if only the folders differ, set key = \"basename\"".into())
}

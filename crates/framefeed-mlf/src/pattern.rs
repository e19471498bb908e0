//! Finds the entry whose pattern matches a key.

use std::collections::{BTreeMap, HashMap};

use bstr::ByteSlice;
use framefeed_io::keys::{KeyMap, Keys, tails};
use serde::{Deserialize, Serialize};

/// Whether `name` matches an HTK pattern, in which `?` is any byte and `*` any run of bytes.
pub fn matches(pattern: &[u8], name: &[u8]) -> bool {
    let (mut at_pattern, mut at_name) = (0, 0);
    // Only the latest star ever needs to take more, so the time is at worst the product of the lengths.
    let mut latest_star = None;
    while at_name < name.len() {
        match (pattern.get(at_pattern), latest_star) {
            (Some(b'*'), _) => {
                at_pattern += 1;
                latest_star = Some((at_pattern, at_name));
            }
            (Some(&byte), _) if byte == b'?' || byte == name[at_name] => {
                (at_pattern, at_name) = (at_pattern + 1, at_name + 1)
            }
            (_, Some((after_star, taken))) => {
                (at_pattern, at_name) = (after_star, taken + 1);
                latest_star = Some((at_pattern, at_name));
            }
            (_, None) => return false,
        }
    }
    pattern[at_pattern..].iter().all(|&byte| byte == b'*')
}

/// As [`matches()`], and a leading `*/` also matches a key that has no folder.
pub(crate) fn matches_key(tail: &[u8], in_any_folder: bool, key: &[u8]) -> bool {
    if in_any_folder { tails(key).any(|rest| matches(tail, rest)) } else { matches(tail, key) }
}

/// An entry, and whether its pattern starts with `*/`.
type Wild = (usize, bool);

/// Finds the patterns that match a key, without trying them all.
///
/// A pattern is held as a key of the index, without its leading `*/`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Patterns {
    exact: KeyMap,
    in_any_folder: KeyMap,
    /// Other patterns, by the length and then the text of a run of plain bytes that they hold.
    by_run: BTreeMap<usize, HashMap<Vec<u8>, Vec<Wild>>>,
}

impl Patterns {
    /// Adds the pattern at `entry`, or returns the earlier entry with the same one. A `guarded`
    /// entry may not apply to a key that it matches, and so hides no later one.
    pub(crate) fn insert(
        &mut self,
        keys: &Keys,
        entry: usize,
        in_any_folder: bool,
        guarded: bool,
    ) -> Option<usize> {
        let pattern = keys.get(entry);
        if !guarded {
            let literal = if in_any_folder { &mut self.in_any_folder } else { &mut self.exact };
            let earlier = literal.insert(keys, entry);
            if earlier.is_some() || pattern.find_byteset(b"*?").is_none() {
                return earlier;
            }
        }
        let sharing =
            |run: &[u8]| self.by_run.get(&run.len()).and_then(|runs| runs.get(run)).map_or(0, Vec::len);
        let runs = pattern.split(|byte| b"*?".contains(byte));
        let rarest =
            runs.min_by_key(|run| (run.is_empty(), sharing(run), usize::MAX - run.len())).unwrap_or_default();
        self.by_run
            .entry(rarest.len())
            .or_default()
            .entry(rarest.to_owned())
            .or_default()
            .push((entry, in_any_folder));
        None
    }

    /// The first entry that matches `key` and that `applies`.
    pub(crate) fn find(&self, keys: &Keys, key: &[u8], applies: impl Fn(usize) -> bool) -> Option<usize> {
        let literal =
            tails(key).filter_map(|tail| self.in_any_folder.get(keys, tail)).chain(self.exact.get(keys, key));
        let candidates = self.by_run.range(..=key.len()).flat_map(|(&len, runs)| {
            let starts = if len == 0 { 0..=0 } else { 0..=key.len() - len };
            starts.filter_map(move |start| runs.get(&key[start..start + len])).flatten()
        });
        let wild =
            candidates.filter(|&&(entry, any)| matches_key(keys.get(entry), any, key) && applies(entry));
        literal.chain(wild.map(|&(entry, _)| entry)).min()
    }
}

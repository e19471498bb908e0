//! One side of a join, which finds its sequence for a key or tells why it has none.

use std::sync::{Arc, OnceLock};

use framefeed_core::{Error, ErrorKind, Location, Place, Result, quoted};
use framefeed_io::keys::{KeyMap, Keys, basename};
use framefeed_io::{Deserializer, Index};

use super::key_hints::{self, NearKeys};

/// A deserializer with an index, in which the keys of others are looked up.
pub struct Partner {
    deserializer: Arc<dyn Deserializer>,
    /// Its first stream names it in messages.
    name: String,
    /// The last component of each key, if those are compared.
    basenames: Option<(Keys, KeyMap)>,
    /// This is made when a key is first found missing.
    near_keys: OnceLock<NearKeys>,
}

impl Partner {
    /// Refuses a deserializer without an index, or with one that does not fit it.
    pub fn new(deserializer: Arc<dyn Deserializer>) -> Result<Self> {
        let (streams, chunks) = (deserializer.streams(), deserializer.num_chunks());
        let name =
            streams.first().ok_or_else(|| Error::config("a deserializer needs at least one stream"))?;
        let name = name.name.clone();
        let index = deserializer.index().ok_or_else(|| {
            Error::config(format!("`{name}` cannot be joined by key: its deserializer has no index"))
        })?;
        let covered = index.num_chunks().checked_sub(1).map_or(0, |last| index.chunk(last).end);
        if (index.num_streams(), index.num_chunks(), covered) != (streams.len(), chunks, index.len()) {
            return Err(Error::config(format!(
                "the index of `{name}` must have its deserializer's {} streams, and all its sequences in \
                 {chunks} chunks",
                streams.len()
            )));
        }
        Ok(Self { deserializer, name, basenames: None, near_keys: OnceLock::new() })
    }

    /// Compares only the last component of keys. Two keys with the same last component are an error.
    pub fn by_basename(self) -> Result<Self> {
        let (index, mut names, mut places) = (self.index(), Keys::default(), KeyMap::default());
        for sequence in 0..index.len() {
            let key = index.key(sequence);
            names.push(basename(key));
            let first = (!self.is_hidden(sequence)).then(|| places.insert(&names, sequence)).flatten();
            if let Some(first) = first.map(|first| index.key(first)).filter(|&first| first != key) {
                let message = format!("with key = \"basename\" it cannot be told from {}", quoted(first));
                return Err(Error::new(ErrorKind::RepeatedKey, message)
                    .for_key(key)
                    .at(self.locate(sequence)));
            }
        }
        Ok(Self { basenames: Some((names, places)), ..self })
    }

    /// What reads its sequences.
    pub fn deserializer(&self) -> &Arc<dyn Deserializer> {
        &self.deserializer
    }

    /// Its keys and lengths.
    pub fn index(&self) -> &Index {
        self.deserializer.index().expect("checked when it was made")
    }

    /// The name of its first stream.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where a sequence is stored.
    pub fn locate(&self, sequence: usize) -> Option<Location> {
        self.deserializer.locate(sequence)
    }

    /// The file that holds all its sequences, or else the folder of the first.
    pub fn file(&self) -> Option<Location> {
        let first = (!self.index().is_empty()).then(|| self.locate(0))??;
        let one_file = self.locate(self.index().len() - 1).is_some_and(|last| last.path == first.path);
        let folder = first.path.parent().filter(|folder| !one_file && !folder.as_os_str().is_empty());
        Some(Location::new(folder.unwrap_or(&first.path), Place::File))
    }

    /// Whether a sequence is a later entry of its key, which is passed over and counts as no loss.
    pub fn is_hidden(&self, sequence: usize) -> bool {
        self.index().fault(sequence).is_some_and(|fault| fault.kind() == ErrorKind::RepeatedKey)
    }

    /// The sequence that belongs to `key`, whether or not it can be used.
    #[inline]
    pub fn find(&self, key: &[u8]) -> Result<usize> {
        self.look_up(key).ok_or_else(|| self.missing(key))
    }

    #[inline]
    fn look_up(&self, key: &[u8]) -> Option<usize> {
        let by_basename =
            self.basenames.as_ref().and_then(|(names, places)| places.get(names, basename(key)));
        by_basename.or_else(|| self.deserializer.find(key))
    }

    #[cold]
    fn missing(&self, key: &[u8]) -> Error {
        let error = Error::new(ErrorKind::MissingKey, format!("`{}` has no entry for this key", self.name));
        let first = || (!self.index().is_empty()).then(|| format!("its first is {}", self.first_key()));
        self.hint(key).or_else(first).into_iter().fold(error, Error::note).at(self.file())
    }

    fn first_key(&self) -> String {
        if self.index().is_empty() { "missing".into() } else { quoted(self.index().key(0)) }
    }

    /// Why `key` may be missing here.
    fn hint(&self, key: &[u8]) -> Option<String> {
        let keys = self.index().keys();
        self.near_keys.get_or_init(|| NearKeys::new(keys)).hint(keys, key)
    }

    /// Fails if it has none of the keys of `lead`, with the likely cause.
    pub fn check_shares_keys(&self, lead: &Self) -> Result<()> {
        let mut keys = (0..lead.index().len()).map(|sequence| lead.index().key(sequence));
        if lead.index().is_empty() || keys.clone().any(|key| self.look_up(key).is_some()) {
            return Ok(());
        }
        let [ours, theirs] =
            [lead, self].map(|side| format!("the first of `{}` is {}", side.name, side.first_key()));
        let message = format!("the streams have no key in common: {ours}, and {theirs}");
        let hint = keys.find_map(|key| self.hint(key));
        let hint = hint.or_else(|| key_hints::for_folders(lead.index().keys(), self.index().keys()));
        Err(hint.into_iter().fold(Error::new(ErrorKind::MissingKey, message), Error::note).at(self.file()))
    }
}

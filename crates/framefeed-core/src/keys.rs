//! Keys, the byte strings that name sequences: how they are derived, stored and looked up.

use std::hash::BuildHasher;

use bstr::ByteSlice;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize};

/// The key of a logical name in an HTK script or an MLF: `\` is read as `/`, and a leading `./`
/// and the extension of the last component are dropped.
///
/// ```
/// # use framefeed_core::keys::from_name;
/// assert_eq!(from_name(br".\set.1\utt.a.mfc"), b"set.1/utt.a");
/// ```
pub fn from_name(name: &[u8]) -> Vec<u8> {
    let mut key: Vec<u8> = name.iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect();
    // A doubled separator comes from an escaped backslash or a joined path; it means one.
    key.dedup_by(|a, b| *a == b'/' && *b == b'/');
    while key.starts_with(b"./") {
        key.drain(..2);
    }
    let name = basename(&key);
    let extension = name.rfind_byte(b'.').filter(|&dot| dot > 0).map_or(0, |dot| name.len() - dot);
    key.truncate(key.len() - extension);
    key
}

/// The last component of a key.
pub fn basename(key: &[u8]) -> &[u8] {
    key.rfind_byte(b'/').map_or(key, |slash| &key[slash + 1..])
}

/// `key`, and what follows each of its slashes: the keys that an entry for any folder may have.
pub fn tails(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::once(key).chain(memchr::memchr_iter(b'/', key).map(|slash| &key[slash + 1..]))
}

/// A list of keys in one allocation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    /// Appends a key.
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    /// The key at `position`. Panics if there is none.
    pub fn get(&self, position: usize) -> &[u8] {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[position]]
    }

    /// Gives back the room that was kept for more keys.
    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

/// Finds positions in a list of [`Keys`], without a second copy of them.
#[derive(Clone, Debug, Default)]
pub struct KeyMap {
    positions: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

impl KeyMap {
    /// Adds the key at `position`, unless an equal one is there: then it returns that one's.
    pub fn insert(&mut self, keys: &Keys, position: usize) -> Option<usize> {
        let key = keys.get(position);
        let same = |&other: &u32| keys.get(other as usize) == key;
        let rehash = |&other: &u32| self.hasher.hash_one(keys.get(other as usize));
        match self.positions.entry(self.hasher.hash_one(key), same, rehash) {
            Entry::Occupied(first) => Some(*first.get() as usize),
            Entry::Vacant(slot) => {
                slot.insert(position as u32);
                None
            }
        }
    }

    /// The position of `key`.
    #[inline]
    pub fn get(&self, keys: &Keys, key: &[u8]) -> Option<usize> {
        let same = |&position: &u32| keys.get(position as usize) == key;
        self.positions.find(self.hasher.hash_one(key), same).map(|&position| position as usize)
    }
}

//! Keys, the byte strings that name sequences: how they are derived, stored and looked up.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::MappedVec;
use crate::files::remote;

/// The key of a logical name in an HTK script or an MLF: `\` is read as `/`, and a leading `./`
/// and the extension of the last component are dropped.
///
/// ```
/// # use framefeed_io::keys::from_name;
/// assert_eq!(from_name(br".\set.1\utt.a.mfc"), b"set.1/utt.a");
/// ```
pub fn from_name(name: &[u8]) -> Vec<u8> {
    let mut key: Vec<u8> =
        remote::without_secrets(name).iter().map(|&byte| if byte == b'\\' { b'/' } else { byte }).collect();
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
    bytes: MappedVec<u8>,
    ends: MappedVec<usize>,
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeyMap {
    /// An open hash table, so that it can be mapped. A slot is 0, or 32 bits of a hash above one more than a position.
    slots: MappedVec<u64>,
    len: usize,
}

impl KeyMap {
    /// Adds the key at `position`, unless an equal one is there: then it returns that one's.
    pub fn insert(&mut self, keys: &Keys, position: usize) -> Option<usize> {
        self.insert_with(|position| keys.get(position), position)
    }

    /// As [`insert`](Self::insert), for keys that `key_at` finds elsewhere.
    pub fn insert_with<'a>(&mut self, key_at: impl Fn(usize) -> &'a [u8], position: usize) -> Option<usize> {
        if 4 * self.len >= 3 * self.slots.len() {
            let mut larger = MappedVec::zeroed((2 * self.slots.len()).max(16));
            let slots = larger.as_mut_slice();
            for &slot in self.slots.iter().filter(|&&slot| slot != 0) {
                slots[search(slots, slot >> 32, |_| false).expect_err("nothing matches")] = slot;
            }
            self.slots = larger;
        }
        let key = key_at(position);
        let hash = xxh3_64(key) >> 32;
        match search(&self.slots, hash, |other| key_at(other) == key) {
            Ok(first) => Some(first),
            Err(free) => {
                self.slots.as_mut_slice()[free] = hash << 32 | (position as u64 + 1);
                self.len += 1;
                None
            }
        }
    }

    /// The position of `key`.
    #[inline]
    pub fn get(&self, keys: &Keys, key: &[u8]) -> Option<usize> {
        self.get_with(|position| keys.get(position), key)
    }

    /// As [`get`](Self::get), for keys that `key_at` finds elsewhere.
    #[inline]
    pub fn get_with<'a>(&self, key_at: impl Fn(usize) -> &'a [u8], key: &[u8]) -> Option<usize> {
        (self.len > 0).then(|| search(&self.slots, xxh3_64(key) >> 32, |other| key_at(other) == key).ok())?
    }
}

/// The position with this hash that `is_it`, or else the free slot for it.
#[inline]
fn search(slots: &[u64], hash: u64, is_it: impl Fn(usize) -> bool) -> Result<usize, usize> {
    let mut at = ((u128::from(hash) * slots.len() as u128) >> 32) as usize;
    loop {
        match slots[at] {
            0 => return Err(at),
            slot if slot >> 32 == hash && is_it(slot as u32 as usize - 1) => {
                return Ok(slot as u32 as usize - 1);
            }
            _ => at = (at + 1) & (slots.len() - 1),
        }
    }
}

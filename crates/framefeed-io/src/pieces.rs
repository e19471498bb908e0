//! Keeps the pieces that can only be read whole, such as a `.tar.gz`, unpacked and within a budget.
//!
//! They are [spilled](crate::files::spill), so they take room in the temporary folder, and no heap.

use std::collections::VecDeque;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::{Mutex, Once};

use bytes::Bytes;
use framefeed_core::Result;
use framefeed_core::sync::lock;

use crate::hints::{Helpers, Hints};
use crate::memory::MemoryCache;

/// The pieces that are unpacked ahead at once.
const UNPACKERS: usize = 4;
/// A piece that is needed again within so many reads was dropped too early.
const SOON: usize = 256;

/// The unpacked pieces of all the files of a reader. A piece's key is its file and its number there.
pub struct UnpackedPieces {
    cache: MemoryCache,
    unpackers: Helpers,
    /// Hashes of the keys that were read last.
    recent: Mutex<VecDeque<u64>>,
    warning: Once,
}

impl UnpackedPieces {
    pub(crate) fn new(budget_mb: u64) -> Self {
        let (cache, unpackers) = (MemoryCache::new(budget_mb), Helpers::new(UNPACKERS));
        Self { cache, unpackers, recent: Mutex::default(), warning: Once::new() }
    }

    /// A piece, which `unpack` gives unless it is still kept.
    pub fn get(&self, key: &impl Hash, unpack: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(key);
        let piece = self.cache.get(key, || {
            if lock(&self.recent).contains(&hash) {
                let warn = || {
                    log::warn!("pieces of shards are unpacked again and again: raise prefetch.unpacked_mb")
                };
                self.warning.call_once(warn);
            }
            unpack()
        })?;
        let mut recent = lock(&self.recent);
        recent.truncate(SOON - 1);
        recent.push_front(hash);
        Ok(Bytes::clone(&piece))
    }

    /// Tells that `bytes` of a piece will soon be read. Unless the piece is there or under way, a helper runs `get`.
    pub fn read_ahead(
        &self,
        key: &impl Hash,
        bytes: u64,
        hints: &mut Hints,
        get: impl FnOnce() + Send + 'static,
    ) {
        hints.count(bytes);
        if !hints.is_for_disk() && self.cache.claim::<Bytes>(key) {
            hints.run(&self.unpackers, get);
        }
    }
}

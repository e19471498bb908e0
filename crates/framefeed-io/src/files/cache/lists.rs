//! Writes the lists of an entry as they lie in memory, each once.

use std::collections::BTreeMap;

use framefeed_core::{Error, Result};
use xxhash_rust::xxh3::xxh3_128;

use crate::files::atomic::AtomicFile;
use crate::files::threads::side_by_side;

/// Each list starts at a multiple of this, which suits every type of element.
const ALIGNMENT: u64 = 16;
/// The bytes that one thread hashes at a time.
const BLOCK: usize = 8 << 20;

pub(super) fn digest(bytes: &[u8]) -> u128 {
    if bytes.len() <= BLOCK {
        return xxh3_128(bytes);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
    let of_blocks = side_by_side(&bytes.chunks(BLOCK).collect::<Vec<_>>(), threads, |block| xxh3_128(block));
    xxh3_128(bytemuck::cast_slice(&of_blocks))
}

pub(super) struct ListWriter {
    pub(super) file: AtomicFile,
    pub(super) size: u64,
    /// Where each starts and ends, by its digest.
    pub(super) places: BTreeMap<u128, [u64; 2]>,
    /// Why writing failed. It is kept here, since serde would lose its message.
    pub(super) failure: Option<Error>,
}

impl ListWriter {
    pub(super) fn put(&mut self, bytes: &[u8], digest: u128) -> Result<()> {
        if self.places.contains_key(&digest) {
            return Ok(());
        }
        let start = self.size.next_multiple_of(ALIGNMENT);
        let written =
            self.file.append(&vec![0; (start - self.size) as usize]).and_then(|()| self.file.append(bytes));
        self.size = start + bytes.len() as u64;
        self.places.insert(digest, [start, self.size]);
        written.inspect_err(|error| self.failure = Some(error.clone()))
    }
}

//! Keeps the pieces that can only be read whole, such as a `.tar.gz`, unpacked and within one budget for the process.
//!
//! They are [spilled](super::spill), so they take room in the temporary folder, and no heap.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;

use super::remote;
use framefeed_core::Result;
use framefeed_core::sync::{ReadOnce, lock};

/// The MiB that unpacked pieces may take, unless [`set_budget_mb`] says otherwise.
pub const BUDGET_MB: u64 = 16_384;
/// The pieces that are unpacked ahead at once.
const UNPACKERS: usize = 4;
/// A piece that is needed again within so many reads was dropped too early.
const SOON: u64 = 256;

static BUDGET: AtomicU64 = AtomicU64::new(BUDGET_MB << 20);
static KEPT: LazyLock<Mutex<Kept>> = LazyLock::new(Mutex::default);
static UNPACKING: AtomicUsize = AtomicUsize::new(0);

/// Sets the MiB that unpacked pieces may take. The one that was used last always stays.
pub fn set_budget_mb(megabytes: u64) {
    BUDGET.store(megabytes.saturating_mul(1 << 20), Ordering::Relaxed);
}

#[derive(Default)]
struct Piece {
    contents: Arc<ReadOnce<Bytes>>,
    last_read: u64,
}

#[derive(Default)]
struct Kept {
    /// By their owner and their number there.
    pieces: HashMap<(u64, u32), Piece>,
    /// When each that has been dropped lately was last read.
    dropped: HashMap<(u64, u32), u64>,
    reads: u64,
}

impl Kept {
    /// Gives what is to be dropped once the lock has been released.
    fn trim(&mut self) -> Vec<Piece> {
        let size = |(&name, piece): (&(u64, u32), &Piece)| {
            Some((piece.last_read, name, piece.contents.get()?.len() as u64))
        };
        let mut by_age: Vec<_> = self.pieces.iter().filter_map(size).collect();
        by_age.sort_unstable();
        let (mut held, mut gone) = (by_age.iter().map(|piece| piece.2).sum::<u64>(), Vec::new());
        by_age.pop();
        self.dropped.retain(|_, &mut last_read| self.reads - last_read < SOON);
        for (last_read, name, size) in by_age {
            if held <= BUDGET.load(Ordering::Relaxed) {
                break;
            }
            held -= size;
            self.dropped.insert(name, last_read);
            gone.extend(self.pieces.remove(&name));
        }
        gone
    }
}

/// The pieces of one file. Dropping it drops them.
#[derive(Debug)]
pub struct Pieces {
    owner: u64,
    is_used: AtomicBool,
}

impl Default for Pieces {
    fn default() -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        Self { owner: OWNERS.fetch_add(1, Ordering::Relaxed), is_used: AtomicBool::new(false) }
    }
}

impl Pieces {
    /// A piece, which `unpack` gives unless it is still kept.
    pub fn get(&self, number: u32, unpack: impl FnOnce() -> Result<Bytes>) -> Result<Bytes> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        self.is_used.store(true, Ordering::Relaxed);
        let (contents, is_back) = {
            let Kept { pieces, dropped, reads } = &mut *lock(&KEPT);
            let piece = pieces.entry((self.owner, number)).or_default();
            *reads += 1;
            piece.last_read = *reads;
            (
                piece.contents.clone(),
                dropped.remove(&(self.owner, number)).is_some_and(|then| *reads - then < SOON),
            )
        };
        if is_back && !HAS_WARNED.swap(true, Ordering::Relaxed) {
            log::warn!("pieces of shards are unpacked again and again: raise prefetch.unpacked_mb");
        }
        let mut is_new = false;
        let bytes = contents.get_or_read(|| unpack().inspect(|_| is_new = true))?.clone();
        drop(is_new.then(|| lock(&KEPT).trim()));
        Ok(bytes)
    }

    /// Within [`remote::gather`], tells that `bytes` of a piece will soon be read. Unless the piece is there or
    /// enough are under way, a thread of its own runs `get`.
    pub fn get_ahead(&self, number: u32, bytes: u64, get: impl FnOnce() + Send + 'static) {
        remote::count(bytes);
        let mut kept = lock(&KEPT);
        if !remote::is_gathering()
            || kept.pieces.contains_key(&(self.owner, number))
            || UNPACKING.load(Ordering::Relaxed) >= UNPACKERS
        {
            return;
        }
        kept.pieces.insert((self.owner, number), Piece::default());
        UNPACKING.fetch_add(1, Ordering::Relaxed);
        drop(kept);
        let unpack = || {
            get();
            UNPACKING.fetch_sub(1, Ordering::Relaxed);
        };
        _ = std::thread::Builder::new().name("framefeed-unpack".into()).spawn(unpack);
    }
}

impl Drop for Pieces {
    fn drop(&mut self) {
        // Most files have none, and there may be a great many.
        if self.is_used.load(Ordering::Relaxed) {
            lock(&KEPT).pieces.retain(|&(owner, _), _| owner != self.owner);
        }
    }
}

//! Lets one process build in a cache's folder while the others wait, and tells how far it has come.
//!
//! The lock is the system's, so it ends with a builder that dies. All the threads of a process share it, and a
//! process that holds one never waits, so no two can wait for each other.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::{Duration, Instant};

use framefeed_core::sync::lock;

/// The name of the lock's file. A folder that has one is a cache, and so no part of a corpus.
pub(in crate::files) const LOCK: &str = ".framefeed-lock";
const POLL: Duration = Duration::from_millis(25);
const TICK: Duration = Duration::from_secs(1);
/// How often a long wait or a long scan is logged.
const NEWS: Duration = Duration::from_secs(15);

static INDEXED: AtomicU64 = AtomicU64::new(0);
static HELD: Mutex<Weak<Building>> = Mutex::new(Weak::new());

/// Adds to [`indexed`].
#[inline]
pub fn count_indexed(entries: u64) {
    INDEXED.fetch_add(entries, Ordering::Relaxed);
}

/// The entries that this process has indexed so far, to show progress.
pub fn indexed() -> u64 {
    INDEXED.load(Ordering::Relaxed)
}

/// The folder of the cache that this process is building in, if any.
pub(in crate::files) fn folder() -> Option<PathBuf> {
    lock(&HELD).upgrade().map(|building| building.folder.clone())
}

pub(super) struct Building {
    folder: PathBuf,
    file: File,
    /// Dropping this sender ends the thread that reports progress.
    _reporter: mpsc::Sender<()>,
}

impl Building {
    /// Waits for its turn. `None` if the folder cannot be locked, as when it is read-only.
    pub(super) fn start(folder: &Path) -> Option<Arc<Self>> {
        std::fs::create_dir_all(folder).ok()?;
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(LOCK))
            .ok()?;
        let mut told = Instant::now();
        loop {
            let mut held = lock(&HELD);
            if let Some(building) = held.upgrade() {
                return Some(building);
            }
            match file.try_lock() {
                Ok(()) => {
                    let building =
                        Arc::new(Self { folder: folder.into(), _reporter: report(folder, &file), file });
                    *held = Arc::downgrade(&building);
                    return Some(building);
                }
                Err(TryLockError::WouldBlock) => drop(held),
                Err(TryLockError::Error(_)) => return None,
            }
            if told.elapsed() > NEWS {
                let mut news = String::new();
                _ = file.rewind().and_then(|()| (&file).take(20).read_to_string(&mut news));
                let entries = news.trim().parse().unwrap_or(0_u64);
                log::warn!(
                    "waiting for another process to index into {}: {entries} entries so far",
                    folder.display()
                );
                told = Instant::now();
            }
            std::thread::sleep(POLL);
        }
    }
}

impl Drop for Building {
    fn drop(&mut self) {
        // A process that was forked meanwhile would otherwise keep the lock.
        _ = self.file.unlock();
    }
}

/// Writes the count into the lock's file for those who wait, until the result is dropped.
fn report(folder: &Path, file: &File) -> mpsc::Sender<()> {
    let (stop, stopped) = mpsc::channel();
    let (folder, file, before) = (folder.to_owned(), file.try_clone(), indexed());
    _ = std::thread::Builder::new().name("framefeed-progress".into()).spawn(move || {
        let mut told = Instant::now();
        while stopped.recv_timeout(TICK) == Err(mpsc::RecvTimeoutError::Timeout) {
            let entries = indexed() - before;
            _ = file.as_ref().map(|mut file| file.rewind().and_then(|()| write!(file, "{entries:<20}")));
            if told.elapsed() > NEWS {
                log::info!("indexing into {}: {entries} entries so far", folder.display());
                told = Instant::now();
            }
        }
    });
    stop
}

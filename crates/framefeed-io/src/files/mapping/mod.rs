//! The one place where files are mapped.
//!
//! A mapping shows the file as it is now, not as it was when mapped. If another process writes to the file, the
//! bytes change under a shared reference, and no program can prevent that. So a corpus's files are mapped with a
//! [`Guard`], and what was read from them is used only once a [`MappingWatch`](super::MappingWatch) has passed it.
//! Renaming another file over one, as framefeed's writers do, leaves a mapping as it was.
#![allow(unsafe_code)]

pub(super) mod changes;
mod guard;

use std::fs::File;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use memmap2::{Mmap, MmapMut, MmapOptions};

use self::changes::MappedFile;
pub(super) use self::guard::for_each_mapped;
use self::guard::{Guard, MAX_MAPPINGS};
use super::stamped::StampedFile;

/// Below this size, copying is cheaper than setting up and tearing down a mapping.
pub(super) const WORTH_MAPPING: u64 = 32 << 10;

static MAPPINGS: AtomicUsize = AtomicUsize::new(0);

struct Mapping {
    /// Fields are dropped in order, and this one must go first.
    guard: Option<Guard>,
    pages: Mmap,
}

impl AsRef<[u8]> for Mapping {
    fn as_ref(&self) -> &[u8] {
        &self.pages
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        MAPPINGS.fetch_sub(1, Ordering::Relaxed);
    }
}

fn map_range(file: &File, range: Range<u64>) -> std::io::Result<Option<Mapping>> {
    let len = usize::try_from(range.end - range.start).map_err(std::io::Error::other)?;
    if MAPPINGS.load(Ordering::Relaxed) >= MAX_MAPPINGS {
        return Ok(None);
    }
    // SAFETY: the mapping is read-only, and nothing that is read from a file that changes is delivered; see the
    // top of this file.
    let pages = unsafe { MmapOptions::new().offset(range.start).len(len).map(file)? };
    MAPPINGS.fetch_add(1, Ordering::Relaxed);
    Ok(Some(Mapping { guard: None, pages }))
}

/// Maps `range`, which must lie within the file. `None` if the process has no mappings to spare. With its
/// stamp, the file is watched for as long as it is mapped.
pub(super) fn map(
    file: &File,
    range: Range<u64>,
    stamped: Option<&StampedFile>,
) -> std::io::Result<Option<Bytes>> {
    let Some(mut mapping) = map_range(file, range)? else { return Ok(None) };
    mapping.guard = stamped.and_then(|stamped| Guard::new(&mapping.pages, MappedFile::new(stamped)));
    Ok((mapping.guard.is_some() == stamped.is_some()).then(|| Bytes::from_owner(mapping)))
}

/// Asks the system to read `range` of a file into the page cache, without waiting for it.
pub(super) fn read_ahead(file: &File, range: Range<u64>) {
    // Linux cuts each request to the device's readahead size, 128 KiB by default.
    const REQUEST: usize = 128 << 10;
    // A request looks up each of its pages even if all are cached, so the last one is taken to speak for them.
    let is_needed = |start: &u64| !is_cached(file, range.end.min(start + REQUEST as u64) - 1);
    let Some(first) = range.clone().step_by(REQUEST).find(is_needed) else { return };
    #[cfg(unix)]
    if let Ok(Some(Mapping { pages, .. })) = map_range(file, first..range.end).as_ref() {
        for start in (0..pages.len()).step_by(REQUEST) {
            let _ = pages.advise_range(memmap2::Advice::WillNeed, start, REQUEST.min(pages.len() - start));
        }
    }
}

/// Whether a byte is known to be in the page cache. `mincore` would claim that of any file that the user may not write.
#[cfg(target_os = "linux")]
fn is_cached(file: &File, offset: u64) -> bool {
    use rustix::io::{ReadWriteFlags, preadv2};
    preadv2(file, &mut [std::io::IoSliceMut::new(&mut [0])], offset, ReadWriteFlags::NOWAIT) == Ok(1)
}

#[cfg(not(target_os = "linux"))]
fn is_cached(_: &File, _: u64) -> bool {
    false
}

/// Zeroed memory that the system can write out and drop: a nameless file in the folder of the cache that is being built.
pub(crate) struct Scratch(MmapMut);

impl Scratch {
    /// `None` if no cache is being built, or if its disk has no room.
    pub(crate) fn new(len: usize) -> Option<Self> {
        let folder =
            super::cache::building::folder().filter(|_| MAPPINGS.load(Ordering::Relaxed) < MAX_MAPPINGS)?;
        let file = tempfile::tempfile_in(folder).ok()?;
        // Without its blocks, a full disk would end the process with `SIGBUS`.
        #[cfg(target_os = "linux")]
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, len as u64).ok()?;
        #[cfg(not(target_os = "linux"))]
        std::io::copy(&mut std::io::Read::take(std::io::repeat(0), len as u64), &mut &file).ok()?;
        // SAFETY: the file has no name, so nothing else can change it.
        let pages = unsafe { MmapOptions::new().len(len).map_mut(&file).ok()? };
        MAPPINGS.fetch_add(1, Ordering::Relaxed);
        Some(Self(pages))
    }
}

impl Deref for Scratch {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        MAPPINGS.fetch_sub(1, Ordering::Relaxed);
    }
}

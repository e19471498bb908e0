//! Host memory that the device can read while the host does something else.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use cudarc::driver::result;
use framefeed_core::sync::lock;
use framefeed_core::{Allocator, Memory, Result};

use crate::Gpu;
use crate::failure::{ExplainFailure, failure};
use crate::gpu::Owned;

/// Allocates page-locked memory, in powers of two.
///
/// Freeing such memory makes the whole device wait. So a block that is dropped is kept for the next
/// request of its size, until the allocator and all its blocks are gone.
#[derive(Clone)]
pub struct PinnedAllocator(Arc<Owned<Mutex<Vec<Pages>>>>);

struct Pages {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: it owns plain bytes, as a `Box<[u8]>` does.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

struct Lent {
    pages: Option<Pages>,
    home: PinnedAllocator,
}

impl PinnedAllocator {
    /// An allocator for copies to `gpu`.
    pub fn new(gpu: &Gpu) -> Self {
        Self(Arc::new(gpu.own(Mutex::default())))
    }

    fn lock_pages(&self, len: usize) -> Result<Pages> {
        let _entered = self.0.gpu.enter()?;
        // SAFETY: the block is initialised below. No flags, since the fill reads what it has written,
        // which is very slow in write-combined memory.
        let start = unsafe { result::malloc_host(len, 0) }
            .trying_to(format_args!("pin {len} bytes of host memory"))?;
        let start = NonNull::new(start.cast()).ok_or_else(|| failure("the driver gave no host memory"))?;
        // SAFETY: the block has `len` bytes.
        unsafe { start.write_bytes(0, len) };
        Ok(Pages { start, len })
    }
}

impl Allocator for PinnedAllocator {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        let len = bytes.max(4096).checked_next_power_of_two().unwrap_or(bytes);
        let mut idle = lock(&self.0);
        let kept = idle.iter().position(|pages| pages.len == len).map(|place| idle.swap_remove(place));
        drop(idle);
        let pages = kept.map_or_else(|| self.lock_pages(len), Ok)?;
        Ok(Box::new(Lent { pages: Some(pages), home: self.clone() }))
    }
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the pages are initialised, and owned by `self`.
        self.pages
            .as_ref()
            .map_or(&[], |pages| unsafe { std::slice::from_raw_parts(pages.start.as_ptr(), pages.len) })
    }
}

impl AsMut<[u8]> for Lent {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above. The uploader owns a buffer for as long as the device reads it.
        self.pages.as_mut().map_or(&mut [], |pages| unsafe {
            std::slice::from_raw_parts_mut(pages.start.as_ptr(), pages.len)
        })
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        lock(&self.home.0).extend(self.pages.take());
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc_host`, and nothing borrows it.
        _ = unsafe { result::free_host(self.start.as_ptr().cast()) };
    }
}

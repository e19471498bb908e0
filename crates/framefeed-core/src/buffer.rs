//! The memory of minibatches, and the pools that recycle it.

use std::sync::{Arc, Mutex, Weak};

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use memmap2::MmapMut;

use crate::sync::lock;
use crate::{Error, ErrorKind, Result, limits};

/// A block of initialised memory, aligned to 64 bytes, that keeps its size and its address.
pub trait Memory: AsRef<[u8]> + AsMut<[u8]> + Send + Sync {}

impl<T: AsRef<[u8]> + AsMut<[u8]> + Send + Sync> Memory for T {}

/// Where the memory of minibatches comes from: the heap, or pinned pages for a GPU.
pub trait Allocator: Send + Sync {
    /// A block of at least `bytes`, which is never 0.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>>;
}

/// The default [`Allocator`]. Large blocks get huge pages where the system offers them.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeapAllocator;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

struct CacheLines(Vec<CacheLine>);

impl CacheLines {
    fn zeroed(bytes: usize) -> Self {
        Self(vec![CacheLine::zeroed(); bytes.div_ceil(size_of::<CacheLine>())])
    }
}

impl AsRef<[u8]> for CacheLines {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl AsMut<[u8]> for CacheLines {
    fn as_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

impl Allocator for HeapAllocator {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        const HUGE_PAGE: usize = 2 << 20;
        if bytes < HUGE_PAGE / 2 {
            return Ok(Box::new(CacheLines::zeroed(bytes)));
        }
        let pages = MmapMut::map_anon(bytes.next_multiple_of(HUGE_PAGE)).map_err(|error| {
            Error::new(ErrorKind::Limit, format!("no memory for a buffer of {bytes} bytes: {error}"))
        })?;
        // A refusal does no harm, since small pages work too.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Box::new(pages))
    }
}

type Idle = Mutex<Vec<Box<dyn Memory>>>;

/// Recycles the buffers of one array of successive minibatches.
pub struct Pool {
    allocator: Arc<dyn Allocator>,
    idle: Arc<Idle>,
    keep: usize,
    /// For a ring, the bytes that each of its buffers has.
    ring: Option<Mutex<usize>>,
}

impl Pool {
    /// A pool that holds on to at most `keep` idle buffers.
    pub fn new(allocator: Arc<dyn Allocator>, keep: usize) -> Self {
        Self { allocator, idle: Arc::default(), keep, ring: None }
    }

    /// A pool that allocates its `count` buffers together, at the first use and when it is asked for
    /// a larger one. It is for memory whose allocation would stall a run.
    pub fn ring(allocator: Arc<dyn Allocator>, count: usize) -> Self {
        Self { ring: Some(Mutex::new(0)), ..Self::new(allocator, count) }
    }

    /// A buffer for `count` values of `T`. It holds whatever its last user left in it.
    pub fn take<T: Pod>(&self, count: usize) -> Result<Buffer> {
        let len = count.saturating_mul(size_of::<T>());
        limits::check("the size of a minibatch's array in bytes", len as u64, limits::MAX_BUFFER)?;
        if len == 0 {
            return Ok(Buffer::default());
        }
        // Batches differ a little in size; with some room to spare a buffer soon fits them all.
        let mut wanted = len + len / 8;
        if let Some(mut size) = self.ring.as_ref().map(lock) {
            if *size < len {
                let all: Vec<_> =
                    (0..self.keep).map(|_| self.allocator.allocate(wanted)).collect::<Result<_>>()?;
                *size = all.iter().map(|memory| (**memory).as_ref().len()).min().unwrap_or(wanted);
                *lock(&self.idle) = all;
            }
            wanted = *size;
        }
        // The buffer returned last is the likeliest to be in the cache still.
        let recycled = lock(&self.idle).pop().filter(|memory| (**memory).as_ref().len() >= len);
        let memory = recycled.map_or_else(|| self.allocator.allocate(wanted), Ok)?;
        Ok(Buffer { memory: Some(memory), len, home: Arc::downgrade(&self.idle), keep: self.keep })
    }
}

/// The memory of one array of a minibatch. Dropping it returns it to its [`Pool`].
#[derive(Default)]
pub struct Buffer {
    memory: Option<Box<dyn Memory>>,
    len: usize,
    home: Weak<Idle>,
    keep: usize,
}

impl Buffer {
    /// The contents. Panics unless they are a whole number of `T`.
    pub fn as_slice<T: Pod>(&self) -> &[T] {
        self.memory.as_deref().map_or(&[], |memory| bytemuck::cast_slice(&memory.as_ref()[..self.len]))
    }

    /// Keeps the first `count` values of `T`, if there are more.
    pub fn truncate<T: Pod>(&mut self, count: usize) {
        self.len = self.len.min(count.saturating_mul(size_of::<T>()));
    }

    /// The contents. Panics unless they are a whole number of `T`.
    pub fn as_mut_slice<T: Pod>(&mut self) -> &mut [T] {
        match self.memory.as_deref_mut() {
            Some(memory) => bytemuck::cast_slice_mut(&mut memory.as_mut()[..self.len]),
            None => &mut [],
        }
    }
}

/// A buffer that is these bytes, with no copy, and so with only their alignment.
impl From<Bytes> for Buffer {
    fn from(bytes: Bytes) -> Self {
        let len = bytes.len();
        let memory = (len > 0).then(|| Box::new(Borrowed { original: bytes, copy: None }) as _);
        Self { memory, len, home: Weak::new(), keep: 0 }
    }
}

/// The owner's memory is never written: whoever asks to write gets a copy.
struct Borrowed {
    original: Bytes,
    copy: Option<CacheLines>,
}

impl AsRef<[u8]> for Borrowed {
    fn as_ref(&self) -> &[u8] {
        self.copy.as_ref().map_or(&self.original, AsRef::as_ref)
    }
}

impl AsMut<[u8]> for Borrowed {
    fn as_mut(&mut self) -> &mut [u8] {
        let copy = || {
            let mut copy = CacheLines::zeroed(self.original.len());
            copy.as_mut()[..self.original.len()].copy_from_slice(&self.original);
            copy
        };
        self.copy.get_or_insert_with(copy).as_mut()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(home) = self.home.upgrade() {
            let mut idle = lock(&home);
            if idle.len() < self.keep {
                idle.extend(self.memory.take());
            }
        }
    }
}

impl std::fmt::Debug for Buffer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Buffer({} bytes)", self.len)
    }
}

#[cfg(test)]
mod tests {
    use super::Buffer;
    use crate::Shared;

    #[test]
    fn writing_to_a_borrowed_buffer_leaves_its_owner_alone() {
        let original = Shared::from(vec![1.0_f64, 2.0]);
        let mut buffer = Buffer::from(original.clone().into_bytes());
        assert_eq!(buffer.as_slice::<f64>().as_ptr(), original.as_ptr());
        buffer.as_mut_slice::<f64>()[0] = 7.0;
        assert_eq!((buffer.as_slice::<f64>(), &*original), (&[7.0, 2.0][..], &[1.0, 2.0][..]));
    }
}

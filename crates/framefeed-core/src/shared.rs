//! A slice that shares its owner.

use std::marker::PhantomData;
use std::ops::{Deref, Range};

use bytemuck::Pod;
use bytes::Bytes;

/// An immutable slice that keeps its owner alive, and is cloned and cut without copying.
///
/// The owner can be a `Vec`, a mapping, or an array that belongs to another language.
#[derive(Clone)]
pub struct Shared<T> {
    bytes: Bytes,
    element: PhantomData<T>,
}

impl<T: Pod + Send + Sync> Shared<T> {
    /// Borrows the values of `owner`, which is dropped with the last clone.
    pub fn from_owner(owner: impl AsRef<[T]> + Send + 'static) -> Self {
        struct AsBytes<O, T>(O, PhantomData<T>);

        impl<O: AsRef<[T]>, T: Pod> AsRef<[u8]> for AsBytes<O, T> {
            fn as_ref(&self) -> &[u8] {
                bytemuck::cast_slice(self.0.as_ref())
            }
        }

        Self { bytes: Bytes::from_owner(AsBytes(owner, PhantomData)), element: PhantomData }
    }

    /// The values that some bytes hold. `None` unless those are aligned for them.
    pub fn from_aligned(bytes: Bytes) -> Option<Self> {
        (bytes.is_empty() || bytemuck::try_cast_slice::<u8, T>(&bytes).is_ok())
            .then_some(Self { bytes, element: PhantomData })
    }

    /// A part of the slice. Panics if `range` lies outside it.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let size = size_of::<T>();
        Self { bytes: self.bytes.slice(range.start * size..range.end * size), element: PhantomData }
    }

    /// The values as bytes, in the machine's order.
    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }
}

impl<T: Pod> Deref for Shared<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // An empty `Bytes` may point anywhere, aligned or not.
        if self.bytes.is_empty() { &[] } else { bytemuck::cast_slice(&self.bytes) }
    }
}

impl<T: Pod + Send + Sync> From<Vec<T>> for Shared<T> {
    fn from(values: Vec<T>) -> Self {
        Self::from_owner(values)
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

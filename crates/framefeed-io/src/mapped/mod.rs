//! Lists with an entry for each sequence. The index cache maps them, so they take no heap and need no parsing.

mod records;

use std::ops::Deref;

use bytemuck::Pod;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use self::records::Records;
use crate::files::cache::session;
use crate::files::mapping::Scratch;
use framefeed_core::Shared;

/// Below this, a list stays on the heap even while an index is built.
const SMALL: usize = 256 << 10;

enum Backing<T> {
    Heap(Vec<T>),
    /// A temporary file, and the number of values in it.
    Scratch(Scratch, usize),
    /// Values that others share, and their digest if it is known.
    Shared(Shared<T>, Option<u128>),
}

/// A `Vec` of plain values that an [`IndexCache`](crate::files::IndexCache) stores as it is, and maps again.
///
/// While an index is built for a cache, a long one grows in a nameless file of the cache's folder. Changing one
/// that is mapped copies it first.
pub struct MappedVec<T>(Backing<T>);

impl<T: Pod> MappedVec<T> {
    /// `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        Self(
            Self::scratch(len)
                .map_or_else(|| Backing::Heap(vec![T::zeroed(); len]), |own| Backing::Scratch(own, len)),
        )
    }

    fn scratch(capacity: usize) -> Option<Scratch> {
        Some(capacity * size_of::<T>()).filter(|&bytes| bytes > SMALL).and_then(Scratch::new)
    }

    /// Appends a value.
    #[inline]
    pub fn push(&mut self, value: T) {
        self.extend_from_slice(&[value]);
    }

    /// Appends values.
    #[inline]
    pub fn extend_from_slice(&mut self, values: &[T]) {
        match &mut self.0 {
            Backing::Heap(own) if values.len() <= own.capacity() - own.len() => own.extend_from_slice(values),
            Backing::Scratch(own, len) if (*len + values.len()) * size_of::<T>() <= own.len() => {
                bytemuck::cast_slice_mut(own)[*len..][..values.len()].copy_from_slice(values);
                *len += values.len();
            }
            _ => {
                self.reserve((self.len() + values.len()).max(2 * self.len()));
                self.extend_from_slice(values);
            }
        }
    }

    #[cold]
    fn reserve(&mut self, capacity: usize) {
        let mut larger = Self(match (Self::scratch(capacity), &mut self.0) {
            (Some(scratch), _) => Backing::Scratch(scratch, 0),
            (None, Backing::Heap(own)) => return own.reserve(capacity - own.len()),
            (None, _) => Backing::Heap(Vec::with_capacity(capacity)),
        });
        larger.extend_from_slice(self);
        *self = larger;
    }

    /// The values, to change them.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        if let Backing::Shared(..) = self.0 {
            self.reserve(self.len());
        }
        match &mut self.0 {
            Backing::Heap(own) => own,
            Backing::Scratch(own, len) => &mut bytemuck::cast_slice_mut(own)[..*len],
            Backing::Shared(..) => unreachable!("it has been copied"),
        }
    }

    /// Gives back the heap that was kept for more values.
    pub fn shrink_to_fit(&mut self) {
        if let Backing::Heap(own) = &mut self.0 {
            own.shrink_to_fit();
        }
    }
}

impl<T: Pod> Deref for MappedVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.0 {
            Backing::Heap(own) => own,
            Backing::Scratch(own, len) => &bytemuck::cast_slice(own)[..*len],
            Backing::Shared(own, _) => own,
        }
    }
}

impl<T> Default for MappedVec<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> From<Vec<T>> for MappedVec<T> {
    fn from(values: Vec<T>) -> Self {
        Self(Backing::Heap(values))
    }
}

impl From<bytes::Bytes> for MappedVec<u8> {
    fn from(bytes: bytes::Bytes) -> Self {
        Self(Backing::Shared(Shared::from_owner(bytes), None))
    }
}

impl From<MappedVec<u8>> for bytes::Bytes {
    fn from(values: MappedVec<u8>) -> Self {
        match values.0 {
            Backing::Shared(own, _) => own.into_bytes(),
            _ => values.to_vec().into(),
        }
    }
}

impl<T: Pod> Extend<T> for MappedVec<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl<T: Pod> FromIterator<T> for MappedVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut all = Self::default();
        all.extend(values);
        all
    }
}

impl<T: Pod> Clone for MappedVec<T> {
    fn clone(&self) -> Self {
        match &self.0 {
            Backing::Shared(own, digest) => Self(Backing::Shared(own.clone(), *digest)),
            _ => self.to_vec().into(),
        }
    }
}

impl<T: Pod + std::fmt::Debug> std::fmt::Debug for MappedVec<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

/// For the cache it is only a digest. Anywhere else it is a list.
impl<T: Pod + Serialize> Serialize for MappedVec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let known = if let Backing::Shared(_, digest) = self.0 { digest } else { None };
        match session::put_list(bytemuck::cast_slice(self), known) {
            Some(digest) => digest.map_err(S::Error::custom)?.serialize(serializer),
            None => (**self).serialize(serializer),
        }
    }
}

impl<'de, T: Pod + Send + Sync + Deserialize<'de>> Deserialize<'de> for MappedVec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !session::is_reading() {
            return Vec::deserialize(deserializer).map(Self::from);
        }
        let digest = u128::deserialize(deserializer)?;
        let bytes = session::list(digest).filter(|bytes| bytes.len().is_multiple_of(size_of::<T>()));
        let bytes = bytes.ok_or_else(|| D::Error::custom("a list is missing"))?;
        // A small file is read rather than mapped, and then need not be aligned.
        Ok(Shared::from_aligned(bytes.clone()).map_or_else(
            || bytemuck::pod_collect_to_vec(&bytes).into(),
            |shared| Self(Backing::Shared(shared, Some(digest))),
        ))
    }
}

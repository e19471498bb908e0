//! A mapped list of values that are not plain data.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::MappedVec;

/// A list that keeps its values encoded in [`MappedVec`]s, and decodes one when it is asked for.
///
/// The values must hold no paths and no such lists, which only the cache itself can store.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Records<T> {
    bytes: MappedVec<u8>,
    starts: MappedVec<u64>,
    #[serde(skip)]
    encoded: Vec<u8>,
    value: PhantomData<fn() -> T>,
}

impl<T> Default for Records<T> {
    fn default() -> Self {
        Self {
            bytes: MappedVec::default(),
            starts: MappedVec::default(),
            encoded: Vec::new(),
            value: PhantomData,
        }
    }
}

impl<T: Serialize + DeserializeOwned> Records<T> {
    fn encode(&mut self, value: &T) -> u64 {
        let start = self.bytes.len() as u64;
        self.encoded =
            postcard::to_extend(value, std::mem::take(&mut self.encoded)).expect("a record can be encoded");
        self.bytes.extend_from_slice(&self.encoded);
        self.encoded.clear();
        start
    }

    /// Appends a value.
    pub fn push(&mut self, value: T) {
        let start = self.encode(&value);
        self.starts.push(start);
    }

    /// Replaces a value. The old one keeps its room.
    pub fn set(&mut self, position: usize, value: T) {
        self.starts.as_mut_slice()[position] = self.encode(&value);
    }

    /// The value at `position`. Panics if there is none.
    #[inline]
    pub fn get(&self, position: usize) -> T {
        postcard::from_bytes(&self.bytes[self.starts[position] as usize..]).expect("a record can be decoded")
    }

    /// All the values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> {
        (0..self.len()).map(|position| self.get(position))
    }

    /// The number of values.
    pub fn len(&self) -> usize {
        self.starts.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }
}

//! Floats that start on a cache line, so that no vector straddles two.

use std::ops::Deref;

use bytemuck::{Pod, Zeroable};

const LINE: usize = 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([f32; LINE]);

/// Its length is a whole number of the widest vectors.
#[derive(Clone, Default)]
pub struct AlignedBuffer(Vec<CacheLine>);

impl AlignedBuffer {
    /// The first `len` values, as they were last left, or zeros where the buffer has to grow.
    pub fn first<T: Pod>(&mut self, len: usize) -> &mut [T] {
        let lines = (len * size_of::<T>()).div_ceil(size_of::<CacheLine>());
        if self.0.len() < lines {
            self.0.resize(lines, CacheLine::zeroed());
        }
        &mut bytemuck::cast_slice_mut(&mut self.0)[..len]
    }
}

impl Deref for AlignedBuffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        bytemuck::cast_slice(&self.0)
    }
}

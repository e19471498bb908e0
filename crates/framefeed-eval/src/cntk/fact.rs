//! What is known about a value: its shape, and how often it changes.

use framefeed_core::{Result, limits};

use crate::refusal::unsupported;

/// The most axes of a sample, as in CNTK.
pub const MAX_RANK: usize = 12;

/// How often a value changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Varies {
    Never,
    ByCall,
    ByFrame,
}

#[derive(Clone, PartialEq)]
pub struct Fact {
    pub shape: Vec<usize>,
    pub varies: Varies,
}

impl Fact {
    /// The values in a sample.
    pub fn size(&self) -> usize {
        size(&self.shape)
    }

    /// The row-major shape of a tensor of `samples` samples.
    pub fn tensor_shape(&self, samples: usize) -> Vec<usize> {
        [samples].into_iter().chain(self.shape.iter().rev().copied()).collect()
    }
}

pub fn size(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

/// A shape from the file.
pub fn fixed(dims: &[i64]) -> Result<Vec<usize>> {
    limits::check("the rank", dims.len() as u64, MAX_RANK as u64)?;
    let shape =
        dims.iter().map(|&dim| usize::try_from(dim).ok().filter(|&dim| dim > 0)).collect::<Option<_>>();
    shape.ok_or_else(|| unsupported("a dimension that is zero, inferred or free"))
}

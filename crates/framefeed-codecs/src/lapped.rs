//! One channel of overlapping cosine transforms, as AAC, Vorbis and CELT have them.
//!
//! A block's spectrum is written where its samples will be, and is transformed in place. Undoing the overlap is then
//! a rotation of each two samples that mirror each other at the block's start.

use std::f64::consts::FRAC_PI_2;
use std::sync::OnceLock;

use framefeed_dsp::simd::MAX_LANES;
use framefeed_dsp::{Imdct, InstructionSet};

use crate::accelerated;

/// Blocks have fewer than two to the power of this many lines.
const SIZE_BITS: usize = 13;

struct Block {
    start: usize,
    size: usize,
    /// The rising side of its window, whose middle lies at its start.
    slope: &'static [f32],
}

pub(crate) struct Lapped {
    samples: Vec<f32>,
    /// The blocks that are still spectra.
    blocks: Vec<Block>,
    /// The samples at the start that are finished. They are dropped when the next block comes.
    finished: usize,
    instructions: InstructionSet,
}

impl Lapped {
    /// It starts with so many samples of `silence`. Its blocks are mostly of the `usual` size.
    pub fn new(silence: usize, usual: usize, instructions: InstructionSet) -> Self {
        let mut samples = Vec::with_capacity((MAX_LANES + 2) * usual);
        samples.resize(silence, 0.0);
        Self { samples, blocks: Vec::new(), finished: 0, instructions }
    }

    /// Adds a block, and gives its spectrum, which is all zeros. The `slope` is no longer than this block or the last.
    pub fn push(&mut self, size: usize, slope: &'static [f32]) -> &mut [f32] {
        self.drop_finished();
        let start = self.samples.len();
        self.blocks.push(Block { start, size, slope });
        self.samples.resize(start + size, 0.0);
        &mut self.samples[start..]
    }

    fn drop_finished(&mut self) {
        if self.finished > 0 {
            self.samples.drain(..std::mem::take(&mut self.finished));
        }
    }

    /// The last `len` values that it holds.
    pub fn newest(&mut self, len: usize) -> &mut [f32] {
        let start = self.samples.len() - len;
        &mut self.samples[start..]
    }

    /// Whether it holds the spectra of a `usual` block for each lane, or as much of others.
    pub fn is_full(&self, usual: usize) -> bool {
        self.blocks.first().is_some_and(|first| self.samples.len() - first.start >= MAX_LANES * usual)
    }

    /// Finishes all but the last `open` samples, which the next block may overlap.
    pub fn synthesize(&mut self, open: usize) {
        self.drop_finished();
        // A stable sort keeps the blocks of each size in their order.
        self.blocks.sort_by_key(|block| block.size);
        for blocks in self.blocks.chunk_by(|one, other| one.size == other.size) {
            let starts: Vec<_> = blocks.iter().map(|block| block.start).collect();
            transform_of(blocks[0].size).transform(self.instructions, &mut self.samples, &starts);
        }
        let (samples, blocks) = (&mut self.samples[..], &self.blocks[..]);
        accelerated!(self.instructions, {
            for &Block { start, slope, .. } in blocks {
                let (before, after) = samples.split_at_mut(start);
                unfold(before, after, slope);
            }
        });
        self.blocks.clear();
        self.finished = self.samples.len() - open;
    }

    /// The samples that have just been finished.
    pub fn finished(&self) -> &[f32] {
        &self.samples[..self.finished]
    }
}

#[inline(always)]
fn unfold(before: &mut [f32], after: &mut [f32], slope: &[f32]) {
    let (low, high) = slope.split_at(slope.len() / 2);
    let pairs = before.iter_mut().rev().zip(after);
    for ((early, late), (low, high)) in pairs.zip(low.iter().rev().zip(high)) {
        (*early, *late) = (*early * high - *late * low, *early * low + *late * high);
    }
}

/// A size is a power of two, or 15 times one.
fn shared<T>(
    kept: &'static [[OnceLock<T>; 2]; SIZE_BITS],
    size: usize,
    make: impl FnOnce() -> T,
) -> &'static T {
    kept[size.ilog2() as usize][usize::from(size.is_power_of_two())].get_or_init(make)
}

fn transform_of(size: usize) -> &'static Imdct {
    static KEPT: [[OnceLock<Imdct>; 2]; SIZE_BITS] = [const { [const { OnceLock::new() }; 2] }; SIZE_BITS];
    shared(&KEPT, size, || Imdct::new(size).expect("every codec's sizes are multiples of 4"))
}

/// The slope of Vorbis's window, which CELT has too.
pub(crate) fn vorbis_slope(len: usize) -> &'static [f32] {
    static KEPT: [[OnceLock<Vec<f32>>; 2]; SIZE_BITS] = [const { [const { OnceLock::new() }; 2] }; SIZE_BITS];
    let weight = |at: usize| (FRAC_PI_2 * sine_weight(at, len).powi(2)).sin() as f32;
    shared(&KEPT, len, || (0..len).map(weight).collect()).as_slice()
}

/// A weight of a slope of `len` samples that is a quarter of a sine.
pub(crate) fn sine_weight(at: usize, len: usize) -> f64 {
    (FRAC_PI_2 * (at as f64 + 0.5) / len as f64).sin()
}

//! The generator behind every draw.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

/// Random numbers that are the same in every release: saved states depend on them.
///
/// The generator is SplitMix64, whose output is fixed by its definition. The steps from it to a
/// bounded number and to a shuffle are written out here, since `rand` may change its own.
#[derive(Clone, Debug)]
pub struct Random(SplitMix64);

/// Keeps the plan's uses of one seed apart.
#[derive(Clone, Copy)]
pub(crate) enum SeedPurpose {
    Chunks = 1,
    Window = 2,
    Lots = 3,
    Lot = 4,
    ScheduledWindow = 5,
    Variant = 6,
    Owed = 7,
}

impl Random {
    /// A generator that depends on every one of `words`, and on their order.
    pub fn new(words: &[u64]) -> Self {
        let seed = words.iter().fold(0, |seed, word| SplitMix64::seed_from_u64(seed ^ word).next_u64());
        Self(SplitMix64::seed_from_u64(seed))
    }

    /// 64 random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// A number below `bound`, with a bias of at most `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// A number from 0 up to, but not including, 1.
    #[inline]
    pub fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// A number that is uniform from `low` to `high`.
    pub fn between(&mut self, [low, high]: [f64; 2]) -> f64 {
        low + (high - low) * self.fraction()
    }

    /// Permutes `items` uniformly.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

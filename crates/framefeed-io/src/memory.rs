//! The one cache of values in memory: seek tables, resamplers, unpacked pieces and decoded noises.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::hash::{Hash, RandomState};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};

use clru::{CLruCache, WeightScale};
use framefeed_core::sync::lock;
use framefeed_core::{ErrorKind, Result};
use xxhash_rust::xxh3::Xxh3Default;

/// What an entry takes besides its value, and what an error is taken to take.
const ENTRY_BYTES: usize = 160;
const ERROR_BYTES: usize = 512;

/// A value that a [`MemoryCache`] can keep.
pub trait Cached: Any + Send + Sync {
    /// The memory that it holds.
    fn bytes(&self) -> usize;

    /// A value of the same type that can stand in for it, and holds only about so many bytes. A full cache tries
    /// this before it drops anything.
    fn lighter(&self, _bytes: usize) -> Option<Arc<dyn Cached>> {
        None
    }
}

impl Cached for bytes::Bytes {
    fn bytes(&self) -> usize {
        self.len()
    }
}

impl Cached for Vec<f32> {
    fn bytes(&self) -> usize {
        size_of_val(&self[..])
    }
}

type Outcome = Result<Arc<dyn Cached>>;

/// No entry weighs more than the budget, so that the one that was made last always stays.
#[derive(Clone, Copy)]
struct Scale {
    budget: usize,
}

impl WeightScale<u128, Outcome> for Scale {
    fn weight(&self, _: &u128, outcome: &Outcome) -> usize {
        (ENTRY_BYTES + outcome.as_ref().map_or(ERROR_BYTES, |value| value.bytes())).min(self.budget)
    }
}

/// Keeps the values of any types that were used last, within a budget of bytes.
///
/// One thread makes a value while the others that need it wait. A failure is kept like a value, unless it is an error
/// of the disk or of a store, which may pass.
pub struct MemoryCache {
    scale: Scale,
    entries: Mutex<Entries>,
}

struct Entries {
    /// Each is kept under a hash of its type and its key. With 128 bits, no two are the same by chance.
    kept: CLruCache<u128, Outcome, RandomState, Scale>,
    being_made: HashMap<u128, Arc<OnceLock<Outcome>>>,
    /// The process whose threads are making values.
    process: u32,
    /// The bytes that have been added since the values were last made lighter.
    added: usize,
}

fn name_of<T: Cached>(key: &impl Hash) -> u128 {
    let mut hasher = Xxh3Default::new();
    (TypeId::of::<T>(), key).hash(&mut hasher);
    hasher.digest128()
}

impl MemoryCache {
    /// A cache of so many MiB.
    pub fn new(budget_mb: u64) -> Self {
        let budget = usize::try_from(budget_mb.saturating_mul(1 << 20)).unwrap_or(usize::MAX);
        let scale = Scale { budget: budget.min(usize::MAX / 4) };
        let kept = CLruCache::with_scale(NonZeroUsize::MIN.saturating_add(scale.budget), scale);
        Self {
            scale,
            entries: Mutex::new(Entries {
                kept,
                being_made: HashMap::new(),
                process: std::process::id(),
                added: 0,
            }),
        }
    }

    /// The value of this type for `key`, which `make` gives unless it is still kept.
    pub fn get<T: Cached>(&self, key: &impl Hash, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let (name, mut make) = (name_of::<T>(key), Some(make));
        let value: Arc<dyn Any + Send + Sync> = loop {
            let slot = match self.find(name) {
                Ok(kept) => break kept?,
                Err(slot) => slot,
            };
            let mut own =
                || make.take().expect("the loop ends once it is taken")().map(|value| Arc::new(value) as _);
            match slot.get_or_init(|| self.keep(name, own())).clone() {
                // The thread that was making it may have given up only because its reader has stopped.
                Err(error) if error.kind() == ErrorKind::Unavailable && make.is_some() => {}
                outcome => break outcome?,
            }
        };
        Ok(value.downcast().expect("the type is part of the name"))
    }

    /// Whether a value of this type is neither kept nor being made, and nobody has yet been told so. It lets one of
    /// many hints start to make it.
    pub fn claim<T: Cached>(&self, key: &impl Hash) -> bool {
        let (name, mut entries) = (name_of::<T>(key), lock(&self.entries));
        let is_new = entries.kept.get(&name).is_none() && !entries.being_made.contains_key(&name);
        is_new && entries.being_made.insert(name, Arc::default()).is_none()
    }

    /// What is kept, or else the place where it is to be made.
    fn find(&self, name: u128) -> Result<Outcome, Arc<OnceLock<Outcome>>> {
        let Entries { kept, being_made, process, .. } = &mut *lock(&self.entries);
        kept.get(&name).cloned().ok_or_else(|| {
            // A forked process would wait for ever for its parent's threads.
            if std::mem::replace(process, std::process::id()) != *process {
                being_made.clear();
            }
            being_made.entry(name).or_default().clone()
        })
    }

    fn keep(&self, name: u128, outcome: Outcome) -> Outcome {
        let (weight, budget) = (self.scale.weight(&name, &outcome), self.scale.budget);
        // They are dropped after the lock, since it takes a while to free a large file.
        let mut evicted = Vec::new();
        let Entries { kept, being_made, added, .. } = &mut *lock(&self.entries);
        being_made.remove(&name);
        if outcome.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Io | ErrorKind::Unavailable))
        {
            return outcome;
        }
        let is_full = |kept: &CLruCache<_, _, _, _>| kept.len() + kept.weight() + weight > budget;
        *added += weight;
        if is_full(kept) && *added > budget / 4 {
            // Each gets an equal share of half the budget. Putting them back in turn keeps their order.
            let share = budget / 2 / kept.len().max(1);
            for _ in 0..kept.len() {
                let Some((name, old)) = kept.pop_back() else { break };
                let lighter = old.as_ref().ok().and_then(|value| value.lighter(share));
                _ = kept.put_with_weight(name, lighter.map_or(old, Ok));
            }
            *added = 0;
        }
        while is_full(kept) && !kept.is_empty() {
            evicted.push(kept.pop_back());
        }
        _ = kept.put_with_weight(name, outcome.clone());
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use framefeed_core::Error;

    use super::*;

    /// Whether the value had to be made.
    fn is_made<T: Cached>(cache: &MemoryCache, key: u32, value: Result<T>) -> bool {
        let mut is_made = false;
        _ = cache.get(&key, || {
            is_made = true;
            value
        });
        is_made
    }

    #[test]
    fn what_was_used_longest_ago_goes_and_the_last_stays_whatever_its_size() {
        let cache = MemoryCache::new(1);
        let made = |key, kilobytes: usize| is_made(&cache, key, Ok(vec![0.0; 250 * kilobytes]));
        assert_eq!([1, 2, 1, 3, 1, 2].map(|key| made(key, 400)), [true, true, false, true, false, true]);
        assert_eq!([4, 4, 2].map(|key| made(key, 2000)), [true, false, true]);
    }

    #[test]
    fn damage_is_remembered_and_an_outage_is_not() {
        let cache = MemoryCache::new(1);
        for (key, kind, again) in [(1, ErrorKind::Truncated, false), (2, ErrorKind::Unavailable, true)] {
            let fail = || is_made::<Vec<f32>>(&cache, key, Err(Error::new(kind, "no")));
            assert_eq!([fail(), fail()], [true, again]);
        }
    }

    #[test]
    fn values_that_can_be_lighter_all_stay() {
        struct Thinnable(usize);
        impl Cached for Thinnable {
            fn bytes(&self) -> usize {
                self.0
            }

            fn lighter(&self, bytes: usize) -> Option<Arc<dyn Cached>> {
                Some(Arc::new(Self(bytes.min(self.0))))
            }
        }
        let cache = MemoryCache::new(1);
        let made = || (0..1000).filter(|&key| is_made(&cache, key, Ok(Thinnable(50_000)))).count();
        assert_eq!([made(), made()], [1000, 0]);
    }

    #[test]
    fn one_thread_makes_a_value_for_all() {
        let (cache, calls, start) = (MemoryCache::new(1), AtomicUsize::new(0), std::sync::Barrier::new(8));
        assert!(cache.claim::<Vec<f32>>(&0) && !cache.claim::<Vec<f32>>(&0));
        let make = || {
            std::thread::sleep(std::time::Duration::from_millis(20));
            Ok(vec![calls.fetch_add(1, Ordering::Relaxed) as f32])
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (start.wait(), assert_eq!(*cache.get(&0, make).unwrap(), [0.0])));
            }
        });
    }
}

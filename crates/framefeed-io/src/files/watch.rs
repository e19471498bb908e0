//! Notices when a file is written to while it is mapped, so that nothing that was read from it is delivered.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::mapping::changes::{ALARMS, UNMAPPED};
use super::stamped::StampedFile;
use super::{mapping, stamp};
use framefeed_core::Result;
use framefeed_core::sync::lock;

/// A look at a file takes about a microsecond. This pause keeps that a small share of the time, however small the
/// batches are.
const PAUSE_FOR_EACH_FILE: Duration = Duration::from_micros(20);

/// Watches the mapped files for one corpus.
pub struct MappingWatch(Mutex<WatchState>);

struct WatchState {
    alarms: usize,
    /// The entries of [`UNMAPPED`] that have been dealt with.
    unmapped: usize,
    next_look: Instant,
    /// Changed files that belong to other corpora.
    foreign: HashSet<StampedFile>,
    changed: Option<StampedFile>,
}

impl Default for MappingWatch {
    fn default() -> Self {
        let alarms = ALARMS.load(Ordering::SeqCst);
        let unmapped = if alarms == 0 { 0 } else { lock(&UNMAPPED).len() };
        let next_look = Instant::now();
        Self(Mutex::new(WatchState { alarms, unmapped, next_look, foreign: HashSet::new(), changed: None }))
    }
}

impl MappingWatch {
    /// Fails if a mapped file that `is_own` has been written to. It is to be called after the mappings have been
    /// read, and before the result is used.
    pub fn check(&self, is_own: impl Fn(&StampedFile) -> bool) -> Result<()> {
        let known = &mut *lock(&self.0);
        let (alarms, now) = (ALARMS.load(Ordering::SeqCst), Instant::now());
        if known.changed.is_none() && (alarms != known.alarms || now >= known.next_look) {
            let (mut changed, mut mapped) = (Vec::new(), 0);
            mapping::for_each_mapped(|file, has_lost_pages| {
                mapped += 1;
                changed.extend(file.has_changed(has_lost_pages).then(|| file.stamped.clone()));
            });
            if ALARMS.load(Ordering::SeqCst) != known.alarms {
                let unmapped = lock(&UNMAPPED);
                changed.extend_from_slice(&unmapped[known.unmapped..]);
                known.unmapped = unmapped.len();
            }
            (known.alarms, known.next_look) = (alarms, Instant::now() + PAUSE_FOR_EACH_FILE * mapped);
            known.changed =
                changed.into_iter().find(|file| known.foreign.insert(file.clone()) && is_own(file));
        }
        let changed = |file: &StampedFile| stamp::changed("it was written to").in_file(file.path());
        known.changed.as_ref().map(changed).map_or(Ok(()), Err)
    }
}

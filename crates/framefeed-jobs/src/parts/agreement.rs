//! Finds the finished parts that are not what one process would have made of their rows.
//!
//! A part that has scanned only its own rows cannot know all that decides how they are read. It records what it has
//! assumed, and the merge holds the parts against each other.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use framefeed::{Io, Result};

use super::marker::Marker;
use super::records::{KEYS, LISTS, ReadFile};
use super::shelf::Shelf;

/// The parts whose records are held at once.
const ROUND: usize = 64;

/// The parts whose conclusions are wrong, each with a subject. If no part has seen the whole corpus, it is the first
/// that differs from an earlier one, which will then tell what is right.
fn misreadings(markers: &[Marker]) -> Vec<(usize, &str)> {
    let mut readings = markers.iter().map(|marker| &marker.reading).enumerate();
    if let Some((_, whole)) = readings.clone().find(|(_, own)| !own.is_alone) {
        return readings
            .filter_map(|(number, own)| Some((number, own.conflict(&whole.conclusions)?)))
            .collect();
    }
    let mut known = BTreeMap::new();
    let first = readings.find_map(|(number, own)| {
        let conflict = own.conflict(&known);
        known.extend(own.conclusions.clone());
        Some((number, conflict?))
    });
    first.into_iter().collect()
}

impl Shelf {
    /// Shows a record of each of `count` parts to `visit`, in their order.
    fn go_through<T: serde::de::DeserializeOwned + Send>(
        &self,
        count: usize,
        name: &str,
        mut visit: impl FnMut(usize, T),
    ) -> Result<()> {
        for round in Vec::from_iter(0..count).chunks(ROUND) {
            let records = self.of_each(round, |number| self.record(number, name))?;
            round.iter().zip(records).for_each(|(&number, record)| visit(number, record));
        }
        Ok(())
    }

    /// The parts that have not known that some of their keys came earlier, and so must get a `#2`.
    fn namesakes(&self, markers: &[Marker]) -> Result<Vec<usize>> {
        let (mut earlier, mut parts) = (HashSet::new(), Vec::new());
        self.go_through(markers.len(), KEYS, |number, keys: Vec<[u8; 8]>| {
            let repeats = markers[number].reading.is_alone && keys.iter().any(|key| earlier.contains(key));
            parts.extend(repeats.then_some(number));
            earlier.extend(keys);
        })?;
        Ok(parts)
    }

    /// Whether two parts have read different versions of a file.
    fn mixes_versions(&self, count: usize) -> Result<bool> {
        let (mut versions, mut mixes) = (HashMap::<PathBuf, _>::new(), false);
        self.go_through(count, LISTS, |_, files: Vec<ReadFile>| {
            for ReadFile { path, version } in files.into_iter().filter(|file| file.version.is_some()) {
                mixes |= *versions.entry(path).or_insert(version) != version;
            }
        })?;
        Ok(mixes)
    }

    /// Discards the parts that must be done again, and gives their numbers. `io` reaches the corpus.
    pub(super) fn discard_disagreeing(&self, markers: &[Marker], io: &Io) -> Result<Vec<usize>> {
        let mut again = Vec::new();
        if self.mixes_versions(markers.len())? {
            for number in 0..markers.len() {
                self.discard_if_stale(number, &[LISTS], io)?;
            }
            again = self.missing(markers.len())?;
        }
        if !again.is_empty() || markers.iter().all(|marker| !marker.reading.is_alone) {
            return Ok(again);
        }
        let mut causes = BTreeMap::new();
        causes.extend(
            self.namesakes(markers)?
                .into_iter()
                .map(|number| (number, "an earlier part has some of its keys".to_owned())),
        );
        causes.extend(
            misreadings(markers)
                .into_iter()
                .map(|(number, subject)| (number, format!("the parts differ in {subject}"))),
        );
        for (&number, cause) in &causes {
            log::warn!("part {number} is done again with a scan of the whole corpus, since {cause}");
            self.ask_for_whole_scan(number).and_then(|()| self.discard(number))?;
        }
        Ok(causes.into_keys().collect())
    }
}

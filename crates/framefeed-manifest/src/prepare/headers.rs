//! The headers of the audio whose duration a manifest does not tell.
//!
//! They do not depend on `prepare`, so the index cache keeps them apart from all that does. The scan takes its lengths
//! from them too, so no header is read twice.

use std::ops::Range;

use framefeed_core::{ErrorKind, Result};
use framefeed_corpus::{Clip, Declared, HeaderFacts};
use framefeed_io::Records;
use framefeed_io::files::remote;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, sample_rows};
use crate::manifest::Manifest;

/// The headers that are held at once before they are encoded.
const ROUND: usize = 1 << 16;

/// It has an entry for each row of a listing, or none at all.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Headers(Records<Option<HeaderFacts>>);

/// What was found, or nothing if only this one file is at fault. The scan tells of that, if the row is still wanted.
pub(super) fn unless_faulty<T>(found: Result<T>) -> Result<Option<T>> {
    match found {
        Err(error) if error.is_fatal() || error.kind() == ErrorKind::Unavailable => Err(error),
        found => Ok(found.ok()),
    }
}

/// The seconds that the manifest gives for a clip.
pub(super) fn declared_seconds(clip: &Clip) -> Option<f64> {
    match clip.declared? {
        Declared::Seconds(seconds) => Some(seconds).filter(|&seconds| seconds > 0.0),
        Declared::Samples(_) => None,
    }
}

impl Headers {
    /// It has none for the rows outside `rows`.
    pub(super) fn of(
        manifest: &Manifest,
        listing: &dyn Listing,
        paths: &AudioPaths,
        rows: &Range<usize>,
    ) -> Result<Self> {
        let untold = |row: usize| {
            let clip = listing
                .record(rows.contains(&row).then_some(row)?)
                .ok()?
                .complete_clip(listing.audio_field()?, paths)
                .ok()??;
            (clip.member.is_none() && clip.composite.is_none() && declared_seconds(&clip).is_none())
                .then_some(clip)
        };
        let Some(first) = sample_rows(rows.len()).find_map(|place| untold(rows.start + place)) else {
            return Ok(Self::default());
        };
        let read = |row| untold(row).map_or(Ok(None), |clip| unless_faulty(clip.read_header(manifest.io())));
        let read_all = || {
            let mut all = Records::default();
            for start in (0..listing.len()).step_by(ROUND) {
                let round = (start..listing.len().min(start + ROUND)).into_par_iter().map(read);
                round.collect::<Result<Vec<_>>>()?.into_iter().for_each(|header| all.push(header));
            }
            Ok(Self(all))
        };
        manifest.io().get_or_scan(
            &("headers", manifest.identity(listing, [paths].into_iter())),
            || remote::with_threads_for(Some(&first.path), read_all),
            |_| (0..listing.len()).filter_map(untold).map(|clip| clip.path).collect(),
        )
    }

    pub(super) fn get(&self, row: usize) -> Option<HeaderFacts> {
        (row < self.0.len()).then(|| self.0.get(row)).flatten()
    }
}

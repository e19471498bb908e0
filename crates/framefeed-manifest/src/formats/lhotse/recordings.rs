//! Finds the recording that a supervision names.

use framefeed_core::{Error, ErrorKind, Result, quoted};
use framefeed_io::{Io, MappedVec};
use rayon::prelude::*;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::recording::LhotseRecording;
use crate::json::{self, Text};
use crate::rows::Rows;

/// The hash of a recording's id, and 32 bits each of its file and its row.
type HashedRecording = [u64; 2];

/// The recordings that supervisions refer to.
#[derive(Default)]
pub(super) struct RecordingsById {
    pub(super) files: Vec<Rows>,
    /// The recordings, sorted by their hashes.
    by_hash: MappedVec<HashedRecording>,
    pub(super) unreadable: Vec<Error>,
}

fn place_of<'a>(files: &'a [Rows], &[_, place]: &HashedRecording) -> (&'a Rows, usize) {
    (&files[(place >> 32) as usize], place as u32 as usize)
}

fn by_hash(files: &[Rows]) -> (MappedVec<HashedRecording>, Vec<Error>) {
    const ROUND: usize = 1 << 18;

    #[derive(Deserialize)]
    struct Id<'a> {
        #[serde(borrow)]
        id: Text<'a>,
    }

    let (mut entries, mut unreadable) = (MappedVec::default(), Vec::new());
    for (rows, file) in files.iter().zip(0_u64..) {
        let entry = |row| match json::parse::<Id<'_>>(rows.get(row)) {
            Ok(Id { id }) => rayon::iter::Either::Left([xxh3_64(id.0.as_bytes()), file << 32 | row as u64]),
            Err(error) => rayon::iter::Either::Right(error.at(rows.locate(row))),
        };
        for start in (0..rows.len()).step_by(ROUND) {
            let (own, faults): (Vec<_>, Vec<_>) =
                (start..rows.len().min(start + ROUND)).into_par_iter().partition_map(entry);
            entries.extend_from_slice(&own);
            unreadable.extend(faults);
        }
    }
    entries.as_mut_slice().par_sort_unstable();
    // The same line in several files is one recording.
    let text = |entry| Some(place_of(files, entry)).map(|(rows, row)| rows.get(row));
    let is_same = |one, other| text(one) == text(other);
    let is_new = |&at: &usize| {
        at == 0 || entries[at - 1][0] != entries[at][0] || !is_same(&entries[at - 1], &entries[at])
    };
    ((0..entries.len()).filter(is_new).map(|at| entries[at]).collect(), unreadable)
}

impl RecordingsById {
    pub(super) fn new(files: Vec<Rows>, io: &Io) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self::default());
        }
        let identity = ("recordings", files.iter().map(|rows| &rows.file).collect::<Vec<_>>());
        let (by_hash, unreadable) =
            io.get_or_scan_stamped(&identity, || Ok(by_hash(&files)), |_| Vec::new())?;
        Ok(Self { files, by_hash, unreadable })
    }

    pub(super) fn get(&self, id: &str) -> Result<LhotseRecording<'_>> {
        if self.files.is_empty() {
            return Err(Error::config(
                "supervisions have no audio of their own: list the recordings in `path` too",
            ));
        }
        let (hash, mut found) = (xxh3_64(id.as_bytes()), None);
        let from_first = &self.by_hash[self.by_hash.partition_point(|entry| entry[0] < hash)..];
        for entry in from_first.iter().take_while(|entry| entry[0] == hash) {
            let (rows, row) = place_of(&self.files, entry);
            let recording: LhotseRecording<'_> =
                json::parse(rows.get(row)).map_err(|error| error.at(rows.locate(row)))?;
            if recording.id.0 == id && found.replace(recording).is_some() {
                let message = format!("two different recordings have the id {}", quoted(id.as_bytes()));
                return Err(Error::new(ErrorKind::Ambiguous, message).at(rows.locate(row)));
            }
        }
        let missing = || format!("no recording has the id {}", quoted(id.as_bytes()));
        found.ok_or_else(|| Error::new(ErrorKind::MissingKey, missing()))
    }
}

//! Lhotse's manifests: cuts, also those of a Shar, or recordings with or without supervisions.

mod cut;
mod recording;
mod shar;

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Location, Result, quoted};
use framefeed_io::files::StampedFile;
use framefeed_io::{Io, MappedVec};
use rayon::prelude::*;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use self::cut::Cut;
use self::recording::Recording;
use self::shar::Shar;
pub(crate) use self::shar::is_shar_cuts;
use crate::audio_paths::PathRule;
use crate::cached::each;
use crate::json::{self, Members, Text};
use crate::listing::{Listing, Record, boxed};
use crate::rows::Rows;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Cuts,
    Recordings,
    Supervisions,
}

fn kind_of(rows: &Rows) -> Result<Kind> {
    let first = (0..rows.len().min(100)).find_map(|row| json::parse::<Members<'_>>(rows.get(row)).ok());
    let Some(first) = first else { return Ok(Kind::Cuts) };
    let has = |name| first.get(name).is_some();
    if has("storage_type") {
        let error =
            Error::config("a manifest of Lhotse's stored features, such as lilcom's, is not supported");
        Err(error.note("give the recordings, and compute `features` from them").in_file(rows.path()))
    } else if has("sources") {
        Ok(Kind::Recordings)
    } else if has("recording_id") {
        Ok(Kind::Supervisions)
    } else if has("id") && (has("type") || has("supervisions") || has("recording")) {
        Ok(Kind::Cuts)
    } else {
        let error = Error::new(ErrorKind::WrongKind, "expected Lhotse's cuts, recordings or supervisions");
        Err(error.note("`framefeed init` tells what a manifest is").in_file(rows.path()))
    }
}

pub(crate) fn open(found: Vec<StampedFile>, io: &Io) -> Result<Vec<Box<dyn Listing>>> {
    let manifests = found
        .into_iter()
        .map(|own| if own.is_folder() { shar::cuts_in(io, own.path()) } else { Ok(vec![own]) });
    let manifests = manifests.collect::<Result<Vec<_>>>()?.concat();
    let files = each(&manifests, io, "lhotse", |file| json::records(Rows::read(file)?), |_| Vec::new())?;
    let kinds = files.iter().map(kind_of).collect::<Result<Vec<_>>>()?;
    let is_joined =
        |&(_, kind): &(Rows, Kind)| kind == Kind::Recordings && kinds.contains(&Kind::Supervisions);
    let (recordings, listed): (Vec<_>, Vec<_>) =
        files.into_iter().zip(kinds.iter().copied()).partition(is_joined);
    let recordings = Arc::new(Recordings::new(recordings.into_iter().map(|(rows, _)| rows).collect(), io)?);
    let shars = Shar::beside(&listed.iter().map(|(rows, _)| rows.path()).collect::<Vec<_>>(), io)?;
    let listing = |((rows, kind), shar)| Lhotse { rows, kind, recordings: recordings.clone(), shar };
    Ok(boxed(listed.into_iter().zip(shars).map(listing)))
}

/// The hash of a recording's id, and 32 bits each of its file and its row.
type Entry = [u64; 2];

/// The recordings that supervisions refer to.
#[derive(Default)]
struct Recordings {
    files: Vec<Rows>,
    /// Sorted.
    by_hash: MappedVec<Entry>,
    unreadable: Vec<Error>,
}

fn place_of<'a>(files: &'a [Rows], &[_, place]: &Entry) -> (&'a Rows, usize) {
    (&files[(place >> 32) as usize], place as u32 as usize)
}

fn by_hash(files: &[Rows]) -> (MappedVec<Entry>, Vec<Error>) {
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

impl Recordings {
    fn new(files: Vec<Rows>, io: &Io) -> Result<Self> {
        if files.is_empty() {
            return Ok(Self::default());
        }
        let identity = ("recordings", files.iter().map(|rows| &rows.file).collect::<Vec<_>>());
        let (by_hash, unreadable) =
            io.get_or_scan_stamped(&identity, || Ok(by_hash(&files)), |_| Vec::new())?;
        Ok(Self { files, by_hash, unreadable })
    }

    fn get(&self, id: &str) -> Result<Recording<'_>> {
        if self.files.is_empty() {
            return Err(Error::config(
                "supervisions have no audio of their own: list the recordings in `path` too",
            ));
        }
        let (hash, mut found) = (xxh3_64(id.as_bytes()), None);
        let from_first = &self.by_hash[self.by_hash.partition_point(|entry| entry[0] < hash)..];
        for entry in from_first.iter().take_while(|entry| entry[0] == hash) {
            let (rows, row) = place_of(&self.files, entry);
            let recording: Recording<'_> =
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

struct Lhotse {
    rows: Rows,
    kind: Kind,
    recordings: Arc<Recordings>,
    shar: Shar,
}

impl Listing for Lhotse {
    fn path_rule(&self, _: &str) -> PathRule<'_> {
        PathRule::Recipe
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        let text = self.rows.get(row);
        Ok(Box::new(match self.kind {
            Kind::Cuts => json::parse::<Cut<'_>>(text)?.in_shar(&self.shar, row),
            Kind::Recordings => Cut::of_recording(json::parse(text)?),
            Kind::Supervisions => Cut::of_supervision(json::parse(text)?, &self.recordings),
        }))
    }

    fn locate(&self, row: usize) -> Location {
        self.rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        self.shar
            .files()
            .chain(self.recordings.files.iter().chain([&self.rows]).map(|rows| &rows.file))
            .cloned()
            .collect()
    }

    fn warnings(&self) -> Vec<Error> {
        self.recordings
            .unreadable
            .iter()
            .cloned()
            .chain(self.shar.tars.values().flat_map(|tar| tar.warnings()))
            .collect()
    }

    fn has_pieces(&self) -> bool {
        self.shar.tars.values().any(|tar| tar.contents.has_pieces)
    }
}

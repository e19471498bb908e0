//! Lhotse's manifests: cuts, or recordings with or without supervisions.

mod cut;
mod recording;

use std::sync::Arc;

use framefeed_core::files::StampedFile;
use framefeed_core::{Error, ErrorKind, Location, Result, quoted};
use rayon::prelude::*;
use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use self::cut::Cut;
use self::recording::Recording;
use crate::json::{self, Members, Text};
use crate::listing::{Listing, Record};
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

pub(super) fn open(files: Vec<Rows>) -> Result<Vec<Box<dyn Listing>>> {
    let kinds = files.iter().map(kind_of).collect::<Result<Vec<_>>>()?;
    let is_joined =
        |&(_, kind): &(Rows, Kind)| kind == Kind::Recordings && kinds.contains(&Kind::Supervisions);
    let (recordings, listed): (Vec<_>, Vec<_>) =
        files.into_iter().zip(kinds.iter().copied()).partition(is_joined);
    let recordings = Arc::new(Recordings::new(recordings.into_iter().map(|(rows, _)| rows).collect()));
    let listing = |(rows, kind)| Box::new(Lhotse { rows, kind, recordings: recordings.clone() }) as _;
    Ok(listed.into_iter().map(listing).collect())
}

/// The recordings that supervisions refer to.
struct Recordings {
    files: Vec<Rows>,
    /// The hash of each id, its file and its row, sorted.
    by_hash: Vec<(u64, u32, u32)>,
    unreadable: Vec<Error>,
}

impl Recordings {
    fn new(files: Vec<Rows>) -> Self {
        #[derive(Deserialize)]
        struct Id<'a> {
            #[serde(borrow)]
            id: Text<'a>,
        }

        let entry = |(file, row): (usize, usize)| match json::parse::<Id<'_>>(files[file].get(row)) {
            Ok(Id { id }) => rayon::iter::Either::Left((xxh3_64(id.0.as_bytes()), file as u32, row as u32)),
            Err(error) => rayon::iter::Either::Right(error.at(files[file].locate(row))),
        };
        let places =
            |(file, rows): (usize, &Rows)| (0..rows.len()).into_par_iter().map(move |row| (file, row));
        let (mut by_hash, unreadable): (Vec<_>, _) =
            files.par_iter().enumerate().flat_map(places).partition_map(entry);
        by_hash.par_sort_unstable();
        // The same line in several files is one recording.
        let text = |&(_, file, row): &(u64, u32, u32)| files[file as usize].get(row as usize);
        by_hash.dedup_by(|one, other| one.0 == other.0 && text(one) == text(other));
        Self { files, by_hash, unreadable }
    }

    fn get(&self, id: &str) -> Result<Recording<'_>> {
        if self.files.is_empty() {
            return Err(Error::config(
                "supervisions have no audio of their own: list the recordings in `path` too",
            ));
        }
        let (hash, mut found) = (xxh3_64(id.as_bytes()), None);
        let from_first = &self.by_hash[self.by_hash.partition_point(|entry| entry.0 < hash)..];
        for &(_, file, row) in from_first.iter().take_while(|entry| entry.0 == hash) {
            let (rows, row) = (&self.files[file as usize], row as usize);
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
}

impl Listing for Lhotse {
    fn len(&self) -> usize {
        self.rows.len()
    }

    fn record(&self, row: usize) -> Result<Box<dyn Record + '_>> {
        let text = self.rows.get(row);
        Ok(Box::new(match self.kind {
            Kind::Cuts => json::parse(text)?,
            Kind::Recordings => Cut::of_recording(json::parse(text)?),
            Kind::Supervisions => Cut::of_supervision(json::parse(text)?, &self.recordings),
        }))
    }

    fn locate(&self, row: usize) -> Location {
        self.rows.locate(row)
    }

    fn files(&self) -> Vec<StampedFile> {
        self.recordings.files.iter().chain([&self.rows]).map(|rows| rows.file.clone()).collect()
    }

    fn warnings(&self) -> Vec<Error> {
        self.recordings.unreadable.clone()
    }
}

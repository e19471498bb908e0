//! Lhotse's manifests: cuts, also those of a Shar, or recordings with or without supervisions.

mod array;
mod cut;
mod cut_arrays;
mod cut_audio;
mod cut_record;
mod cut_text;
mod recording;
mod recordings;
mod shar;
mod supervision;
mod transform;

use std::sync::Arc;

use framefeed_core::{Error, ErrorKind, Location, Result};
use framefeed_io::Io;
use framefeed_io::files::StampedFile;

use self::cut::Cut;
use self::recordings::RecordingsById;
use self::shar::Shar;
pub(crate) use self::shar::{is_cuts, is_shar};
use crate::ManifestOptions;
use crate::audio_paths::PathRule;
use crate::cached::each;
use crate::json::{self, Members};
use crate::listing::{Listing, Record, boxed};
use crate::rows::Rows;

#[derive(Clone, Copy, PartialEq)]
enum LhotseKind {
    Cuts,
    Recordings,
    Supervisions,
}

fn kind_of(rows: &Rows) -> Result<LhotseKind> {
    let first = (0..rows.len().min(100)).find_map(|row| json::parse::<Members<'_>>(rows.get(row)).ok());
    let Some(first) = first else { return Ok(LhotseKind::Cuts) };
    let has = |name| first.get(name).is_some();
    if has("storage_type") {
        let error = Error::config("a manifest of only Lhotse's stored features is not supported");
        Err(error.note("give the cuts that `CutSet.from_manifests` makes of it").in_file(rows.path()))
    } else if has("sources") {
        Ok(LhotseKind::Recordings)
    } else if has("recording_id") {
        Ok(LhotseKind::Supervisions)
    } else if has("id") && (has("type") || has("supervisions") || has("recording")) {
        Ok(LhotseKind::Cuts)
    } else {
        let error = Error::new(ErrorKind::WrongKind, "expected Lhotse's cuts, recordings or supervisions");
        Err(error.note("`framefeed init` tells what a manifest is").in_file(rows.path()))
    }
}

/// The files among `found`, and the cuts in the folders.
pub(crate) fn manifests(found: Vec<StampedFile>, io: &Io) -> Result<Vec<StampedFile>> {
    let manifests = found
        .into_iter()
        .map(|own| if own.is_folder() { shar::cuts_in(io, own.path()) } else { Ok(vec![own]) });
    Ok(manifests.collect::<Result<Vec<_>>>()?.concat())
}

pub(crate) fn open(found: Vec<StampedFile>, options: &ManifestOptions) -> Result<Vec<Box<dyn Listing>>> {
    let io = &options.files.io;
    let files = each(
        &manifests(found, io)?,
        io,
        "lhotse",
        |file| json::records(json::without_nan(Rows::read_own(file, options)?)?),
        |_| Vec::new(),
    )?;
    let kinds = files.iter().map(kind_of).collect::<Result<Vec<_>>>()?;
    let is_joined = |&(_, kind): &(Rows, LhotseKind)| {
        kind == LhotseKind::Recordings && kinds.contains(&LhotseKind::Supervisions)
    };
    let (recordings, listed): (Vec<_>, Vec<_>) =
        files.into_iter().zip(kinds.iter().copied()).partition(is_joined);
    let recordings =
        Arc::new(RecordingsById::new(recordings.into_iter().map(|(rows, _)| rows).collect(), io)?);
    let shars = Shar::beside(&listed.iter().map(|(rows, _)| rows.path()).collect::<Vec<_>>(), io)?;
    let listing = |((rows, kind), shar)| Lhotse { rows, kind, recordings: recordings.clone(), shar };
    Ok(boxed(listed.into_iter().zip(shars).map(listing)))
}

struct Lhotse {
    rows: Rows,
    kind: LhotseKind,
    recordings: Arc<RecordingsById>,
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
            LhotseKind::Cuts => Cut::parse(text, &self.shar, row)?,
            LhotseKind::Recordings => Cut::of_recording(json::parse(text)?),
            LhotseKind::Supervisions => Cut::of_supervision(json::parse(text)?, &self.recordings),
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

    fn rows(&self) -> Option<&Rows> {
        Some(&self.rows)
    }

    fn is_shard(&self) -> bool {
        !self.shar.tars.is_empty()
    }

    fn conclusions(&self) -> Vec<(String, String)> {
        vec![("whether it has cuts".into(), (self.kind == LhotseKind::Cuts).to_string())]
    }

    fn may_have_arrays(&self) -> bool {
        self.kind == LhotseKind::Cuts
    }

    fn has_pieces(&self) -> bool {
        self.shar.tars.values().any(|tar| tar.contents.has_pieces)
    }
}

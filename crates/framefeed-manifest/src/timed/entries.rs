//! What files of timed text hold. They are parsed once, and the index cache keeps the result.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use framefeed_core::{Error, ErrorKind, Location, Place, Result, Supervision};
use framefeed_io::files::{InputFiles, StampedFile, remote};
use framefeed_io::{Io, Records};
use framefeed_text::{TimedFormat, TimedRecording};
use indexmap::IndexSet;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::spans::Spans;
use crate::cached::existing;
use crate::channel::side_of;

/// The files whose turns are held at once, before they are stored.
const FILES_IN_A_ROUND: usize = 256;

/// What files of timed text are read for.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) enum TimedRole {
    Supervisions,
    Regions,
}

impl TimedRole {
    /// The key of a corpus that names such files.
    pub(super) fn key(self) -> &'static str {
        if self == Self::Supervisions { "supervisions" } else { "regions" }
    }

    /// The field in which a row of NeMo's names such a file.
    pub(crate) fn field(self) -> &'static str {
        if self == Self::Supervisions { "rttm_filepath" } else { "uem_filepath" }
    }

    /// Whether a file is named as one for this role is.
    pub(crate) fn suits(self, path: &Path) -> bool {
        TimedFormat::of_name(path)
            .is_some_and(|(format, _)| (format == TimedFormat::Uem) == (self == Self::Regions))
    }

    /// The files that `given` names. Of a folder, and of a glob that matches others too, only those that suit count.
    pub(super) fn find(self, given: &InputFiles) -> Result<Vec<StampedFile>> {
        let (io, found, mut paths) = (&given.io, given.find()?, IndexSet::new());
        let matches_some = found.iter().any(|own| own.by_glob && self.suits(&own.path));
        for own in found {
            if own.is_folder(io) {
                let below = io.walk(&own.path, &mut Vec::new())?;
                paths.extend(below.into_iter().filter(|path| self.suits(path)));
            } else if !(own.by_glob && matches_some) || self.suits(&own.path) {
                paths.insert(own.path);
            }
        }
        if paths.is_empty() {
            let kinds = if self == Self::Regions { "UEM" } else { "RTTM, STM, CTM, SRT, WebVTT or TextGrid" };
            let error = Error::config(format!("the folder has no {kinds} files"));
            return Err(error.in_file(given.base.join(&given.paths[0])));
        }
        existing(io, &Vec::from_iter(paths))
    }
}

/// All that one file has for one recording.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// What the file calls the recording, or nothing.
    pub(super) name: Vec<u8>,
    pub(super) file: usize,
    /// Whether the file has no other recording.
    pub(super) is_alone: bool,
    /// Entries with the same turns have the same.
    pub(super) digest: u128,
    /// The channels that it names, each as written and, if that is clear, as counted from 0.
    pub(super) channels: Vec<(String, Option<usize>)>,
    /// Whether its file names several channels.
    pub(super) tells_channels: bool,
    pub(super) turns: Range<usize>,
    line: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTurn {
    pub(super) supervision: Supervision,
    /// Its place among its entry's channels.
    pub(super) channel: usize,
    pub(super) is_excluded: bool,
    pub(super) line: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entries {
    pub(super) files: Vec<StampedFile>,
    pub(super) tiers: Vec<String>,
    pub(super) all: Records<Entry>,
    /// Why some entries cannot be used, by their places.
    pub(super) faults: BTreeMap<usize, Error>,
    /// The fields that some turn has.
    pub(super) fields: BTreeSet<String>,
    pub(super) turns: Records<StoredTurn>,
    spans: Spans,
}

impl Entries {
    /// `tiers` are those of TextGrids that are to be read, or none if all are.
    pub(super) fn open(io: &Io, files: &[StampedFile], role: TimedRole, tiers: &[String]) -> Result<Self> {
        let scan = || {
            let mut entries = Self { files: files.into(), tiers: tiers.into(), ..Self::default() };
            for (round, own) in files.chunks(FILES_IN_A_ROUND).enumerate() {
                let parsed: Vec<_> = own.par_iter().map(|file| parse(file, role, tiers)).collect();
                for (file, recordings) in (round * FILES_IN_A_ROUND..).zip(parsed) {
                    entries.add(file, recordings?);
                }
            }
            Ok(entries)
        };
        let scan = || remote::with_threads_for(files.first().map(StampedFile::path), scan);
        io.get_or_scan_stamped(&("timed text", role, tiers, files), scan, |_| Vec::new())
    }

    fn add(&mut self, file: usize, recordings: Vec<TimedRecording>) {
        let turns = recordings.iter().flat_map(|own| &own.turns);
        let in_file: BTreeSet<_> = turns.map(|turn| turn.channel.clone()).collect();
        // NIST counts channels from 1, but Lhotse writes them from 0.
        let first = usize::from(!in_file.contains("0"));
        let is_alone = recordings.len() == 1;
        for TimedRecording { name, line, mut turns, fault, .. } in recordings {
            turns.sort_by(|one, other| one.supervision.start.total_cmp(&other.supervision.start));
            let channels: IndexSet<_> = turns.iter().map(|turn| turn.channel.clone()).collect();
            let places =
                self.spans.push(turns.iter().map(|own| [own.supervision.start, own.supervision.end]));
            let mut digest = Xxh3Default::new();
            for turn in turns {
                let mut supervision = turn.supervision;
                if channels.len() > 1 {
                    // Where each side of a call has its own channel, nothing else may tell them apart.
                    let speaker = supervision.speaker().unwrap_or(&turn.channel).to_owned();
                    supervision = supervision.with("speaker", speaker).with("channel", &turn.channel);
                }
                let Supervision { start, end, fields, .. } = &supervision;
                std::hash::Hash::hash(
                    &(start.to_bits(), end.to_bits(), fields, turn.is_excluded),
                    &mut digest,
                );
                for (field, _) in fields.iter().filter(|_| !turn.is_excluded) {
                    if !self.fields.contains(field) {
                        self.fields.insert(field.clone());
                    }
                }
                let channel = channels.get_index_of(&turn.channel).expect("it was collected");
                self.turns.push(StoredTurn {
                    supervision,
                    channel,
                    is_excluded: turn.is_excluded,
                    line: turn.line,
                });
            }
            let counted = |written: String| {
                let number = || written.parse::<usize>().ok()?.checked_sub(first);
                let index = side_of(&written).or_else(number);
                (written, index)
            };
            let (channels, tells_channels) = (channels.into_iter().map(counted).collect(), in_file.len() > 1);
            self.faults.extend(fault.map(|fault| (self.all.len(), fault.in_file(self.files[file].path()))));
            let digest = digest.digest128();
            self.all.push(Entry {
                name,
                file,
                is_alone,
                digest,
                channels,
                tells_channels,
                turns: places,
                line,
            });
        }
    }

    /// The turns of an entry that touch a stretch of its seconds, by their starts.
    pub(super) fn meeting(&self, entry: &Entry, stretch: Range<f64>) -> Vec<StoredTurn> {
        let mut found = Vec::new();
        self.spans.meeting(entry.turns.clone(), &stretch, &mut |place| found.push(self.turns.get(place)));
        found
    }

    pub(super) fn path(&self, entry: &Entry) -> &Path {
        self.files[entry.file].path()
    }

    /// What stands before the extension in the name of an entry's file.
    pub(super) fn stem(&self, entry: &Entry) -> &[u8] {
        let path = remote::without_query(self.path(entry));
        let plain = || path.file_stem().unwrap_or_default().as_encoded_bytes();
        TimedFormat::of_name(path).map_or_else(plain, |(_, stem)| stem)
    }

    /// The name by which an entry is known: the one in its file, or else its file's.
    pub(super) fn name<'a>(&'a self, entry: &'a Entry) -> &'a [u8] {
        if entry.name.is_empty() { self.stem(entry) } else { &entry.name }
    }

    /// Whether an entry's file is of a format whose lines may be of any recording.
    pub(super) fn may_list_several(&self, entry: &Entry) -> bool {
        TimedFormat::of_name(self.path(entry)).is_none_or(|(format, _)| format.names_recordings())
    }

    pub(super) fn locate(&self, entry: &Entry) -> Location {
        Location::new(self.path(entry), if entry.line == 0 { Place::File } else { Place::Line(entry.line) })
    }
}

/// A file's recordings. One that is empty or cannot be read is of the recording that it is named after.
fn parse(file: &StampedFile, role: TimedRole, tiers: &[String]) -> Result<Vec<TimedRecording>> {
    let parsed = file.read_long_text().and_then(|text| {
        let named = TimedFormat::of_name(file.path()).map(|(format, _)| format);
        match (TimedFormat::of_text(&text).or(named), role) {
            (Some(TimedFormat::Uem), TimedRole::Supervisions) => {
                Err(Error::config("a UEM file has no supervisions").note("name it in `regions`"))
            }
            (Some(format), _) => format.parse(&text, tiers),
            (None, TimedRole::Regions) => TimedFormat::Uem.parse(&text, tiers),
            (None, TimedRole::Supervisions) => Err(TimedFormat::unknown(&text)),
        }
    });
    let mut only = TimedRecording::default();
    match parsed {
        Ok(all) if !all.is_empty() => return Ok(all),
        Ok(_) => {}
        Err(error) if error.is_fatal() || error.kind() == ErrorKind::Config => {
            return Err(error.in_file(file.path()));
        }
        Err(fault) => only.fault = Some(fault),
    }
    Ok(vec![only])
}

//! Finds the files that lines of NeMo's manifests cut. A line without `offset` may be the first part of one.

use framefeed_core::Result;
use framefeed_core::bstr::ByteSlice;
use framefeed_io::{Io, MappedVec};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::json::{self, Members};
use crate::rows::Rows;

/// The names of the member that names a line's audio.
pub(super) const AUDIO: [&str; 3] = ["audio_filepath", "audio_filename", "audio_file"];

/// Which kinds of lines a manifest may have. It is found without parsing them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Offsets {
    some_have: bool,
    some_lack: bool,
}

impl Offsets {
    pub(super) fn of(rows: &Rows) -> Self {
        let finder = memchr::memmem::Finder::new("\"offset\"");
        let after = |row| finder.find(rows.get(row)).map(|at| &rows.get(row)[at + finder.needle().len()..]);
        let is_null =
            |rest: &[u8]| rest.trim_start_with(|char| [':', ' '].contains(&char)).starts_with(b"null");
        let some_have = finder.find(&rows.text).is_some();
        let some_lack =
            !some_have || (0..rows.len()).into_par_iter().any(|row| after(row).is_none_or(is_null));
        Self { some_have, some_lack }
    }

    pub(super) fn of_all(manifests: &[(&Rows, Self)]) -> Self {
        let any = |kind: fn(&Self) -> bool| manifests.iter().any(|(_, own)| kind(own));
        Self { some_have: any(|own| own.some_have), some_lack: any(|own| own.some_lack) }
    }

    pub(super) fn are_mixed(self) -> bool {
        self.some_have && self.some_lack
    }
}

/// In a tarred set, a file that is used again is named `a-sub1.wav`, but stored once as `a.wav`.
pub(super) fn name_at_first_use(name: &[u8]) -> Option<Vec<u8>> {
    let (stem, rest) = name.rsplit_once_str("-sub")?;
    Some([stem, rest.trim_start_with(|char| char.is_ascii_digit())].concat())
}

fn hash_of_file(line: &Members<'_>) -> Option<u64> {
    let path = AUDIO.iter().find_map(|name| line.value(name).ok()?)?;
    let path = path.bytes.trim_ascii();
    let stored = line.get("shard_id").and_then(|_| name_at_first_use(path));
    Some(xxh3_64(stored.as_deref().unwrap_or(path.strip_prefix(b"./").unwrap_or(path))))
}

/// The sorted hashes of the names of the files that some line cuts.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CutFiles(MappedVec<u64>);

impl CutFiles {
    /// It is empty unless the corpus has lines both with and without an `offset`.
    pub(super) fn among(manifests: &[(&Rows, Offsets)], io: &Io) -> Result<Self> {
        let cutting: Vec<_> =
            manifests.iter().filter(|(_, own)| own.some_have).map(|&(rows, _)| rows).collect();
        if !Offsets::of_all(manifests).are_mixed() {
            return Ok(Self::default());
        }
        let of_row = |(rows, row): (&Rows, usize)| {
            hash_of_file(
                &json::parse(rows.get(row)).ok().filter(|line: &Members<'_>| line.get("offset").is_some())?,
            )
        };
        let scan = || {
            let rows = cutting
                .par_iter()
                .flat_map(|&rows| (0..rows.len()).into_par_iter().map(move |row| (rows, row)));
            let mut hashes: Vec<_> = rows.filter_map(of_row).collect();
            hashes.par_sort_unstable();
            hashes.dedup();
            Ok(Self(hashes.into_iter().collect()))
        };
        let identity = ("cut files", cutting.iter().map(|rows| &rows.file).collect::<Vec<_>>());
        io.get_or_scan_stamped(&identity, scan, |_| Vec::new())
    }

    /// Whether some line cuts the file of this one.
    pub(super) fn include(&self, line: &Members<'_>) -> bool {
        !self.0.is_empty() && hash_of_file(line).is_some_and(|hash| self.0.binary_search(&hash).is_ok())
    }
}

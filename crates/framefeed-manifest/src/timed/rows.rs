//! The rows of a corpus, as far as its files of timed text are concerned.

use std::path::{Path, PathBuf};

use framefeed_core::Result;
use framefeed_corpus::{Clip, ListIdentity};
use framefeed_io::Io;
use rayon::prelude::*;

use crate::audio_paths::AudioPaths;
use crate::listing::{Listing, Record};

/// The results for so many rows are held at once.
const ROWS_IN_A_ROUND: usize = 1 << 16;

pub(crate) struct CorpusRows<'a> {
    pub(crate) io: &'a Io,
    /// Each listing, with how its paths of audio are read.
    pub(crate) listings: Vec<(&'a dyn Listing, AudioPaths)>,
    /// The field whose audio the times are of.
    pub(crate) audio: &'a str,
    /// What each listing's rows depend on.
    pub(crate) identity: Vec<ListIdentity>,
}

pub(super) struct CorpusRow<'a> {
    pub(super) listing: usize,
    pub(super) record: &'a dyn Record,
    paths: &'a AudioPaths,
    audio: &'a str,
}

impl CorpusRows<'_> {
    /// Calls `take` in order with what `parse` makes of each row, or with `None` for one that cannot be used.
    pub(super) fn for_each<T: Send>(
        &self,
        parse: impl Fn(CorpusRow<'_>) -> Result<T> + Sync,
        mut take: impl FnMut(Option<T>),
    ) -> Result<()> {
        for (number, (listing, paths)) in self.listings.iter().enumerate() {
            let of_row = |row: usize| {
                let record = listing.record(row)?;
                let row = CorpusRow { listing: number, record: &*record, paths, audio: self.audio };
                (!record.is_left_out()).then(|| parse(row)).transpose()
            };
            for start in (0..listing.len()).step_by(ROWS_IN_A_ROUND) {
                let rows = start..listing.len().min(start + ROWS_IN_A_ROUND);
                for parsed in rows.into_par_iter().map(of_row).collect::<Vec<_>>() {
                    match parsed {
                        Err(error) if error.is_fatal() => return Err(error),
                        // The fault comes up again when the row's example is built.
                        parsed => take(parsed.ok().flatten()),
                    }
                }
            }
        }
        Ok(())
    }
}

impl CorpusRow<'_> {
    /// Its audio, if it has some.
    pub(super) fn clip(&self) -> Option<Clip> {
        self.record.complete_clip(self.audio, self.paths).ok()?
    }

    /// The file that one of its fields names.
    pub(super) fn file_in(&self, field: &str) -> Result<Option<PathBuf>> {
        let written = self.record.value(field)?.filter(|value| !value.stands_for_nothing());
        let as_written = AudioPaths { extension: String::new(), ..self.paths.clone() };
        Ok(written.map(|value| as_written.resolve(value.bytes.trim_ascii())))
    }

    pub(super) fn manifest(&self) -> &Path {
        &self.paths.manifest
    }
}

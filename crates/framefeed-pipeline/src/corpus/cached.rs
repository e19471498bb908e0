//! Keeps the join in the index cache, with all else that takes a pass over the sequences.

use std::sync::Arc;

use framefeed_core::Result;
use framefeed_io::Io;
use framefeed_io::files::StampedFile;
use framefeed_randomizer::{Fingerprint, Variety};
use serde::{Deserialize, Serialize};

use super::Corpus;
use super::join::{self, JoinedSequences};
use super::report::Report;

/// Where a join is kept, and what it depends on besides the sources' own cached indexes.
///
/// The corpus cannot look into filters, steps or normalisers. So `settings` and `files` must tell all that decides
/// which sequences they admit, and at what lengths.
#[derive(Clone, Debug)]
pub struct JoinCache {
    io: Io,
    settings: String,
    files: Vec<StampedFile>,
}

impl JoinCache {
    /// `files` must have been stamped before they were read.
    pub fn new(io: Io, settings: String, files: Vec<StampedFile>) -> Self {
        Self { io, settings, files }
    }
}

#[derive(Serialize, Deserialize)]
struct CachedJoin {
    table: Option<JoinedSequences>,
    report: Report,
    fingerprint: Fingerprint,
    part_fingerprints: Vec<Fingerprint>,
    shared_folders: usize,
    variety: Option<Arc<Variety>>,
}

impl Corpus {
    fn join_anew(&mut self) -> Result<()> {
        self.table = Some(join::join(&self.sources, &self.streams, self.rules, &mut self.report)?);
        self.skip_lone_sequences()?;
        self.check_stream_bounds()?;
        self.report.check_outages()
    }

    /// Sets the table and the report.
    pub(super) fn join(&mut self, cache: Option<&JoinCache>) -> Result<()> {
        let indexes = self.sources.iter().map(|source| source.deserializer.index()?.provenance());
        let Some((JoinCache { io, settings, files }, indexes)) =
            cache.zip(indexes.collect::<Option<Vec<_>>>())
        else {
            return self.join_anew();
        };
        let identity = ("join", settings, files, indexes, self.rules);
        let work_out = || {
            self.join_anew()?;
            let (fingerprint, shared_folders) = (self.fingerprint().clone(), self.shared_folders());
            let variety = self.lengths().and_then(|lengths| self.lengths_at_speeds(lengths));
            Ok(CachedJoin {
                part_fingerprints: self.fingerprints_of_parts(),
                table: self.table.take(),
                report: std::mem::take(&mut self.report),
                fingerprint,
                shared_folders,
                variety,
            })
        };
        let joined: CachedJoin = io.get_or_scan_stamped(&identity, work_out, |_| Vec::new())?;
        (self.table, self.report, self.variety) = (joined.table, joined.report, joined.variety.into());
        self.part_fingerprints = joined.part_fingerprints.into();
        (self.fingerprint, self.shared_folders) = (joined.fingerprint.into(), joined.shared_folders.into());
        Ok(())
    }
}

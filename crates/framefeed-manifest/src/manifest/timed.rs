//! Opens the files of timed text that a corpus's options or its rows name.

use framefeed_core::{Result, Supervision};
use framefeed_corpus::ListIdentity;
use framefeed_io::files::InputFiles;

use super::Manifest;
use crate::audio_paths::AudioPaths;
use crate::listing::Listing;
use crate::timed::{CorpusRows, TimedFiles, TimedRole, TimedSource};

impl Manifest {
    /// They are read when they are first needed.
    pub(crate) fn timed_files(&self) -> Result<&TimedFiles> {
        let options = &self.options;
        let open = |role: TimedRole, paths: &[std::path::PathBuf]| match paths {
            [] if self.names_files_for(role) => TimedSource::of_rows(&self.rows_with("audio"), role),
            [] => Ok(None),
            _ => {
                let files = InputFiles { paths: paths.into(), ..options.files.clone() };
                TimedSource::of_files(&files, role, &options.tiers).map(Some)
            }
        };
        self.timed.get_or_read(|| {
            let supervisions = open(TimedRole::Supervisions, &options.supervisions)?;
            Ok(TimedFiles { supervisions, regions: open(TimedRole::Regions, &options.regions)? })
        })
    }

    /// Whether a sample of its rows name files of their own, as those of NeMo's manifests for diarization do.
    pub(crate) fn names_files_for(&self, role: TimedRole) -> bool {
        let named = self.names_timed_files.get_or_init(|| {
            let fields = if ["nemo", "table"].contains(&self.format) { self.fields() } else { Vec::new() };
            [TimedRole::Supervisions, TimedRole::Regions]
                .map(|role| fields.iter().any(|own| own == role.field()))
        });
        named[role as usize]
    }

    /// Whether its supervisions are those that its shards hold, if they hold any.
    pub(crate) fn is_supervised_by_shards(&self) -> bool {
        self.format == "webdataset" && self.options.supervisions.is_empty()
    }

    /// Whether files of timed text give it a field that none of a sample of its rows has. In shards it is enough that
    /// one recording has it only in its supervisions.
    pub fn has_only_in_supervisions(&self, field: &str) -> Result<bool> {
        if self.is_supervised_by_shards() {
            let mut lacking =
                self.sample().flatten().filter(|(record, _)| matches!(record.value(field), Ok(None)));
            let has_it = |all: Vec<Supervision>| all.iter().any(|own| own.field(field).is_some());
            return Ok(lacking.any(|(record, _)| record.supervisions().ok().flatten().is_some_and(has_it)));
        }
        // The files that rows name are RTTM, and are not worth a look for any other field.
        let has_files = !self.options.supervisions.is_empty()
            || (field == "speaker" && self.names_files_for(TimedRole::Supervisions));
        Ok(has_files && !self.fields().iter().any(|own| own == field) && self.timed_files()?.have(field))
    }

    /// Whether a sample of its rows list supervisions of their own.
    pub fn lists_supervisions(&self) -> bool {
        self.sample()
            .flatten()
            .any(|(record, _)| matches!(record.supervisions(), Ok(Some(own)) if !own.is_empty()))
    }

    /// Its rows, with their audio in this field.
    pub(crate) fn rows_with<'a>(&'a self, audio: &'a str) -> CorpusRows<'a> {
        let listings: Vec<_> =
            self.listings.iter().map(|own| (&**own, self.audio_paths(&**own, audio))).collect();
        let identity =
            listings.iter().map(|(listing, paths)| self.identity(*listing, [paths].into_iter())).collect();
        CorpusRows { io: self.io(), listings, audio, identity }
    }

    /// All that a listing's rows depend on, with these ways to their audio.
    pub(crate) fn identity<'a>(
        &self,
        listing: &dyn Listing,
        audio: impl Iterator<Item = &'a AudioPaths> + Clone,
    ) -> ListIdentity {
        let options = &self.options;
        let forms: Vec<_> =
            audio.clone().map(|paths| (&paths.extension, paths.rate, paths.has_placeholders)).collect();
        ListIdentity {
            files: listing.files(),
            rules: audio.map(|paths| paths.rules.clone()).collect(),
            settings: format!(
                "{:?}",
                (
                    self.format,
                    &options.table,
                    options.files.root.is_some(),
                    forms,
                    self.edits_digest,
                    &options.tags,
                    options.speaker_scope
                )
            ),
        }
    }
}

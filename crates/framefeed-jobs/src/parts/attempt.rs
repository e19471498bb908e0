//! Runs a job on one part, and notes what its marker must say.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use framefeed::{Corpus, Error, ErrorKind, JobPart, Result};
use framefeed_corpus::needs_whole;

use super::Parts;
use super::marker::{FORMAT, Identity, Marker, Reading, Start};
use super::records::{ReadFile, Records};
use super::size::Size;
use crate::job::{Dividing, Progress};
use crate::staging::Staging;
use crate::targets::absolute;
use crate::work::{Overseer, Staged, Work, lasting};

pub(super) struct Attempt<'a> {
    parts: &'a Parts<'a>,
    /// The part that this one must agree with.
    model: Option<&'a Marker>,
    identity: RefCell<Identity>,
    /// It is set once the corpus has been admitted.
    reading: RefCell<Option<Reading>>,
    records: RefCell<Records>,
}

impl<'a> Attempt<'a> {
    pub(super) fn new(parts: &'a Parts<'a>, part: JobPart, model: Option<&'a Marker>) -> Result<Self> {
        let identity = parts.identity(part);
        if let Some(Marker { identity: earlier, .. }) = model {
            let difference = if identity.is_by_bytes {
                earlier.difference(&identity)
            } else {
                earlier.other_job(&identity)
            };
            parts.shelf.refuse_other(earlier, difference)?;
        }
        Ok(Self {
            parts,
            model,
            identity: identity.into(),
            reading: None.into(),
            records: RefCell::default(),
        })
    }

    fn part(&self) -> JobPart {
        self.identity.borrow().part
    }

    fn run_once(&self, is_alone: bool, progress: &dyn Progress) -> Result<Staged> {
        let Parts { job, shelf, division, is_unseen, .. } = self.parts;
        let mut config = job.config().config.clone();
        division.iter().for_each(|division| division.narrow(&mut config, self.part(), is_alone));
        config.index_cache = match is_alone || job.manner().dividing == Dividing::ByBytes {
            true => None,
            // The first part that needs the index of the whole corpus builds it for all.
            false => Some(config.index_cache.map_or_else(|| lasting(&shelf.folder.join("index")), Ok)?),
        };
        let (part, io) = (self.part(), shelf.io.clone());
        job.run(&Work { config, part, progress, is_kept: true, is_unseen: *is_unseen, io, overseer: self })
    }

    /// A part scans only its own rows if it can. Whatever keeps it from that, the whole corpus settles.
    pub(super) fn run(&self, progress: &dyn Progress) -> Result<Staged> {
        let Parts { shelf, division, .. } = self.parts;
        if division.is_some()
            && self.part() != JobPart::WHOLE
            && !shelf.needs_whole_scan(self.part().number())?
        {
            let is_about_rows = |error: &Error| {
                !matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::External | ErrorKind::Panic)
            };
            match self.run_once(true, progress) {
                Err(error) if self.reading.borrow().is_none() && is_about_rows(&error) => {
                    log::debug!("part {} scans the whole corpus: {error}", self.part());
                }
                staged => return staged,
            }
        }
        self.run_once(false, progress)
    }

    /// Makes a finished part of it. It returns false if another worker has been quicker.
    pub(super) fn commit(self, Staged { staging, product, skips, notes }: Staged) -> Result<bool> {
        let staging = staging.map_or_else(|| self.staging(&self.parts.shelf.output), Ok)?;
        self.records.take().write(staging.folder(), notes.as_ref())?;
        let (identity, reading) = (self.identity.into_inner(), self.reading.into_inner().unwrap_or_default());
        let marker =
            Marker { format: FORMAT.into(), identity, reading, skips, product, has_notes: notes.is_some() };
        self.parts.shelf.commit(&staging, &marker)
    }
}

impl Overseer for Attempt<'_> {
    fn admit(&self, corpus: &Corpus) -> Result<()> {
        let mut identity = self.identity.borrow_mut();
        if !identity.is_by_bytes {
            identity.corpus = format!("{:?}", corpus.fingerprint());
        }
        let reading = Reading {
            is_alone: corpus.is_scanned_alone(),
            draws_from_the_whole: corpus.draws_from_the_whole(),
            conclusions: corpus.conclusions(),
        };
        if let Some(model) = self.model {
            self.parts.shelf.refuse_other(&model.identity, model.identity.difference(&identity))?;
            reading
                .conflict(&model.reading.conclusions)
                .map_or(Ok(()), |subject| Err(needs_whole(subject)))?;
        }
        self.records.borrow_mut().keys = corpus.listed_keys().into_iter().map(u64::to_le_bytes).collect();
        self.parts.size.set(Size::of_corpus(corpus));
        self.reading.replace(Some(reading));
        Ok(())
    }

    fn watch(&self, files: &mut dyn FnMut() -> Vec<PathBuf>) -> Result<()> {
        if !self.part().is_trial() {
            let io = self.parts.job.config().config.io();
            self.records.borrow_mut().files.extend(ReadFile::all(&io, files())?);
        }
        Ok(())
    }

    fn staging(&self, output: &Path) -> Result<Staging> {
        let Parts { shelf, is_unseen, invocation, .. } = self.parts;
        let staging = shelf.staging(self.part().number(), output)?;
        if !self.part().is_trial() {
            let (output, count) = (absolute(&shelf.output)?, self.part().count());
            shelf.note_start(&Start {
                output,
                count,
                is_unseen: *is_unseen,
                is_anonymous: self.parts.job.config().config.is_anonymous(),
                invocation: invocation.clone(),
            })?;
        }
        Ok(staging)
    }

    fn has_started(&self) -> Result<bool> {
        Ok(self.parts.shelf.start()?.is_some())
    }
}

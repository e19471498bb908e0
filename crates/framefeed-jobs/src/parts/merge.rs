//! Makes a job's output of its finished parts.

use std::path::{Path, PathBuf};

use framefeed::{Config, Error, ErrorKind, PartSkips, Result};

use super::marker::{Identity, Invocation, Marker};
use super::records::NOTES;
use super::shelf::Shelf;
use crate::job::Job;
use crate::product::{JobResult, Product, publish};
use crate::targets::{absolute, is_in_store};

/// What has come of merging.
pub enum Merged {
    /// The job is done.
    Done(JobResult),
    /// These parts have proved wrong, and must be run again first.
    Again(Vec<usize>),
}

/// The parts that wait for the merge of an output, whatever their job.
pub struct WaitingParts(Shelf);

impl WaitingParts {
    /// Those of the job that has this output.
    pub fn of(output: &Path) -> Result<Self> {
        let shelf = Shelf::find(output, Config::default().io_for_writing())?;
        // The parts know their files by whole paths, so the merge of a copy would write to the original.
        match shelf.start()? {
            Some(start) if start.output != absolute(output)? => {
                let error = Error::config(format!("these parts were made for {}", start.output.display()));
                Err(error.note("every machine must see the output under the same path").in_file(output))
            }
            _ => Ok(Self(shelf)),
        }
    }

    /// The command of their job, if it is known.
    pub fn invocation(&self) -> Result<Option<Invocation>> {
        Ok(self.0.start()?.and_then(|start| start.invocation))
    }

    /// Whether [`merge`](Self::merge) needs their job, as it does for `index`, `check` and `eval`.
    pub fn need_their_job(&self) -> Result<bool> {
        Ok(self.0.model()?.is_some_and(|model| model.has_notes))
    }

    /// Merges them without their job.
    pub fn merge(&self) -> Result<Merged> {
        self.0.merge(None, None)
    }

    /// How many parts their job has.
    pub fn count(&self) -> Result<usize> {
        Ok(self.0.model()?.map_or(0, |model| model.identity.part.count()))
    }

    /// The error that tells the user to run these parts.
    pub fn missing(&self, numbers: &[usize]) -> Result<Error> {
        Ok(self.0.missing_parts(numbers, self.count()?))
    }
}

impl Shelf {
    pub(super) fn refuse_other(&self, earlier: &Identity, difference: Option<String>) -> Result<()> {
        let Some(difference) = difference else { return Ok(()) };
        let error = Error::config(format!("part {} {difference}", earlier.part.number()));
        Err(error.note("to start the job afresh, remove this folder").in_file(&self.folder))
    }

    /// Whether an error is one of [`refuse_other`](Self::refuse_other).
    pub(super) fn is_refusal(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Config && error.location().is_some_and(|own| own.path == self.folder)
    }

    fn missing_parts(&self, missing: &[usize], count: usize) -> Error {
        const SHOWN: usize = 20;
        let shown = Vec::from_iter(missing.iter().take(SHOWN).map(usize::to_string)).join(",");
        let more = if missing.len() > SHOWN { " and more" } else { "" };
        let message = format!("{} of {count} parts are missing: {shown}{more}", missing.len());
        let error = Error::new(ErrorKind::Truncated, message);
        error.note("run them again, or the same command without --part").in_file(&self.output)
    }

    /// The markers of all the parts, which must be finished and of one job.
    fn markers(&self) -> Result<Vec<Marker>> {
        let markers = Vec::from_iter(
            self.of_each(&self.finished()?, |number| self.marker(number))?.into_iter().flatten(),
        );
        let Some(Marker { identity: first, .. }) = markers.first() else {
            let error = Error::config("this output has no finished parts to merge");
            return Err(error.note("name what the parts had as --output").in_file(&self.output));
        };
        markers
            .iter()
            .try_for_each(|Marker { identity: own, .. }| self.refuse_other(own, own.difference(first)))?;
        let is_missing =
            |number: &usize| markers.binary_search_by_key(number, |own| own.identity.part.number()).is_err();
        match &Vec::from_iter((0..first.part.count()).filter(is_missing))[..] {
            [] => Ok(markers),
            missing => Err(self.missing_parts(missing, first.part.count())),
        }
    }

    fn check_skips(&self, markers: &[Marker], rerun: Option<&PartSkips>) -> Result<()> {
        let mut all = markers.iter().filter_map(|marker| marker.skips.as_ref());
        let Some(first) = all.next() else { return Ok(()) };
        let skips = all.fold(first.clone(), PartSkips::with).allowing_as(rerun.unwrap_or(first));
        if let count @ 1.. = skips.checked_count().map_err(|error| error.in_file(&self.output))? {
            log::warn!("sequences that the parts have skipped: {count}");
        }
        Ok(())
    }

    /// Gives the files of all the parts their names, and removes the rest. If the job is a `rerun`, its `max_errors` counts.
    pub(super) fn merge(&self, job: Option<&dyn Job>, rerun: Option<&PartSkips>) -> Result<Merged> {
        if self.is_left_over()? {
            log::info!("the parts had been merged already");
            return self.remove().map(|()| Merged::Done(JobResult::Files(Vec::new())));
        }
        let markers = self.markers()?;
        let with_notes = Vec::from_iter((0..markers.len()).filter(|&number| markers[number].has_notes));
        if job.is_none() && !with_notes.is_empty() {
            let error = Error::config(format!(
                "the parts of `{}` can be merged only by their job",
                markers[0].identity.job
            ));
            return Err(error
                .note("run it again without --part, and it does nothing else")
                .in_file(&self.output));
        }
        if !self.is_merging()? {
            let io = job.map_or_else(|| self.io.clone(), |job| job.config().config.io());
            match self.discard_disagreeing(&markers, &io)? {
                again if again.is_empty() => self.check_skips(&markers, rerun)?,
                again => return Ok(Merged::Again(again)),
            }
            // All the parts share the one name that a store is asked about.
            let checked = if is_in_store(&self.folder) { &markers[..1] } else { &markers };
            checked.iter().try_for_each(|marker| marker.product.check_targets(&self.io))?;
            // Without files to move, the parts stay as they are until the end.
            if markers.iter().any(|marker| !matches!(marker.product, Product::Nothing)) {
                self.begin_merging()?;
            }
        }
        let places: Vec<_> = (0..markers.len()).map(|number| self.place(number)).collect();
        let products = markers.iter().map(|marker| &marker.product);
        let mut result =
            publish(&self.io, &Vec::from_iter(places.iter().map(PathBuf::as_path).zip(products)))?;
        if let Some(job) = job {
            let notes = self.of_each(&with_notes, |number| self.io.read(&places[number].join(NOTES)))?;
            result = job.finish(result, &notes, &())?;
        }
        self.begin_merging().and_then(|()| self.remove()).map(|()| Merged::Done(result))
    }
}

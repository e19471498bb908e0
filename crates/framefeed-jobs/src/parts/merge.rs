//! Makes a job's output of its finished parts.

use std::path::{Path, PathBuf};

use framefeed::{Config, Error, ErrorKind, Io, PartSkips, Result};

use super::marker::{Identity, Invocation, Marker};
use super::records::{AUDIO, LISTS, NOTES};
use super::shelf::Shelf;
use crate::job::Job;
use crate::product::{JobResult, Product, publish};
use crate::targets::{absolute, is_in_store};
use crate::work::lasting;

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
        // The merge may move to the folder in which the parts ran.
        let output = &lasting(output)?;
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

    /// Merges them if that needs neither their job nor its corpus. Otherwise it gives the error for a caller that cannot
    /// [complete](super::Parts::complete) the job.
    pub fn merge(&self) -> Result<Result<JobResult>> {
        let shelf = &self.0;
        let markers = if shelf.is_left_over()? { Vec::new() } else { shelf.markers()? };
        if let Some(marker) = markers.iter().find(|marker| marker.has_notes) {
            let error = Error::config(format!(
                "the parts of `{}` can be merged only by their job",
                marker.identity.job
            ));
            return Ok(Err(error
                .note("run it again without --part, and it does nothing else")
                .in_file(&shelf.output)));
        }
        let io = &Config::default().bare_io(shelf.start()?.is_some_and(|start| start.is_anonymous));
        for number in 0..if shelf.is_merging()? { 0 } else { markers.len() } {
            if let Some(file) = shelf.changed_file(number, &[LISTS, AUDIO], io)? {
                let error = Error::config(format!("this has changed since part {number} read it"));
                return Ok(Err(error.note("run the job again without --part").in_file(file)));
            }
        }
        Ok(match shelf.merge(None, io, None)? {
            Merged::Done(result) => Ok(result),
            Merged::Again(numbers) => Err(shelf.missing_parts(&numbers, markers.len())),
        })
    }
}

impl Shelf {
    pub(super) fn refuse_other(&self, earlier: &Identity, difference: Option<String>) -> Result<()> {
        let Some(difference) = difference else { return Ok(()) };
        let error = Error::config(format!("part {} {difference}", earlier.part.number()));
        let error = match difference.contains("functions") {
            true => error.note("if they do the same, give the first run and each rerun the same `version`"),
            false => error,
        };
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
            return Err(error
                .note("a merge that has ended leaves none; otherwise, name what the parts had as --output")
                .in_file(&self.output));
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
    /// `io` reaches the corpus.
    pub(super) fn merge(&self, job: Option<&dyn Job>, io: &Io, rerun: Option<&PartSkips>) -> Result<Merged> {
        if self.is_left_over()? {
            log::info!("the parts had been merged already");
            return self.remove().map(|()| Merged::Done(JobResult::Files(Vec::new())));
        }
        let markers = self.markers()?;
        let with_notes = Vec::from_iter((0..markers.len()).filter(|&number| markers[number].has_notes));
        if !self.is_merging()? {
            match self.discard_disagreeing(&markers, io)? {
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
